"""Line rasterization. Each cluster is rasterized once, already transformed, and its box is measured on it."""

from dataclasses import dataclass
from itertools import combinations, pairwise
from random import Random

import cv2
import numpy as np

from corpora.clusters import is_plain
from corpora.widths import is_wide
from fonts import Raster
from synth.layout.dot_matrix import convert_to_dots
from synth.layout.placement import Placement, compute_placements, compute_vertical_extent
from synth.layout.shaping import ShapedLine
from synth.settings import Style
from synth.shards.record import Box, get_instance_bit

STRUCTURE_THRESHOLD = 128
"""The min coverage of a pixel of the structure mask."""

_WIDTH_MULTIPLE = 4  # so that the image can be downscaled by 4 exactly
_MIN_ASPECT_RATIO = 0.25
_LINE_BOX = (-0.82, 0.1)  # top and bottom, in ems from the baseline
_X_HEIGHT_BOX = (-0.45, 0.0)
_COMPLEX_GLYPH_DOT_FACTOR = 1.8  # Chinese characters and accents need more dots per em than ASCII letters
_MIN_DOT_PITCH = 2
_MIN_DOTS_PER_EM = 12
_MIN_SOLID_FRACTION = 0.7


@dataclass(frozen=True, eq=False)
class TextMask:
    """A line's coverage and annotations, before compositing."""

    coverage: np.ndarray
    """Uint8 H×W: the antialiased text."""
    structure: np.ndarray
    """Bool H×W: `coverage` binarized."""
    boxes: list[Box | None]
    """For each cluster, in logical order; None for a space."""
    instance_mask: np.ndarray | None
    """As `Sample.instance_mask`."""
    font_size: float
    """The em, in pixels."""
    row_range: tuple[int, int]
    """The first row with ink, and the row after the last."""


def rasterize_line(line: ShapedLine, style: Style, height: int, padding: int, rng: Random) -> TextMask | None:
    """Sample a line's size, position and geometric effects, and rasterize it.

    Args:
        line: The shaped line.
        style: The distributions to sample from.
        height: The image height, in pixels.
        padding: The pixels to keep free around the ink, for an outline and a shadow.
        rng: The sample's random generator.

    Returns:
        The mask, or None if a cluster is too thin to binarize or the line is too tall.
    """
    label = "".join(line.texts)
    has_wide = not label.isascii() and any(map(is_wide, label))
    dot_factor = _COMPLEX_GLYPH_DOT_FACTOR if has_wide or _has_accents(label) else 1
    dots_per_em = style.dot_matrix.sample(rng) * dot_factor
    if not is_plain(label):  # dots would destroy joins and marks
        dots_per_em = 0
    placements = compute_placements(line, style, 0 if dots_per_em else style.thickening.sample(rng), rng)

    min_box = _X_HEIGHT_BOX if rng.random() < style.tight and not has_wide else _LINE_BOX
    top, bottom = compute_vertical_extent(placements, min_box)
    available_height = height - 2 * (padding + 1) - (height / dots_per_em if dots_per_em else 0)
    font_size = rng.uniform(*style.height) * available_height / (bottom - top)
    y_offset = padding + 1 + rng.uniform(0, available_height - font_size * (bottom - top)) - font_size * top

    pitch = 0
    has_round_dots = rng.random() < 0.5
    if dots_per_em:
        narrowest_em = font_size * min(1, *(abs(placement.x_axis) for placement in placements))
        if narrowest_em >= _MIN_DOT_PITCH * _MIN_DOTS_PER_EM * dot_factor:  # smaller text is printed solid
            pitch = max(round(narrowest_em / dots_per_em), _MIN_DOT_PITCH)
    rasters = {
        index: _rasterize_cluster(placement, font_size, y_offset, pitch, has_round_dots)
        for index, placement in zip(line.logical_indices, placements, strict=True)
        if placement.cluster.glyphs
    }
    margins = [padding + round(height * rng.uniform(*style.margin)) for _ in range(2)]
    return _assemble_mask(rasters, len(line.texts), height, margins, padding, font_size)


def binarize_glyph(coverage: np.ndarray) -> np.ndarray | None:
    """Return a glyph's mask as uint8 zeros and ones, or None if it would lose strokes under a pixel wide."""
    if not coverage.size:
        return None
    mask = cv2.threshold(coverage, STRUCTURE_THRESHOLD - 1, 1, cv2.THRESH_BINARY)[1]
    solid_sum = cv2.countNonZero(mask) * 255
    return mask if solid_sum > _MIN_SOLID_FRACTION * cv2.norm(coverage, cv2.NORM_L1) else None


