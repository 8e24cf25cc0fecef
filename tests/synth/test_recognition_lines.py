"""Lines for recognizers: other heights, degradation, and their exports."""

import io
import json

import cv2
import numpy as np
import pytest
from PIL import Image

from synth.api import InputError, Renderer, ShardSet, export, load_settings, render, verify

BLACK_ON_WHITE = {
    "surfaces": {"photo": 0, "paper": 1},
    "surface_colours": ["#ffffff"],
    "ink_colours": ["#000000"],
}


@pytest.fixture(scope="module")
def clean_and_degraded(tmp_path_factory):
    """The same lines, clean and degraded."""
    return [
        render(tmp_path_factory.mktemp("set"), 24, load_settings(height=48, **options), workers=1).shards
        for options in ({"image_format": "png"}, {"degrade": "capture"})
    ]


@pytest.mark.parametrize("height", [24, 32, 48, 192])
def test_renderer_annotations_are_exact_at_every_height(assert_boxes_match_structure, height):
    for sample in Renderer(load_settings(height=height)).samples(range(80)):
        assert len(sample.image) == height
        assert_boxes_match_structure(sample)
    for sample in Renderer(load_settings("paper", height=height, look=BLACK_ON_WHITE)).samples(range(20)):
        gray = cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY)
        assert gray[sample.structure].max() <= 128
        assert gray[~sample.structure].min() >= 120


def test_dot_matrix_prints_small_text_solid(corpus_settings):
    def count_shades(height):
        look = {**BLACK_ON_WHITE, "dot_matrix": {"chance": 1}}
        samples = Renderer(corpus_settings(["警察"], "paper", look=look, height=height)).samples(range(6))
        return [len(np.unique(sample.image // 16)) for sample in samples]

    assert max(count_shades(128)) < 12 < min(count_shades(32))


def test_degrade_changes_the_image_but_moves_no_ink(clean_and_degraded):
    clean, degraded = clean_and_degraded
    assert np.array_equal(clean.identities(), degraded.identities())
    shifts = []
    for sharp, blurred in zip(clean, degraded, strict=True):
        assert np.array_equal(sharp.structure, blurred.structure)
        a, b = (
            cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY).astype(np.float32) for sample in (sharp, blurred)
        )
        assert np.abs(a - b).mean() > 0.3
        fits = cv2.matchTemplate(b, a[3:-3, 3:-3], cv2.TM_CCOEFF_NORMED)
        shifts.append(np.subtract(cv2.minMaxLoc(fits)[3], 3))
    assert np.abs(shifts).max() <= 1
    assert np.abs(shifts).mean() < 0.1


def test_degraded_set_is_small_valid_and_rejected_for_sr(clean_and_degraded, synthgen, tmp_path):
    clean, degraded = clean_and_degraded
    sizes = [
        sum(len(shards.read_record(index)["image"]) for index in range(24)) for shards in clean_and_degraded
    ]
    assert sizes[1] < sizes[0] / 2
    assert verify(degraded.path) == []
    assert "48 px" in clean.unfit_for_sr
    assert "capture" in degraded.unfit_for_sr
    assert "48 px high, degraded by capture" in synthgen("inspect", degraded.path).stdout
    with pytest.raises(InputError, match="no ground truth"):
        export(degraded, tmp_path, "textzoom")


def test_render_rejects_an_edited_recipe(synthgen, tmp_path):
    recipe = tmp_path / "recipe.yaml"
    options = "render", "--height", 32, "--degrade", recipe, "--out", tmp_path / "set", "--count"
    recipe.write_text("base: capture", "utf-16-le")
    synthgen(*options, 2, "--encoding", "utf-16-le")
    recipe.write_text("base: capture\nchange: {jpeg: {quality: [10, 20]}}")
    assert "differs in its settings" in synthgen(*options, 3, succeeds=False).output
    assert ShardSet(tmp_path / "set").height == 32


@pytest.mark.parametrize("height", [32, 48])
def test_export_imagefolder_has_each_image_with_text_and_boxes(
    clean_and_degraded, synthgen, tmp_path, height
):
    synthgen(
        "export", clean_and_degraded[1].path, "--format", "imagefolder", "--height", height, "--out", tmp_path
    )
    rows = map(json.loads, (tmp_path / "metadata.jsonl").read_bytes().splitlines())
    for row, sample in zip(rows, clean_and_degraded[1], strict=True):
        image = Image.open(tmp_path / row["file_name"])
        assert (image.format, image.height, row["text"]) == ("JPEG", height, sample.label)
        expected = io.BytesIO()  # a JPEG too, since chroma subsampling shifts saturated colors
        Image.fromarray(sample.image).resize(image.size).save(expected, "JPEG", quality=92)
        assert np.abs(np.array(image, int) - np.array(Image.open(expected))).mean() < 6
        assert "".join(row["clusters"]) == "".join(sample.label.split())
        assert np.allclose(row["boxes"], np.array(list(filter(None, sample.boxes))) * height / 48, atol=1.5)


@pytest.mark.parametrize("name", ["paddleocr", "coco"])
def test_export_downscales_but_never_upscales(small_set, synthgen, tmp_path, name):
    options = "export", small_set.path, "--format", name, "--out", tmp_path, "--height"
    assert "set's own 128" in synthgen(*options, 129, succeeds=False).output
    synthgen(*options, 48)
    assert {Image.open(file).height for file in (tmp_path / "images").iterdir()} == {48}


def test_image_format_defaults_to_jpeg_for_small_lines(clean_and_degraded, tmp_path):
    lossy = render(tmp_path / "set", 24, load_settings(height=48), workers=1).shards
    for index, exact in enumerate(Renderer(load_settings(height=48)).samples(range(24))):
        assert np.array_equal(clean_and_degraded[0][index].image, exact.image)
        assert np.array_equal(
            Image.open(io.BytesIO(lossy.read_record(index)["image"]), formats=["JPEG"]), lossy[index].image
        )
        assert (
            cv2.PSNR(*(cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY) for sample in (exact, lossy[index])))
            > 35
        )
    export(clean_and_degraded[0], tmp_path / "pairs", "textzoom")
    with pytest.raises(InputError, match="image_format: png"):
        export(lossy, tmp_path / "refused", "textzoom")


def test_export_imagefolder_rejects_labels_that_are_all_dates(corpus_settings, tmp_path):
    shards = render(tmp_path / "set", 2, corpus_settings(["2031-04-05"], height=32)).shards
    with pytest.raises(InputError, match="timestamp"):
        export(shards, tmp_path / "out", "imagefolder")


def measure_contrast(sample):
    gray = cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY)
    return abs(gray[sample.structure].mean() - gray[~sample.structure].mean())


