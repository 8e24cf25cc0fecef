"""Shaping, direction, vertical text and regional forms, against Pillow's raqm."""

import json
import tomllib
import unicodedata
from pathlib import Path

import cv2
import numpy as np
import pytest
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont, features

from fonts import BUNDLED_FONTS, find_faces
from synth.api import (
    CorpusError,
    FontError,
    InputError,
    Renderer,
    ShardSet,
    contact_sheet,
    export,
    load_settings,
    render,
    verify,
)

FONT_DIRECTORY = Path(__file__).parent / "scripts"
SENTENCES = tomllib.loads((FONT_DIRECTORY / "sentences.toml").read_text("utf-8"))
FONTS = {
    "ara": FONT_DIRECTORY / "arabic.ttf",
    "heb": FONT_DIRECTORY / "hebrew.ttf",
    "hin": FONT_DIRECTORY / "devanagari.ttf",
    "ben": FONT_DIRECTORY / "bengali.ttf",
    "tam": FONT_DIRECTORY / "tamil.ttf",
    "tha": FONT_DIRECTORY / "thai.ttf",
    "hard": FONT_DIRECTORY / "mixed.ttf",
    **dict.fromkeys(("vie", "fra", "ell", "rus"), BUNDLED_FONTS / "latin-grotesque.ttf"),
}
REGIONAL_FONTS = [str(FONT_DIRECTORY / f"cjk-{region}.otf") for region in ("SC", "JP", "KR")]
LARGE = {"height": [1, 1]}
MIN_IOU = 0.85  # a shift of half a pixel costs about a tenth

needs_raqm = pytest.mark.skipif(not features.check("raqm"), reason="Pillow finds no FriBiDi")


def crop_to_ink(ink):
    x, y, width, height = cv2.boundingRect(ink.view(np.uint8))
    return ink[y : y + height, x : x + width]


def render_with_pillow(text, font, layout=ImageFont.Layout.RAQM, **options):
    face = ImageFont.truetype(font, 300, layout_engine=layout)
    left, top, right, bottom = face.getbbox(text, **options)
    image = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(image).text((-left, -top), text, 255, face, **options)
    return crop_to_ink(np.array(image) > 127)


def compute_iou(actual, expected):
    actual = crop_to_ink(np.ascontiguousarray(actual))
    if abs(actual.shape[1] / len(actual) / (expected.shape[1] / len(expected)) - 1) > 0.03:
        return 0
    expected = cv2.resize(expected * np.float32(1), actual.shape[::-1], interpolation=cv2.INTER_AREA) > 0.5
    return (actual & expected).sum() / (actual | expected).sum()


@pytest.fixture(scope="module")
def render_flat(corpus_settings):
    def render_text(text, fonts, **changes):
        text_settings = {"length": [1, 40], **changes.pop("text_settings", {})}
        settings = corpus_settings(
            [text], "paper", text_settings, fonts=list(map(str, fonts)), look=LARGE, **changes
        )
        return Renderer(settings).sample(0)

    return render_text


@needs_raqm
@pytest.mark.parametrize("language", FONTS)
def test_shape_line_matches_raqm(render_flat, language):
    for sentence in SENTENCES[language]:
        sample = render_flat(sentence, [FONTS[language]], height=192)
        assert sample.label == unicodedata.normalize("NFC", sentence)
        font_features = ["-liga"] if "office" in sentence else None
        assert (
            compute_iou(
                sample.structure, render_with_pillow(sentence, FONTS[language], features=font_features)
            )
            > MIN_IOU
        )


@pytest.mark.parametrize("language", ["ara", "heb", "hin"])
def test_shape_line_differs_from_unshaped_text(render_flat, language):
    sentence, font = SENTENCES[language][1], FONTS[language]
    assert (
        compute_iou(
            render_flat(sentence, [font]).structure,
            render_with_pillow(sentence, font, ImageFont.Layout.BASIC),
        )
        < 0.6
    )


