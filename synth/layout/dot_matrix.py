"""Dot-matrix printing of a glyph."""

from functools import lru_cache

import cv2
import numpy as np

from fonts import Raster

_DOT_THRESHOLD = 128
_RIDGE_THRESHOLD = 36


def convert_to_dots(cells: Raster, pitch: int, is_round: bool) -> Raster:
    """Upscale a glyph that was rasterized at one pixel per dot.

    Args:
        cells: The glyph's coverage on the dot grid.
        pitch: The distance between dots in the result, in pixels.
        is_round: Whether dots are round, as from a needle printer, or square, as from a thermal head.
    """
    coverage = cells.coverage
    # A hairline between two rows of dots fills neither, so local maxima have a lower threshold.
    padded = cv2.copyMakeBorder(coverage, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    is_ridge = (coverage > padded[:-2, 1:-1]) & (coverage >= padded[2:, 1:-1])
    is_ridge |= (coverage > padded[1:-1, :-2]) & (coverage >= padded[1:-1, 2:])
    is_dot = (coverage >= _DOT_THRESHOLD) | (is_ridge & (coverage >= _RIDGE_THRESHOLD))
    dots = is_dot.repeat(pitch, 1)[:, None] * _make_dot_row(pitch, is_round, coverage.shape[1])
    return Raster(dots.reshape(-1, dots.shape[2]), cells.x * pitch, cells.y * pitch)


@lru_cache(maxsize=1024)
def _make_dot_row(pitch: int, is_round: bool, dot_count: int) -> np.ndarray:
    if not is_round:
        return np.full((pitch, pitch * dot_count), 255, np.uint8)
    offsets = np.arange(pitch) - (pitch - 1) / 2
    coverage = 0.52 * pitch + 0.5 - np.hypot(offsets, offsets[:, None])
    return np.tile((coverage.clip(0, 1) * 255).astype(np.uint8), dot_count)
