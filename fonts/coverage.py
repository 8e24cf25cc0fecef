"""Verifying the cmap of a face by rasterizing every character that it maps."""

import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import filterfalse
from pathlib import Path

import msgspec
import uharfbuzz as hb

from degradations.common.filesystem import hash_file
from fonts.cache import get_cached_file
from fonts.errors import FontError
from fonts.face import Coverage
from fonts.files import BUNDLED_FONTS, open_faces, validate_face

_RASTER_PIXELS_PER_EM = 20
_MAX_GLYPH_EMS = 5
_MAX_HOMOGLYPHS = 11  # Latin I has nearly this many in Greek, Cyrillic and other scripts
_INVISIBLE_CATEGORIES = "CZ"
_NOTDEF_GLYPH_ID = 0
_MIN_ASCENDER_RATIO = 0.08  # of the x-height; anything less is overshoot


def load_coverage(path: Path, index: int) -> Coverage:
    """Return the coverage of face `index` of the font file `path`. Results and errors are cached on disk.

    Raises:
        FontError: If the face is unusable. The message is the reason alone.
    """
    cache_path = get_cached_file(
        path, f"{index}.json", lambda: msgspec.json.encode(_compute_coverage(path, index))
    )
    try:
        result = msgspec.json.decode(cache_path.read_bytes(), type=Coverage | str)
    except msgspec.DecodeError:
        cache_path.unlink(missing_ok=True)
        result = _compute_coverage(path, index)
    if isinstance(result, str):
        raise FontError(result)
    return result


def _compute_coverage(path: Path, index: int) -> Coverage | str:
    """Return the coverage, or the reason why the face is unusable."""
    # Slow to import, and not needed on a cache hit.
    from fonts.shaping_rules import find_unshapeable_characters
    from fonts.similarity import find_mismapped_characters

    try:
        validate_face(path, index)
    except FontError as error:
        return str(error)
    font = hb.Font(open_faces(path)[index])
    mapped = {
        chr(code)
        for code in font.face.unicodes
        if code <= 0x10FFFF and unicodedata.category(chr(code))[0] not in _INVISIBLE_CATEGORIES
    }
    drawable = _find_drawable_characters(font, mapped)
    drawable -= find_unshapeable_characters(font, drawable)
    if path.parent != BUNDLED_FONTS:  # the bundled fonts are the references
        drawable -= find_mismapped_characters(font, drawable)
    if not drawable:
        return "every glyph is empty or shows another character" if mapped else "no visible character"
    return Coverage(_to_range_bounds(drawable), "".join(sorted(mapped - drawable)), hash_file(path))


def _find_drawable_characters(font: hb.Font, characters: set[str]) -> set[str]:
    raster_draw = hb.RasterDraw()
    raster_draw.scale_factor = (font.face.upem / _RASTER_PIXELS_PER_EM,) * 2
    characters_by_bitmap = defaultdict(list)
    for character in characters:
        glyph_id = font.get_nominal_glyph(ord(character)) or _NOTDEF_GLYPH_ID
        characters_by_bitmap[_get_bitmap_key(font, raster_draw, glyph_id)].append(character)
    characters_by_bitmap.pop(None, None)
    characters_by_bitmap.pop(_get_bitmap_key(font, raster_draw, _NOTDEF_GLYPH_ID), None)
    drawable = {
        character for group in characters_by_bitmap.values() for character in _filter_homoglyphs(group)
    }
    return set(filterfalse(str.islower, drawable)) if _is_small_caps(font) else drawable


def _get_bitmap_key(font: hb.Font, raster_draw: hb.RasterDraw, glyph_id: int) -> Hashable:
    """Return a key that is equal for identical glyphs, or None for an empty or corrupt glyph."""
    extents = font.get_glyph_extents(glyph_id)
    if not extents or max(map(abs, extents)) > _MAX_GLYPH_EMS * font.face.upem:
        return None
    succeeded = raster_draw.draw_glyph_or_fail(font, glyph_id)
    image = raster_draw.render()
    pixels = image.buffer if succeeded and image else b""
    return (extents, pixels) if pixels.strip(b"\0") else None


def _filter_homoglyphs(characters: list[str]) -> list[str]:
    """Of `characters`, which have identical glyphs, return those that the glyph plausibly represents."""
    if len(characters) == 1:
        return characters
    distinct_count = len({unicodedata.normalize("NFKC", character) for character in characters})
    han_count = sum("\u4e00" <= character <= "\u9fff" for character in characters)
    if distinct_count > _MAX_HOMOGLYPHS or han_count > 1:
        return []
    return [
        character
        for character in characters
        if character.upper() == character or character.upper() not in characters
    ]


def _is_small_caps(font: hb.Font) -> bool:
    """Return whether `b` has no ascender and `p` no descender, compared with `x`."""
    glyph_ids = [font.get_nominal_glyph(ord(letter)) for letter in "xbp"]
    x, b, p = (glyph_id and font.get_glyph_extents(glyph_id) for glyph_id in glyph_ids)
    if not (x and b and p):
        return False
    tolerance = -_MIN_ASCENDER_RATIO * x.height  # HarfBuzz heights are negative
    return b.y_bearing < x.y_bearing + tolerance and p.height > x.height - tolerance


def _to_range_bounds(characters: Iterable[str]) -> tuple[int, ...]:
    codes = set(map(ord, characters))
    return tuple(sorted(codes ^ {code + 1 for code in codes}))
