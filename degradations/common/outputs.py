"""Writing outputs atomically, and never over a file that is not an earlier result of the same input.

    outputs = reserve_outputs({directory / "a.png": source}, overwrite=overwrite)
    outputs[directory / "a.png"].write(content)

Use `reserve_outputs` for results among the user's files, `write_atomically` for a command's own files such as
checkpoints and caches, and `stage_directory` for a whole new directory.

Each output directory holds a hidden ledger with one line per result: the hashes of the result and its source.
A file counts as a result while its content matches a line. So any format works, directories can be moved, and
an edited result is protected like any other file.
"""

import hashlib
import os
import shutil
import time
import unicodedata
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from degradations.common.errors import InputError
from degradations.common.filesystem import hash_file

if TYPE_CHECKING:
    import filelock

LEDGER = ".results"
TEMPORARY_SUFFIX = ".unfinished"
_STALE_AGE_SECONDS = 3600  # no running process leaves a temporary file unmodified for this long
_LOCK_TIMEOUT_SECONDS = 0.5  # the workers of a killed run release its lock within this time
_HASH_DIGITS = 32

Source = Path | str
"""The input of a result: a file, identified by its content; a directory, by its path; or any string."""


@dataclass(frozen=True)
class OutputFile:
    """A path that `reserve_outputs` has checked. It can be sent to a worker process."""

    path: Path
    source: Source
    previous_state: tuple[int, int] | None
    """Size and modification time of the file that was at `path` when it was reserved, if any."""

    def write(self, content: bytes) -> None:
        """Write `content` as the whole file, through `open`."""
        with self.open() as file:
            file.write(content)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Yield a temporary file that is moved to `path` on success.

        Raises:
            InputError: If a file that is not a result of `source` has appeared at `path` meanwhile.
        """
        with _open_temporary_file(self.path) as (temporary_path, file):
            yield file
            file.close()
            # Recorded before the move, so that a kill leaves no unrecorded result. An append needs no lock.
            with (self.path.parent / LEDGER).open("ab", buffering=0) as ledger:
                ledger.write(f"{_hash_source(temporary_path)} {_hash_source(self.source)}\n".encode())
            with suppress(OSError):  # the path exists, or the file system has no hard links
                return os.link(temporary_path, self.path)  # of two runs that race for a path, one fails
            if _get_file_state(self.path) not in (None, self.previous_state):
                _check_replaceable({self.path: self.source})
            temporary_path.replace(self.path)


def reserve_outputs(
    planned: Mapping[Path, Source] | Iterable[tuple[Path, Source]],
    inputs: Iterable[Path] = (),
    overwrite: bool = False,
) -> dict[Path, OutputFile]:
    """Check all output paths of a run before any work starts.

    Args:
        planned: Each output path with its `Source`. Pass pairs to have duplicate paths detected.
        inputs: Files that the run reads. Neither they nor the sources are ever replaced.
        overwrite: Also replace files that are not earlier results of the same source.

    Returns:
        An `OutputFile` for each path, in order.

    Raises:
        InputError: If a path is an input, a directory, a duplicate, or a file that may not be replaced.
    """
    pairs = list(planned.items() if isinstance(planned, Mapping) else planned)
    input_paths = {*inputs, *(source for _, source in pairs if isinstance(source, Path))}
    used_keys = set(map(normalize_path_key, input_paths))
    for path, _ in pairs:
        key = normalize_path_key(path)
        if key in used_keys or os.path.isdir(path):  # noqa: PTH112 (it never raises)
            raise InputError(
                f"Writing {path} would replace an input, a directory or another result. Choose another path."
            )
        used_keys.add(key)
    outputs = {path: OutputFile(path, source, _get_file_state(path)) for path, source in pairs}
    if not overwrite:
        _check_replaceable({path: output.source for path, output in outputs.items() if output.previous_state})
    for directory in {path.parent for path in outputs}:
        ancestor = next(filter(os.path.exists, (directory, *directory.parents)))
        if not ancestor.is_dir():
            raise InputError(f"{ancestor} is a file. Expected a directory for the results.")
        _remove_stale_temporary_files(directory)
    return outputs


def create_source_lookup() -> Callable[[Path], set[str]]:
    """Return a function from a file to the hashes of its recorded sources, empty unless it is a result.

    The function reads each directory's ledger once.
    """
    read_ledger = cache(_read_ledger)

    def get_source_hashes(path: Path) -> set[str]:
        ledger = read_ledger(path.parent)
        return ledger.get(_hash_source(path), set()) if ledger else set()

    return get_source_hashes


@contextmanager
def write_atomically(
    path: Path, durable: bool = True, temporary_directory: Path | None = None
) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` on success, and is deleted on failure.

    Args:
        path: The destination. Its directory is created if needed.
        durable: Call `fsync`, and remove temporary files of killed runs. Too slow for thousands of files.
        temporary_directory: Directory of the temporary file. The default is the directory of `path`.
    """
    with _open_temporary_file(path, temporary_directory) as (temporary_path, file):
        yield file
        if durable:
            file.flush()
            os.fsync(file.fileno())
            _remove_stale_temporary_files(path.parent)
        file.close()
        if temporary_directory:
            path.parent.mkdir(exist_ok=True)
        temporary_path.replace(path)


