"""The model that `marconet` ships with, on lines that it has not seen."""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein

from degradations import degrade
from degradations.images import read_image, write_png
from degradations.images.resizing import resize_image, resize_to_height
from fonts import BUNDLED_FONTS
from train.guidance.glyphs import REFERENCE_FONT_DIRECTORY, get_nominal_box
from train.models.config import FLAT_LR_HEIGHT
from train.models.metadata import BUNDLED_GRAPH, BUNDLED_WEIGHTS
from train.models.serialization import load_model
from train.restoration import Restorer

TEXTS = {
    "纳税人识别号码": BUNDLED_FONTS / "zh-kai-regular.ttf",
    "Thank you, come again": BUNDLED_FONTS / "latin-humanist.ttf",
    "Crème brûlée 12.50": REFERENCE_FONT_DIRECTORY / "serif-latin.ttf",
    "臺灣體舊廣": REFERENCE_FONT_DIRECTORY / "sans-chinese.otf",
    "ありがとうカタログ": REFERENCE_FONT_DIRECTORY / "serif-chinese.otf",
    "Съешь ещё этих булок": BUNDLED_FONTS / "latin-humanist.ttf",
    "Καλημέρα κόσμε": BUNDLED_FONTS / "latin-humanist.ttf",
    "Tiếng Việt rất đẹp": BUNDLED_FONTS / "latin-humanist.ttf",
    "대한민국 서울특별시": REFERENCE_FONT_DIRECTORY / "sans-korean.otf",
}
SCRIPT_FONTS = Path(__file__).parents[1] / "synth" / "scripts"


@pytest.fixture(scope="module")
def restorer():
    return Restorer()


def draw_line(text, face):
    font = ImageFont.truetype(face, 96)
    line = Image.new("RGB", (round(font.getlength(text) / 4) * 4 + 40, 128), (235, 230, 215))
    ImageDraw.Draw(line).text((20, 98), text, (40, 40, 60), font, anchor="ls")
    return np.array(line)


def blur_line(image):
    return resize_to_height(cv2.GaussianBlur(image, (0, 0), 2.5), 20)


def compute_psnr_gain(image, lr, target):
    ours, plain = (
        resize_image(each, *target.shape[:2]) for each in (image, resize_image(lr, *image.shape[:2]))
    )
    return cv2.PSNR(ours, target) - cv2.PSNR(plain, target)


@pytest.mark.parametrize("text", TEXTS)
def test_restore_recognizes_and_sharpens(restorer, text):
    target = draw_line(text, TEXTS[text])
    line = restorer.restore(lr := degrade(cv2.GaussianBlur(target, (0, 0), 3), "ncap-light-jpeg", seed=0))
    assert Levenshtein.normalized_similarity(line.text, text) > 0.85
    assert compute_psnr_gain(line.image, lr, target) > 1


def test_bundled_graph_agrees_with_the_weights_without_repeating_them(restorer):
    lr = blur_line(draw_line(*next(iter(TEXTS.items()))))
    by_graph, by_weights = restorer.restore(lr), Restorer(BUNDLED_WEIGHTS).restore(lr)
    assert by_graph.text == by_weights.text
    assert cv2.PSNR(by_graph.image, by_weights.image) > 36  # the graph works in 8 bits
    assert BUNDLED_GRAPH.stat().st_size < BUNDLED_WEIGHTS.stat().st_size / 5


@pytest.mark.parametrize("height", [32, 48, 64])
def test_restore_is_no_worse_than_bicubic_on_sharp_text(restorer, height):
    for text, face in TEXTS.items():
        lr = resize_to_height(target := draw_line(text, face), height)
        assert compute_psnr_gain(restorer.restore(lr).image, lr, target) >= 0


def test_restore_keeps_the_color_of_a_stamp(restorer):
    target = draw_line(*next(iter(TEXTS.items())))
    stamp = cv2.circle(np.full_like(target, 255), (300, 150), 110, (235, 70, 90), 9, cv2.LINE_AA)
    lr = blur_line(target := cv2.multiply(target, stamp, scale=1 / 255))
    result, plain = (resize_image(image, *target.shape[:2]) for image in (restorer.restore(lr).image, lr))
    ring = stamp[..., 1] < 128
    assert cv2.absdiff(result, target)[ring].mean() <= cv2.absdiff(plain, target)[ring].mean()


