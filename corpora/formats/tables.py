"""Streaming the rows of CSV and TSV files, as spreadsheets and scripts write them."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import PurePath
from typing import NamedTuple, TextIO

from degradations.common.errors import InputError

HEAD_CHARACTERS = 1 << 16
MAX_RECORD_CHARACTERS = 16_000_000

_DELIMITERS = "\t,;|"
_MAX_HEADER_LINES = 20
_MAX_LINES_PER_TSV_ROW = 200


class TableLayout(NamedTuple):
    """The delimiter and header of a table."""

    delimiter: str
    column_names: list[str]
    """Case-folded. Empty if there is no header."""
    header_line_count: int = 0
    """Number of lines up to and including the header."""


def read_head_lines(stream: TextIO) -> list[str]:
    """Return the lines in the next `HEAD_CHARACTERS` of `stream`, without changing its position."""
    head = _read_head(stream)
    lines = [line.rstrip("\r") for line in head.split("\n" if "\n" in head else "\r")]
    return lines[:-1] if len(head) == HEAD_CHARACTERS and len(lines) > 1 else lines


def detect_layout(head_lines: list[str], is_header: Callable[[list[str]], bool]) -> TableLayout:
    """Detect the delimiter and header of a table.

    Args:
        head_lines: The result of `read_head_lines`.
        is_header: Returns whether the case-folded cells of a row are a header.
    """
    for index, line in enumerate(head_lines[:_MAX_HEADER_LINES]):
        layouts = [
            TableLayout(delimiter, split_header(line, delimiter), index + 1) for delimiter in _DELIMITERS
        ]
        if candidates := [layout for layout in layouts if is_header(layout.column_names)]:
            layout = max(candidates, key=lambda layout: len(layout.column_names))
            # Below a row with as many cells, this is a data row that happens to contain a column name.
            previous_line = head_lines[index - 1] if index else ""
            previous_cell_count = _count_nonempty(split_header(previous_line, layout.delimiter))
            if previous_line.startswith("sep=") or previous_cell_count < _count_nonempty(layout.column_names):
                return layout
    head = "\n".join(head_lines)

    def score_delimiter(delimiter: str) -> tuple[int, bool, int]:
        """Ties go to the tab, then to the delimiter that occurs first, as in `a.png;1,50`."""
        return sum(delimiter in line for line in head_lines), delimiter == "\t", -head.find(delimiter)

    return TableLayout(max(_DELIMITERS, key=score_delimiter), [])


def split_header(line: str, delimiter: str) -> list[str]:
    """Return the cells of `line`, case-folded and without surrounding quotes or whitespace."""
    return [cell.strip().strip('"').strip().casefold() for cell in line.split(delimiter)]


def iter_rows(
    stream: TextIO, path: PurePath, layout: TableLayout, parse_quotes: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield the 1-based line number and the cells of each row, except empty rows and repeated headers.

    Args:
        stream: Seekable text at the start of the table, opened with `newline=""`.
        path: Path of the file, for messages.
        layout: The result of `detect_layout`.
        parse_quotes: If False, quotation marks are ordinary characters.

    Raises:
        InputError: If a quote is unbalanced, or a row has more cells than the header.
    """
    csv.field_size_limit(MAX_RECORD_CHARACTERS)
    column_count = len(layout.column_names)
    line_number = layout.header_line_count + 1
    lines = islice(_iter_lines(stream), layout.header_line_count, None)
    rows: Iterator[tuple[list[str], int]]
    if not parse_quotes:
        rows = ((line.rstrip("\n").split(layout.delimiter), 1) for line in lines)
    elif layout.delimiter == "\t":
        rows = _parse_tsv(lines, column_count)
    else:
        rows = _parse_csv(lines, layout.delimiter)
    try:
        for cells, line_count in rows:
            if column_count and "".join(cells[column_count:]).strip():
                raise InputError(
                    f"{path}, line {line_number}: expected {column_count} cells, got {len(cells)}. "
                    f"Quote values that contain {layout.delimiter!r}."
                )
            if "".join(cells).strip() and [cell.strip().casefold() for cell in cells] != layout.column_names:
                yield line_number, cells
            line_number += line_count
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line_number}: a quote is not closed, or text follows it ({error}). "
            "Quote the whole value, and double the quotes inside it."
        ) from error


def _read_head(stream: TextIO) -> str:
    position = stream.tell()
    head = stream.read(HEAD_CHARACTERS)
    stream.seek(position)
    return head


def _count_nonempty(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _parse_csv(lines: Iterator[str], delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Yield the cells and the line count of each row."""
    spaces_after_closing_quote = re.compile(rf'(?<!")((?:"")*") +(?=[{delimiter}\n])')
    trimmed_lines = (spaces_after_closing_quote.sub(r"\1", line) if '" ' in line else line for line in lines)
    reader = csv.reader(trimmed_lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    previous_line_number = 0
    for cells in reader:
        yield cells, reader.line_num - previous_line_number
        previous_line_number = reader.line_num


def _parse_tsv(lines: Iterator[str], column_count: int) -> Iterator[tuple[list[str], int]]:
    """As `_parse_csv`. Only spreadsheets quote TSV, so quotes count only if they enclose a whole cell."""
    lookahead = deque(islice(lines, _MAX_LINES_PER_TSV_ROW))
    while lookahead:
        reader = csv.reader(lookahead, delimiter="\t", strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            cells = []
        if cells and (reader.line_num == 1 or len(cells) == column_count):
            for _ in range(reader.line_num):
                lookahead.popleft()
            yield cells, reader.line_num
        else:
            yield lookahead.popleft().rstrip("\n").split("\t"), 1
        lookahead.extend(islice(lines, _MAX_LINES_PER_TSV_ROW - len(lookahead)))


def _iter_lines(stream: TextIO) -> Iterator[str]:
    """Yield lines that end in LF. In a file that uses LF, a bare CR becomes U+2028 inside its value."""
    uses_line_feeds = "\n" in _read_head(stream)
    pending = ""
    while line := stream.readline(MAX_RECORD_CHARACTERS):
        if uses_line_feeds and line.endswith("\r") and len(pending) < MAX_RECORD_CHARACTERS:
            pending += line[:-1] + "\u2028"
        else:
            yield (pending + line).rstrip("\u2028\r\n") + "\n"
            pending = ""
    yield pending
