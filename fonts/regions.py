"""The CJK regions, whose faces have different glyph forms for the same Chinese character."""

import re

from fonts.errors import FontError
from fonts.face import Coverage

SIMPLIFIED = "SC"
JAPANESE = "JP"

_REGIONS_BY_NAME_TAG = {
    "SC": "SC",
    "CN": "SC",
    "TC": "TC",
    "TW MBE": "TC",
    "TW": "TC",
    "HK": "HK",
    "HC": "HK",
}
_REGIONS_BY_NAME_TAG |= {"JP": "JP", "J": "JP", "KR": "KR", "K": "KR"}
_NAME_TAG = re.compile(rf" ({'|'.join(_REGIONS_BY_NAME_TAG)})\b")
# In order of precedence: Chinese faces also cover kana, and Japanese faces also traditional characters.
_PROBE_CHARACTERS = {"SC": "这们", "KR": "한", "JP": "の込畑", "TC": "這們"}


def get_regions(language: str | None) -> tuple[str, ...]:
    """Return the regions that suit the BCP 47 tag `language`, best first; none for a non-CJK language.

    Raises:
        FontError: If `language` is not a valid tag.
    """
    if not language:
        return ()
    import langcodes  # slow to import, and most runs set no language

    if not langcodes.tag_is_valid(language):
        raise FontError(f"`{language}` is no language tag. Give a BCP 47 tag such as ja, ko, zh-Hant or ar.")
    full_tag = langcodes.Language.get(language).maximize()
    if full_tag.script == "Hant":
        return ("HK", "TC") if full_tag.territory in ("HK", "MO") else ("TC", "HK")
    return {"Hans": ("SC",), "Jpan": ("JP",), "Kore": ("KR",)}.get(full_tag.script or "", ())


def parse_region(name: str) -> str | None:
    """Return the region in a face `name` such as "Noto Sans CJK JP Bold", or None."""
    return _REGIONS_BY_NAME_TAG[match[1]] if (match := _NAME_TAG.search(name)) else None


def strip_region(name: str) -> str:
    """Return a face `name` without its region, so that it is equal for all regional variants."""
    return _NAME_TAG.sub("", name)


def infer_region(coverage: Coverage) -> str | None:
    """Return the region that `coverage` suggests, or None for a non-CJK face."""
    for region, characters in _PROBE_CHARACTERS.items():
        if all(character in coverage for character in characters):
            return region
    return None