@contextmanager
def stage_directory(output_directory: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden staging directory whose contents move into `output_directory` on success.

    Raises:
        InputError: If `output_directory` is not new or empty, or another run is writing it.
    """
    directory = Path(output_directory)
    staging = directory / TEMPORARY_SUFFIX
    lock_file = directory / f"{TEMPORARY_SUFFIX}.lock"
    is_new = not directory.exists()
    ignored = {staging, lock_file, directory / ".DS_Store"}
    if not is_new and (directory.is_file() or set(directory.iterdir()) - ignored):
        raise InputError(f"{directory} holds other files. Choose a new or empty directory for --out.")
    lock = lock_directory(lock_file)
    try:
        shutil.rmtree(staging, ignore_errors=True)  # left by a killed run
        staging.mkdir()
        with _attribute_write_errors(directory):
            yield staging
        names = [entry.name for entry in staging.iterdir()]
        if conflict := next((directory / name for name in names if _get_file_state(directory / name)), None):
            raise InputError(f"{conflict} appeared during the run, and is kept. Choose another --out.")
        for name in names:
            (staging / name).rename(directory / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            lock_file.unlink(missing_ok=True)
            if is_new:
                directory.rmdir()  # fails unless it is empty


def lock_directory(lock_file: Path) -> "filelock.BaseFileLock":
    """Create the directory of `lock_file` and lock it, until `release` is called or the process ends.

    Raises:
        InputError: If another run holds the lock.
    """
    import filelock  # slow to import, and few commands need it

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(lock_file)
    try:
        lock.acquire(timeout=_LOCK_TIMEOUT_SECONDS)
    except filelock.Timeout as error:
        raise InputError(
            f"Another run is writing {lock_file.parent}. Wait for it, or choose another --out."
        ) from error
    return lock


def normalize_path_key(path: Path) -> str:
    """Return a string that is equal for paths that name the same file on any common file system."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()


@contextmanager
def _open_temporary_file(path: Path, directory: Path | None = None) -> Iterator[tuple[Path, BinaryIO]]:
    temporary_path = (directory or path.parent) / f".{uuid.uuid4().hex}{TEMPORARY_SUFFIX}"
    temporary_path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _attribute_write_errors(path, temporary_path), temporary_path.open("w+b") as file:
            yield temporary_path, file
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def _attribute_write_errors(path: Path, temporary_path: Path | None = None) -> Iterator[None]:
    """Name `path` in an `OSError` that names no file, as on a full disk, or only `temporary_path`."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary_path)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def _remove_stale_temporary_files(directory: Path) -> None:
    for path in directory.glob(f".{'[0-9a-f]' * 32}{TEMPORARY_SUFFIX}"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _STALE_AGE_SECONDS:
                path.unlink()


def _read_ledger(directory: Path) -> dict[str, set[str]]:
    source_hashes: dict[str, set[str]] = {}
    with suppress(FileNotFoundError):
        for line in (directory / LEDGER).read_text("latin-1").splitlines():
            # Parsed from the end: a full disk can leave a partial entry at the start of a line.
            result_hash, _, source_hash = line[-2 * _HASH_DIGITS - 1 :].partition(" ")
            source_hashes.setdefault(result_hash, set()).add(source_hash)
    return source_hashes


def _check_replaceable(existing: Mapping[Path, Source]) -> None:
    """Raise `InputError` unless each file in `existing` is an earlier result of its source."""
    get_source_hashes = create_source_lookup()
    hash_source = cache(_hash_source)
    conflicts = [
        path for path, source in existing.items() if hash_source(source) not in get_source_hashes(path)
    ]
    if not conflicts:
        return
    is_result = bool(get_source_hashes(conflicts[0]))
    cause = "is the result of another input" if is_result else "is not an earlier result, or was edited"
    others = f" ({len(conflicts) - 1:,} more files conflict)" if len(conflicts) > 1 else ""
    raise InputError(f"{conflicts[0]} exists and {cause}{others}. Choose another path, or pass --overwrite.")


def _hash_source(source: Source) -> str:
    if isinstance(source, Path) and source.is_file():
        return hash_file(source)[:_HASH_DIGITS]
    name = os.path.realpath(source) if isinstance(source, Path) else source
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:_HASH_DIGITS]


def _get_file_state(path: Path) -> tuple[int, int] | None:
    try:
        status = path.lstat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
