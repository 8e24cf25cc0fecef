"""Adding a half-resolution generator to a `guided` model."""

import pytest
import torch

from train.models.serialization import load_model


@pytest.fixture(scope="module")
def base_path(train_marconet, small_run, tmp_path_factory):
    directory = tmp_path_factory.mktemp("base")
    train_marconet(*small_run("guided", directory, {"recogniser": None}), "--steps", 2)
    return directory / "model.safetensors"


def test_half_generator_stage_starts_from_the_full_networks_and_changes_nothing_else(
    base_path, train_marconet, few_lines, tmp_path
):
    config_path = tmp_path / "half.yaml"
    config_path.write_text("{half_generator: {batch: 2, rate: 0.002, warmup: 1}, validation_lines: 2}")
    options = ["--init", base_path, "--config", config_path, "--steps", 2, "--out", tmp_path / "run"]
    train_marconet("--lmdb", few_lines, *options)
    before = load_model(base_path)[0].state_dict()
    model, metadata = load_model(tmp_path / "run" / "model.safetensors")
    assert metadata.config.has_half_generator
    after = model.state_dict()
    assert [name for name, value in before.items() if not torch.equal(after[name], value)] == []
    for half, full in (
        (model.generator.half_sr, model.generator.sr),
        (model.generator.half_prior, model.generator.prior),
    ):
        changes = [
            (first - second).abs().max()
            for first, second in zip(half.parameters(), full.parameters(), strict=True)
        ]
        assert 0 < max(changes) < 0.02


def test_half_generator_stage_requires_an_initial_model(train_marconet, small_run, tmp_path):
    arguments = small_run("guided", tmp_path, {"half_generator": {"batch": 2}})
    assert "--init bundled" in train_marconet(*arguments, status=1).output
