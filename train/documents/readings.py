"""readings.jsonl: one row for each line that the results in an output directory show."""

import json
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from degradations.common.errors import InputError
from degradations.common.outputs import write_atomically

READINGS_FILE = "readings.jsonl"


class _Row(NamedTuple):
    output_name: str
    is_first_of_output: bool
    data: bytes


class ReadingsFile:
    """The readings.jsonl of `output_directory`, which concurrent runs may share.

    Rows are appended as each result is written. The last rows of a result supersede its earlier ones, which
    `compact` removes.

    Raises:
        InputError: If a file with other content has that name.
    """

    def __init__(self, output_directory: Path) -> None:
        self.path = output_directory / READINGS_FILE
        self._lock = filelock.FileLock(output_directory / f".{READINGS_FILE}.lock")
        self._needs_compaction = False
        self._initial_output_names = {row.output_name for row in self._read_rows()}

    def has_rows(self, output_path: Path) -> bool:
        """Return whether the file had rows for `output_path` when it was opened."""
        return self._get_output_name(output_path) in self._initial_output_names

    def append(self, source: Path, pages: Iterable[tuple[Path, Sequence[dict[str, Any]]]]) -> list[Path]:
        """Append the rows of `source`, given the output file and the records of each page.

        Returns:
            The output files that have rows. The others lose any rows that they had.
        """
        line_counts: dict[Path, int] = {}
        with self._lock:
            for path, records in pages:
                identity = {"input": str(source), "output": self._get_output_name(path)}
                numbered = enumerate(records, line_counts.get(path, 0) + 1)
                append_json_lines(
                    self.path, [identity | {"line": line} | record for line, record in numbered]
                )
                line_counts[path] = line_counts.get(path, 0) + len(records)
        self._needs_compaction = True
        if empty_names := {self._get_output_name(path) for path, count in line_counts.items() if not count}:
            self.compact(empty_names)
        return [path for path, count in line_counts.items() if count]

    def compact(self, removed_names: Container[str] = ()) -> None:
        """Remove superseded rows, and the rows whose output is in `removed_names`."""
        if not self._needs_compaction:
            return
        with self._lock:
            last_starts = {
                row.output_name: index
                for index, row in enumerate(self._read_rows())
                if row.is_first_of_output
            }
            with write_atomically(self.path) as file:
                for index, row in enumerate(self._read_rows()):
                    if row.output_name not in removed_names and index >= last_starts.get(row.output_name, 0):
                        file.write(row.data + b"\n")
        self._needs_compaction = False

    def _get_output_name(self, output_path: Path) -> str:
        return output_path.relative_to(self.path.parent).as_posix()

    def _read_rows(self) -> Iterator[_Row]:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            for data in filter(None, map(bytes.strip, file)):
                try:
                    record = json.loads(data)
                    yield _Row(str(record["output"]), record.get("line") == 1, data)
                except (ValueError, KeyError, TypeError) as error:
                    prefix = b'{"input": '
                    if not prefix.startswith(
                        data[: len(prefix)]
                    ):  # else a full disk truncated one of our rows
                        raise InputError(
                            f"{self.path} was not written by marconet restore. Move it, or change --out."
                        ) from error


def append_json_lines(path: Path, rows: Sequence[object]) -> None:
    """Append `rows` to `path` in one write, starting a new line if its last one is truncated.

    Raises:
        OSError: With `path` as its file name.
    """
    data = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode(
        errors="backslashreplace"
    )
    try:
        with path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            file.write(data if file.read(1) in (b"", b"\n") else b"\n" + data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
