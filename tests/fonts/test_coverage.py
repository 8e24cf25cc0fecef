import struct

import pytest
from fontTools.ttLib import TTFont
from fontTools.ttLib.tables.DefaultTable import DefaultTable

from corpora import get_default_alphabet
from fonts import BUNDLED_FONTS, find_faces

RECTANGLE = (50, 0, 300, 700)
TWENTY_HAN_CHARACTERS = "".join(chr(0x4E10 + index) for index in range(20))


def filter_drawable(path, characters):
    (face,) = find_faces([path]).faces
    return "".join(character for character in characters if character in face.coverage)


def overwrite_table(path, table, offset, content):
    start = TTFont(path).reader.tables[table].offset + offset
    data = bytearray(path.read_bytes())
    data[start : start + len(content)] = content
    path.write_bytes(data)


@pytest.mark.parametrize("cff", [False, True])
def test_coverage_excludes_empty_glyphs_and_copies_of_notdef(build_font, cff):
    font = build_font("a.otf", {"A": RECTANGLE, "中": None, "文": (10, 10, 590, 690)}, cff=cff)
    assert filter_drawable(font, "A中文B") == "A"
    assert find_faces([font]).faces[0].coverage.invalid_characters == "中文"


def test_coverage_excludes_characters_that_share_a_placeholder(build_font):
    assert (
        filter_drawable(build_font("a.ttf", "A", shared=TWENTY_HAN_CHARACTERS), "A" + TWENTY_HAN_CHARACTERS)
        == "A"
    )
    assert filter_drawable(build_font("b.ttf", "A", shared="BCDEFGHIJKLMNOPQRSTU"), "ABU") == "A"
    copies = dict.fromkeys(TWENTY_HAN_CHARACTERS, (0, 0, 500, 500))
    assert (
        filter_drawable(build_font("character.ttf", {"A": RECTANGLE, **copies}), "A" + TWENTY_HAN_CHARACTERS)
        == "A"
    )


def test_coverage_excludes_a_simplified_character_with_its_traditional_glyph(build_font):
    assert filter_drawable(build_font("a.ttf", "中", shared="国國"), "中国") == "中"


def test_coverage_includes_homoglyphs(build_font):
    assert filter_drawable(build_font("a.ttf", "中", shared="户\u2f3e"), "户") == "户"
    assert filter_drawable(build_font("b.ttf", "中", shared="Il\u0399"), "Il") == "Il"


def test_coverage_excludes_lowercase_drawn_as_capitals(build_font):
    assert filter_drawable(build_font("a.ttf", "B", shared="Aa"), "AaB") == "AB"
    small_caps = {character: (50, 0, 300 + 9 * index, 500) for index, character in enumerate("xbp")}
    assert filter_drawable(build_font("b.ttf", {"B": RECTANGLE, **small_caps}), "Bxbp") == "B"


def test_coverage_excludes_only_the_corrupt_glyph(build_font):
    font = build_font("a.ttf", "ABC")
    offset = TTFont(font)["loca"][TTFont(font).getGlyphID("uni0042")]
    overwrite_table(
        font, "glyf", offset + 10, struct.pack(">H", 30000)
    )  # far more points than it has data for
    assert filter_drawable(font, "ABC") == "AC"


def test_find_faces_skips_a_corrupt_cmap(build_font):
    font = build_font("a.ttf", "ABC")
    overwrite_table(font, "cmap", 20, b"\x00\x04\xff\xff" + b"\xff" * 12)
    assert find_faces([font]).skipped == {str(font): "corrupt cmap"}


def remove_unicode_cmap(builder):
    table = builder.font["cmap"].tables[0]
    table.platformID = 3
    table.platEncID = 0
    builder.font["cmap"].tables = [table]


def add_color_tables(builder):
    builder.setupCOLR({"uni0041": [("shared", 0)]})
    builder.setupCPAL([[(1, 0, 0, 1)]])


def replace_outlines_with_bitmaps(builder):
    builder.font.recalcBBoxes = False
    del builder.font["glyf"], builder.font["loca"]
    builder.font["EBDT"] = DefaultTable("EBDT")
    builder.font["EBDT"].data = b"\0\2\0\0"


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (remove_unicode_cmap, "no Unicode cmap"),
        (add_color_tables, "color"),
        (replace_outlines_with_bitmaps, "bitmap-only"),
    ],
)
def test_find_faces_skips_unsupported_fonts_with_the_reason(build_font, edit, reason):
    font = build_font("a.ttf", "ABC", edit=edit)
    catalog = find_faces([font])
    assert not catalog.faces
    assert reason in catalog.skipped[str(font)]


def test_coverage_is_cached_until_the_file_changes(build_font, cache_directory, monkeypatch):
    font = build_font("a.ttf", "AB")
    assert filter_drawable(font, "ABC") == "AB"
    with monkeypatch.context() as patch:
        patch.setattr("fonts.coverage._compute_coverage", lambda *_: pytest.fail("scanned again"))
        assert filter_drawable(font, "ABC") == "AB"
    for file in (cache_directory / "fonts").iterdir():
        file.write_text("{corrupt")
    assert filter_drawable(font, "ABC") == "AB"
    assert filter_drawable(build_font("a.ttf", "ABC"), "ABC") == "ABC"


def test_coverage_is_computed_without_a_writable_cache(build_font, cache_directory):
    cache_directory.write_text("not a directory")
    assert filter_drawable(build_font("a.ttf", "AB"), "ABC") == "AB"


def test_bundled_fonts_cover_the_default_alphabet_within_the_size_limit():
    catalog = find_faces()
    complete = [
        face
        for face in catalog.faces
        if all(character in face.coverage for character in get_default_alphabet())
    ]
    ascii_only = [
        face
        for face in catalog.faces
        if all(character in face.coverage for character in get_default_alphabet()[:94])
    ]
    assert not catalog.skipped
    assert len(complete) >= 5
    assert len(ascii_only) - len(complete) >= 20
    assert sum(file.stat().st_size for file in BUNDLED_FONTS.rglob("*")) <= 15_700_000
