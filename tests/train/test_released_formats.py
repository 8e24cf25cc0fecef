"""Files that earlier releases wrote. They are never regenerated: every later release must open them.

`released/format-1` and `released/format-2` hold one small MARCONet in model formats 1 and 2.

`released/0.2.0` holds a run of each model family, stopped at step 7 of 10, with that release's outputs for
`lr.png` and its labels and float32 losses for the last three steps. Large tensors were overwritten with short
periodic patterns before they were saved, so that the files compress.

`released/0.3.0` holds shards of format 3, a checkpoint of format 2, a `guided` model of format 3 with a
script head, a router and stored glyphs, its export, a plan of document effects, and a corrections file.
"""

import json
import lzma
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from degradations import Plan, apply_plan
from degradations.images import read_image
from synth.api import verify
from synth.shards import PageSet, ShardSet
from train.decoding import Transcription
from train.documents import restore_document
from train.engine import checkpoints
from train.engine.train_step import TrainStep
from train.guidance.glyphs import get_reference_glyph
from train.models.serialization import load_model
from train.restoration import Restorer, recognition

RELEASED = Path(__file__).parent / "released"
FORMAT_1 = RELEASED / "format-1"
FORMAT_2 = RELEASED / "format-2"
RELEASE_0_2 = RELEASED / "0.2.0"
RELEASE_0_3 = RELEASED / "0.3.0"
RUN_NAMES = ["guided", "marconet", "tatt", "lemma"]


def decompress(path, directory):
    directory.mkdir(parents=True, exist_ok=True)
    output_path = directory / path.stem
    output_path.write_bytes(lzma.decompress(path.read_bytes()))
    return output_path


def read_expected(directory):
    return json.loads((directory / "expected.json").read_bytes())


def assert_same_pixels(image, expected_path):
    assert cv2.absdiff(image, read_image(expected_path)).max() <= 1


def decode_as_release_0_2(probabilities, classes, *_):
    """Check the pinned `guided` recognizer's output, and return that release's transcription of it."""
    expected = json.loads((RELEASE_0_2 / "guided" / "recognition.json").read_bytes())
    np.testing.assert_allclose(probabilities[:, :4], expected["step_probabilities"], atol=1e-3)
    assert classes[:, 0].tolist() == expected["step_classes"]
    return Transcription(*map(np.array, expected["transcription"]))


def test_shard_set_opens_format_1():
    dataset = ShardSet(FORMAT_1 / "lines")
    assert [sample.label for sample in dataset] == ["12", "10", "20"]
    assert dataset[0].boxes == [(11, 7, 55, 93), (65, 5, 134, 93)]


def test_restorer_gives_the_same_pixels_for_a_format_2_export_and_its_model():
    lr = read_image(FORMAT_1 / "lr.png")
    from_export = Restorer(FORMAT_2 / "model.onnx", min_confidence=0).restore(lr)
    from_model = Restorer(FORMAT_1 / "run" / "model.safetensors", min_confidence=0).restore(lr)
    assert cv2.absdiff(from_export.image, from_model.image).max() <= 1


@pytest.mark.parametrize("directory", [FORMAT_1 / "run", FORMAT_2])
def test_restorer_reproduces_the_output_of_formats_1_and_2(directory):
    restorer = Restorer(directory / "model.safetensors", min_confidence=0)
    restored = restorer.restore(read_image(FORMAT_1 / "lr.png"), "12")
    assert_same_pixels(restored.image, FORMAT_1 / "restored.png")


@pytest.mark.parametrize(
    ("run_name", "file_name"),
    [*((name, "model.safetensors.xz") for name in RUN_NAMES), ("guided", "model.onnx.xz")],
)
def test_restorer_reproduces_the_output_of_release_0_2(run_name, file_name, tmp_path, monkeypatch):
    directory = RELEASE_0_2 / run_name
    monkeypatch.setattr(recognition, "decode_line", decode_as_release_0_2)
    restorer = Restorer(decompress(directory / file_name, tmp_path), min_confidence=0)
    lr = read_image(RELEASE_0_2 / "lr.png")
    restored = restorer.restore(lr)
    assert restored.text == read_expected(directory)["text"]
    assert_same_pixels(restored.image, directory / "restored.png")
    if run_name in ("guided", "marconet"):
        assert_same_pixels(restorer.restore(lr, "12").image, directory / "restored-with-text.png")


def test_was_trained_on_recognizes_the_training_lines_of_release_0_2(tmp_path):
    _, metadata = load_model(decompress(RELEASE_0_2 / "tatt" / "model.safetensors.xz", tmp_path))
    dataset = ShardSet(RELEASE_0_2 / "lines")
    expected = [False] + [True] * 6
    assert metadata.was_trained_on(dataset.fingerprint, dataset.content_hashes()).tolist() == expected
    assert metadata.was_trained_on("another fingerprint", dataset.content_hashes()).tolist() == expected


