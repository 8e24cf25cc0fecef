"""Finding the enlarged initial that the first lines of a paragraph wrap around."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from train.layout.ink import binarize_ink
from train.layout.regions import Region

# All distances are in heights of the paragraph's first line.
MIN_LINE_ASPECT_RATIO = 4
MAX_CAPITAL_SIZE = 5
MIN_CAPITAL_HEIGHT = 1.05  # taller than any letter of the line itself
MIN_CAPITAL_BOTTOM = 1.1  # from the top of the line
MIN_CAPITAL_WIDTH = 0.3  # wider than a rule
MAX_LINE_PITCH = 1.6
ALIGNMENT_TOLERANCE = 0.6
LINE_END_MARGIN = 0.2  # from the start of a region to its ink
LETTER_GAP = 0.05
TANGENT_RANGE = (3, 12)


def attach_drop_capitals(page: np.ndarray, regions: Sequence[Region]) -> list[Region]:
    """Return `regions` with each drop capital of the RGB `page` moved into its line's `drop_capital`."""
    lines = [region for region in regions if region.width >= MIN_LINE_ASPECT_RATIO * region.height]
    starts = np.array([line.centerline[0] for line in lines])
    replacements = {}
    for line in lines:
        distances = np.abs(starts - line.centerline[0]).max(1)
        nearby_starts = starts[distances < (MAX_CAPITAL_SIZE + 1) * line.height]
        tangent = _create_start_tangent(line)
        if (box := _find_capital(page, tangent, tangent.to_crop(nearby_starts) / line.height)) is not None:
            replacements[line] = _split_off_capital(page, line, tangent, box)
    capitals = [line.drop_capital for line in replacements.values() if line.drop_capital]
    return [
        replacements.get(region, region)
        for region in regions
        if region in lines or not any(capital.contains(region.center) for capital in capitals)
    ]


def _create_start_tangent(line: Region) -> Region:
    """Return `line` straightened along its part after the first letters, which a capital deflects."""
    if len(line.edges) == 2:
        return line
    columns = np.minimum(np.multiply(TANGENT_RANGE, line.height), [line.width / 2, line.width])
    first, second = line.sample_edges(columns)
    step = (second - first).mean(0) / (columns[1] - columns[0])
    start = first - step * columns[0]
    return Region(np.stack([start, start + step * line.width]), line.width, line.height)


def _find_capital(page: np.ndarray, line: Region, starts: np.ndarray) -> np.ndarray | None:
    """Return the capital's box in the crop of `line`, given the `starts` of nearby lines in line heights."""
    starts = starts[starts[:, 1] > 1]
    starts = starts[starts[:, 1].argsort()]
    if len(starts) < 2 or starts[0, 1] > 0.5 + MAX_LINE_PITCH or starts[0, 0] < -ALIGNMENT_TOLERANCE:
        return None
    indent = starts[0, 0]
    outdented_starts = starts[starts[:, 0] < indent - MIN_CAPITAL_WIDTH]
    if not len(outdented_starts):
        return None
    margin, outdented_center = outdented_starts[0]

    window = np.multiply(
        [margin - ALIGNMENT_TOLERANCE, -1, indent + LINE_END_MARGIN, outdented_center], line.height
    )
    left, top, right, bottom = window.round().astype(int).tolist()
    ink = binarize_ink(line.rectify(page, (left, top, right, bottom)))
    for x, y, width, height, _ in cv2.connectedComponentsWithStats(ink)[2][1:]:
        box = np.array([x + left, y + top, x + left + width, y + top + height])
        if (
            x > 0
            and y > 0
            and y + height < len(ink)
            and height >= MIN_CAPITAL_HEIGHT * line.height
            and width >= MIN_CAPITAL_WIDTH * line.height
            and box[1] < ALIGNMENT_TOLERANCE * line.height
            and box[3] > MIN_CAPITAL_BOTTOM * line.height
            and box[2] > right - ALIGNMENT_TOLERANCE * line.height
        ):
            return box
    return None


def _split_off_capital(page: np.ndarray, line: Region, tangent: Region, box: np.ndarray) -> Region:
    """Start `line` after the capital's `box` and its padding, so that only a word space remains between."""
    left, _, right, bottom = box.tolist()
    ink = binarize_ink(tangent.rectify(page, (left, line.height // 2, right + line.height, bottom)))
    start = right + max(ink[:, right - left :].any(0).argmax() - LETTER_GAP * line.height, 0)
    capital = Region.from_corners(tangent.to_page_corners(np.add(box, [-1, -1, 0, 1])))
    return replace(line.slice(start, line.width), drop_capital=capital)
