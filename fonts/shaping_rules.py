"""Finding characters that a face maps but cannot shape."""

from unicodedata import decomposition

import regex
import uharfbuzz as hb
from fontTools.unicodedata import ot_tags_from_script, script

_JOINING_LETTER = regex.compile(r"[\p{Joining_Type=D}\p{Joining_Type=R}]")
_ZERO_WIDTH_JOINER = "\u200d"
_SCRIPTS_WITH_CONJUNCTS = (
    *("Deva", "Beng", "Guru", "Gujr", "Orya", "Taml", "Telu", "Knda", "Mlym", "Sinh"),
    *("Tibt", "Mymr", "Khmr", "Java", "Bali"),
)


def find_unshapeable_characters(font: hb.Font, characters: set[str]) -> set[str]:
    """Return those of `characters` for which `font` lacks joining forms, conjunct rules or components."""
    joining_letters = _JOINING_LETTER.findall("".join(characters))
    unshapeable = {letter for letter in joining_letters if not _has_joining_form(font, letter)}
    unshapeable |= {
        character
        for character in characters
        if decomposition(character) and 0 in _shape_text(font, character)
    }
    if "morx" in font.face.table_tags:  # Apple's shaping table has no script tags
        return unshapeable
    script_tags = set(font.face.get_table_script_tags("GSUB"))
    unsupported_scripts = {
        name for name in _SCRIPTS_WITH_CONJUNCTS if script_tags.isdisjoint(ot_tags_from_script(name))
    }
    return unshapeable | {character for character in characters if script(character) in unsupported_scripts}


def _has_joining_form(font: hb.Font, letter: str) -> bool:
    return _shape_text(font, _ZERO_WIDTH_JOINER + letter + _ZERO_WIDTH_JOINER) != _shape_text(font, letter)


def _shape_text(font: hb.Font, text: str) -> list[int]:
    """Return the glyph IDs of `text`, with 0 for a missing glyph."""
    buffer = hb.Buffer()
    buffer.add_str(text)
    buffer.flags = hb.BufferFlags.REMOVE_DEFAULT_IGNORABLES
    buffer.guess_segment_properties()
    hb.shape(font, buffer)
    return [info.codepoint for info in buffer.glyph_infos]
