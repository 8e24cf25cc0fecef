"""Rasterizes a document's text. Glyph outlines are warped, not pixels, so annotations are exact."""

from collections.abc import Sequence
from itertools import groupby

import cv2
import numpy as np

from fonts import Raster
from synth.layout.text_mask import binarize_glyph
from synth.pages.document import Document, PositionedText, Rectangle
from synth.pages.warp import PageWarp
from synth.shards import Box, PageLine, Polygon, Word

_POLYGON_PADDING = 1  # pixels; a box is rounded outward from the outline
# Strokes under a pixel wide would be missing from the structure mask. Their glyph is darkened, as font
# engines do at small sizes.
_DARKENING_FACTOR = 1.25
_MAX_DARKENING_STEPS = 12


def rasterize_text(document: Document, warp: PageWarp) -> tuple[np.ndarray, list[PageLine]] | None:
    """Return the uint8 H×W coverage and the annotations; or None if a glyph is blank or off the page."""
    coverage = np.zeros((document.height, document.width), np.uint8)
    lines = []
    for text in document.texts:
        boxes = _draw_line(coverage, text, warp)
        if boxes is None:
            return None
        lines.append(_annotate_line(text, boxes, warp))
    return coverage, lines


def _draw_line(coverage: np.ndarray, text: PositionedText, warp: PageWarp) -> list[Box | None] | None:
    """Draw into `coverage`, and return the clusters' boxes in logical order."""
    line = text.text.line
    height, width = coverage.shape
    flat_origins = np.array(text.origins) + 1j * text.baseline
    # Each glyph gets the affine map that agrees with the warp at its origin, one em ahead and one em above.
    offsets = np.array([[0], [text.font_size * text.stretch], [-1j * text.font_size]])
    origins, ahead, above = warp.transform_points((flat_origins + offsets).ravel()).reshape(3, -1).tolist()
    boxes: list[Box | None] = [None] * len(line.clusters)
    for (rasterizer, cluster), index, origin, x_end, y_end in zip(
        line.clusters, line.logical_indices, origins, ahead, above, strict=True
    ):
        if not cluster.glyphs:
            continue
        raster = rasterizer.draw_cluster(cluster, origin, x_end - origin, origin - y_end)
        pixels, x, y = raster
        row_count, column_count = pixels.shape
        is_inside = 0 <= x <= width - column_count and 0 <= y <= height - row_count
        if not is_inside or (glyph := _darken_until_solid(raster)) is None:
            return None
        pixels, mask = glyph
        region = coverage[y : y + row_count, x : x + column_count]
        cv2.max(region, pixels, region)
        box_x, box_y, box_width, box_height = cv2.boundingRect(mask)
        boxes[index] = x + box_x, y + box_y, x + box_x + box_width, y + box_y + box_height
    return boxes


def _darken_until_solid(raster: Raster) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the glyph's coverage and mask, or None if it has no ink."""
    pixels = raster.coverage
    for _ in range(_MAX_DARKENING_STEPS if pixels.size else 0):
        if (mask := binarize_glyph(pixels)) is not None:
            return pixels, mask
        pixels = cv2.convertScaleAbs(pixels, alpha=_DARKENING_FACTOR)
    return None


def _annotate_line(text: PositionedText, boxes: list[Box | None], warp: PageWarp) -> PageLine:
    line = text.text.line
    scale_x = text.font_size * text.stretch
    extents = {}
    for (_, cluster), index, x in zip(line.clusters, line.logical_indices, text.origins, strict=True):
        left, top, right, bottom = cluster.bounds
        extents[index] = x + left * scale_x, top, x + right * scale_x, bottom
    word_texts = []
    rectangles = []
    for is_word, group in groupby(range(len(boxes)), lambda index: boxes[index] is not None):
        if is_word:
            indices = list(group)
            word_texts.append("".join(line.texts[indices[0] : indices[-1] + 1]))
            left, top, right, bottom = _compute_union([extents[index] for index in indices])
            rectangles.append(
                Rectangle(
                    left - _POLYGON_PADDING,
                    text.baseline + top * text.font_size - _POLYGON_PADDING,
                    right + _POLYGON_PADDING,
                    text.baseline + bottom * text.font_size + _POLYGON_PADDING,
                )
            )
    line_polygon, *word_polygons = map(
        to_polygon, warp.transform_rectangles([_compute_union(rectangles), *rectangles])
    )
    return PageLine(
        text="".join(line.texts),
        polygon=line_polygon,
        words=list(map(Word, word_texts, word_polygons)),
        clusters=line.texts,
        boxes=boxes,
        role=text.role,
        block=text.block,
        row=text.row,
        font=text.text.font_name,
        size=round(text.font_size, 1),
        direction=line.direction,
    )


def to_polygon(points: np.ndarray) -> Polygon:
    """Convert an N×2 array to a list of points, rounded to a tenth of a pixel."""
    return [(x, y) for x, y in points.round(1).tolist()]


def _compute_union(rectangles: Sequence[tuple[float, float, float, float]]) -> Rectangle:
    lefts, tops, rights, bottoms = zip(*rectangles, strict=True)
    return Rectangle(min(lefts), min(tops), max(rights), max(bottoms))
