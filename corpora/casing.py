"""Case augmentation of corpus labels."""

import unicodedata
from collections.abc import Iterable
from typing import Literal

import regex

Case = Literal["lower", "upper", "title"]
CASES: tuple[Case, ...] = ("lower", "upper", "title")

# These languages pair I with ı and İ with i, unlike Python's locale-independent mappings.
_TURKIC_TAG = regex.compile(r"(tr|az)\b", regex.IGNORECASE)
_TURKIC_TO_LOWER = str.maketrans("Iİ", "ıi")
_TURKIC_TO_UPPER = str.maketrans("i", "İ")
# Unlike in `str.title`, neither an apostrophe nor a digit starts a word: "Don't", "3rd".
_WORD_INITIAL = regex.compile(r"(?<![\p{L}\p{M}\p{N}]['’]?)\p{Ll}")


def convert_case(text: str, case: Case, language: str | None = None) -> str:
    """Return `text` in `case` and in NFC. Its length can change, as from `ß` to `SS`.

    Args:
        text: Text in any script. Caseless characters are unchanged.
        case: One of `CASES`.
        language: BCP 47 tag, which matters for the Turkish and Azerbaijani i.
    """
    is_turkic = bool(language and _TURKIC_TAG.match(language))
    to_lower = _TURKIC_TO_LOWER if is_turkic else {}
    to_upper = _TURKIC_TO_UPPER if is_turkic else {}
    text = text.translate(to_upper).upper() if case == "upper" else text.translate(to_lower).lower()
    if case == "title":
        text = _WORD_INITIAL.sub(lambda initial: initial[0].translate(to_upper).title(), text)
    return unicodedata.normalize("NFC", text)


def get_case_variants(characters: Iterable[str], language: str | None = None) -> set[str]:
    """Return the characters that `convert_case` produces from each of `characters` in isolation."""
    return {
        variant
        for character in characters
        for case in CASES
        for variant in convert_case(character, case, language)
    }
