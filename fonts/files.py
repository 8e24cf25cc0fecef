"""Opening and validating font files."""

import io
import logging
from pathlib import Path

import uharfbuzz as hb

from fonts.cache import get_cached_file
from fonts.errors import FontError

BUNDLED_FONTS = Path(__file__).parent / "data"

_OUTLINE_TABLES = {"glyf", "CFF ", "CFF2"}
_COLOR_TABLES = {"COLR", "CBDT", "sbix", "SVG "}

logging.getLogger("fontTools").setLevel(logging.ERROR)  # it warns about harmless quirks


def get_sfnt_path(path: Path) -> Path:
    """Return `path`, or a cached decompressed copy if it is a WOFF file, which HarfBuzz cannot read.

    Raises:
        FontError: If a WOFF file is corrupt.
    """
    with path.open("rb") as file:
        is_woff = file.read(4) in (b"wOFF", b"wOF2")
    return get_cached_file(path, "sfnt", lambda: _decompress_woff(path)) if is_woff else path


def open_faces(path: Path) -> list[hb.Face]:
    """Return the faces of the font file `path`: one, or several for a collection.

    Raises:
        FontError: If the file is not a font.
    """
    blob = hb.Blob.from_file_path(get_sfnt_path(path))
    if not (face_count := hb.Face(blob).count):
        raise FontError("not a TrueType, OpenType or WOFF font, or truncated")
    return [hb.Face(blob, index) for index in range(face_count)]


def validate_face(path: Path, index: int) -> None:
    """Check face `index` of `path` with fontTools, since HarfBuzz treats a corrupt table as missing.

    Raises:
        FontError: If the face is truncated, corrupt, colored or bitmap-only, or has no Unicode cmap.
    """
    from fontTools.ttLib import TTFont  # slow to import, and not needed once coverage is cached

    sfnt_path = get_sfnt_path(path)
    current_part = "header"
    try:
        with TTFont(sfnt_path, fontNumber=index, lazy=True) as font:
            tables = font.reader.tables
            if max(table.offset + table.length for table in tables.values()) > sfnt_path.stat().st_size:
                raise FontError("truncated")
            if _COLOR_TABLES & tables.keys():
                raise FontError("a color font")
            if not _OUTLINE_TABLES & tables.keys():
                raise FontError("bitmap-only, with no outlines")
            glyph_names = [str(glyph_id) for glyph_id in range(font["maxp"].numGlyphs)]
            font.setGlyphOrder(glyph_names)  # avoids parsing the real names
            current_part = "cmap"
            cmap = font.getBestCmap()
            if cmap is None:
                raise FontError("no Unicode cmap")
            if len(set(cmap.values()).difference(glyph_names)) > len(cmap) // 100:
                raise FontError("corrupt cmap")
    except FontError:
        raise
    except Exception as error:  # fontTools raises arbitrary exception types for corrupt data
        raise FontError(f"corrupt {current_part}") from error


def _decompress_woff(path: Path) -> bytes:
    from fontTools.ttLib import TTFont

    buffer = io.BytesIO()
    try:
        with TTFont(path, recalcBBoxes=False, recalcTimestamp=False) as font:
            font.flavor = None
            font.save(buffer)
    except Exception as error:  # as in `validate_face`
        raise FontError("a corrupt or truncated WOFF file") from error
    return buffer.getvalue()
