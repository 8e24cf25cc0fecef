"""The hierarchy that all text formats share: page, block, paragraph, line and word."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from train.restoration.page_results import PageLine
from train.restoration.results import Box


class PixelBox(NamedTuple):
    """An axis-aligned box in pixels of the restored page. `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        """In pixels."""
        return self.right - self.left

    @property
    def height(self) -> int:
        """In pixels."""
        return self.bottom - self.top


class TextWord(NamedTuple):
    """A run of characters without a space."""

    box: PixelBox
    text: str
    confidence: float  # the minimum over its characters, in [0, 1]


class Baseline(NamedTuple):
    """As hOCR defines it: relative to the bottom left corner of the line's box, with y pointing down."""

    slope: float
    offset: int


class TextLine(NamedTuple):
    """A line with at least one word."""

    box: PixelBox
    words: list[TextWord]
    angle: int  # of the writing direction, counterclockwise: 0, 90, 180 or 270 degrees
    baseline: Baseline | None  # only at angle 0


class TextParagraph(NamedTuple):
    """A row of a table, or all lines of any other block."""

    box: PixelBox
    lines: list[TextLine]


class TextBlock(NamedTuple):
    """A column, headline or table."""

    box: PixelBox
    paragraphs: list[TextParagraph]


class TextPage(NamedTuple):
    """The text of one page in reading order. It holds no pixels."""

    width: int
    height: int
    dpi: float | None
    blocks: list[TextBlock]
    image_name: str = ""  # the file that shows the page


def build_text_page(
    page_lines: Sequence[PageLine], input_shape: Sequence[int], scale: float, input_dpi: float | None
) -> TextPage:
    """Group the lines of a page, and convert their boxes to pixels of the restored page.

    Args:
        page_lines: In reading order, as in `RestoredPage.lines`. Those without text are omitted.
        input_shape: The shape of the image that was restored, starting with height and width.
        scale: The size of the restored page over the input's.
        input_dpi: The input's resolution, or None if unknown.
    """
    height, width = (round(side * scale) for side in input_shape[:2])
    recognized_lines = [page_line for page_line in page_lines if page_line.line.characters]
    blocks = []
    for _, block_group in groupby(recognized_lines, lambda page_line: page_line.block):
        block_lines = list(block_group)
        is_table = any(page_line.column for page_line in block_lines)
        line_groups = [block_lines]
        if is_table:
            line_groups = [list(row) for _, row in groupby(block_lines, lambda page_line: page_line.row)]
        paragraphs = []
        for line_group in line_groups:
            lines = [_build_line(page_line, scale, width, height) for page_line in line_group]
            paragraphs.append(TextParagraph(_merge_boxes([line.box for line in lines]), lines))
        blocks.append(TextBlock(_merge_boxes([paragraph.box for paragraph in paragraphs]), paragraphs))
    return TextPage(width, height, input_dpi and input_dpi * scale, blocks)


def _merge_boxes(boxes: Sequence[PixelBox]) -> PixelBox:
    """Return the smallest box that contains all `boxes`, of which there is at least one."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return PixelBox(min(lefts), min(tops), max(rights), max(bottoms))


def _to_pixel_box(box: Box, scale: float, page_width: int, page_height: int) -> PixelBox:
    """Multiply `box` by `scale` and round it, so that it covers at least one pixel and lies on the page."""
    left, top, right, bottom = (round(edge * scale) for edge in box)
    left = min(max(left, 0), page_width - 1)
    top = min(max(top, 0), page_height - 1)
    return PixelBox(left, top, min(max(right, left + 1), page_width), min(max(bottom, top + 1), page_height))


def _build_line(page_line: PageLine, scale: float, page_width: int, page_height: int) -> TextLine:
    words = [
        TextWord(_to_pixel_box(word.box, scale, page_width, page_height), word.text, word.confidence)
        for word in page_line.words
    ]
    box = _merge_boxes([word.box for word in words])
    delta_x, delta_y = (page_line.corners[1] - page_line.corners[0]).tolist()
    angle = 90 * round(math.degrees(math.atan2(-delta_y, delta_x)) / 90) % 360
    if angle:
        return TextLine(box, words, angle, baseline=None)

    # Most characters rest on the baseline, so the median ignores descenders.
    slope = delta_y / delta_x if delta_x else 0.0
    lefts, _, rights, bottoms = scale * np.array([character.box for character in page_line.line.characters]).T
    intercept = np.median(bottoms - slope * ((lefts + rights) / 2 - box.left))
    return TextLine(box, words, angle, Baseline(slope, round(intercept - box.bottom)))
