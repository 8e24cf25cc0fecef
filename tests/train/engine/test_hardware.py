import sys
from types import SimpleNamespace

import pytest
import torch

from train.engine import hardware
from train.engine.train_step import TrainStep
from train.models.memory import TRAINING_HEADROOM, measure_training_bytes


def test_measure_training_bytes_counts_saved_activations():
    network = torch.nn.Sequential(torch.nn.Linear(10, 500), torch.nn.ReLU(), torch.nn.Linear(500, 1))
    rows = torch.ones(100, 10)
    assert measure_training_bytes(lambda: network(rows), network) == TRAINING_HEADROOM * 4 * 100 * (10 + 500)


def test_fit_batch_to_memory_splits_a_batch_into_micro_batches_of_the_same_samples(
    train_marconet, small_run, monkeypatch, tmp_path
):
    step = TrainStep.step
    step_inputs = []

    def record_step(self, batches, *args):
        step_inputs.append([batch.lr for batch in batches])
        return step(self, batches, *args)

    monkeypatch.setattr(TrainStep, "step", record_step)
    changes = {"restoration": {"batch": 12}}
    unsplit = train_marconet(*small_run("tiny", tmp_path / "whole", changes), "--steps", 1).output
    assert "batch size 12." in unsplit
    monkeypatch.setattr(hardware, "measure_sample_cost", lambda *_: hardware.SampleCost(2**30, 0))
    monkeypatch.setattr(hardware, "get_free_memory", lambda _: 5.5 * 2**30)
    split = train_marconet(*small_run("tiny", tmp_path / "split", changes), "--steps", 1).output
    assert "batch size 12 in micro-batches of 4." in split
    assert [len(batches) for batches in step_inputs] == [1, 3]
    assert torch.cat(step_inputs[1]).equal(step_inputs[0][0])


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_train_step_uses_bfloat16_only_with_cpu_support(
    train_marconet, small_run, monkeypatch, tmp_path, precision
):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: precision == "bfloat16")
    step = TrainStep.step
    dtypes = set()

    def record_step(self, *arguments):
        layer = next(module for module in self.stage.modules() if isinstance(module, torch.nn.Conv2d))
        with layer.register_forward_hook(lambda _, __, output: dtypes.add(output.dtype)):
            return step(self, *arguments)

    monkeypatch.setattr(TrainStep, "step", record_step)
    assert f"on the CPU in {precision}," in train_marconet(*small_run("tiny", tmp_path), "--steps", 1).output
    assert dtypes == {getattr(torch, precision)}


def test_batch_loader_gives_the_same_model_without_shared_memory(
    train_marconet, small_run, monkeypatch, tmp_path
):
    train_marconet(*small_run("tiny", tmp_path / "default"), "--steps", 2)
    monkeypatch.setattr("train.data.loader.SHARED_MEMORY_PATH", tmp_path)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1000))
    monkeypatch.setattr(torch.UntypedStorage, "_new_using_fd_cpu", None, raising=False)
    monkeypatch.setattr(torch.UntypedStorage, "_share_fd_cpu_", None)
    assert (
        "--shm-size"
        in train_marconet(*small_run("tiny", tmp_path / "small"), "--steps", 2, "--workers", 1).output
    )
    assert len({(tmp_path / run / "model.safetensors").read_bytes() for run in ("default", "small")}) == 1


def test_can_compile_falls_back_to_eager_mode_with_a_warning(
    train_marconet, small_run, monkeypatch, tmp_path
):
    def fail_to_compile(*_, **__):
        raise RuntimeError("Cannot find a working triton installation.\nMore")

    monkeypatch.setattr(torch, "compile", lambda *_, **__: fail_to_compile)
    output = train_marconet(*small_run("tiny", tmp_path, {"compile": True}), "--steps", 1).output
    assert "without torch.compile, which fails on this machine: Cannot find a working triton" in output


def test_describe_duration_recommends_guided_for_the_default_preset_on_a_cpu(
    train_marconet, few_lines, monkeypatch, tmp_path
):
    monkeypatch.setattr("train.data.loader.BatchLoader.load_validation_batches", lambda *_: sys.exit(9))
    output = train_marconet("--lmdb", few_lines, "--device", "cpu", "--out", tmp_path, status=9).output
    assert "It will take roughly" in output
    assert "--preset guided" in output
