"""Mismapped faces, built by editing the cmap of the bundled fonts."""

import string
from pathlib import Path

import pytest
from fontTools.ttLib import TTFont

from fonts import BUNDLED_FONTS, find_faces

JAPANESE = Path(__file__).parents[1] / "synth/scripts/cjk-JP.otf"
ASCII = string.ascii_letters + string.digits + string.punctuation


@pytest.fixture
def get_remapped_coverage(tmp_path):
    """Return the covered keys of `mapping` in a copy of `source` that maps each to its value's glyph."""

    def get_coverage(source, mapping):
        font = TTFont(source, recalcBBoxes=False)
        glyphs = font.getBestCmap()
        cmap = {ord(character): glyphs[ord(shape)] for character, shape in mapping.items()}
        font["cmap"].tables = [table for table in font["cmap"].tables if table.format == 4]
        for table in font["cmap"].tables:
            table.cmap = cmap
        font.save(tmp_path / source.name)
        faces = find_faces([tmp_path / source.name]).faces
        return "".join(character for character in mapping if faces and character in faces[0].coverage)

    return get_coverage


def make_identity_mapping(characters):
    return dict(zip(characters, characters, strict=True))


@pytest.mark.parametrize(
    ("character", "shape"), [("\\", "¥"), ("#", "£"), ("|", "—"), ("<", "¡"), ("k", "Ω")]
)
def test_coverage_excludes_only_the_mismapped_character(get_remapped_coverage, character, shape):
    font = BUNDLED_FONTS / "latin-newspaper.ttf"
    assert get_remapped_coverage(font, make_identity_mapping(ASCII) | {character: shape}) == ASCII.replace(
        character, ""
    )


@pytest.mark.parametrize("shapes", ["αβχδεφγηιςκλμνοπθρστυάωξψζ", "¡¢£¤¥¦§¨©«¬®¯°±¶·»¼½¾¿×÷€‰"])
def test_coverage_excludes_all_letters_of_a_symbol_font(get_remapped_coverage, shapes):
    mapping = make_identity_mapping(string.digits) | dict(zip(string.ascii_lowercase, shapes, strict=True))
    assert get_remapped_coverage(BUNDLED_FONTS / "latin-grotesque.ttf", mapping) == string.digits


def test_coverage_excludes_lowercase_mapped_to_handwritten_capitals(get_remapped_coverage):
    mapping = {letter: letter.upper() for letter in string.ascii_lowercase} | {"x": "x", "1": "1"}
    assert get_remapped_coverage(BUNDLED_FONTS / "latin-handwriting.ttf", mapping) == "1"


def test_coverage_excludes_simplified_characters_with_traditional_glyphs(get_remapped_coverage):
    mapping = dict(zip("东议书馆今日骨", "東議書館今日骨", strict=True))
    assert get_remapped_coverage(JAPANESE, mapping) == "今日骨"


def test_coverage_excludes_traditional_characters_with_simplified_glyphs(get_remapped_coverage):
    mapping = dict(zip("發額計說中文", "发额计说中文", strict=True))
    assert get_remapped_coverage(BUNDLED_FONTS / "zh-serif-regular.otf", mapping) == "中文"


def test_coverage_is_complete_for_a_correct_non_reference_face():
    for file in (JAPANESE, JAPANESE.with_name("mixed.ttf")):
        assert find_faces([file]).faces[0].coverage.invalid_characters == ""


@pytest.mark.parametrize("name", ["script", "handwriting", "narrow-black", "heavy-slab"])
def test_coverage_is_complete_for_script_and_display_faces(get_remapped_coverage, name):
    assert get_remapped_coverage(BUNDLED_FONTS / f"latin-{name}.ttf", make_identity_mapping(ASCII)) == ASCII
