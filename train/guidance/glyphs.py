"""Reference glyphs as distance fields. They replace MARCONet's learned codebook."""

from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import uharfbuzz as hb

from fonts import BUNDLED_FONTS

REFERENCE_FONT_DIRECTORY = Path(__file__).with_name("data")
_SANS, _SERIF = (
    (
        REFERENCE_FONT_DIRECTORY / f"{style}-latin.ttf",
        BUNDLED_FONTS / f"zh-{style}-regular.otf",
        REFERENCE_FONT_DIRECTORY / f"{style}-chinese.otf",
        REFERENCE_FONT_DIRECTORY / f"{style}-korean.otf",
    )
    for style in ("sans", "serif")
)
# A single-story a, and the kai style of Chinese.
_HANDWRITTEN = (BUNDLED_FONTS / "latin-geometric.ttf", BUNDLED_FONTS / "zh-kai-regular.ttf")
# In each style, the first font that has a character draws it.
STYLES = (_SANS, (*_SERIF, *_SANS), (*_HANDWRITTEN, *_SERIF, *_SANS))

FIELD_SIZE = 48
FIELD_MARGIN_FACTOR = 1.2  # a field's side over that of the glyph's box, which is stretched to a square
OUTLINE_LEVEL = 0.75  # a field's value on the outline
FIELD_RANGE = 8  # pixels over which a field falls by 1
COVERAGE_SIZE = 2 * FIELD_SIZE  # glyphs are oversampled, for sub-pixel outlines
EM_SIZE = 0.835  # of a typical line, in line heights
_MIDLINE = 0.365  # the middle of a typical line, in ems above the baseline
MIN_BOX_SIDE = 0.05  # in line heights
_CACHE_SIZE = 8192  # characters, at 7 kB each

NominalBox = tuple[float, float, float]  # center y, width and height in a typical line, in line heights
UNKNOWN_BOX: NominalBox = (0.5, 0.5, 0.5)


class ReferenceGlyph(NamedTuple):
    """A character's shapes, stretched to a square, and its nominal box."""

    fields: np.ndarray  # uint8, styles × `FIELD_SIZE` × `FIELD_SIZE`
    nominal_box: NominalBox


class GlyphTable:
    """A model's glyphs: those stored in its file, by character, and otherwise the reference fonts'."""

    def __init__(self, stored: Mapping[str, ReferenceGlyph] | None = None) -> None:
        self._stored = stored or {}

    @classmethod
    def from_arrays(cls, characters: str, fields: np.ndarray, nominal_boxes: np.ndarray) -> "GlyphTable":
        """Build a table from arrays that have one row for each of `characters`."""
        glyphs = map(ReferenceGlyph, fields, map(tuple, nominal_boxes.tolist()))
        return cls(dict(zip(characters, glyphs, strict=True)))

    def get_glyph(self, character: str) -> ReferenceGlyph | None:
        """Return the glyph of `character`, or None if it has none."""
        return self._stored.get(character) or get_reference_glyph(character)

    def get_nominal_boxes(self, text: str) -> np.ndarray:
        """Return a `NominalBox` for each character of `text`, without rasterizing any glyph."""
        boxes = [
            self._stored[character].nominal_box
            if character in self._stored
            else get_nominal_box(character) or UNKNOWN_BOX
            for character in text
        ]
        return np.array(boxes).reshape(-1, 3)


@lru_cache(_CACHE_SIZE)
def get_reference_glyph(character: str) -> ReferenceGlyph | None:
    """Return `character` in every style, or None if no reference font has ink for it."""
    box = get_nominal_box(character)
    if box is None:
        return None
    fields = [compute_distance_field(rasterize_glyph(character, COVERAGE_SIZE, style)) for style in STYLES]
    return ReferenceGlyph(np.stack(fields), box)


@lru_cache(_CACHE_SIZE)
def get_nominal_box(character: str) -> NominalBox | None:
    """Return the nominal box of `character`, or None if no reference font has ink for it."""
    if not (match := _find_glyph(character, _SANS)):
        return None
    font, _, (_, top, width, height) = match
    scale = EM_SIZE / font.face.upem
    center_y = 0.5 + _MIDLINE * EM_SIZE - (top + height / 2) * scale
    return center_y, max(width * scale, MIN_BOX_SIDE), max(-height * scale, MIN_BOX_SIDE)


def rasterize_glyph(character: str, size: int, style: tuple[Path, ...] = _SANS) -> np.ndarray:
    """Return the uint8 coverage of a character that has a nominal box, stretched to a square of `size`."""
    match = _find_glyph(character, style)
    assert match is not None
    font, glyph_id, (left, top, width, height) = match
    side = size / FIELD_MARGIN_FACTOR
    margin = (size - side) / 2
    scale_x = side / width
    scale_y = side / height
    rasterizer = hb.RasterDraw()
    rasterizer.transform = (scale_x, 0, 0, scale_y, margin - left * scale_x, margin - top * scale_y)
    rasterizer.extents = hb.RasterExtents(0, 0, size, size, size)
    rasterizer.draw_glyph(font, glyph_id)
    return np.frombuffer(rasterizer.render().buffer, np.uint8).reshape(size, size)


def compute_distance_field(coverage: np.ndarray) -> np.ndarray:
    """Return the `FIELD_SIZE`-square uint8 signed distance field of a `COVERAGE_SIZE`-square coverage."""
    ink = (coverage > coverage.max() // 3).view(np.uint8)  # a third, so that hairlines survive
    depth = cv2.distanceTransform(ink, cv2.DIST_L2, 3) - cv2.distanceTransform(1 - ink, cv2.DIST_L2, 3)
    depth = cv2.resize(depth, (FIELD_SIZE, FIELD_SIZE), interpolation=cv2.INTER_AREA)
    gain = 255 * FIELD_SIZE / (COVERAGE_SIZE * FIELD_RANGE)
    return cv2.addWeighted(depth, gain, depth, 0, 255 * OUTLINE_LEVEL, dtype=cv2.CV_8U)  # rounds and clips


def _find_glyph(character: str, style: tuple[Path, ...]) -> tuple[hb.Font, int, hb.GlyphExtents] | None:
    for font in map(_load_font, style):
        if glyph_id := font.get_nominal_glyph(ord(character)):
            extents = font.get_glyph_extents(glyph_id)
            if extents.width and extents.height:
                return font, glyph_id, extents
    return None


@cache
def _load_font(path: Path) -> hb.Font:
    return hb.Font(hb.Face(hb.Blob.from_file_path(path)))
