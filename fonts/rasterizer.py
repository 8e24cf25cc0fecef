"""Shaping and rasterizing the glyphs of a face with HarfBuzz.

Lengths are in ems, relative to the pen position on the baseline, with y pointing down. A complex number is
the point `x + yj`.
"""

import threading
from collections.abc import Container, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import msgspec
import numpy as np
import uharfbuzz as hb

from fonts.face import Face
from fonts.files import open_faces

_UNITS_PER_EM = 2048
_EMS_PER_UNIT = 1 / _UNITS_PER_EM
# Advances of spaces that a face lacks.
_SPACE_ADVANCES = {"\u3000": 1.0, "\u2003": 1.0, "\u2002": 0.5}
_DEFAULT_SPACE_ADVANCE = 0.3
_EM_BOX_CENTER_Y = -0.38  # the ideographic em box spans -0.88 to 0.12
_NO_LIGATURES = dict.fromkeys(("liga", "clig", "calt"), False)
_NO_MERGING = _NO_LIGATURES | dict.fromkeys(("rlig", "rclt", "ccmp"), False)
_NO_SUBSTITUTIONS = _NO_MERGING | {"locl": False}
_SCRIPTS_WITH_OPTIONAL_LIGATURES = ("Latn", "Grek", "Cyrl")  # disabled, so that each letter has a box
# A dotted circle under a misplaced mark would be ink that is not in the label.
_BUFFER_FLAGS = hb.BufferFlags.DO_NOT_INSERT_DOTTED_CIRCLE | hb.BufferFlags.REMOVE_DEFAULT_IGNORABLES

_RASTER_DRAW = hb.RasterDraw()
_LOCK = threading.Lock()  # guards `_RASTER_DRAW` and the fonts, which all threads share

type Bounds = tuple[float, float, float, float]
type PositionedGlyphs = Sequence[tuple[int, complex]]


class Cluster(msgspec.Struct, gc=False):
    """The shaped glyphs of characters that share one box."""

    start: int
    """Index of its first character in the text."""
    glyphs: PositionedGlyphs
    """Glyph IDs with their offsets. Empty for a space."""
    advance: float
    bounds: Bounds = (0, 0, 0, 0)
    """Left, top, right and bottom of the ink."""
    is_rotated: bool = False
    """Whether the glyphs are rotated 90 degrees counterclockwise, as vertical lines are stored."""


class Raster(NamedTuple):
    """A rasterized cluster."""

    coverage: np.ndarray
    """Antialiased ink, uint8 of shape (height, width)."""
    x: int
    """Pixel position of the top left corner."""
    y: int


