import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

from degradations import InputError
from synth.shards import ShardSet
from train.data import sources
from train.engine import run
from train.engine.run import find_preset, resolve_config, train_model
from train.presets import PRESETS


def test_train_model_writes_the_same_file_as_the_command_from_any_thread(
    train_marconet, small_run, small_settings, few_lines, caplog, tmp_path
):
    train_marconet(*small_run("srcnn", tmp_path / "command"), "--steps", 2)
    caplog.clear()
    overrides = small_settings("srcnn", {"steps": 2})
    with caplog.at_level(logging.INFO, "train"), ThreadPoolExecutor(1) as pool:
        arguments = [str(few_lines)], str(tmp_path / "python")
        result = pool.submit(train_model, *arguments, preset="srcnn", overrides=overrides).result()
    assert result.is_complete
    assert result.step == 2
    assert result.model_path.read_bytes() == (tmp_path / "command" / "model.safetensors").read_bytes()
    assert "restoration, step 2: psnr" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"datasets": "data/lines"}, "datasets must be a non-empty list"),
        ({"datasets": []}, "datasets must be a non-empty list"),
        ({"datasets": ["a", "b"], "weights": [1]}, "weights must be 2 positive numbers"),
        ({"datasets": ["a"], "weights": [0]}, "weights must be 1 positive numbers"),
        ({"datasets": ["a"], "preset": "huge"}, "preset must be one of compact"),
        (
            {"datasets": ["a"], "overrides": {"steps": 5, "minutes": 1}},
            "exactly one of `steps` and `minutes`",
        ),
    ],
)
def test_train_model_rejects_invalid_arguments(arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train_model(output_directory=tmp_path / "run", **arguments)
    assert not (tmp_path / "run").exists()


def test_resolve_config_applies_layers_in_order_and_replaces_the_run_length():
    config = resolve_config("tiny", None, [("first", {"seed": 1, "steps": 9}), ("second", {"minutes": 2})])
    assert (config.seed, config.steps, config.minutes) == (1, None, 2)


# `head` has no model of its own: it extends that of --init.
@pytest.mark.parametrize("name", [name for name in PRESETS if name != "head"])
def test_find_preset_returns_the_preset_of_a_model(name):
    assert find_preset(PRESETS[name].model) == name


def test_train_model_opens_each_dataset_once_for_guided_fine_tuning(render, monkeypatch, tmp_path):
    opened_paths = []
    for module in run, sources:
        monkeypatch.setattr(module, "open_dataset", lambda path: opened_paths.append(path) or ShardSet(path))
    dataset_path = render("01", 4, "--height", 48)
    with pytest.raises(InputError, match="48 px high"):
        train_model([dataset_path], tmp_path / "run", init="bundled")
    assert opened_paths == [dataset_path]
