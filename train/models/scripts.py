"""Writing systems, by ISO 15924 code, and the router's classes."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from unicodedata import east_asian_width

from fontTools import unicodedata

LATIN = "Latn"
HAN = "Hani"
HANGUL = "Hang"
# The router's classes that are no scripts.
NO_TEXT = "none"
UPSIDE_DOWN = "upside-down"
# Scripts that share a head with another, and the composite codes of language tags.
_SCRIPT_GROUPS = dict.fromkeys(["Hira", "Kana", "Bopo", "Hans", "Hant", "Jpan"], HAN) | {"Kore": HANGUL}
_SHARED_SCRIPTS = ("Zyyy", "Zinh", "Zzzz")  # Unicode's common, inherited and unknown
# A dataset with a smaller fraction of letters in a script only quotes it, as a formula quotes Greek.
MIN_SCRIPT_FRACTION = 0.1


@lru_cache(maxsize=65536)
def get_script(character: str) -> str | None:
    """Return the script of a letter, or None for any other character."""
    script = unicodedata.script(character)
    if not character.isalpha() or script in _SHARED_SCRIPTS:
        return None
    return _SCRIPT_GROUPS.get(script, script)


def count_scripts(character_counts: Mapping[str, int]) -> Counter[str]:
    """Return the number of letters of each script."""
    counts: Counter[str] = Counter()
    for character, count in character_counts.items():
        if script := get_script(character):
            counts[script] += count
    return counts


def find_main_script(character_counts: Mapping[str, int], min_fraction: float = MIN_SCRIPT_FRACTION) -> str:
    """Return the most frequent non-Latin script with at least `min_fraction` of the letters, else `LATIN`.

    Every head recognizes ASCII, so text that mixes Latin with another script needs that script's head.
    """
    counts = count_scripts(character_counts)
    min_count = min_fraction * counts.total()
    return next((s for s, count in counts.most_common() if s != LATIN and count >= min_count), LATIN)


def classify_text(text: str) -> str:
    """Return the router's class for an upright line of `text`: a script, or `NO_TEXT`."""
    if not any(character.isalnum() for character in text):
        return NO_TEXT
    return find_main_script(Counter(text), min_fraction=0)


def get_language_script(tag: str) -> str | None:
    """Return the script of a BCP 47 language tag, or None if the tag is invalid or its script is unknown."""
    import langcodes  # slow to import

    if not langcodes.tag_is_valid(tag):
        return None
    script = langcodes.Language.get(tag).maximize().script
    return script and _SCRIPT_GROUPS.get(script, script)


def get_script_name(script: str) -> str:
    """Return the English name of `script`, such as Georgian for Geor."""
    return unicodedata.script_name(script, script)


def is_full_width(character: str) -> bool:
    """Return whether `character` fills a square, as Chinese, Japanese and Korean ones do."""
    return east_asian_width(character) in ("W", "F")


def is_ideographic(character: str) -> bool:
    """Return whether `character` is full-width and written without spaces, which Hangul is not."""
    return is_full_width(character) and get_script(character) != HANGUL
