import json

import pytest
import torch
import yaml
from click.testing import CliRunner

from synth.cli import main as synthgen
from train.cli.marconet import main as marconet_command
from train.cli.train import main as train_command
from train.models.serialization import load_model, save_model

SMALL_STAGE = {"batch": 2}
SMALL_MARCONET = {
    "model": {
        "window": 4,
        "encoder": {"widths": [8, 8, 8, 8, 8], "blocks": [1] * 5, "token_width": 16, "heads": 2},
        "prior": {"widths": [8, 8, 8, 4, 4], "styled_levels": 5, "style_width": 8},
        "sr": {"falling": [8, 8, 8], "rising": [8, 8, 4], "tail_width": 4},
    },
    "crops": {"length": 4, "slots": 3},
    "losses": {"critic_width": 4, "perceptual": 0},
    "recogniser": SMALL_STAGE | {"share": 0.3},
    "prior": SMALL_STAGE | {"share": 0.3},
    "restoration": SMALL_STAGE,
}
SMALL_WORDS = {"recogniser": SMALL_STAGE | {"share": 0.3}, "restoration": SMALL_STAGE}
SMALL_WORD_NETWORK = {"width": 16, "blocks": 1}
SMALL_RECOGNIZER = {
    "recogniser_width": 32,
    "recogniser_blocks": [1] * 5,
    "vision_layers": 1,
    "language_layers": 1,
}
SMALL_SETTINGS = {
    "tiny": {"recogniser": SMALL_STAGE, "restoration": SMALL_STAGE},
    "guided": SMALL_WORDS
    | {"model": {"prior_widths": [8, 8], "sr_widths": [8, 8, 8]}, "crops": {"length": 2}},
    "paper": SMALL_MARCONET,
    "srcnn": SMALL_WORDS | {"model": {"widths": [8, 8]}, "crops": {"length": 2}},
    "esrgan": SMALL_WORDS
    | {
        "model": {"width": 8, "growth": 4, "blocks": 1},
        "crops": {"length": 2},
        "pixel_losses": {"perceptual": 0, "critic_width": 2},
        "pretraining": SMALL_STAGE,
    },
    "tsrn-lines": SMALL_WORDS | {"model": SMALL_WORD_NETWORK},
    "tbsrn": SMALL_WORDS | {"model": SMALL_WORD_NETWORK | SMALL_RECOGNIZER, "restoration": {"batch": 1}},
    "tatt-lines": SMALL_WORDS | {"model": SMALL_WORD_NETWORK | {"recogniser_width": 32}},
    "tsrn": SMALL_WORDS | {"model": SMALL_WORD_NETWORK},
    "tatt": SMALL_WORDS | {"model": SMALL_WORD_NETWORK | {"recogniser_width": 32}},
    "lemma": SMALL_WORDS | {"model": SMALL_WORD_NETWORK | SMALL_RECOGNIZER},
}


def merge_settings(base, changes):
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: merge_settings(base.get(key), value) for key, value in changes.items()}
    return changes


def make_invoker(command):
    def invoke(*arguments, status=0):
        result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture(scope="session")
def marconet():
    return make_invoker(marconet_command)


@pytest.fixture(scope="session")
def train_marconet():
    return make_invoker(train_command)


@pytest.fixture(scope="session")
def synth():
    return make_invoker(synthgen)


@pytest.fixture(scope="session")
def render(tmp_path_factory, synth):
    def render_lines(alphabet, count, *options):
        directory = tmp_path_factory.mktemp("lines")
        (directory / "alphabet.txt").write_text(alphabet, encoding="utf-8")
        settings = ["--preset", "paper", "--alphabet", directory / "alphabet.txt", "--count", count, *options]
        synth("render", *settings, "--workers", 1, "--out", directory / "set")
        return directory / "set"

    return render_lines


@pytest.fixture(scope="session")
def digits(render):
    return render("0123456789", 1200, "--length", 2, 6)


@pytest.fixture(scope="session")
def few_lines(render):
    return render("0123456789ab中大", 40)


@pytest.fixture(scope="session")
def small_settings():
    """Return the overrides that shrink a preset for tests, merged with `changes`."""
    return lambda preset, changes=None: merge_settings(
        SMALL_SETTINGS[preset] | {"validation_lines": 2}, changes or {}
    )


@pytest.fixture(scope="session")
def small_run(tmp_path_factory, few_lines, small_settings):
    """Return the `train-marconet` arguments for a shrunken preset."""

    def make_arguments(preset, out, changes=None, data=few_lines):
        file = tmp_path_factory.mktemp("settings") / "small.yaml"
        file.write_text(yaml.safe_dump(small_settings(preset, changes)))
        return ["--lmdb", str(data), "--preset", preset, "--config", str(file), "--out", str(out)]

    return make_arguments


@pytest.fixture(scope="session")
def validations():
    return lambda run: [json.loads(row) for row in (run / "validation.jsonl").read_text().splitlines()]


@pytest.fixture(scope="session")
def digits_run(tmp_path_factory, train_marconet, digits):
    """The run directory of `tiny`, trained until it recognizes digits."""
    out = tmp_path_factory.mktemp("digits-run")
    train_marconet("--lmdb", digits, "--preset", "tiny", "--steps", 500, "--out", out)
    return out


@pytest.fixture(scope="session")
def digits_model(digits_run):
    return digits_run / "model.safetensors"


@pytest.fixture(scope="session")
def rough_model(tmp_path_factory, train_marconet, small_run):
    """Return a model file of a preset, trained for 3 steps and perturbed so that every layer matters."""
    files = {}

    def get_model_path(preset):
        if preset not in files:
            out = tmp_path_factory.mktemp(preset)
            train_marconet(*small_run(preset, out), "--steps", 3)
            model, metadata = load_model(out / "model.safetensors")
            torch.manual_seed(0)
            for name, parameter in model.named_parameters():
                parameter.data += (
                    0.02
                    * torch.randn_like(parameter)
                    * (not name.startswith(("recognizer.trunk", "recognizer.heads")))
                )
            files[preset] = out / "perturbed.safetensors"
            save_model(model, files[preset], metadata)
        return files[preset]

    return get_model_path


@pytest.fixture(scope="session")
def pairs(tmp_path_factory, synth, render):
    directory = tmp_path_factory.mktemp("pairs") / "set"
    synth(
        "export",
        render("0123456789", 12, "--length", 2, 3),
        "--format",
        "textzoom",
        "--scale",
        2,
        "--out",
        directory,
    )
    return directory


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share the trained model run in one process, so that it is trained once."""
    for item in items:
        if "digits_run" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("digits"))
