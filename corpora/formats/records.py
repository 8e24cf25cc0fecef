"""Streaming the records of JSON, CSV, TSV and Parquet files."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import IO, Any, TextIO

from corpora.formats.fields import Record, contains_phrase, is_numeric, is_prose_field_name
from corpora.formats.tables import MAX_RECORD_CHARACTERS, TableLayout, detect_layout, iter_rows, split_header
from degradations.common.errors import InputError
from degradations.common.extras import report_missing_extra

_CHUNK_CHARACTERS = 1 << 20
_RECORD_SEPARATOR = re.compile(r"[\s,\[\]\ufeff]*")
_PARQUET_BATCH_SIZE = 256


def iter_json_records(stream: TextIO, path: PurePath) -> Iterator[Record]:
    """Yield the values of a JSON Lines `stream`, or the elements of a top-level JSON array.

    This uses the standard decoder because ijson rejects the `NaN` that `json.dump` writes, and replaces an
    unpaired surrogate with "?", which would end up in a label.

    Raises:
        InputError: If a record is invalid or exceeds `MAX_RECORD_CHARACTERS`. The message names `path`.
    """
    decoder = json.JSONDecoder(strict=False)
    buffer = ""
    position = 0
    consumed_line_count = 0
    while True:
        position = _RECORD_SEPARATOR.match(buffer, position).end()  # type: ignore[union-attr]
        try:
            value, position = decoder.raw_decode(buffer, position)
            record = list(_flatten_value(value))
        except json.JSONDecodeError as error:
            pending_length = len(buffer) - position
            is_within_limit = pending_length < MAX_RECORD_CHARACTERS
            chunk = stream.read(max(_CHUNK_CHARACTERS, pending_length)) if is_within_limit else ""
            if not chunk and not pending_length:
                return
            if not chunk:
                raise InputError(
                    f"{path}, line {consumed_line_count + error.lineno}: invalid JSON ({error.msg}), or a "
                    f"record over the limit of {MAX_RECORD_CHARACTERS:,} characters. Fix or remove it."
                ) from error
            consumed_line_count += buffer.count("\n", 0, position)
            buffer = buffer[position:] + chunk
            position = 0
        except (RecursionError, ValueError) as error:
            raise InputError(
                f"{path} has a record that is nested too deeply, or an integer that is too long. Remove it."
            ) from error
        else:
            yield record


def iter_parquet_records(stream: IO[bytes], path: PurePath) -> Iterator[Record]:
    """Yield the rows of a Parquet `stream`, with one batch in memory at a time.

    Raises:
        InputError: If pyarrow is missing or the file is invalid. The message names `path`.
    """
    with report_missing_extra(f"The Parquet file {path}"):
        import pyarrow
        import pyarrow.parquet
    try:
        for batch in pyarrow.parquet.ParquetFile(stream).iter_batches(_PARQUET_BATCH_SIZE, use_threads=False):
            for row in batch.to_pylist():
                yield list(_flatten_value(row))
    except (pyarrow.ArrowException, ValueError) as error:
        raise InputError(f"{path} is not valid Parquet ({error}). Copy it again.") from error


def iter_table_records(stream: TextIO, path: PurePath, layout: TableLayout) -> Iterator[Record]:
    """Yield the rows of `iter_rows` as records. A column without a name gets its 1-based number."""
    sorted_columns = sorted(enumerate(layout.column_names), key=lambda column: column[1])
    for _, cells in iter_rows(stream, path, layout):
        if sorted_columns:
            yield [
                (name or str(index + 1), cells[index]) for index, name in sorted_columns if index < len(cells)
            ]
        else:
            yield [(str(number), cell) for number, cell in enumerate(cells, 1)]


def detect_corpus_layout(head_lines: list[str], requested_fields: Sequence[str]) -> TableLayout:
    """Detect the delimiter and header of a corpus file from its `head_lines`.

    The header is the first row that names one of `requested_fields`, or a prose field if that is empty.
    Otherwise it is the first row, provided that it has several cells and neither numbers nor phrases.
    """
    requested_names = [field for field in requested_fields if not field.isdigit()]
    is_expected_name = requested_names.__contains__ if requested_fields else is_prose_field_name
    layout = detect_layout(head_lines, lambda cells: any(map(is_expected_name, cells)))
    if layout.column_names or len(requested_names) < len(requested_fields):
        return layout
    first_index = next((index for index, line in enumerate(head_lines) if line.strip()), 0)
    cells = split_header(head_lines[first_index], layout.delimiter)
    if len(cells) > 1 and not any(is_numeric(cell) or contains_phrase(cell) for cell in cells):
        return TableLayout(layout.delimiter, cells, first_index + 1)
    return layout


def is_table(head_lines: list[str], layout: TableLayout) -> bool:
    """Return whether `head_lines` have a header with a prose field, or tabs and a numeric column."""
    data_lines = head_lines[layout.header_line_count :]
    rows = [split_header(line, layout.delimiter) for line in data_lines if line.strip()]
    if 2 * sum(len(row) > 1 for row in rows) <= len(rows):
        return False
    if any(map(is_prose_field_name, layout.column_names)):
        return layout.delimiter == "\t" or (layout.header_line_count == 1 and " " not in head_lines[0])
    is_rectangular = layout.delimiter == "\t" and len(rows) > 1 and len(set(map(len, rows))) == 1
    return is_rectangular and any(all(map(is_numeric, column)) for column in zip(*rows, strict=True))


def _flatten_value(value: Any, field: str = "text") -> Iterator[tuple[str, str]]:
    """Yield each scalar with its innermost key. Scalars other than strings become ""."""
    if isinstance(value, list):
        for item in value:
            yield from _flatten_value(item, field)
    elif isinstance(value, dict):
        for key in sorted(value, key=str.casefold):  # key order must not affect the sampled labels
            yield from _flatten_value(value[key], key.strip().casefold())
    else:
        yield field, value if isinstance(value, str) else ""
