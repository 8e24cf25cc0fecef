"""Streaming the text of subtitles and lyrics: SRT, WebVTT, ASS and LRC."""

import re
from collections.abc import Iterator
from typing import TextIO

from corpora.formats.tables import HEAD_CHARACTERS

_CUE_TIMESTAMPS = re.compile(r"\s*[\d:]+:\d\d[,.]\d+ *--> *\d")  # SRT and WebVTT
_TIMESTAMP_PREFIX = re.compile(r"Dialogue:(?:[^,]*,){9}|(?:\[\d+:\d\d[.:]\d+\])+")  # ASS and LRC
_STYLE_TAG = re.compile(r"</?[A-Za-z\d][^<>]*>|\{\\[^{}]*\}")
_MIN_TIMESTAMP_FRACTION = 0.1  # prose that quotes a few timestamps stays below this


def is_subtitle_file(head_lines: list[str]) -> bool:
    """Return whether a file that starts with `head_lines` contains subtitles or lyrics."""
    timestamp_count = sum(
        bool(_CUE_TIMESTAMPS.match(line) or _TIMESTAMP_PREFIX.match(line)) for line in head_lines
    )
    has_signature = head_lines[0].startswith(("WEBVTT", "[Script Info]"))
    return timestamp_count > (0 if has_signature else _MIN_TIMESTAMP_FRACTION * len(head_lines))


def iter_subtitle_lines(stream: TextIO) -> Iterator[str]:
    """Yield the text of each cue of `stream`. Style tags occur inside sentences, so they leave no break."""
    is_in_cue = False
    while line := stream.readline(HEAD_CHARACTERS):
        if prefix := _TIMESTAMP_PREFIX.match(line):
            text = _STYLE_TAG.sub("", line[prefix.end() :])
            yield re.sub(r"\\[Nn]", "\n", text).replace(r"\h", " ")
        elif _CUE_TIMESTAMPS.match(line) or not line.strip():
            is_in_cue = bool(line.strip())
        elif is_in_cue:
            yield _STYLE_TAG.sub("", line)
