"""End-to-end rendering with fonts of known outlines."""

import json

import pytest
from click.testing import CliRunner

from synth.api import CorpusError, FontError, InputError, Renderer, load_settings
from synth.cli import main


@pytest.fixture
def create_renderer(tmp_path):
    def create(text, fonts, preset="mixed", **changes):
        (tmp_path / "text.txt").write_text(text, "utf-8")
        corpus = {"corpora": [{"path": str(tmp_path / "text.txt")}]}
        return Renderer(load_settings(preset, text=corpus, fonts=list(map(str, fonts)), **changes))

    return create


def test_renderer_mixes_latin_and_chinese_fonts_in_one_line(build_font, create_renderer):
    fonts = build_font("l.ttf", "A", family="Latin"), build_font("c.ttf", "中", family="Chinese")
    sample = create_renderer("中A", fonts).sample(0)
    assert (sample.label, sample.meta["fonts"]) == ("中A", ["Chinese Regular", "Latin Regular"])


def test_renderer_rejects_a_chinese_corpus_with_a_latin_font(build_font, create_renderer):
    with pytest.raises(CorpusError, match=r"4 that no font draws \(中 文\)"):
        create_renderer("中文\n中文", [build_font("l.ttf", "A")])


def test_renderer_reports_a_font_with_an_empty_glyph(build_font, create_renderer):
    renderer = create_renderer("A中A", [build_font("hollow.ttf", {"A": (0, 0, 500, 700), "中": None})])
    assert {renderer.sample(index).label for index in range(10)} == {"A"}
    assert any("hollow.ttf" in note and note.endswith("中") for note in renderer.notes)


def test_renderer_rejects_unusable_fonts_with_the_reason(tmp_path, create_renderer):
    (tmp_path / "a.ttf").write_text("not a font")
    with pytest.raises(FontError, match=r"a\.ttf: not a TrueType"):
        create_renderer("A", [tmp_path / "a.ttf"])


def test_renderer_boxes_match_the_glyph_outlines(build_font, create_renderer):
    font = build_font("a.ttf", {"A": (100, 0, 500, 700), "B": (0, -100, 200, 300)})
    renderer = create_renderer("AB", [font], "paper")
    for sample in map(renderer.sample, range(20)):
        (x0, y0, x1, y1), second = sample.boxes
        unit = sample.meta["size"] / 1000
        assert (x1 - x0, y1 - y0) == pytest.approx((400 * unit, 700 * unit), abs=1.1)
        expected = x0 + 700 * unit, y0 + 400 * unit, x0 + 900 * unit, y0 + 800 * unit
        assert second == pytest.approx(expected, abs=1.1)


def test_renderer_keeps_the_ink_of_overlapping_glyphs_separate(build_font, create_renderer):
    font = build_font("a.ttf", {"A": (0, 0, 1200, 400), "B": (0, 200, 500, 700)})
    slanted_style = {"slant": {"chance": 1, "range": [20, 20]}}
    sample = create_renderer("AB", [font], "paper", look=slanted_style).sample(0)
    area = (sample.meta["size"] / 1000) ** 2
    ink_areas = [ink.sum() for ink in sample.character_structures()]
    assert ink_areas == pytest.approx([1200 * 400 * area, 500 * 500 * area], rel=0.04)
    assert sample.structure.sum() == pytest.approx(sum(ink_areas) - 400 * 200 * area, rel=0.04)


def test_renderer_rejects_strokes_too_thin_to_label(build_font, create_renderer):
    renderer = create_renderer("A", [build_font("a.ttf", {"A": (0, 0, 3, 700)})], "paper")
    with pytest.raises(InputError, match="too thin to binarize"):
        renderer.sample(0)


def test_fonts_and_subset_commands_report_coverage(build_font, tmp_path):
    directory = build_font("a.ttf", {"A": (0, 0, 500, 700), "é": (0, 0, 400, 700), "B": None}).parent
    (directory / "bad.ttf").write_text("?")
    (tmp_path / "alphabet.txt").write_text("AB")
    result = CliRunner().invoke(main, ["fonts", str(directory), "--alphabet", str(tmp_path / "alphabet.txt")])
    assert "50.0%  Test Regular (a.ttf); lacks B" in result.output
    assert "bad.ttf: not a TrueType" in result.output
    assert (
        CliRunner().invoke(main, ["subset", str(directory), "--out", str(tmp_path / "small")]).exit_code == 0
    )
    result = CliRunner().invoke(main, ["fonts", str(tmp_path / "small"), "--json"])
    assert [face["draws"] for face in json.loads(result.stdout)["faces"]] == [1]
