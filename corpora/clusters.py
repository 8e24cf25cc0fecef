"""Grapheme clusters and line break opportunities."""

import unicodedata
from enum import IntFlag
from functools import cache

import regex

_CLUSTER = regex.compile(r"\X")
_NEEDS_SHAPING = regex.compile(
    r"[^\p{GCB=Other}\p{GCB=LV}\p{GCB=LVT}]|[\p{M}\p{Bidi_Class=R}\p{Bidi_Class=AL}\p{Bidi_Class=AN}"
    # Indic and Southeast Asian scripts and Mongolian, whose letters join, stack or reorder.
    r"\u0900-\u109f\u1700-\u1cff\ua800-\uabff\U00011000-\U00011fff]"
)


class BreakFlag(IntFlag):
    """The properties of a character that determine where text may be broken."""

    JOINS_PREVIOUS = 1
    JOINS_NEXT = 2
    WORD = 4
    """Part of a word, in a script that separates words by spaces."""
    SPACE = 8
    UNSPACED = 16
    """Of a script without spaces, so a line may break on either side."""


_UNSPACED = r"[\p{ea=W}\p{ea=F}\p{lb=SA}\p{Tibetan}--\p{Hangul}]"
_CHARACTER_CLASSES = {
    # Unicode's grapheme clusters, plus the Thai and Lao vowels that follow or precede their consonant.
    BreakFlag.JOINS_PREVIOUS: (
        r"[\p{M}\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=ZWJ}\p{GCB=V}\p{GCB=T}\p{GCB=RI}ะาๅະາ]"
    ),
    BreakFlag.JOINS_NEXT: r"[\p{ccc=Virama}\p{GCB=ZWJ}\p{GCB=Prepend}\p{GCB=L}\p{Logical_Order_Exception}]",
    BreakFlag.WORD: rf"[[\p{{L}}\p{{M}}\p{{Join_Control}}'’]--{_UNSPACED}]",
    BreakFlag.SPACE: r"[\s\p{Cc}]",
    BreakFlag.UNSPACED: _UNSPACED,
}
_FLAG_PATTERNS = {
    int(flag): regex.compile(pattern, regex.VERSION1) for flag, pattern in _CHARACTER_CLASSES.items()
}


def split_clusters(text: str) -> list[str]:
    """Split `text` into extended grapheme clusters, such as a letter with its marks or a conjunct."""
    return list(text) if is_plain(text) else _CLUSTER.findall(text)


def is_plain(text: str) -> bool:
    """Return whether `text` needs no shaping: one glyph per character, from left to right."""
    return text.isascii() or all(map(_is_plain_character, text))


def is_mark(character: str) -> bool:
    """Return whether `character` is a combining mark, such as an accent or a vowel sign."""
    return unicodedata.category(character)[0] == "M"


@cache
def get_break_flags(character: str) -> int:
    """Return the bitwise OR of the `BreakFlag` values of `character`."""
    return sum(flag for flag, pattern in _FLAG_PATTERNS.items() if pattern.match(character))


def can_break(before: str, after: str) -> bool:
    """Return whether a line may break between the adjacent characters `before` and `after`."""
    return _can_break_between(get_break_flags(before), get_break_flags(after))


@cache
def _is_plain_character(character: str) -> bool:
    return not _NEEDS_SHAPING.match(character)


@cache
def _can_break_between(flags_before: int, flags_after: int) -> bool:
    combined_flags = flags_before | flags_after
    if combined_flags & BreakFlag.SPACE:
        return True
    is_inside_cluster = flags_before & BreakFlag.JOINS_NEXT or flags_after & BreakFlag.JOINS_PREVIOUS
    return bool(combined_flags & BreakFlag.UNSPACED) and not is_inside_cluster