@pytest.mark.parametrize("height", [48, 128])
def test_renderer_boxes_contain_the_ink_of_every_script(
    corpus_settings, assert_boxes_match_structure, height
):
    lines = [sentence for group in SENTENCES.values() for sentence in group]
    settings = corpus_settings(
        lines, fonts=[str(FONT_DIRECTORY), str(FONTS["vie"])], height=height, vertical=0.5
    )
    samples = Renderer(settings).samples(range(150))
    for sample in samples:
        assert_boxes_match_structure(sample)
    assert {sample.direction for sample in samples} == {"left-to-right", "right-to-left", "vertical"}


def test_renderer_boxes_have_logical_order_and_visual_positions(render_flat):
    sample = render_flat("Order (שלום 42) on", [FONTS["hard"]])
    boxed = [(box[0], cluster) for box, cluster in zip(sample.boxes, sample.clusters, strict=True) if box]
    assert "".join(cluster for _, cluster in sorted(boxed)) == "Order(42" + "שלום"[::-1] + ")on"


def test_shape_line_merges_ligatures_and_conjuncts(render_flat):
    assert render_flat("السلام", [FONTS["hard"]]).clusters == ["ا", "ل", "س", "لا", "م"]
    assert render_flat("क्षेत्र", [FONTS["hin"]]).clusters == ["क्षे", "त्र"]
    assert render_flat("q̃ office", [FONTS["hard"]]).clusters == ["q̃", *" office"]


def test_compute_placements_keeps_joined_letters_connected(corpus_settings):
    always = ("spacing", "wander", "dot_matrix", "thickening", "curve", "perspective", "slant", "rotation")
    look = {name: {"chance": 1} for name in always}
    for word, font in (("لعلكم", FONTS["ara"]), ("कताल", FONTS["hin"])):
        for sample in Renderer(corpus_settings([word], fonts=[str(font)], look=look)).samples(range(15)):
            assert cv2.connectedComponents(sample.structure.view(np.uint8))[0] == 2  # with the background


@pytest.mark.parametrize("language", ["ara", "hin", "tam"])
def test_renderer_rejects_a_face_without_shaping_rules(render_flat, tmp_path, language):
    font = TTFont(FONTS[language])
    del font["GSUB"]
    font.save(tmp_path / "bare.ttf")
    with pytest.raises((CorpusError, FontError), match=r"--fonts|No usable font"):
        render_flat(SENTENCES[language][0], [tmp_path / "bare.ttf"])


def test_renderer_rejects_a_script_that_the_bundled_fonts_lack(render_flat):
    with pytest.raises(CorpusError, match="Give --fonts"):
        render_flat(SENTENCES["jpn"][0], [])


