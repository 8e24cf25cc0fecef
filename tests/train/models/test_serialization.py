import json
import pickle
import subprocess
import sys

import msgspec
import pytest
import safetensors.torch
import torch

from degradations import InputError
from synth.shards import ShardSet
from train.models.serialization import load_model


def test_load_model_returns_the_alphabet_config_and_datasets(digits_model, digits):
    model, metadata = load_model(digits_model)
    assert model.alphabet.characters == "0123456789"
    assert metadata.config.scale == 4
    assert metadata.steps == 500
    assert [data.fingerprint for data in metadata.data] == [ShardSet(digits).fingerprint]


def write_modified_copy(source, path, modify):
    with safetensors.safe_open(source, "pt") as file:
        header = file.metadata()
    metadata = json.loads(header["marconet"])
    weights = safetensors.torch.load_file(source)
    modify(metadata, weights)
    safetensors.torch.save_file(weights, path, header | {"marconet": msgspec.json.encode(metadata).decode()})


@pytest.mark.parametrize(
    ("modify", "message"),
    [
        (lambda metadata, _: metadata.update(format=99), "format 99"),
        (lambda metadata, _: metadata.update(alphabet="ab"), "do not match"),
        (lambda metadata, _: metadata["config"]["sr"].update(blocks=10**6), "corrupt"),
        (
            lambda metadata, _: metadata["config"]["sr"].update(falling=[2048] * 3, blocks=32),
            "do not match",
        ),
        (lambda _, weights: weights["codebook.weight"][3].zero_(), "checksum"),
        (lambda metadata, _: metadata.update(alphabet=metadata["alphabet"][::-1]), "checksum"),
        (lambda _, weights: weights["codebook.weight"].fill_(torch.nan), "not finite"),
    ],
)
def test_load_model_rejects_a_modified_file(rough_model, tmp_path, modify, message):
    write_modified_copy(rough_model("tiny"), tmp_path / "model", modify)
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "model")


def test_load_model_rejects_other_files_without_unpickling(rough_model, tmp_path):
    class CreatesDirectoryOnLoad:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    foreign = safetensors.torch.save({"weight": torch.ones(1)})
    for content in (
        b"",
        rough_model("tiny").read_bytes()[:-9],
        pickle.dumps(CreatesDirectoryOnLoad()),
        foreign,
    ):
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(
            InputError, match=r"is corrupt or is not a model file|not one that train-marconet"
        ):
            load_model(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


def test_serialization_imports_no_training_code():
    script = "import sys, train.models.serialization; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "train.models.marconet.model" in modules
    assert [
        name for name in modules if name.startswith(("train.data", "train.stages", "train.engine", "lmdb"))
    ] == []
