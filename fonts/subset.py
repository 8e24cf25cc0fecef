"""Subsetting a face to an alphabet."""

import io
import re
import unicodedata
from pathlib import Path

from fontTools import subset
from fontTools.ttLib import TTFont

from fonts.errors import FontError
from fonts.face import Face
from fonts.files import get_sfnt_path

_FAMILY_NAME_IDS = (1, 3, 4, 6, 16, 18, 21, 25)
_KEPT_NAME_IDS = [0, 1, 2, 3, 4, 5, 6, 13, 14, 17]  # includes the copyright and the license
_SPLIT_VOWELS = re.compile("[\u0900-\u0fff]")  # some Indic and Thai vowels are shaped from components
_UNUSED_FEATURES = ("frac", "numr", "dnom", "rand", "vrt2")


def write_subset(face: Face, alphabet: str, output_directory: Path, family: str) -> Path:
    """Write a subset of `face` that keeps its shaping rules and variation axes.

    Args:
        face: The source face.
        alphabet: The characters to keep, where `face` covers them.
        output_directory: An existing directory.
        family: New family name and file stem. The Open Font License reserves many original names.

    Returns:
        The path of the new .ttf or .otf file.

    Raises:
        FontError: If `face` covers none of `alphabet`, or is corrupt.
    """
    options = subset.Options(hinting=False, name_IDs=_KEPT_NAME_IDS, notdef_outline=True)
    # The localized forms of other regions would double the size of a CJK face.
    dropped_features = (*_UNUSED_FEATURES, "locl") if face.region else _UNUSED_FEATURES
    options.layout_features = [name for name in options.layout_features if name not in dropped_features]
    if not (characters := "".join(character for character in alphabet if character in face.coverage)):
        raise FontError("covers none of the alphabet")
    subsetter = subset.Subsetter(options)
    components = unicodedata.normalize("NFKD", "".join(_SPLIT_VOWELS.findall(characters)))
    subsetter.populate(text=characters + components + " \u3000")
    buffer = io.BytesIO()
    try:
        with TTFont(
            get_sfnt_path(face.path), fontNumber=face.index, recalcTimestamp=False, recalcBBoxes=False
        ) as font:
            subsetter.subset(font)
            _rename_family(font, family)
            font.save(buffer)
    except Exception as error:  # fontTools raises arbitrary exception types for corrupt data
        raise FontError(f"cannot be subset: {error!r}") from error
    path = output_directory / f"{family}.{'otf' if font.sfntVersion == 'OTTO' else 'ttf'}"
    path.write_bytes(buffer.getvalue())
    return path


def _rename_family(font: TTFont, family: str) -> None:
    instances = font["fvar"].instances if "fvar" in font else []
    name_ids = {*_FAMILY_NAME_IDS, *(instance.postscriptNameID for instance in instances)}
    for record in font["name"].names:
        if record.nameID in name_ids:
            record.string = family
    if "CFF " in font:
        cff = font["CFF "].cff
        top_dict = cff.topDictIndex[0]
        cff.fontNames[0] = top_dict.FullName = top_dict.FamilyName = family
        for index, font_dict in enumerate(getattr(top_dict, "FDArray", [])):
            font_dict.FontName = f"{family}-{index}"
