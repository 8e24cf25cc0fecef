"""Detecting the format of a corpus file, and streaming its paragraphs."""

import re
from collections.abc import Iterator
from typing import TextIO

from corpora.formats import records
from corpora.formats.fields import extract_prose, strip_markup
from corpora.formats.files import CorpusFile
from corpora.formats.subtitles import is_subtitle_file, iter_subtitle_lines
from corpora.formats.tables import HEAD_CHARACTERS, read_head_lines
from corpora.settings import CorpusSettings
from degradations.common.text import open_text_stream

_BLOCK_CHARACTERS = 1 << 10
_JSON_START = re.compile(r'\s*((\[\s*)?\{\s*"[^"]*"\s*:|\[\s*"[^"]*"\s*,)')
_WIKIEXTRACTOR_TAG = re.compile(r"<doc id=[^\n]*>|</doc>")


def iter_paragraphs(file: CorpusFile, settings: CorpusSettings, notes: list[str]) -> Iterator[str]:
    """Yield the prose of `file` in paragraphs, which may contain newlines. No label spans two of them.

    Args:
        file: Plain text, JSON, CSV, TSV, Parquet or subtitles.
        settings: The encoding and fields, where they are not to be detected.
        notes: Messages about the detected encoding, format and fields are appended to this list.

    Raises:
        InputError: If the file cannot be read, decoded or parsed.
    """
    path = file.path
    fields = [field.strip().casefold() for field in settings.fields]
    with file.open() as content:
        if file.suffix == ".parquet":
            yield from extract_prose(records.iter_parquet_records(content, path), path, fields, notes)
            return
        with open_text_stream(content, path, settings.encoding) as stream:
            if not settings.encoding and not stream.encoding.startswith("utf"):
                notes.append(f"read as {stream.encoding}")
            lines = read_head_lines(stream)
            head = "\n".join(lines)
            layout = records.detect_corpus_layout(lines, fields)
            if not head.strip():
                yield from _iter_blocks(stream)
            elif file.suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(head):
                yield from extract_prose(records.iter_json_records(stream, path), path, fields, notes)
            elif file.suffix in (".csv", ".tsv") or fields or records.is_table(lines, layout):
                yield from extract_prose(
                    records.iter_table_records(stream, path, layout), path, fields, notes
                )
            elif is_subtitle_file(lines):
                notes.append("using the subtitle text without timestamps")
                yield from map(strip_markup, iter_subtitle_lines(stream))
            elif head.startswith("<doc id="):
                yield from (_WIKIEXTRACTOR_TAG.sub("", block) for block in _iter_blocks(stream))
            else:
                yield from _iter_blocks(stream)


def _iter_blocks(stream: TextIO) -> Iterator[str]:
    """Yield blocks of whole lines. Only a line longer than `HEAD_CHARACTERS` is split."""
    while block := stream.read(_BLOCK_CHARACTERS):
        yield block + stream.readline(HEAD_CHARACTERS)
