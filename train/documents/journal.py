"""The record of finished files, by which a repeated `marconet restore` skips them."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from degradations.common.filesystem import hash_file
from train.documents.counts import Counts
from train.documents.readings import ReadingsFile, append_json_lines

JOURNAL_FILE = ".finished.jsonl"


class JournalEntry(msgspec.Struct):
    """A finished input. Paths are relative to the output directory.

    Attributes:
        key: A hash of the input's content and of all settings.
        file_states: The size and modification time of each output.
        recorded_files: The outputs that have rows in readings.jsonl.
        counts: Its pages and lines.
        line_text: The transcription, if the input is a line image.
        text_path: The input's .txt file, whose path is the same in every output format.
        uncorrected_key: If the results have corrections, the key of the same job without them.
    """

    key: str
    file_states: dict[str, tuple[int, int]]
    recorded_files: list[str]
    counts: Counts
    line_text: str | None
    text_path: str = ""
    uncorrected_key: str | None = None


class Journal:
    """The finished inputs of one output directory.

    Args:
        readings: The directory's readings.jsonl.
        settings: A description of everything besides the input that affects the results.
    """

    def __init__(self, readings: ReadingsFile, settings: str) -> None:
        self._readings = readings
        self._settings_hash = _hash_text(settings)  # a model's description has megabytes
        self._directory = readings.path.parent
        self._entries: dict[str, JournalEntry] = {}
        self._latest_entries: dict[str, JournalEntry] = {}  # by `text_path`
        with suppress(FileNotFoundError), (self._directory / JOURNAL_FILE).open("rb") as file:
            for line in file:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):  # truncated by a kill or a full disk
                    entry = msgspec.json.decode(line, type=JournalEntry)
                    self._entries[entry.key] = entry
                    self._latest_entries[entry.text_path] = entry

    def compute_key(self, source: Path, output_path: Path, user_texts: object) -> str | None:
        """Return the key for restoring `source` to `output_path`; None if `source` is unreadable.

        `user_texts` holds the transcriptions that the user provided. Its `repr` is part of the key.
        """
        with suppress(OSError):
            identity = (
                self._settings_hash,
                hash_file(source),
                str(output_path.relative_to(self._directory)),
                user_texts,
            )
            return _hash_text(repr(identity))
        return None

    def find_entry(self, key: str | None) -> JournalEntry | None:
        """Return the entry for `key`, if its outputs and its rows are still as they were written."""
        if (entry := self._entries.get(key or "")) is None:
            return None
        has_files = all(self._compare_file_states(entry))
        has_rows = all(self._readings.has_rows(self._directory / name) for name in entry.recorded_files)
        return entry if has_files and has_rows else None

    def find_corrected_entry(self, text_path: Path) -> JournalEntry | None:
        """Return the latest entry for `text_path`, if it has corrections and any of its outputs remains."""
        entry = self._latest_entries.get(str(text_path.relative_to(self._directory)))
        return entry if entry and entry.uncorrected_key and any(self._compare_file_states(entry)) else None

    def add_entry(
        self,
        key: str,
        files: Sequence[Path],
        recorded_files: Sequence[Path],
        counts: Counts,
        line_text: str | None,
        text_path: Path,
        uncorrected_key: str | None,
    ) -> None:
        """Record an input as finished, once its files and its rows are written."""
        entry = JournalEntry(
            key=key,
            file_states={str(path.relative_to(self._directory)): _get_state(path) for path in files},
            recorded_files=[str(path.relative_to(self._directory)) for path in recorded_files],
            counts=counts,
            line_text=line_text,
            text_path=str(text_path.relative_to(self._directory)),
            uncorrected_key=uncorrected_key,
        )
        append_json_lines(self._directory / JOURNAL_FILE, [msgspec.to_builtins(entry)])

    def _compare_file_states(self, entry: JournalEntry) -> Iterator[bool]:
        """Yield, for each output of `entry`, whether it is unchanged."""
        return (_get_state(self._directory / name) == state for name, state in entry.file_states.items())


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _get_state(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return -1, -1
    return status.st_size, status.st_mtime_ns
