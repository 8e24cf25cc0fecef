"""Listing and opening corpus files in directories, zip archives and compressed streams."""

import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from degradations.common.errors import InputError
from degradations.common.filesystem import list_files

_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_READ_ERRORS = (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


class CorpusFile(NamedTuple):
    """A file on disk, or a member of a zip archive."""

    path: PurePath
    """For messages. The path of an archive member is `archive.zip/member`."""
    open_raw: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        """The lowercase suffix of the format, such as `.csv` for `a.CSV.gz`."""
        name = PurePath(self.path.name.lower())
        return (name.with_suffix("") if name.suffix in _COMPRESSION_SUFFIXES else name).suffix

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield the decompressed content as a seekable stream.

        Raises:
            InputError: If the file is unreadable, encrypted or corrupt, also while the stream is read.
        """
        from xopen import xopen  # slow to import, and not needed for bundled text

        with _report_read_errors(self.path):
            try:
                raw_stream = self.open_raw()
            except RuntimeError as error:  # raised by zipfile
                raise InputError(
                    f"{self.path} is encrypted or uses an unsupported compression method. Extract it first."
                ) from error
            with raw_stream, xopen(raw_stream, "rb", threads=0) as stream:
                yield stream


def iter_corpus_files(root: Path, on_error: Callable[[InputError], None]) -> Iterator[CorpusFile]:
    """Yield the files of a corpus in sorted order, with zip archives expanded and hidden names skipped.

    Args:
        root: File or directory. A file that several links point to is yielded once.
        on_error: Called for each archive that cannot be opened.
    """
    paths = filter(Path.is_file, list_files(root)) if root.is_dir() else [root]
    for path in {path.resolve(): path for path in paths}.values():
        if path.suffix.lower() != ".zip":
            yield CorpusFile(path, partial(_open_binary, path))
            continue
        try:
            with _report_read_errors(path):
                archive = zipfile.ZipFile(path)
        except InputError as error:
            on_error(error)
            continue
        with archive:
            for member in sorted(archive.namelist()):
                is_hidden = any(part.startswith(".") for part in PurePath(member).parts)
                if not is_hidden and not member.endswith("/"):
                    yield CorpusFile(path / member.lstrip("/"), partial(archive.open, member))


@contextmanager
def _report_read_errors(path: PurePath) -> Iterator[None]:
    from isal.igzip_lib import IsalError
    from xopen import zstd  # the module that xopen uses, or None if Python was built without zstd

    error_types: list[Any] = [*_READ_ERRORS, IsalError]
    if zstd:
        error_types.append(zstd.ZstdError)
    try:
        yield
    except tuple(error_types) as error:
        cause = getattr(error, "strerror", None) or f"it is truncated or corrupt ({error}). Copy it again"
        raise InputError(f"Cannot read {path}: {cause}.") from error


def _open_binary(path: Path) -> IO[bytes]:
    return path.open("rb")