class Rasterizer:
    """Shapes and rasterizes text in one `face`. It is thread-safe."""

    def __init__(self, face: Face) -> None:
        self._font = hb.Font(open_faces(face.path)[face.index])
        self._font.scale = (_UNITS_PER_EM, _UNITS_PER_EM)
        if face.instance is not None:
            self._font.var_named_instance = face.instance
        self._emboldening = 0.0
        self.weight: float = self._font.get_style_value(hb.StyleTag.WEIGHT)
        """400 is regular and 700 is bold."""

    def shape_plain(self, text: str, span: range, language: str | None = None) -> list[Cluster]:
        """Return one kerned cluster for each character, from left to right, without ligatures.

        Args:
            text: The whole line, which provides context.
            span: Indices of the characters to shape.
            language: BCP 47 tag that enables localized forms.
        """
        with _LOCK:
            features = _NO_MERGING if language else _NO_SUBSTITUTIONS
            buffer = self._shape_span(text, span, "ltr", language, features)
            glyph_ids = [self._font.get_nominal_glyph(ord(text[index])) or 0 for index in span]
            if len(buffer) == len(span):
                if language:
                    glyph_ids = [info.codepoint for info in buffer.glyph_infos]
                positions = [(position.x_advance, position.x_offset) for position in buffer.glyph_positions]
            else:
                positions = [(self._font.get_glyph_h_advance(glyph_id), 0) for glyph_id in glyph_ids]
            clusters = []
            for index, glyph_id, (advance, offset) in zip(span, glyph_ids, positions, strict=True):
                if text[index].isspace():
                    clusters.append(_create_space(text, index, advance * _EMS_PER_UNIT if glyph_id else 0))
                else:
                    glyphs = ((glyph_id, offset * _EMS_PER_UNIT),)
                    bounds = self._compute_bounds(glyphs) if offset else _get_glyph_bounds(self, glyph_id)
                    clusters.append(Cluster(index, glyphs, advance * _EMS_PER_UNIT, bounds))
            return clusters

    def shape_complex(
        self, text: str, span: range, starts: Container[int], right_to_left: bool, language: str | None = None
    ) -> list[Cluster]:
        """Return clusters with the script's joining, stacking and reordering, from left to right.

        Args:
            text: The whole line, which provides context.
            span: Indices of the characters to shape.
            starts: Indices at which a cluster may start. A ligature can span several.
            right_to_left: Direction of the span.
            language: BCP 47 tag that enables localized forms.
        """
        with _LOCK:
            buffer = self._shape_span(text, span, "rtl" if right_to_left else "ltr", language, None)
            infos = buffer.glyph_infos or []
            cluster_starts = {}
            start = span.start
            for index in sorted({info.cluster for info in infos}):
                if index in starts:
                    start = index
                cluster_starts[index] = start
            clusters = []
            shaped_glyphs = zip(infos, buffer.glyph_positions or [], strict=True)
            for start, members in groupby(shaped_glyphs, lambda member: cluster_starts[member[0].cluster]):
                glyphs = []
                pen_x = 0
                has_missing_glyph = False
                for info, position in members:
                    has_missing_glyph |= not info.codepoint
                    if info.codepoint and any(_get_glyph_bounds(self, info.codepoint)):
                        offset = complex(pen_x + position.x_offset, -position.y_offset) * _EMS_PER_UNIT
                        glyphs.append((info.codepoint, offset))
                    pen_x += position.x_advance
                advance = pen_x * _EMS_PER_UNIT
                if glyphs and not has_missing_glyph:
                    clusters.append(Cluster(start, glyphs, advance, self._compute_bounds(glyphs)))
                else:
                    clusters.append(_create_space(text, start, 0 if has_missing_glyph else advance))
            return clusters

    def shape_upright(
        self, text: str, index: int, requires_vertical_form: bool, language: str | None = None
    ) -> Cluster | None:
        """Return a rotated cluster with the vertical form of a character, centered in its em box.

        Args:
            text: The whole line, which provides context.
            index: Index of the character to shape.
            requires_vertical_form: If True, as for a bracket, return None when the face has no such form.
            language: BCP 47 tag that enables localized forms.
        """
        with _LOCK:
            buffer = self._shape_span(text, range(index, index + 1), "ttb", language, _NO_MERGING)
            glyph_id = buffer.glyph_infos[0].codepoint
            if requires_vertical_form and glyph_id == self._font.get_nominal_glyph(ord(text[index])):
                return None
            center = complex(self._font.get_glyph_h_advance(glyph_id) * _EMS_PER_UNIT / 2, _EM_BOX_CENTER_Y)
            offset = complex(0.5, _EM_BOX_CENTER_Y) + 1j * center
            left, top, right, bottom = _get_glyph_bounds(self, glyph_id)
        x, y = offset.real, offset.imag
        bounds = (x + top, y - right, x + bottom, y - left)
        return Cluster(index, ((glyph_id, offset),), advance=1, bounds=bounds, is_rotated=True)

    def draw_cluster(
        self, cluster: Cluster, origin: complex, x_axis: complex, y_axis: complex, emboldening: float = 0
    ) -> Raster:
        """Rasterize the outlines of `cluster` through an affine transform, without resampling.

        Args:
            cluster: A cluster that this rasterizer shaped, other than a space.
            origin: Pixel position of the pen.
            x_axis: Displacement in pixels of one em to the right.
            y_axis: Displacement in pixels of one em down.
            emboldening: Added stroke width in ems. The outlines grow to the right and upward.
        """
        if cluster.is_rotated:
            right, up = -y_axis * _EMS_PER_UNIT, -x_axis * _EMS_PER_UNIT
        else:
            right, up = x_axis * _EMS_PER_UNIT, -y_axis * _EMS_PER_UNIT
        with _LOCK:
            if emboldening != self._emboldening:
                self._set_emboldening(emboldening)
            for glyph_id, offset in cluster.glyphs:
                start = origin + offset.real * x_axis + offset.imag * y_axis if offset else origin
                _RASTER_DRAW.transform = (right.real, right.imag, up.real, up.imag, start.real, start.imag)
                _RASTER_DRAW.draw_glyph(self._font, glyph_id)
            image = _RASTER_DRAW.render()
        x, y, width, height, stride = image.extents
        return Raster(np.ndarray((height, width), np.uint8, image.buffer, 0, (stride, 1)), x, y)

    def _set_emboldening(self, emboldening: float) -> None:
        self._font.synthetic_bold = (emboldening, emboldening, False)
        self._emboldening = emboldening

    def _shape_span(
        self, text: str, span: range, direction: str, language: str | None, features: dict[str, bool] | None
    ) -> hb.Buffer:
        if self._emboldening:
            self._set_emboldening(0)
        buffer = hb.Buffer()
        buffer.add_str(text, span.start, len(span))
        buffer.direction = direction
        buffer.flags = _BUFFER_FLAGS
        buffer.language = language or "und"  # the default would depend on the locale
        buffer.guess_segment_properties()
        if not features and buffer.script in _SCRIPTS_WITH_OPTIONAL_LIGATURES:
            features = _NO_LIGATURES
        hb.shape(self._font, buffer, features)
        return buffer

    def _compute_bounds(self, glyphs: PositionedGlyphs) -> Bounds:
        boxes = [(_get_glyph_bounds(self, glyph_id), offset) for glyph_id, offset in glyphs]
        return (
            min(bounds[0] + offset.real for bounds, offset in boxes),
            min(bounds[1] + offset.imag for bounds, offset in boxes),
            max(bounds[2] + offset.real for bounds, offset in boxes),
            max(bounds[3] + offset.imag for bounds, offset in boxes),
        )


@lru_cache(maxsize=2048)
def get_rasterizer(face: Face) -> Rasterizer:
    """Return the cached rasterizer of `face`. Its font file is memory-mapped."""
    return Rasterizer(face)


@lru_cache(maxsize=1 << 16)
def _get_glyph_bounds(rasterizer: Rasterizer, glyph_id: int) -> Bounds:
    """Cached, because computing the bounds of a CFF glyph costs as much as rasterizing it."""
    x, y, width, height = rasterizer._font.get_glyph_extents(glyph_id) or (0, 0, 0, 0)
    return x * _EMS_PER_UNIT, -y * _EMS_PER_UNIT, (x + width) * _EMS_PER_UNIT, -(y + height) * _EMS_PER_UNIT


def _create_space(text: str, index: int, advance: float) -> Cluster:
    return Cluster(index, (), advance or _SPACE_ADVANCES.get(text[index], _DEFAULT_SPACE_ADVANCE))
