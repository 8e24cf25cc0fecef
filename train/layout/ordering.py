"""Reading order, by a recursive XY-cut.

Each step cuts out the band of rows that the longest vertical gutter runs through. The parts above and below
it are cut again. The band is either columns of prose, which are cut again one by one, or a table.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from train.layout.frames import Frame, estimate_direction
from train.layout.regions import Region
from train.layout.rules import find_vertical_rules
from train.layout.tables import (
    Cell,
    build_table,
    find_separators,
    find_table_boundary,
    is_grid,
    is_numeric,
    split_rows,
)

Block = list[list[Cell]]  # rows of cells; outside tables, each row has one cell

# Distances are in line heights.
MIN_ORIENTED_ASPECT_RATIO = 3  # a shorter line, such as "8", joins the page's main orientation
GUTTER_SAMPLE_SPACING = 0.2
MIN_GUTTER_ROWS = 2  # with text on each side
WIDE_GUTTER = 1.5
MIN_NARROW_GUTTER_LINES = 8  # on both sides together; the word gaps of fewer lines line up by chance
MAX_WORD_GAP = 2  # outside tables, lines of a row that are further apart are separate cells
MAX_PITCH_RATIO = 2.2  # to the median; a row further from the columns is a header or footer
MIN_PARAGRAPH_GAP_RATIO = 1.25  # of the pitch after a paragraph's short last line to the pitch before it

MIN_PROSE_LINES = 3
MIN_PROSE_WIDTH = 5.5
MIN_PROSE_FILL = 0.65  # the median line's fraction of the column's width
MAX_PROSE_PITCH = 2
MAX_MARKER_WIDTH = 2.5
MIN_MAJOR_COLUMN_LINES = 0.3  # relative to the fullest column; a sparser one holds marginal notes
MIN_ALIGNED_FRACTION = 0.6  # of a table column's lines, which share a row with the next column


def find_reading_order(page: np.ndarray, regions: Sequence[Region], texts: Sequence[str]) -> list[Block]:
    """Group lines into blocks, rows and cells.

    Args:
        page: RGB or gray uint8, for the rules of tables.
        regions: The lines, each in its writing direction. Vertical columns thus come out right to left.
        texts: Their transcriptions, which distinguish prose from columns of numbers.

    Returns:
        The blocks in reading order. Each index into `regions` occurs in exactly one cell.
    """
    blocks = []
    for group in _group_by_orientation(regions):
        cutter = _Cutter(page, Frame([regions[index] for index in group]), [texts[index] for index in group])
        for block in cutter.cut(np.arange(len(group))):
            blocks.append([[group[cell].tolist() for cell in row] for row in block])
    return blocks


def _group_by_orientation(regions: Sequence[Region]) -> list[np.ndarray]:
    """Return the indices of each quarter turn: those above the main text, the main text, and the others."""
    if not regions:
        return []
    direction = estimate_direction(regions)
    normal = direction[::-1] * [-1, 1]
    directions = np.array([region.direction for region in regions])
    turns = np.rint(np.arctan2(directions @ normal, directions @ direction) / (np.pi / 2)).astype(int) % 4
    turns[[region.width < MIN_ORIENTED_ASPECT_RATIO * region.height for region in regions]] = 0
    y = np.array([region.center[1] for region in regions])
    main_top = y[turns == 0].min(initial=np.inf)
    sorted_turns = sorted(np.unique(turns), key=lambda turn: y[turns == turn].max() >= main_top)
    return [np.flatnonzero(turns == turn) for turn in sorted_turns]


class _Cutter:
    """The XY-cut of lines that share a `Frame`."""

    def __init__(self, page: np.ndarray, frame: Frame, texts: Sequence[str]) -> None:
        self._page = page
        self._frame = frame
        self._texts = texts

    def cut(self, indices: np.ndarray) -> Iterator[Block]:
        """Yield the blocks of the lines `indices` in reading order."""
        # An explicit stack, as a long page would exceed the recursion limit.
        pending: list[np.ndarray | Block] = [indices]
        while pending:
            item = pending.pop()
            if isinstance(item, list):
                yield item
            else:
                pending += reversed(self._cut_once(item))

    def _cut_once(self, indices: np.ndarray) -> Sequence[np.ndarray | Block]:
        rows = self._frame.group_rows(indices)
        if (core := self._find_gutter_rows(rows)) is None:
            return list(self._build_text_blocks(rows))
        start, end = self._extend_band(rows, *core)
        if end - start == len(rows):
            return self._cut_band(rows)
        return [np.concatenate(part) for part in (rows[:start], rows[start:end], rows[end:]) if part]

    def _find_gutter_rows(self, rows: Sequence[np.ndarray]) -> tuple[int, int] | None:
        """Return the range of `rows` in which the longest gutter has text on both sides."""
        frame = self._frame
        indices = np.concatenate(rows)
        line_height = np.median(frame.heights[indices])
        x = np.arange(*frame.get_extent(indices), GUTTER_SAMPLE_SPACING * line_height)
        # For each x, since the last row that crosses it: the rows with text to its left and to its right,
        # the first such rows, and the distance to the nearest text.
        counts = np.zeros((2, len(x)), int)
        first_rows = np.zeros_like(counts)
        clearances = np.full(len(x), np.inf)
        best_count, best_range = MIN_GUTTER_ROWS - 1, None
        for row_index, row in enumerate(rows):
            distances = np.maximum(frame.lefts[row, None] - x, x - frame.rights[row, None]).min(0)
            first_rows[counts == 0] = row_index
            counts += [frame.rights[row].min() < x, frame.lefts[row].max() > x]
            counts[:, distances <= 0] = 0
            clearances = np.where(distances <= 0, np.inf, np.minimum(clearances, distances))
            is_significant = (clearances > WIDE_GUTTER * line_height / 2) | (
                counts.sum(0) >= MIN_NARROW_GUTTER_LINES
            )
            scores = counts.min(0) * is_significant
            if scores.max(initial=0) > best_count:
                best_count = scores.max()
                best_range = min(int(first_rows[:, scores.argmax()].max()), row_index - 1), row_index + 1
        return best_range

    def _extend_band(self, rows: Sequence[np.ndarray], start: int, end: int) -> tuple[int, int]:
        """Extend a range of `rows` over the neighbors whose lines each lie in one of its columns."""
        frame = self._frame
        indices = np.concatenate(rows[start:end])
        lefts, rights = np.array(list(map(frame.get_extent, frame.group_columns(indices)))).T
        pitches = np.diff(list(map(frame.get_y, rows)))
        max_pitch = MAX_PITCH_RATIO * max(
            np.median(pitches[start : end - 1]), np.median(frame.heights[indices])
        )

        def fits_columns(row: np.ndarray) -> bool:
            overlaps = (frame.lefts[row, None] < rights) & (frame.rights[row, None] > lefts)
            is_outside = (frame.lefts[row] > rights[-1]) | (frame.rights[row] < lefts[0])
            return bool(((overlaps.sum(1) == 1) | is_outside).all())

        def ends_paragraph(index: int) -> bool:
            return (
                index > 0
                and len(rows[index]) == 1
                and not fits_columns(rows[index - 1])
                and pitches[index] > MIN_PARAGRAPH_GAP_RATIO * pitches[index - 1]
            )

        while start > 0 and pitches[start - 1] < max_pitch and fits_columns(rows[start - 1]):
            if ends_paragraph(start - 1):
                break
            start -= 1
        while end < len(rows) and pitches[end - 1] < max_pitch and fits_columns(rows[end]):
            end += 1
        return start, end

    def _cut_band(self, rows: Sequence[np.ndarray]) -> Sequence[np.ndarray | Block]:
        frame = self._frame
        separators = find_separators(self._page, frame, rows)
        if not is_grid(frame, rows, separators) and len(groups := self._split_text_columns(rows)) > 1:
            is_cut = np.array(separators)
            is_cut[[0, -1]] |= frame.compute_relative_pitches(rows)[[0, -1]] > MAX_PITCH_RATIO
            if is_cut.any():
                return [np.concatenate(part) for part in split_rows(rows, is_cut.tolist())]
            return groups
        if all(len(row) == 1 for row in rows):  # lines that alternate sides, as in a chat
            return list(self._build_text_blocks(rows))
        if (position := find_table_boundary(frame, rows, separators)) is not None:
            return [np.concatenate(part) for part in (rows[:position], rows[position:])]
        return [build_table(frame, rows, separators, self._texts)]

    def _split_text_columns(self, rows: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Split a band at the gutters that separate text flows. A table stays whole."""
        columns = self._attach_list_markers(self._frame.group_columns(np.concatenate(rows)))
        is_prose = list(map(self._is_prose, columns))
        min_line_count = MIN_MAJOR_COLUMN_LINES * max(map(len, columns))
        is_all_prose = all(
            prose or len(c) < min_line_count for c, prose in zip(columns, is_prose, strict=True)
        )
        if is_all_prose and sum(is_prose) > 1:
            return columns
        row_indices = {index: row_index for row_index, row in enumerate(rows) for index in row.tolist()}
        groups = [columns[0]]
        for position, (left, right) in enumerate(pairwise(columns)):
            left_rows, right_rows = (
                {row_indices[index] for index in side.tolist()} for side in (left, right)
            )
            is_aligned = len(left_rows & right_rows) >= MIN_ALIGNED_FRACTION * min(
                len(left_rows), len(right_rows)
            )
            if any(is_prose[position : position + 2]) and not is_aligned:
                groups.append(right)
            else:
                groups[-1] = np.append(groups[-1], right)
        return groups

    def _attach_list_markers(self, columns: list[np.ndarray]) -> list[np.ndarray]:
        """Merge narrow columns of bullets or line numbers into the prose after them, if there are several."""
        is_marker = [
            np.ptp(self._frame.get_extent(left)) < MAX_MARKER_WIDTH * np.median(self._frame.heights[right])
            and self._is_prose(right)
            for left, right in pairwise(columns)
        ]
        if sum(is_marker) < 2:  # a single one is the index column of a table
            return columns
        return [np.concatenate(group) for group in split_rows(columns, np.logical_not(is_marker).tolist())]

    def _is_prose(self, column: np.ndarray) -> bool:
        if len(column) < MIN_PROSE_LINES:
            return False
        frame = self._frame
        left, right = frame.get_extent(column)
        line_height = np.median(frame.heights[column])
        widths = frame.rights[column] - frame.lefts[column]
        return bool(
            right - left >= MIN_PROSE_WIDTH * line_height
            and np.quantile(widths, 0.5, weights=widths, method="inverted_cdf")
            >= MIN_PROSE_FILL * (right - left)
            and np.median(np.diff(np.sort(frame.centers[column, 1]))) <= MAX_PROSE_PITCH * line_height
            and not is_numeric("".join(self._texts[index] for index in column))
        )

    def _build_text_blocks(self, rows: Sequence[np.ndarray]) -> Iterator[Block]:
        """Yield runs of plain rows. A row with wide gaps, such as a running header, is a block of its own."""
        block: Block = []
        for row in rows:
            is_gap = [self._are_separate_cells(left, right) for left, right in pairwise(row)]
            cells = [cell.tolist() for cell in np.split(row, np.flatnonzero(is_gap) + 1)]
            if len(cells) == 1:
                block.append(cells)
                continue
            if block:
                yield block
            yield [cells]
            block = []
        if block:
            yield block

    def _are_separate_cells(self, left: int, right: int) -> bool:
        gap = self._frame.lefts[right] - self._frame.rights[left]
        region = self._frame.regions[left]
        if gap > MAX_WORD_GAP * region.height:
            return True
        start = region.width - region.height // 4
        return len(find_vertical_rules(self._page, region, start, start + max(round(gap), 0) + 2)) > 0
