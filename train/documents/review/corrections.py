"""The corrections file that the review report downloads."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from degradations.common.errors import InputError
from degradations.common.filesystem import hash_file
from degradations.common.text import read_text
from train.restoration.page_results import LineCorrection

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1 << 24  # about 50,000 lines

PageCorrections = dict[int, list[LineCorrection]]  # by page index, from 0

_BYTE_OFFSET = re.compile(r"\(byte (\d+)\)$")  # how msgspec locates a syntax error
_Point = tuple[float, float]


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    page: Annotated[int, msgspec.Meta(ge=1)]
    corners: tuple[_Point, _Point, _Point, _Point]
    text: str


class _Header(msgspec.Struct):
    marconet_corrections: int  # the format version


class _CorrectionsFile(_Header, forbid_unknown_fields=True):
    document: str
    sha256: str
    lines: list[_Entry]


def read_corrections(
    paths: Sequence[str | os.PathLike[str]], sources: Sequence[Path], encoding: str | None = None
) -> dict[Path, PageCorrections]:
    """Read corrections files, and assign each to its document by the SHA-256 of the document's content.

    Args:
        paths: The files, at most one per document.
        sources: The input documents of the run.
        encoding: Of the files, or None to detect it.

    Returns:
        The corrections of each of `sources` that has a file.

    Raises:
        InputError: A file is invalid, is stale, or belongs to none of `sources`.
    """
    files_by_hash: dict[str, tuple[Path, _CorrectionsFile]] = {}
    for path in map(Path, paths):
        content = _parse_file(path, encoding)
        other_path, other_content = files_by_hash.setdefault(content.sha256.lower(), (path, content))
        if other_content != content:
            raise InputError(
                f"{other_path} and {path} both correct {content.document}. Pass only the newer one: "
                "a download holds all corrections that its report shows."
            )
    source_hashes = {source: hash_file(source) for source in sources} if paths else {}
    corrections: dict[Path, PageCorrections] = {}
    for sha256, (path, content) in files_by_hash.items():
        matches = [source for source, source_hash in source_hashes.items() if source_hash == sha256]
        if not matches:
            raise InputError(_describe_mismatch(path, content.document, sources))
        corrections |= dict.fromkeys(matches, _group_by_page(path, content.lines))
    return corrections


def _parse_file(path: Path, encoding: str | None) -> _CorrectionsFile:
    text = read_text(path, encoding, MAX_FILE_BYTES, "a corrections file")
    try:
        version = msgspec.json.decode(text, type=_Header, strict=False).marconet_corrections
        if version != FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, expected {FORMAT_VERSION}. Upgrade marconet."
            )
        return msgspec.json.decode(text, type=_CorrectionsFile, strict=False)
    except msgspec.DecodeError as error:
        cause = _BYTE_OFFSET.sub(lambda match: f"(line {_get_line_number(text, int(match[1]))})", str(error))
        raise InputError(
            f"{path} is not a valid corrections file: {cause}. "
            "Expected the JSON file that the page from --report downloads."
        ) from error


def _get_line_number(text: str, byte_offset: int) -> int:
    return text.encode()[:byte_offset].count(b"\n") + 1


def _describe_mismatch(path: Path, document_name: str, sources: Sequence[Path]) -> str:
    for source in sources:
        if source.name == document_name:
            return (
                f"{path} was made for a {document_name} with other content than {source}. Pass the original "
                "input, not its result. If the input has changed, review it again with --report."
            )
    return f"{path} corrects {document_name}, which is not among the inputs. Pass that document."


def _group_by_page(path: Path, entries: Sequence[_Entry]) -> PageCorrections:
    corrections: PageCorrections = {}
    texts_by_position: dict[object, str] = {}
    for index, entry in enumerate(entries):
        location = f"{path}, lines[{index}]"
        corners = np.array(entry.corners)
        if not np.isfinite(corners).all():
            raise InputError(f"{location}: corners are {corners.tolist()}, expected finite numbers.")
        text = " ".join(unicodedata.normalize("NFC", entry.text).split())
        if controls := [character for character in text if unicodedata.category(character) == "Cc"]:
            raise InputError(
                f"{location}: text has the control character U+{ord(controls[0]):04X}. Remove it."
            )
        position = entry.page, entry.corners
        if position not in texts_by_position:
            texts_by_position[position] = text
            corrections.setdefault(entry.page - 1, []).append(LineCorrection(corners, text))
        elif texts_by_position[position] != text:
            raise InputError(
                f"{location}: the line is corrected to both {texts_by_position[position]!r} and {text!r}. "
                "Remove one entry."
            )
    return corrections
