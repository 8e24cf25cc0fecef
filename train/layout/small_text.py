"""Finding the parts of a page whose text is too small for the zoom at which it was detected."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np

from train.layout.ink import to_gray
from train.layout.probability import find_runs, resize_by_factor
from train.layout.regions import Region

MIN_LINE_HEIGHT = 9  # detector pixels; below this, lines merge and short ones are missed
SMALL_TEXT_QUANTILE = 0.25  # of a strip's text, by length
MAX_ZOOM_RATIO = 4  # of the second pass to the first
MAX_RUN_HEIGHT = 6.5  # detector pixels: the ink of a line of `MIN_LINE_HEIGHT`

# The search for small lines. Sizes are in pixels at `MAX_ZOOM_RATIO` times the first zoom.
MIN_EDGE_CONTRAST = 40  # gray levels
MAX_STROKE_GAP = 9
MIN_RUN_HEIGHT = 6
MIN_RUN_ASPECT_RATIO = 8
MIN_RUN_SOLIDITY = 0.45  # area over that of the bounding box


class Strip(NamedTuple):
    """Rows of the page that no line crosses the edges of, and the height of their small text."""

    top: int
    bottom: int
    line_height: float


def find_small_text_strips(page: np.ndarray, regions: Sequence[Region], zoom: float) -> list[Strip]:
    """Return the strips of the RGB `page` to detect again, given its `regions` as detected at `zoom`."""
    lines: list[tuple[float, ...]] = [
        (r.outline[:, 1].min(), r.outline[:, 1].max(), r.width, r.height) for r in regions
    ]
    lines += _find_small_lines(page, zoom)
    tops, bottoms, lengths, heights = np.reshape(lines, (-1, 4)).T
    has_text = np.zeros(len(page), bool)
    for top, bottom, height in zip(tops, bottoms, heights, strict=True):
        has_text[max(int(top - height / 2), 0) : int(bottom + height / 2) + 1] = True

    strips = []
    for top, bottom in find_runs(has_text).tolist():
        is_inside = (tops < bottom) & (bottoms > top)
        weights = lengths[is_inside] / heights[is_inside]
        height = np.quantile(heights[is_inside], SMALL_TEXT_QUANTILE, weights=weights, method="inverted_cdf")
        strips.append(Strip(top, bottom, float(height)))
    groups = [
        list(group)
        for is_small, group in groupby(strips, lambda s: s.line_height * zoom < MIN_LINE_HEIGHT)
        if is_small
    ]
    return [Strip(group[0].top, group[-1].bottom, min(s.line_height for s in group)) for group in groups]


def _find_small_lines(page: np.ndarray, zoom: float) -> Iterator[tuple[float, float, float, float]]:
    """Yield the top, bottom, length and height of what looks like a line that is too small for `zoom`.

    The detector misses such lines, or marks their paragraph as one. Each appears as an elongated run of
    edges across its own direction, which a rule does not have.
    """
    if zoom >= 1:  # the detector has seen every detail
        return
    search_zoom = min(MAX_ZOOM_RATIO * zoom, 1)
    gray = resize_by_factor(to_gray(page), search_zoom)
    for axis in 0, 1:
        gradient = cv2.morphologyEx(gray, cv2.MORPH_GRADIENT, _create_line_kernel(3, axis))
        edges = cv2.threshold(gradient, MIN_EDGE_CONTRAST, 1, cv2.THRESH_BINARY)[1]
        runs = cv2.morphologyEx(edges, cv2.MORPH_CLOSE, _create_line_kernel(MAX_STROKE_GAP, axis))
        statistics = cv2.connectedComponentsWithStats(runs)[2][1:]
        lengths, heights = statistics[:, 3 - axis], statistics[:, 2 + axis]
        is_text = (
            (heights >= MIN_RUN_HEIGHT)
            & (heights / search_zoom * zoom < MAX_RUN_HEIGHT)
            & (lengths >= MIN_RUN_ASPECT_RATIO * heights)
            & (statistics[:, 4] >= MIN_RUN_SOLIDITY * lengths * heights)
        )
        for _, top, width, height, _ in statistics[is_text] / search_zoom:
            yield top, top + height, max(width, height), min(width, height)


def _create_line_kernel(length: int, axis: int) -> np.ndarray:
    return np.ones((1, length) if axis else (length, 1), np.uint8)
