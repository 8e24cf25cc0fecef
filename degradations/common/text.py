"""Decoding text files: chardet names the encoding, and the decode is strict."""

import codecs
import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TextIO

from degradations.common.errors import InputError

_SAMPLE_BYTES = 1 << 22
_MIN_CONFIDENCE = 0.04  # below this, chardet's result is arbitrary: the strict decode then expects UTF-8

logger = logging.getLogger(__name__)


def read_text(path: Path, encoding: str | None, max_bytes: int, description: str) -> str:
    """Return the text of a file, and log a detected encoding that is not Unicode.

    Args:
        path: The file.
        encoding: A codec name, or None to detect it.
        max_bytes: Size limit of the file.
        description: Names the type of file in the size error, such as "a label file".

    Raises:
        InputError: If the file exceeds `max_bytes`, or as `open_text_stream` does.
    """
    with path.open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes // 1024:,} kB for {description}.")
    with open_text_stream(io.BytesIO(content), path, encoding) as stream:
        if not encoding and not stream.encoding.startswith("utf"):
            logger.warning("%s: read as %s.", path, stream.encoding)
        return stream.read()


@contextmanager
def open_text_stream(content: IO[bytes], name: object, encoding: str | None = None) -> Iterator[TextIO]:
    """Yield `content` as a text stream, without its BOM and with its line endings unchanged.

    Args:
        content: A seekable binary stream. It stays open.
        name: Names the stream in errors.
        encoding: A codec name, or None to detect it. The text stream's `encoding` gives the result.

    Raises:
        InputError: If `encoding` is unknown, or `content` is binary or invalid in its encoding.
    """
    encoding = _normalize_encoding(encoding or _detect_encoding(content.read(_SAMPLE_BYTES), name))
    content.seek(0)
    stream = io.TextIOWrapper(content, encoding, newline="")
    try:
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        yield stream
    except UnicodeError as error:
        raise InputError(
            f"{name}, line {_find_invalid_line(content, encoding)}: not valid {encoding}. Fix that line, "
            "save the file as UTF-8, or set --encoding, such as cp1252 or gb18030."
        ) from error
    finally:
        stream.detach()


def _detect_encoding(sample: bytes, name: object) -> str:
    import chardet  # slow to import, and most runs read no text file

    result = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, prefer_superset=not sample.isascii())
    if not result["encoding"]:
        raise InputError(
            f"{name} is not a text file ({result['mime_type']}). Save it as UTF-8 text, or set --encoding."
        )
    is_default = result["encoding"] == "ascii" or result["confidence"] < _MIN_CONFIDENCE
    return "utf-8" if is_default else result["encoding"]


def _normalize_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)  # `codecs.lookup` alone accepts binary codecs such as "hex"
    except (LookupError, ValueError) as error:
        raise InputError(f"Unknown encoding `{encoding}`. Try utf-8, utf-16, gb18030 or cp1252.") from error
    return codecs.lookup(encoding).name


def _find_invalid_line(content: IO[bytes], encoding: str) -> int:
    """Return the number of the first line that does not decode, for the error message."""
    content.seek(0)
    stream = io.TextIOWrapper(content, encoding, errors="replace")
    line_number = 1
    replacement = ""
    with suppress(UnicodeError):  # UTF-16 without a BOM fails at the start
        while not replacement and (block := stream.read(_SAMPLE_BYTES)):
            valid_text, replacement, _ = block.partition("\ufffd")
            line_number += valid_text.count("\n")
    stream.detach()
    return line_number
