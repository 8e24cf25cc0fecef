from collections import Counter
from random import Random

import numpy as np
import pytest
from fontTools.ttLib import TTCollection, TTFont
from fontTools.ttLib.tables.TupleVariation import TupleVariation
from PIL import Image, ImageDraw, ImageFont

from fonts import BUNDLED_FONTS, FontError, FontSet, find_faces, get_rasterizer
from fonts.subset import write_subset

KERNING = (
    "feature kern { pos uni0041 uni0056 -200; } kern; feature liga { sub uni0041 uni0041 by shared; } liga;"
)


def find_face_names(*sources):
    return [face.name for face in find_faces(sources).faces]


def shape_text(face, text):
    return get_rasterizer(face).shape_plain(text, range(len(text)))


def rasterize_character(face, character, size=100):
    (cluster,) = shape_text(face, character)
    return get_rasterizer(face).draw_cluster(cluster, origin=0, x_axis=size, y_axis=size * 1j)


def test_find_faces_returns_valid_fonts_and_reports_invalid_ones(build_font):
    directory = build_font("B.TTF", "AB", family="Upper").parent
    valid_font = build_font("deep/er/character.otf", "AB", family="Deep", cff=True)
    content = build_font("cut.ttf", "ABCDEFG").read_bytes()
    (directory / "cut.ttf").write_bytes(content[:-40])
    (directory / "copy.otf").write_bytes(valid_font.read_bytes())
    (directory / "empty.ttf").touch()
    (directory / "bad.woff2").write_bytes(b"wOF2" + bytes(60))
    (directory / "._a.ttf").write_bytes(b"\0\5\26\7")
    (directory / "README.txt").write_text("fonts")
    catalog = find_faces([directory])
    assert [face.name for face in catalog.faces] == ["Upper Regular", "Deep Regular"]
    assert set(catalog.skipped) == {str(directory / name) for name in ("cut.ttf", "empty.ttf", "bad.woff2")}
    assert catalog.skipped[str(directory / "cut.ttf")] == "truncated"


@pytest.mark.parametrize("flavor", ["woff", "woff2"])
def test_find_faces_decompresses_woff(build_font, flavor):
    woff_path = build_font(f"a.{flavor}", "AB", edit=lambda builder: setattr(builder.font, "flavor", flavor))
    plain, web = find_faces([build_font("a.ttf", "AB")]).faces + find_faces([woff_path]).faces
    assert np.array_equal(rasterize_character(plain, "B").coverage, rasterize_character(web, "B").coverage)


def test_find_faces_prefers_the_simplified_face_unless_another_is_selected(build_font, tmp_path):
    path = tmp_path / "all.ttc"
    collection = TTCollection()
    collection.fonts = [
        TTFont(build_font(f"{region}.ttf", "中", family=f"Sans CJK {region}"))
        for region in ("JP", "SC", "TC")
    ]
    collection.save(path)
    assert find_face_names(path) == find_face_names(tmp_path / "fonts") == ["Sans CJK SC Regular"]
    assert find_face_names(f"{path}#tc") == find_face_names(f"{path}#2") == ["Sans CJK TC Regular"]
    with pytest.raises(FontError, match=r"no face `KR`.*Sans CJK JP"):
        find_face_names(f"{path}#KR")


def test_find_faces_does_not_treat_small_caps_as_a_region(build_font):
    build_font("a.ttf", "A", family="Book")
    assert len(find_face_names(build_font("b.ttf", "A", family="Book SC").parent)) == 2


def test_find_faces_returns_each_named_instance(build_font):
    def make_variable(builder):
        instances = [
            {"location": {"wght": weight}, "stylename": name}
            for weight, name in ((100, "Thin"), (900, "Black"))
        ]
        builder.setupFvar([("wght", 100, 100, 900, "Weight")], instances)
        widening = [(0, 0), (0, 0), (200, 0), (200, 0), *[(0, 0)] * 4]
        builder.setupGvar({"uni0041": [TupleVariation({"wght": (0, 1, 1)}, widening)]})

    faces = find_faces([build_font("a.ttf", {"A": (0, 0, 100, 700)}, edit=make_variable)]).faces
    assert [face.name for face in faces] == ["Test Thin", "Test Black"]
    assert [rasterize_character(face, "A").coverage.sum() / 255 for face in faces] == pytest.approx(
        [700, 2100], rel=0.01
    )


def test_rasterizer_applies_kerning_but_no_ligatures(build_font):
    (face,) = find_faces([build_font("a.ttf", "AV", features=KERNING)]).faces
    clusters = shape_text(face, "AAV\u3000")
    assert [cluster.advance for cluster in clusters] == pytest.approx([0.8, 0.6, 0.8, 1], abs=1e-3)
    glyph_ids = [glyph_id for cluster in clusters for glyph_id, _ in cluster.glyphs]
    assert glyph_ids[0] == glyph_ids[1] != glyph_ids[2]


@pytest.mark.parametrize("file", ["zh-serif-regular.otf", "zh-kai-regular.ttf"])
def test_rasterizer_agrees_with_freetype(file):
    (face,) = find_faces([BUNDLED_FONTS / file]).faces
    for character in "源g":
        expected = Image.new("L", (600, 600))
        actual = np.zeros((600, 600), np.uint8)
        ImageDraw.Draw(expected).text((50, 450), character, 255, ImageFont.truetype(face.path, 400), "ls")
        coverage, x, y = rasterize_character(face, character, 400)
        actual[450 + y : 450 + y + coverage.shape[0], 50 + x : 50 + x + coverage.shape[1]] = coverage
        actual_mask = actual > 127
        expected_mask = np.array(expected) > 127
        assert (actual_mask & expected_mask).sum() / (actual_mask | expected_mask).sum() > 0.92


def test_font_set_selects_uniformly_among_covering_faces(build_font):
    fonts = [
        build_font(f"{name}.ttf", characters, family=name)
        for name, characters in (("L", "AB"), ("M", "A"), ("C", "中"))
    ]
    font_set = FontSet(find_faces(fonts).faces)
    rng = Random(0)
    assert {"".join(face.name[0] for face in font_set.choose("中AB", rng)) for _ in range(30)} == {"CLL"}
    counts = Counter(font_set.choose("A", rng)[0].name[0] for _ in range(400))
    assert set(counts) == {"L", "M"}
    assert 160 < counts["L"] < 240


@pytest.mark.parametrize("cff", [False, True])
def test_write_subset_keeps_outlines_and_kerning_and_renames_the_family(build_font, tmp_path, cff):
    (face,) = find_faces([build_font("a.otf", "AV中", family="Reserved", cff=cff, features=KERNING)]).faces
    file = write_subset(face, "AVZ", tmp_path, "plain")
    (subset_face,) = find_faces([file]).faces
    assert [character in subset_face.coverage for character in "AV中"] == [True, True, False]
    assert np.array_equal(
        rasterize_character(subset_face, "V").coverage, rasterize_character(face, "V").coverage
    )
    assert shape_text(subset_face, "AV")[0].advance == pytest.approx(0.6, abs=1e-3)
    assert b"Reserved" not in file.read_bytes().replace(b"\0", b"")
