"""Glyph shape descriptors: histograms of gradient directions, as in classical OCR."""

from collections.abc import Sequence

import numpy as np
import uharfbuzz as hb

_IMAGE_SIZE = 32
_MARGIN = 2
_GRADIENT_SIZE = _IMAGE_SIZE - 2
_GRID_SIZE = 8
_DIRECTION_COUNT = 4
_BATCH_SIZE = 256  # glyphs whose pixels fit the CPU cache

_CELL_CENTERS = (np.arange(_GRID_SIZE)[:, None] + 0.5) * _GRADIENT_SIZE / _GRID_SIZE - 0.5
_POOLING_SIGMA = 0.5 * _IMAGE_SIZE / _GRID_SIZE
_POOLING = np.exp(-0.5 * ((np.arange(_GRADIENT_SIZE) - _CELL_CENTERS) / _POOLING_SIGMA) ** 2).astype(
    np.float32
)


def compute_descriptors(font: hb.Font, characters: Sequence[str]) -> np.ndarray:
    """Return float32 unit vectors of shape (len(characters), 256). `font` must map all of `characters`.

    The descriptors are nearly invariant to glyph size, position and stroke weight.
    """
    descriptors = np.empty((len(characters), _DIRECTION_COUNT * _GRID_SIZE**2), np.float32)
    for start in range(0, len(characters), _BATCH_SIZE):
        images = _rasterize_glyphs(font, characters[start : start + _BATCH_SIZE])
        histograms = _POOLING @ _compute_directional_gradients(images) @ _POOLING.T
        descriptors[start : start + _BATCH_SIZE] = np.sqrt(histograms).reshape(len(images), -1)
    return normalize_rows(descriptors)


def normalize_rows(rows: np.ndarray) -> np.ndarray:
    """Return the (N, D) array `rows` with each row scaled to unit length. Zero rows stay zero."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)


def _rasterize_glyphs(font: hb.Font, characters: Sequence[str]) -> np.ndarray:
    """Fit each glyph into a square. A narrow one is only partly stretched, so that `l` stays a stroke."""
    raster_draw = hb.RasterDraw()
    buffers = []
    for character in characters:
        glyph_id = font.get_nominal_glyph(ord(character))
        left, top, width, height = font.get_glyph_extents(glyph_id)
        width, height = max(width, 1), max(-height, 1)
        long_side = max(width, height)
        x_scale, y_scale = (
            (_IMAGE_SIZE - 2 * _MARGIN) / (side * long_side) ** 0.5 for side in (width, height)
        )
        x_offset = _IMAGE_SIZE / 2 - (left + width / 2) * x_scale
        y_offset = _IMAGE_SIZE / 2 + (top - height / 2) * y_scale
        raster_draw.transform = (x_scale, 0, 0, -y_scale, x_offset, y_offset)
        raster_draw.extents = hb.RasterExtents(0, 0, _IMAGE_SIZE, _IMAGE_SIZE, _IMAGE_SIZE)
        raster_draw.draw_glyph(font, glyph_id)
        buffers.append(raster_draw.render().buffer)
    return np.frombuffer(b"".join(buffers), np.uint8).reshape(-1, _IMAGE_SIZE, _IMAGE_SIZE).astype(np.float32)


def _compute_directional_gradients(images: np.ndarray) -> np.ndarray:
    """Decompose each Sobel gradient onto the two nearest of four directions: x, y and both diagonals."""
    dx = images[:, :, 2:] - images[:, :, :-2]
    dx = dx[:, :-2] + 2 * dx[:, 1:-1] + dx[:, 2:]
    dy = images[:, 2:] - images[:, :-2]
    dy = dy[:, :, :-2] + 2 * dy[:, :, 1:-1] + dy[:, :, 2:]
    has_equal_signs = dx * dy > 0
    dx, dy = np.abs(dx), np.abs(dy)
    common = np.minimum(dx, dy)
    diagonal = np.float32(np.sqrt(2)) * common
    return np.stack(
        [dx - common, dy - common, diagonal * has_equal_signs, diagonal * ~has_equal_signs], axis=1
    )
