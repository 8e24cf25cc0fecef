"""Listing and hashing input files."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path


def list_files(directory: Path) -> list[Path]:
    """Return the files below `directory`, sorted by their paths as strings.

    Hidden names such as `._a.ttf` are skipped. Symbolic links are followed, except those that form a cycle.
    Broken links are listed, so that the caller can report them.

    Raises:
        OSError: If `directory` or a subdirectory cannot be listed.
    """
    return sorted(_walk_directory(directory, ancestors=()), key=Path.as_posix)


def hash_file(path: str | os.PathLike[str]) -> str:
    """Return the SHA-256 of the content of `path` as 64 hexadecimal digits, in constant memory."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _walk_directory(directory: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    real_path = directory.resolve()
    if real_path in ancestors:
        return
    with os.scandir(directory) as iterator:
        entries = [entry for entry in iterator if not entry.name.startswith(".")]
    for entry in entries:
        path = directory / entry.name
        # `DirEntry.is_dir` saves a system call, but raises for a link that points to itself.
        if path.is_dir() if entry.is_symlink() else entry.is_dir():
            yield from _walk_directory(path, (*ancestors, real_path))
        else:
            yield path