@pytest.fixture
def recorded_steps(monkeypatch):
    """The labels and the total loss of every training step, computed in float32."""
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    original_step = TrainStep.step
    steps = []

    def record_step(self, batches, *args):
        losses = original_step(self, batches, *args)
        (batch,) = batches
        labels = [
            self.stage.model.alphabet.decode(classes[mask].tolist())
            for classes, mask in zip(batch.classes, batch.character_mask, strict=True)
        ]
        steps.append({"labels": labels, "loss": float(sum(losses.values()))})
        return losses

    monkeypatch.setattr(TrainStep, "step", record_step)
    return steps


@pytest.mark.parametrize("run_path", [*(f"0.2.0/{name}" for name in RUN_NAMES), "0.3.0/srcnn"])
def test_train_resumes_a_released_run_with_the_same_samples_and_losses(
    train_marconet, recorded_steps, run_path, tmp_path
):
    """The first loss depends on the saved weights, and the later ones on the optimizer state too."""
    directory = RELEASED / run_path
    expected = read_expected(directory)
    decompress(directory / "step-000000007.pt.xz", tmp_path / "checkpoints")
    settings = ["--preset", expected["preset"], "--config", directory / "config.yaml", "--device", "cpu"]
    train_marconet("--lmdb", directory.parent / "lines", *settings, "--out", tmp_path)
    for step, expected_step in zip(recorded_steps, expected["resumed_steps"], strict=True):
        assert step["labels"] == expected_step["labels"]
        assert step["loss"] == pytest.approx(expected_step["loss"], rel=2e-3)
    checkpoint = checkpoints.read_checkpoint(tmp_path / "checkpoints" / "step-000000010.pt")
    assert checkpoint["format"] == checkpoints.FORMAT


def test_train_resumes_a_checkpoint_without_recipe_hashes(train_marconet, recorded_steps, tmp_path):
    """Its few channels also cover the case in which a strided 1×1 convolution crashes oneDNN."""
    run = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    train_marconet("--lmdb", FORMAT_1 / "lines", "--config", run / "config.yaml", "--steps", 10, "--out", run)
    assert len(recorded_steps) == 2
    assert load_model(run / "model.safetensors")[1].steps == 10


def test_shard_set_and_page_set_open_format_3():
    expected = read_expected(RELEASE_0_3)
    lines = ShardSet(RELEASE_0_3 / "lines")
    pages = PageSet(RELEASE_0_3 / "pages")
    for dataset in lines, pages:
        assert dataset.manifest.format_version == 3
        assert verify(dataset.path) == []
    assert [sample.label for sample in lines] == expected["labels"]
    assert lines.identities().tolist() == expected["identities"]
    assert pages[0].text == expected["page_text"]
    np.testing.assert_array_equal(pages[0].lines[0].polygon, expected["page_polygon"])


@torch.inference_mode()
def test_load_model_reproduces_the_head_router_and_glyphs_of_format_3(tmp_path):
    expected = read_expected(RELEASE_0_3 / "guided")
    model, metadata = load_model(decompress(RELEASE_0_3 / "guided" / "model.safetensors.xz", tmp_path))
    lr = torch.from_numpy(read_image(RELEASE_0_2 / "lr.png")).permute(2, 0, 1)[None] / 255
    recognizer = model.recognizer
    assert (metadata.format, metadata.config.stored_glyphs) == (3, "ᎠᎡ")
    np.testing.assert_allclose(
        recognizer.router(recognizer.trunk(lr))[0], expected["router_logits"], atol=1e-3
    )
    np.testing.assert_allclose(recognizer(lr, "Cher")[0, 1], expected["head_logits"], atol=1e-3)
    np.testing.assert_array_equal(model.glyph_fields[1], get_reference_glyph("十").fields)


def test_restorer_gives_the_same_result_for_a_format_3_export_and_its_model(tmp_path):
    lr = read_image(RELEASE_0_2 / "lr.png")
    paths = [
        decompress(RELEASE_0_3 / "guided" / f"model.{suffix}.xz", tmp_path)
        for suffix in ("onnx", "safetensors")
    ]
    from_export, from_model = (
        Restorer(path, min_confidence=0, language="chr").restore(lr, "Ꭱ1") for path in paths
    )
    bicubic = cv2.resize(lr, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    assert from_export.text == from_model.text == "Ꭱ1"
    assert cv2.absdiff(from_export.image, from_model.image).max() <= 1
    assert cv2.absdiff(from_model.image, bicubic).max() > 5


def test_apply_plan_replays_the_document_effects_of_release_0_3():
    plan = Plan.load(RELEASE_0_3 / "effects.plan.json")
    assert_same_pixels(apply_plan(plan, read_image(RELEASE_0_2 / "lr.png")), RELEASE_0_3 / "effects.png")


def test_restore_document_applies_the_corrections_of_release_0_3(tmp_path):
    corrections = RELEASE_0_3 / "scan.corrections.json"
    document = restore_document(
        Restorer(), RELEASE_0_3 / "scan.png", tmp_path / "scan.png", corrections=corrections
    )
    assert document.pages == ["Invoice for March\nTotal 1830 € payé"]