def _has_accents(label: str) -> bool:
    return not label.isascii() and any(c.isalpha() and not c.isascii() for c in label)


def _rasterize_cluster(
    placement: Placement, font_size: float, y_offset: float, pitch: int, has_round_dots: bool
) -> Raster:
    draw_cluster = placement.rasterizer.draw_cluster
    origin = placement.origin * font_size + 1j * y_offset
    x_axis = placement.x_axis * font_size
    y_axis = placement.y_axis * font_size
    if not pitch:
        return draw_cluster(placement.cluster, origin, x_axis, y_axis, placement.thickening)
    grid_origin = complex(round(origin.real / pitch), round(origin.imag / pitch))
    cells = draw_cluster(placement.cluster, grid_origin, x_axis / pitch, y_axis / pitch)
    return convert_to_dots(cells, pitch, has_round_dots) if cells.coverage.size else cells


def _assemble_mask(
    rasters: dict[int, Raster],
    cluster_count: int,
    height: int,
    margins: list[int],
    padding: int,
    font_size: float,
) -> TextMask | None:
    """Paste `rasters`, which are in visual order and keyed by logical index, into one mask."""
    lefts, tops, rights, bottoms = zip(
        *[(x, y, x + pixels.shape[1], y + len(pixels)) for pixels, x, y in rasters.values()], strict=True
    )
    left, top, right, bottom = min(lefts), min(tops), max(rights), max(bottoms)
    if bottom - top > height - 2 * padding:
        return None
    content_width = right - left + sum(margins)
    width = max(round(_MIN_ASPECT_RATIO * height), content_width)
    width += -width % _WIDTH_MULTIPLE
    shift_x = margins[0] + (width - content_width) // 2 - left
    shift_y = max(padding - top, 0) + min(height - padding - bottom, 0)

    coverage = np.zeros((height, width), np.uint8)
    boxes: dict[int, Box] = {}
    glyph_masks: dict[int, tuple[np.ndarray, int, int]] = {}
    filled_width = 0
    for index, (pixels, x, y) in rasters.items():
        if (mask := binarize_glyph(pixels)) is None:
            return None
        x += shift_x
        y += shift_y
        row_count, column_count = pixels.shape
        if x < filled_width:
            region = coverage[y : y + row_count, x : x + column_count]
            cv2.max(region, pixels, region)
        else:
            coverage[y : y + row_count, x : x + column_count] = pixels
        if x + column_count > filled_width:
            filled_width = x + column_count
        box_x, box_y, box_width, box_height = cv2.boundingRect(mask)
        boxes[index] = x + box_x, y + box_y, x + box_x + box_width, y + box_y + box_height
        glyph_masks[index] = mask, x, y
    structure = coverage >= STRUCTURE_THRESHOLD
    instance_mask = _build_instance_mask(glyph_masks, boxes, structure)
    if instance_mask is not None and _has_bit_collision(boxes):
        return None
    return TextMask(
        coverage=coverage,
        structure=structure,
        boxes=list(map(boxes.get, range(cluster_count))),
        instance_mask=instance_mask,
        font_size=font_size,
        row_range=(top + shift_y, bottom + shift_y),
    )


def _build_instance_mask(
    glyph_masks: dict[int, tuple[np.ndarray, int, int]], boxes: dict[int, Box], structure: np.ndarray
) -> np.ndarray | None:
    """Assign pixels to clusters, given each one's (mask, x, y). Return None if the boxes are sufficient."""
    if all(previous[2] <= following[0] for previous, following in pairwise(boxes.values())):
        return None
    boxed_pixel_count = sum(np.count_nonzero(structure[y0:y1, x0:x1]) for x0, y0, x1, y1 in boxes.values())
    if boxed_pixel_count == sum(cv2.countNonZero(mask) for mask, _, _ in glyph_masks.values()):
        return None
    instance_mask = np.zeros(structure.shape, np.uint8)
    for index, (mask, x, y) in glyph_masks.items():
        instance_mask[y : y + len(mask), x : x + mask.shape[1]] |= mask * get_instance_bit(index)
    return instance_mask


def _has_bit_collision(boxes: dict[int, Box]) -> bool:
    """Return whether two clusters with one instance bit overlap, as they can where the direction changes."""
    if list(boxes) == sorted(boxes):
        return False
    return any(
        get_instance_bit(a) == get_instance_bit(b) and boxes[a][0] < boxes[b][2] and boxes[b][0] < boxes[a][2]
        for a, b in combinations(boxes, 2)
    )
