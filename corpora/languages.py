"""Detecting Japanese and Korean, which select regional glyph forms."""

import re
from typing import NamedTuple

_HAN = re.compile("[一-鿿]")
_LETTERS_BY_LANGUAGE = {"ja": re.compile("[ぁ-ゖァ-ヺｦ-ｯｱ-ﾝ]"), "ko": re.compile("[가-힣]")}
# Even Japanese names and addresses have more kana than this; Chinese text that quotes Japanese has fewer.
_MIN_LETTER_FRACTION = 0.1
_SAMPLE_CHARACTERS = 200_000


class Typography(NamedTuple):
    """The settings that select the faces and glyph forms of a text."""

    fonts: tuple[str, ...] = ()
    """Font paths. If empty, the global `fonts` setting applies."""
    language: str | None = None
    """BCP 47 tag."""


def detect_languages(text: str) -> list[str]:
    """Return a list with `ja` if `text` contains kana, and `ko` if it contains hangul."""
    return [language for language, letters in _LETTERS_BY_LANGUAGE.items() if letters.search(text)]


def detect_main_language(text: str) -> str | None:
    """Return `ja` or `ko` if kana or hangul exceed a tenth of the CJK letters of `text`, else None."""
    if text.isascii():
        return None
    sample = text[:: len(text) // _SAMPLE_CHARACTERS + 1]
    counts = {language: len(letters.findall(sample)) for language, letters in _LETTERS_BY_LANGUAGE.items()}
    language = max(counts, key=counts.__getitem__)
    total_count = sum(counts.values()) + len(_HAN.findall(sample))
    return language if counts[language] > _MIN_LETTER_FRACTION * total_count else None