@needs_raqm
@pytest.mark.parametrize(
    ("text", "font"),
    [
        (SENTENCES["jpn"][1], FONT_DIRECTORY / "cjk-JP.otf"),
        ("他说《好》，（完）。", BUNDLED_FONTS / "zh-sans-regular.otf"),
    ],
)
def test_vertical_line_has_vertical_forms_and_is_stored_rotated(render_flat, text, font):
    sample = render_flat(text, [font], vertical=1)
    assert (
        compute_iou(np.rot90(sample.structure, -1), render_with_pillow(text, font, direction="ttb")) > MIN_IOU
    )
    assert [box[0] for box in sample.boxes] == sorted(box[0] for box in sample.boxes)
    sheet = contact_sheet([sample], None)
    assert np.array_equal(
        sheet[12:-12, 12:76],
        cv2.resize(np.rot90(sample.image, -1), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    )


def test_vertical_applies_to_a_fraction_of_chinese_lines(corpus_settings):
    samples = Renderer(corpus_settings(["出口", "exit", "门"], vertical=0.3, height=32)).samples(range(600))
    columns = [sample.label for sample in samples if sample.direction == "vertical"]
    assert set(columns) == {"出口"}
    assert len(columns) == pytest.approx(60, abs=20)
    with pytest.raises(InputError, match="--vertical"):
        Renderer(corpus_settings(["exit"], vertical=0.3))


@pytest.mark.parametrize(
    ("text", "language", "region"),
    [
        ("直骨", None, "SC"),
        ("直骨", "ja", "JP"),
        ("直骨", "ko-KR", "KR"),
        ("直を", None, "JP"),
        ("서울", None, "KR"),
    ],
)
def test_language_selects_the_regional_face(render_flat, text, language, region):
    assert (
        render_flat(text, [FONT_DIRECTORY], text_settings={"language": language}).meta["font"]
        == f"cjk {region} Regular"
    )


@needs_raqm
def test_language_prefers_japanese_forms_to_chinese_faces(corpus_settings):
    settings = corpus_settings(
        ["直骨"], "paper", {"language": "ja"}, fonts=[REGIONAL_FONTS[1], str(BUNDLED_FONTS)]
    )
    japanese, chinese = (render_with_pillow("直骨", font) for font in (REGIONAL_FONTS[1], REGIONAL_FONTS[0]))
    for sample in Renderer(settings).samples(range(8)):
        assert compute_iou(sample.structure, japanese) > 0.8 > compute_iou(sample.structure, chinese)


def test_font_set_cache_uses_the_fonts_and_language_of_each_corpus(tmp_path):
    (tmp_path / "a.txt").write_text("直骨", "utf-8")
    (tmp_path / "b.txt").write_text("直接", "utf-8")
    own = {"path": str(tmp_path / "a.txt"), "language": "ja", "fonts": [str(FONT_DIRECTORY)]}
    samples = Renderer(load_settings(text={"corpora": [own, {"path": str(tmp_path / "b.txt")}]})).samples(
        range(20)
    )
    assert {(sample.label, sample.meta["font"][:3]) for sample in samples} == {
        ("直骨", "cjk"),
        ("直接", "zh-"),
    }
    assert {sample.meta["font"] for sample in samples if sample.label == "直骨"} == {"cjk JP Regular"}


def test_find_faces_rejects_an_unknown_language():
    with pytest.raises(FontError, match="`jp` is no language"):
        find_faces([], "jp")


def test_shard_set_of_shaped_text_exports_clusters_and_is_rejected_for_sr(corpus_settings, tmp_path):
    shards = render(
        tmp_path / "set", 6, corpus_settings(["क्षेत्र", "שלום"], fonts=[str(FONT_DIRECTORY)])
    ).shards
    assert verify(shards.path) == []
    assert shards.manifest.format_version == 3
    assert "clustered" in shards.unfit_for_sr
    assert "right-to-left" in shards.unfit_for_sr
    export(shards, tmp_path / "coco", "coco")
    coco = json.loads((tmp_path / "coco/annotations.json").read_bytes())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    assert {names[box["category_id"]] for box in coco["annotations"]} == {"क्षे", "त्र", *"שלום"}


def test_plain_omits_text_that_needs_shaping(synthgen, tmp_path):
    (tmp_path / "text.txt").write_text("Order שלום on q̃s", "utf-8")
    options = "render", "--corpus", tmp_path / "text.txt", "--fonts", FONTS["hard"], "--count", 9, "--out"
    advice = "add --plain"
    assert advice in synthgen(*options, tmp_path / "shaped").stderr
    assert advice not in synthgen(*options, tmp_path / "plain", "--plain").stderr
    shards = ShardSet(tmp_path / "plain")
    assert {sample.label for sample in shards} == {"Order", "on"}
    assert shards.unfit_for_sr is None


def test_export_paddleocr_lists_characters_in_the_order_of_their_boxes(corpus_settings, synthgen, tmp_path):
    labels = ["Order שלום 42 on", "السعر 125.50 USD", "גרסה 2.5 של Python", "on"]
    shards = render(
        tmp_path / "set",
        20,
        corpus_settings(labels, fonts=[str(FONTS["hard"])], look={"slant": {"chance": 0}}),
    ).shards
    assert {sample.label for sample in shards} == set(labels)
    assert "visual order" in synthgen("export", shards.path, "--out", tmp_path / "out").stderr
    for row, sample in zip(
        (tmp_path / "out/labels.txt").read_text("utf-8").splitlines(), shards, strict=True
    ):
        centers = [
            (box[0] + box[2], text) for box, text in zip(sample.boxes, sample.clusters, strict=True) if box
        ]
        assert row.split("\t")[1].replace(" ", "") == "".join(text for _, text in sorted(centers))