def test_restore_draws_the_given_text(restorer):
    lr = resize_to_height(
        cv2.GaussianBlur(
            target := draw_line("金额壹佰圆整", BUNDLED_FONTS / "zh-sans-regular.otf"), (0, 0), 5
        ),
        16,
    )
    right, wrong = (restorer.restore(lr, text) for text in ("金额壹佰圆整", "全颜喜伯园警"))
    assert (right.restored_share, wrong.text) == (pytest.approx(1), "全颜喜伯园警")
    assert compute_psnr_gain(right.image, lr, target) > compute_psnr_gain(wrong.image, lr, target) + 0.3


def test_restore_command_needs_no_torch(tmp_path):
    write_png(tmp_path / "line.png", blur_line(draw_line("Total 42", BUNDLED_FONTS / "latin-humanist.ttf")))
    absent = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'onnx', 'safetensors', 'scipy', 'skimage']))"
    )
    command = [sys.executable, "-c", f"{absent}; from train.cli.marconet import main; main()", "restore"]
    arguments = ["line.png", "--out", "out", "--explain", "why"]
    assert subprocess.check_output([*command, *arguments], cwd=tmp_path, text=True) == "line.png\tTotal 42\n"
    assert len(read_image(tmp_path / "why" / "line.png")) > 4 * 128


def test_restore_command_names_the_missing_extra(marconet, monkeypatch, tmp_path):
    write_png(tmp_path / "line.png", np.zeros((16, 64, 3), np.uint8))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    result = marconet("restore", tmp_path / "line.png", "--out", tmp_path / "out", status=1)
    assert "[restore]" in result.output


def test_train_marconet_fine_tunes_the_bundled_model(train_marconet, few_lines, tmp_path):
    (tmp_path / "small.yaml").write_text("{recogniser: null, restoration: {batch: 1}, validation_lines: 1}")
    options = ["--init", "bundled", "--config", tmp_path / "small.yaml", "--steps", 1]
    train_marconet("--lmdb", few_lines, *options, "--out", tmp_path / "run")
    before, initial_metadata = load_model(BUNDLED_WEIGHTS)
    after, metadata = load_model(tmp_path / "run" / "model.safetensors")
    assert metadata.steps == initial_metadata.steps + 1
    for name in "sr", "half_sr":
        assert not torch.equal(*(getattr(model.generator, name).stem.weight for model in (before, after)))


@pytest.mark.parametrize(
    ("text", "face"), [("שלום עולם ומלואו", "hebrew.ttf"), ("ภาษาไทยมาจากไหน", "thai.ttf")]
)
def test_restore_only_upscales_an_unsupported_script(restorer, text, face):
    lr = blur_line(draw_line(text, SCRIPT_FONTS / face))
    line = restorer.restore(lr)
    assert (line.is_recognized, line.text) == (False, "")
    assert np.array_equal(line.image, cv2.resize(lr, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC))


def test_restore_returns_an_upside_down_line_in_its_own_orientation(restorer):
    lr = blur_line(draw_line("Thank you, come again", BUNDLED_FONTS / "latin-humanist.ttf"))
    upright = restorer.restore(lr)
    rotated = restorer.restore(cv2.flip(lr, -1))
    assert rotated.text == upright.text == "Thank you, come again"
    assert cv2.PSNR(cv2.flip(rotated.image, -1), upright.image) > 35
    assert rotated.characters[0].box[2] == pytest.approx(lr.shape[1] - upright.characters[0].box[0], abs=0.5)


def test_restore_page_lines_resolves_homoglyphs_by_the_page(restorer):
    face = BUNDLED_FONTS / "latin-grotesque.ttf"

    def recognize_last(*texts):
        lines = [restorer.prepare(blur_line(draw_line(text, face))) for text in texts]
        return restorer.restore_page_lines(lines)[-1].text

    assert recognize_last(*["Широкая электрификация"] * 6, "СОРТ") == "СОРТ"
    assert recognize_last(*["Thank you, come again"] * 6, "СОРТ") == "COPT"


def record_graph_calls(restorer, monkeypatch):
    """Return a list that collects each call's graph name and LR height."""
    calls = []
    run = restorer.backend.run

    def run_and_record(graph_name, inputs, *options):
        calls.append((graph_name, inputs["lr"].shape[1] if "lr" in inputs else None))
        return run(graph_name, inputs, *options)

    monkeypatch.setattr(restorer.backend, "run", run_and_record)
    return calls


ENGLISH_LINE = "The goods left our warehouse on Monday", BUNDLED_FONTS / "latin-newspaper.ttf"
CHINESE_LINE = "请在收到货物后三十天内付款谢谢惠顾", BUNDLED_FONTS / "zh-sans-regular.otf"