def test_degrade_legibly_resamples_only_the_illegible_lines(monkeypatch):
    renderer = Renderer(load_settings(height=32, degrade="realesrgan"))
    samples = renderer.samples(range(80))
    assert min(map(measure_contrast, samples)) >= 8
    monkeypatch.setattr("synth.legibility.MIN_CONTRAST", 0)
    unchecked = renderer.samples(range(80))
    assert min(map(measure_contrast, unchecked)) < 8
    assert sum(np.array_equal(a.image, b.image) for a, b in zip(samples, unchecked, strict=True)) > 40


def test_degrade_legibly_gives_the_same_images_in_a_batch_as_singly():
    renderer = Renderer(load_settings(height=32, degrade="realesrgan"))
    for index, sample in enumerate(renderer.samples(range(24))):
        assert np.array_equal(sample.image, renderer.sample(index).image)


def test_degrade_legibly_weakens_a_recipe_that_always_erases_the_text(monkeypatch):
    def erase_image(_, image):
        yield
        return np.full_like(image, 128)

    monkeypatch.setattr("synth.legibility.apply_plan_in_stages", erase_image)
    degraded = Renderer(load_settings(height=32, degrade="capture")).samples(range(20))
    for sample, clean in zip(degraded, Renderer(load_settings(height=32)).samples(range(20)), strict=True):
        assert 8 <= measure_contrast(sample) < 0.9 * measure_contrast(clean)
