"""Assigning the lines of a table to its rows and columns."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from train.layout.frames import Frame
from train.layout.regions import Region
from train.layout.rules import has_separator

MAX_CELL_PITCH = 1.6  # line heights between the lines of a multi-line cell
MAX_CELL_LINES = 8
MAX_PITCH_RATIO = 1.4  # to the median; a table ends at a wider gap if other columns follow
ALIGNMENT_TOLERANCE = 0.35  # line heights
MIN_ALIGNED_FRACTION = 0.75
MIN_SEPARATOR_COUNT = 2  # a single rule only sets off a header or a total
MIN_GRID_SEPARATOR_COUNT = 3
MAX_SPANNING_FRACTION = 0.2  # of the rows, whose cells may span a column boundary
MIN_TEXT_LETTERS = 0.6  # fraction of the characters other than spaces; with fewer, a text is a number or code

Cell = list[int]  # line indices, in reading order


def find_separators(page: np.ndarray, frame: Frame, rows: Sequence[np.ndarray]) -> list[bool]:
    """Return, for each pair of consecutive `rows`, whether a rule of `page` separates them."""
    indices = np.concatenate(rows)
    left, right = frame.get_extent(indices)
    line_height = float(np.median(frame.heights[indices]))
    separators = []
    for top, bottom in pairwise(map(frame.get_y, rows)):
        corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) @ frame.rotation
        separators.append(bottom - top > 1 and has_separator(page, Region.from_corners(corners), line_height))
    return separators


def split_rows(rows: Sequence[np.ndarray], is_cut: Sequence[bool]) -> list[Sequence[np.ndarray]]:
    """Split `rows` after each row for which `is_cut`, which is one shorter, is true."""
    return [rows[start:end] for start, end in pairwise([0, *(np.flatnonzero(is_cut) + 1), len(rows)])]


def is_grid(frame: Frame, rows: Sequence[np.ndarray], separators: Sequence[bool]) -> bool:
    """Return whether `separators` divide `rows` as they do a table, whatever its cells hold."""
    return sum(separators) >= MIN_SEPARATOR_COUNT and all(
        len(column) <= MAX_CELL_LINES
        for band in split_rows(rows, separators)
        for column in frame.group_columns(np.concatenate(band))
    )


def find_table_boundary(frame: Frame, rows: Sequence[np.ndarray], separators: Sequence[bool]) -> int | None:
    """Return a row index that divides `rows` into parts with unrelated columns, or None for one table."""
    pitches = frame.compute_relative_pitches(rows)
    is_gap = (pitches > MAX_PITCH_RATIO) & ~np.array(separators)
    is_gap[0] &= len(rows[0]) == 1  # a header row need not align with its columns
    # Titles above the table and notes below it.
    first, last = np.flatnonzero([len(row) > 1 for row in rows])[[0, -1]]
    is_outside = np.ones(len(pitches), bool)
    is_outside[first:last] = False
    for position in (np.flatnonzero(is_gap | (is_outside & separators)) + 1).tolist():
        if not _share_columns(frame, rows[:position], rows[position:]):
            return position
    return None


def _share_columns(frame: Frame, upper: Sequence[np.ndarray], lower: Sequence[np.ndarray]) -> bool:
    """Return whether the fewer lines align with the left edges, centers or right edges of the other cells."""
    fewer_rows, more_rows = sorted([upper, lower], key=lambda rows: sum(map(len, rows)))
    fewer = np.concatenate(fewer_rows)
    more = np.concatenate([row for row in more_rows if len(row) > 1] or more_rows)
    anchors = np.column_stack([frame.lefts, frame.centers[:, 0], frame.rights])
    distances = np.abs(anchors[fewer, None] - anchors[more]).min((1, 2))
    return bool(np.mean(distances < ALIGNMENT_TOLERANCE * frame.heights[fewer]) >= MIN_ALIGNED_FRACTION)


def is_numeric(text: str) -> bool:
    """Return whether `text` has too few letters to be words. An empty text is not numeric."""
    return sum(map(str.isalpha, text)) < MIN_TEXT_LETTERS * len(text.replace(" ", ""))


def build_table(
    frame: Frame, rows: Sequence[np.ndarray], separators: Sequence[bool], texts: Sequence[str]
) -> list[list[Cell]]:
    """Return the cells of each table row, including the empty ones.

    Args:
        frame: The lines' positions.
        rows: The table's rows of lines. A table row with multi-line cells has several.
        separators: The result of `find_separators`.
        texts: The transcription of each line of `frame`.
    """
    boundaries = _find_column_boundaries(frame, rows)
    # A cell that spans columns belongs to the first of them.
    starts = frame.lefts + np.minimum(frame.heights, frame.rights - frame.lefts) / 2
    columns = np.searchsorted(boundaries, starts)
    records = []
    for band in split_rows(rows, separators):
        if _is_compact(frame, band) and _is_one_record(band, columns, texts, sum(separators)):
            records.append(np.concatenate(band))
        else:
            records += _merge_staggered_rows(frame, band, columns)
    return [
        [record[columns[record] == column].tolist() for column in range(len(boundaries) + 1)]
        for record in records
    ]


def _is_compact(frame: Frame, rows: Sequence[np.ndarray]) -> bool:
    """Return whether `rows` follow one another as closely as the lines of a cell do."""
    pitches = np.diff(list(map(frame.get_y, rows)))
    return bool((pitches < MAX_CELL_PITCH * np.median(frame.heights[np.concatenate(rows)])).all())


def _is_one_record(
    band: Sequence[np.ndarray], columns: np.ndarray, texts: Sequence[str], separator_count: int
) -> bool:
    """Return whether the rows between two rules are one table row with multi-line cells."""
    indices = np.concatenate(band)
    line_counts = np.unique(columns[indices], return_counts=True)[1]
    numeric_counts = np.bincount(columns[indices], [is_numeric(texts[index]) for index in indices])
    if (
        separator_count < MIN_SEPARATOR_COUNT
        or line_counts.max() > MAX_CELL_LINES
        or numeric_counts.max() > 1
    ):
        return False
    has_one_full_row = sum(len(row) > 1 for row in band) <= 1
    return has_one_full_row or (separator_count >= MIN_GRID_SEPARATOR_COUNT and len(set(line_counts)) > 1)


def _merge_staggered_rows(frame: Frame, rows: Sequence[np.ndarray], columns: np.ndarray) -> list[np.ndarray]:
    """Merge each row that is vertically centered between two lines of another cell with those lines."""
    is_merged = np.zeros(len(rows), bool)  # with the previous row
    for index in range(1, len(rows) - 1):
        upper, middle, lower = rows[index - 1 : index + 2]
        shared_columns = set(columns[upper]) & set(columns[lower])
        is_close = frame.get_y(lower) - frame.get_y(upper) < MAX_CELL_PITCH * frame.heights[upper].max()
        if is_close and shared_columns and shared_columns.isdisjoint(columns[middle]):
            is_merged[index : index + 2] = True
    return [np.concatenate(group) for group in split_rows(rows, (~is_merged[1:]).tolist())]


def _find_column_boundaries(frame: Frame, rows: Sequence[np.ndarray]) -> np.ndarray:
    """Return the x positions that separate cells of the same row, and that few cells span."""
    indices = np.concatenate(rows)
    gaps = np.array(
        [(frame.rights[left], frame.lefts[right]) for row in rows for left, right in pairwise(row)]
    ).reshape(-1, 2)
    boundaries = [
        (frame.get_extent(left)[1] + frame.get_extent(right)[0]) / 2
        for left, right in pairwise(frame.group_columns(indices))
    ]
    candidates = np.unique(gaps)
    candidates = (candidates[:-1] + candidates[1:]) / 2
    span_counts = (
        (frame.lefts[indices, None] < candidates) & (candidates < frame.rights[indices, None])
    ).sum(0)
    for candidate, span_count in sorted(zip(candidates, span_counts, strict=True), key=lambda pair: pair[1]):
        if span_count > max(1, MAX_SPANNING_FRACTION * len(rows)):
            break
        crossed_gaps = gaps[(gaps[:, 0] < candidate) & (candidate < gaps[:, 1])]
        is_separated = ((crossed_gaps[:, :1] < boundaries) & (boundaries < crossed_gaps[:, 1:])).any(1)
        if (~is_separated).sum() > span_count:
            boundaries.append(candidate)
    return np.sort(boundaries)