@pytest.mark.parametrize(
    ("lines", "flat_count"),
    [([ENGLISH_LINE] * 8 + [CHINESE_LINE], 9), ([CHINESE_LINE] * 8 + [ENGLISH_LINE], 0)],
)
def test_restore_page_lines_flattens_only_alphabetic_pages(restorer, monkeypatch, lines, flat_count):
    calls = record_graph_calls(restorer, monkeypatch)
    prepared = [restorer.prepare(resize_to_height(draw_line(*line), 16)) for line in lines]
    assert [line.text for line in restorer.restore_page_lines(prepared)] == [text for text, _ in lines]
    preview_count = 3
    assert calls.count(("trunk", FLAT_LR_HEIGHT)) == preview_count + flat_count
    assert calls.count(("trunk", 32)) == (1 if flat_count else len(lines))


@pytest.mark.parametrize(
    ("line", "height", "scale", "expected_graph"),
    [
        (ENGLISH_LINE, 12, 4, "half_generator"),
        (ENGLISH_LINE, 12, 8, "generator"),
        (ENGLISH_LINE, 28, 2, "generator"),
        (CHINESE_LINE, 14, 4, "generator"),
    ],
)
def test_restore_page_lines_uses_the_half_generator_only_where_no_detail_is_lost(
    restorer, monkeypatch, line, height, scale, expected_graph
):
    calls = record_graph_calls(restorer, monkeypatch)
    target = draw_line(*line)
    lr = resize_to_height(cv2.GaussianBlur(target, (0, 0), 2.5), height)
    (result,) = restorer.restore_page_lines([restorer.prepare(lr, scale=scale)])
    assert [name for name, _ in calls if "generator" in name] == [expected_graph]
    assert compute_psnr_gain(result.image, lr, resize_image(target, *result.image.shape[:2])) > 1


@pytest.mark.parametrize("turns", [1, 3])
def test_score_lines_rates_upright_chinese_above_sideways_chinese(restorer, turns):
    cells = [draw_line(character, CHINESE_LINE[1])[:, 4:132] for character in "火车将在下午"]
    images = np.hstack(cells), np.hstack([np.rot90(cell, turns) for cell in cells])
    upright, sideways = restorer.score_lines([restorer.prepare(blur_line(image)) for image in images])
    assert upright > sideways + 0.005


def test_restorer_language_overrides_the_router():
    lr = blur_line(draw_line("TOMATO", BUNDLED_FONTS / "latin-grotesque.ttf"))
    for language, head_name in ("en", "Latn"), ("el", "Grek"):
        restorer = Restorer(language=language)
        restorer.restore(lr)
        assert f"head/{head_name}" in restorer.backend.sessions


def test_restorer_loads_only_the_heads_that_it_uses():
    restorer = Restorer()
    restorer.restore(blur_line(draw_line("Широкая электрификация", BUNDLED_FONTS / "latin-humanist.ttf")))
    assert set(restorer.backend.sessions) == {"trunk", "head/Cyrl", "generator"}


def test_restore_keeps_every_digit_of_a_row_of_amounts(restorer):
    rng = np.random.default_rng(0)
    for _ in range(6):
        text = " ".join(f"{amount:,.2f}" for amount in rng.uniform(10, 99_999, 6))
        line = restorer.restore(resize_to_height(draw_line(text, BUNDLED_FONTS / "latin-fixed.ttf"), 28))
        assert line.text == text


@pytest.mark.parametrize("link", [Path.hardlink_to, Path.symlink_to])
def test_restorer_loads_linked_model_files(restorer, tmp_path, link):
    for directory in "store", "installed":
        (tmp_path / directory).mkdir()
    for path in BUNDLED_GRAPH, BUNDLED_WEIGHTS:
        stored = tmp_path / "store" / f"{path.suffix[1:]}-blob"
        stored.write_bytes(path.read_bytes())
        link(tmp_path / "installed" / path.name, stored)
    lr = blur_line(draw_line("Total 42", BUNDLED_FONTS / "latin-humanist.ttf"))
    assert Restorer(tmp_path / "installed" / BUNDLED_GRAPH.name).restore(lr).text == "Total 42"


def test_bundled_model_has_a_glyph_for_each_letter_of_its_script_heads(restorer):
    characters = "".join(restorer.metadata.config.heads.values())
    assert [c for c in characters if c != " " and not get_nominal_box(c)] == []
