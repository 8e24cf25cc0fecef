import shutil
from pathlib import Path

import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from degradations.images import write_png
from degradations.images.resizing import resize_to_height
from synth.shards import ShardSet
from train.models.serialization import load_model

ABLATIONS = sorted((Path(__file__).parents[3] / "recipes" / "ablations").iterdir())


def test_tiny_learns_to_recognize_and_to_beat_bicubic(digits_run, validations):
    last = validations(digits_run)[-1]
    assert last["accuracy"] > 0.9
    assert last["psnr"] > last["psnr_bicubic"] + 1
    assert last["ssim"] > last["ssim_bicubic"]
    assert last["structure_iou"] > 0.5
    events = EventAccumulator(str(digits_run / "curves")).Reload()
    assert events.Scalars("restoration-validation/psnr")[-1].value == pytest.approx(last["psnr"])
    assert list((digits_run / "sheets").glob("*.png"))


def test_fine_tuning_extends_the_alphabet_and_keeps_the_weights(
    train_marconet, digits_model, few_lines, tmp_path
):
    train_marconet("--lmdb", few_lines, "--init", digits_model, "--steps", 1, "--out", tmp_path)
    old, _ = load_model(digits_model)
    new, metadata = load_model(tmp_path / "model.safetensors")
    assert new.alphabet.characters == "0123456789ab中大"
    assert (metadata.steps, len(metadata.data)) == (501, 2)
    torch.testing.assert_close(new.codebook.weight[:11], old.codebook.weight, atol=5e-3, rtol=0)
    torch.testing.assert_close(
        new.encoder.classifier.weight[:11], old.encoder.classifier.weight, atol=5e-3, rtol=0
    )
    other = ["--lmdb", few_lines, "--init", tmp_path / "model.safetensors", "--out", tmp_path]
    assert "`--init`" in train_marconet(*other, status=1).output
    a_height, zhong_height = new.usual_boxes[new.alphabet.encode("a中"), 3]
    assert a_height < 0.8 * zhong_height


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("paper", {"model": {"scale": 2}}),
        *(("paper", yaml.safe_load(file.read_bytes())) for file in ABLATIONS),
        ("srcnn", {"model": {"scale": 2}}),
        ("esrgan", {}),
        ("tsrn-lines", {"model": {"scale": 2}}),
        ("tbsrn", {}),
        ("tatt-lines", {}),
        ("tiny", {"model": {"non_categorical": True, "scale": 2}, "mixed_loss": True}),
        ("guided", {}),
        ("tsrn", {"model": {"mask_channel": True}}),
        ("tatt", {"model": {"non_categorical": True, "mask_channel": True}, "mixed_loss": True}),
        ("lemma", {"model": {"non_categorical": True}, "mixed_loss": True}),
    ],
)
def test_train_computes_a_gradient_for_every_parameter_of_every_variant(
    train_marconet, small_run, monkeypatch, tmp_path, preset, changes
):
    """A parameter without a gradient would hang DDP."""
    clip = torch.nn.utils.clip_grad_norm_
    missing = []

    def record_missing(parameters, limit):
        missing.extend(parameter.shape for parameter in parameters if parameter.grad is None)
        return clip(parameters, limit)

    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", record_missing)
    train_marconet(*small_run(preset, tmp_path, changes), "--steps", 3)
    model, _ = load_model(tmp_path / "model.safetensors")
    assert missing == []
    scale = changes.get("model", {}).get("scale", 2 if preset in ("tsrn", "tatt", "lemma") else 4)
    height = model.capabilities.lr_height
    assert model(torch.rand(1, 3, height, 4 * height)).image.shape[2:] == (height * scale, 4 * height * scale)


@pytest.mark.parametrize("preset", ["tsrn", "tatt", "lemma"])
def test_word_models_beat_bicubic(train_marconet, small_run, digits, validations, tmp_path, preset):
    fast_stage = {"batch": 4, "warmup": 5, "rate": 2e-3, "optimiser": "muon", "schedule": "linear"}
    changes = {"validation_lines": 48, "restoration": fast_stage, "recogniser": {"share": 0.02}}
    train_marconet(*small_run(preset, tmp_path, changes, digits), "--steps", 60)
    assert validations(tmp_path)[-1]["psnr"] > validations(tmp_path)[-1]["psnr_bicubic"] + 0.1


def test_esrgan_beats_bicubic(train_marconet, small_run, digits, validations, tmp_path):
    fast_stage = {"batch": 4, "warmup": 5, "rate": 4e-3, "optimiser": "muon", "schedule": "linear"}
    changes = {"validation_lines": 48, "crops": {"length": 1}, "pixel_losses": {"l1": 1}}
    changes |= {"pretraining": fast_stage, "restoration": fast_stage}
    train_marconet(*small_run("esrgan", tmp_path, changes, digits), "--steps", 150)
    assert validations(tmp_path)[-1]["psnr"] > validations(tmp_path)[-1]["psnr_bicubic"] + 0.1


def test_word_models_train_the_aligner_on_real_pairs(train_marconet, small_run, pairs, tmp_path):
    train_marconet(*small_run("tatt", tmp_path / "words", data=pairs), "--steps", 4)
    checkpoint = torch.load(max((tmp_path / "words" / "checkpoints").iterdir()))
    assert checkpoint["networks"]["aligner.points.weight"].any()
    assert (
        "without the boxes"
        in train_marconet(*small_run("tiny", tmp_path / "lines", data=pairs), status=1).output
    )


