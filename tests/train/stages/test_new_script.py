"""Teaching the bundled model a script."""

import cv2
import numpy as np
import pytest
import torch
from fontTools.ttLib import TTFont

from degradations.images.resizing import resize_to_height
from fonts import BUNDLED_FONTS
from synth.shards import ShardSet
from train.data.glyph_extraction import extract_glyphs
from train.guidance.glyphs import OUTLINE_LEVEL, get_reference_glyph
from train.models.metadata import BUNDLED_WEIGHTS
from train.models.serialization import load_model
from train.restoration import Restorer

pytestmark = pytest.mark.xdist_group("scripts")
# Cherokee letters, which the model lacks, drawn with the outlines of simple Chinese characters.
LETTERS = "ᎠᎡᎢᎣᎤ"
OUTLINES = "口十川米三"


@pytest.fixture(scope="module")
def render_script(synth, tmp_path_factory):
    directory = tmp_path_factory.mktemp("script")
    font = TTFont(BUNDLED_FONTS / "zh-sans-regular.otf")
    glyph_names = [font.getBestCmap()[ord(character)] for character in OUTLINES]
    for table in font["cmap"].tables:
        if table.isUnicode() and table.format != 14:
            table.cmap = dict(zip(map(ord, LETTERS), glyph_names, strict=True)) | {32: table.cmap[32]}
    font.save(directory / "script.otf")
    rng = np.random.default_rng(0)
    (directory / "text.txt").write_text(
        "\n".join("".join(rng.choice(list(LETTERS), 3)) for _ in range(500)), "utf-8"
    )

    def render(count, seed):
        options = [
            "--corpus",
            directory / "text.txt",
            "--fonts",
            directory / "script.otf",
            "--preset",
            "paper",
        ]
        synth(
            "render",
            *options,
            "--count",
            count,
            "--seed",
            seed,
            "--workers",
            1,
            "--out",
            directory / str(seed),
        )
        return directory / str(seed)

    return render


@pytest.fixture(scope="module")
def trained(render_script, train_marconet, tmp_path_factory):
    directory = tmp_path_factory.mktemp("head")
    (directory / "small.yaml").write_text(
        "{head: {batch: 4, warmup: 5, share: 0.75}, router: {batch: 4, rate: 0.1}, validation_lines: 8}"
    )
    options = ["--init", "bundled", "--config", directory / "small.yaml", "--steps", 100]
    result = train_marconet("--lmdb", render_script(200, 0), *options, "--out", directory / "run")
    assert "head for Cherokee" in result.output
    return directory / "run" / "model.safetensors"


def test_train_marconet_learns_a_new_script(trained, render_script):
    samples = list(ShardSet(render_script(12, 1)))
    inputs = [resize_to_height(cv2.GaussianBlur(sample.image, (0, 0), 2), 24) for sample in samples]
    lines = list(Restorer(trained, language="chr").restore_all(inputs))
    assert np.mean([line.text == sample.label for line, sample in zip(lines, samples, strict=True)]) > 0.7
    assert np.mean([line.restored_share for line in lines]) > 0.5


def test_train_marconet_changes_nothing_but_the_new_script(trained):
    before = load_model(BUNDLED_WEIGHTS)[0].state_dict()
    model, metadata = load_model(trained)
    after = model.state_dict()
    assert metadata.config.router_classes[-1] == "Cher"
    assert metadata.config.stored_glyphs == LETTERS
    for name, value in before.items():
        assert torch.equal(after[name][: len(value)], value), name
    assert model.recognizer.router.classifier.weight[-1].abs().sum() > 0
    assert model.recognizer.router.replay[-1].abs().sum() > 0


def test_extract_glyphs_matches_the_font_outlines(render_script):
    glyphs = extract_glyphs([ShardSet(render_script(200, 0))], LETTERS)
    for glyph, character in zip(glyphs, OUTLINES, strict=True):
        expected = get_reference_glyph(character)
        actual_ink, expected_ink = (each.fields[0] > 255 * OUTLINE_LEVEL for each in (glyph, expected))
        assert (actual_ink & expected_ink).sum() / (actual_ink | expected_ink).sum() > 0.7
        assert glyph.nominal_box == pytest.approx(expected.nominal_box, abs=0.06)


def test_train_marconet_rejects_a_new_script_without_a_head_stage(render_script, train_marconet, tmp_path):
    options = ["--init", "bundled", "--preset", "guided", "--steps", 1, "--out", tmp_path / "run"]
    assert "--preset head" in train_marconet("--lmdb", render_script(200, 0), *options, status=1).output


def test_head_preset_requires_an_initial_model(few_lines, train_marconet, tmp_path):
    result = train_marconet("--lmdb", few_lines, "--preset", "head", "--out", tmp_path / "run", status=1)
    assert "--init bundled" in result.output