def test_fine_tuning_rejects_settings_that_conflict_with_the_model(
    train_marconet, small_run, few_lines, tmp_path
):
    train_marconet(
        *small_run("tiny", tmp_path / "base", {"model": {"prior": {"kind": "none"}}}), "--steps", 1
    )
    init = ["--init", tmp_path / "base" / "model.safetensors"]
    for preset, message in (("paper", "critic_sees_structure"), ("tsrn", "has architecture tsrn")):
        assert (
            message
            in train_marconet(
                "--lmdb", few_lines, "--preset", preset, "--out", tmp_path / "run", *init, status=1
            ).output
        )
    assert (
        "changes `model`"
        in train_marconet(
            *small_run("tiny", tmp_path / "run", {"model": {"scale": 2}}), *init, status=1
        ).output
    )


@pytest.mark.parametrize(
    ("preset", "changes", "message"),
    [
        ("tiny", {"stesp": 3}, "stesp"),
        ("tiny", {"recogniser": None}, "only `guided`"),
        ("paper", {"model": {"sr": {"falling": [2048] * 3, "blocks": 32}}}, "million parameters"),
        ("tiny", {"restoration": {"batch": 0}}, "restoration.batch"),
        ("tiny", {"degradations": [{"recipe": "nope"}]}, "nope"),
        ("tsrn", {"mixed_loss": True}, "architecture tsrn has none"),
        ("paper", {"losses": {"perceptual": 1, "perceptual_weights": "absent.safetensors"}}, "absent"),
        ("tiny", {"restoration": {"rate": 1e6, "optimiser": "adam", "warmup": 1}, "steps": 60}, "not finite"),
    ],
)
def test_train_reports_invalid_settings(train_marconet, small_run, tmp_path, preset, changes, message):
    assert message in train_marconet(*small_run(preset, tmp_path / "run", changes), status=1).output
    assert not (tmp_path / "run" / "model.safetensors").exists()


def test_train_reports_a_corrupt_record_from_a_worker_without_a_traceback(
    train_marconet, small_run, few_lines, tmp_path
):
    data = shutil.copytree(few_lines, tmp_path / "data")
    for file in data.glob("*/data.mdb"):
        content = bytearray(file.read_bytes())
        content[-len(content) // 2 :: 4099] = bytes(len(content[-len(content) // 2 :: 4099]))
        file.write_bytes(content)
    output = train_marconet(
        *small_run("tsrn", tmp_path / "run", data=data), "--workers", 1, "--steps", 30, status=1
    ).output
    assert "data.mdb" in output
    assert "Traceback" not in output


def test_train_and_evaluate_reject_whole_lines_as_word_pairs(
    train_marconet, marconet, small_run, synth, render, tmp_path
):
    synth(
        "export",
        render("0123456789", 4, "--length", 9, 10),
        "--format",
        "textzoom",
        "--out",
        tmp_path / "pairs",
    )
    assert (
        "line preset"
        in train_marconet(*small_run("tsrn", tmp_path / "run", data=tmp_path / "pairs"), status=1).output
    )
    assert (
        "whole lines"
        in marconet(
            "evaluate",
            tmp_path / "pairs",
            "--protocol",
            "textzoom",
            "--save-inputs",
            tmp_path / "x",
            status=1,
        ).output
    )


@pytest.fixture(scope="module")
def unlabeled_pairs(synth, render, tmp_path_factory):
    """Unlabeled lines of any height, whose LR is darker than their HR."""
    directory = tmp_path_factory.mktemp("own")
    for index, sample in enumerate(ShardSet(render("0123456789", 12, "--length", 2, 8))):
        write_png(directory / "hr" / f"{index}.png", resize_to_height(sample.image, 70 + index))
        write_png(directory / "lr" / f"{index}.png", resize_to_height(sample.image, 20) // 10 * 9)
    synth("pack", "--lr", directory / "lr", "--hr", directory / "hr", "--out", directory / "set")
    return directory / "set"


def test_srcnn_learns_from_unlabeled_pairs(train_marconet, small_run, unlabeled_pairs, validations, tmp_path):
    changes = {"restoration": {"rate": 3e-3, "warmup": 1}}
    train_marconet(*small_run("srcnn", tmp_path / "run", changes, unlabeled_pairs), "--steps", 30)
    assert validations(tmp_path / "run")[-1]["psnr"] > validations(tmp_path / "run")[-1]["psnr_bicubic"] + 1
    assert (
        "has none"
        in train_marconet(*small_run("tatt-lines", tmp_path / "t", data=unlabeled_pairs), status=1).output
    )


def test_guided_fine_tunes_on_pairs_and_shards_with_a_frozen_locator(
    train_marconet, small_run, rough_model, unlabeled_pairs, few_lines, tmp_path
):
    arguments = [
        *small_run("guided", tmp_path, {"restoration": {"warmup": 1}}, unlabeled_pairs),
        "--lmdb",
        few_lines,
        "--steps",
        4,
    ]
    assert "--init bundled" in train_marconet(*arguments, status=1).output
    train_marconet(*arguments, "--init", rough_model("guided"))
    before, after = (
        load_model(file)[0].generator for file in (rough_model("guided"), tmp_path / "model.safetensors")
    )
    torch.testing.assert_close(after.locator.state_dict(), before.locator.state_dict(), atol=0, rtol=0)
    assert not after.sr.stem.weight.equal(before.sr.stem.weight)
