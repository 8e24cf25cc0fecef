import os
import shutil
import signal
import subprocess
import sys
import time

import filelock
import pytest
import torch

from train.engine.checkpoints import read_checkpoint
from train.engine.train_step import TrainStep
from train.models.serialization import load_model


def load_last_checkpoint(run):
    return torch.load(max((run / "checkpoints").glob("step-*.pt")))


def assert_same_run(first, second):
    torch.testing.assert_close(
        load_last_checkpoint(first)["networks"], load_last_checkpoint(second)["networks"], atol=0, rtol=0
    )
    assert (first / "model.safetensors").read_bytes() == (second / "model.safetensors").read_bytes()


@pytest.fixture
def after_step(monkeypatch):
    """Return a function that schedules `action` for the end of the `count`-th step from now."""

    def schedule(count, action):
        step = TrainStep.step
        remaining = [count]

        def count_step(*arguments):
            losses = step(*arguments)
            remaining[0] -= 1
            if remaining[0] == 0:
                action()
            return losses

        monkeypatch.setattr(TrainStep, "step", count_step)

    return schedule


def test_resume_with_more_steps_equals_an_uninterrupted_run(train_marconet, small_run, tmp_path):
    train_marconet(*small_run("tiny", tmp_path / "uninterrupted"), "--steps", 6)
    for steps in (3, 6):
        train_marconet(*small_run("tiny", tmp_path / "resumed"), "--steps", steps)
    assert_same_run(tmp_path / "uninterrupted", tmp_path / "resumed")


@pytest.mark.parametrize("preset", ["paper", "guided", "tatt"])
def test_resume_after_every_step_equals_an_uninterrupted_run(
    train_marconet, small_run, after_step, tmp_path, preset
):
    changes = {"validate_every": 2, "mixed_loss": True}
    train_marconet(*small_run(preset, tmp_path / "uninterrupted", changes), "--steps", 6)
    arguments = [*small_run(preset, tmp_path / "resumed", changes), "--steps", 6]
    for _ in range(6):
        after_step(1, lambda: signal.raise_signal(signal.SIGTERM))
        assert "Repeat the command" in train_marconet(*arguments, status=75).output
    train_marconet(*arguments)
    assert_same_run(tmp_path / "uninterrupted", tmp_path / "resumed")
    assert len(list((tmp_path / "resumed" / "checkpoints").iterdir())) == 2


def test_resume_after_a_crash_skips_a_corrupt_checkpoint(train_marconet, small_run, after_step, tmp_path):
    train_marconet(*small_run("tiny", tmp_path / "uninterrupted"), "--steps", 6)
    arguments = [*small_run("tiny", tmp_path / "resumed", {"checkpoint_minutes": 1e-9}), "--steps", 6]
    after_step(5, lambda: sys.exit(9))
    train_marconet(*arguments, status=9)
    newest = tmp_path / "resumed" / "checkpoints" / "step-000000004.pt"
    content = bytearray(newest.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 999] = b"\xff" * 999
    newest.write_bytes(content)
    assert "corrupt" in train_marconet(*arguments).output
    assert_same_run(tmp_path / "uninterrupted", tmp_path / "resumed")


def test_resume_counts_minutes_across_restarts(train_marconet, small_run, after_step, monkeypatch, tmp_path):
    clock = [0.0]
    step = TrainStep.step

    def take_ten_seconds(*arguments):
        clock[0] += 10
        return step(*arguments)

    monkeypatch.setattr("train.engine.trainer.monotonic", lambda: clock[0])
    monkeypatch.setattr(TrainStep, "step", take_ten_seconds)
    arguments = [*small_run("tiny", tmp_path), "--minutes", 1]
    after_step(4, lambda: signal.raise_signal(signal.SIGTERM))
    train_marconet(*arguments, status=75)
    clock[0] += 1000
    train_marconet(*arguments)
    assert load_model(tmp_path / "model.safetensors")[1].steps == 6


def test_sigterm_to_the_process_group_saves_a_usable_model(small_run, tmp_path):
    command = [
        sys.executable,
        "-m",
        "train.cli.train",
        *small_run("tiny", tmp_path, {"validate_every": 2}),
        "--workers",
        "2",
    ]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "validation.jsonl").exists() and process.poll() is None:
            time.sleep(0.1)
        os.killpg(process.pid, signal.SIGTERM)
        assert "Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == 75
    assert load_model(tmp_path / "model.safetensors")[1].steps >= 2


def test_resume_rejects_a_directory_with_another_run_and_leaves_it_unchanged(
    train_marconet, small_run, digits, tmp_path
):
    train_marconet(*small_run("tiny", tmp_path), "--steps", 1)
    model = (tmp_path / "model.safetensors").read_bytes()
    assert (
        "`seed` (saved: 0, now: 1)"
        in train_marconet(*small_run("tiny", tmp_path), "--seed", 1, status=1).output
    )
    assert "`--lmdb`" in train_marconet(*small_run("tiny", tmp_path, data=digits), status=1).output
    with filelock.FileLock(tmp_path / ".lock"):
        assert "Another run" in train_marconet(*small_run("tiny", tmp_path), status=1).output
    shutil.rmtree(tmp_path / "checkpoints")
    assert "no checkpoint" in train_marconet(*small_run("tiny", tmp_path), status=1).output
    assert (tmp_path / "model.safetensors").read_bytes() == model


def test_resume_succeeds_with_the_settings_advised_after_out_of_memory(
    train_marconet, small_run, after_step, tmp_path
):
    def fail():
        raise torch.OutOfMemoryError

    after_step(2, fail)
    result = train_marconet(
        *small_run("tiny", tmp_path, {"checkpoint_minutes": 1e-9}), "--steps", 3, status=1
    )
    assert "restoration: {batch: 1, accumulate: 2}" in result.output
    train_marconet(*small_run("tiny", tmp_path, {"restoration": {"batch": 1, "accumulate": 2}}), "--steps", 3)
    assert load_last_checkpoint(tmp_path)["progress"]["sample_count"] == 6


def test_resume_rejects_an_edited_recipe(train_marconet, small_run, tmp_path):
    (recipe := tmp_path / "recipe.yaml").write_text("base: capture")
    arguments = small_run("tiny", tmp_path / "run", {"degradations": [{"recipe": str(recipe)}]})
    train_marconet(*arguments, "--steps", 1)
    recipe.write_text("base: capture  # the same")
    train_marconet(*arguments, "--steps", 2)
    recipe.write_text("base: bsrgan")
    assert "recipe.yaml` (saved: " in train_marconet(*arguments, "--steps", 3, status=1).output


def test_read_checkpoint_never_returns_corrupt_weights(train_marconet, small_run, tmp_path):
    train_marconet(*small_run("tsrn", tmp_path), "--steps", 1)
    (file,) = (tmp_path / "checkpoints").iterdir()
    expected = load_last_checkpoint(tmp_path)["networks"]
    torch.testing.assert_close(read_checkpoint(file)["networks"], expected, atol=0, rtol=0)
    content = file.read_bytes()
    rejected_count = 0
    for offset in [*range(content.index(b"PK\1\2"), content.index(b"PK\1\2") + 70), *range(-100, 0, 3)]:
        corrupted = bytearray(content)
        corrupted[offset] ^= 0xFF
        file.write_bytes(corrupted)
        state = read_checkpoint(file)
        if state is None:
            rejected_count += 1
        else:  # the byte was in a field that readers ignore
            torch.testing.assert_close(state["networks"], expected, atol=0, rtol=0)
    assert rejected_count > 0


def test_handle_stop_signals_exits_on_a_second_signal():
    script = (
        "import time, train.common.signals as s\n"
        "with s.handle_stop_signals():\n print(flush=True)\n time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        for pause in (0.1, 1.3):  # the second signal is within the debounce interval
            process.terminate()
            time.sleep(pause)
        assert process.poll() is None
        process.terminate()
        assert process.wait(10) == 128 + signal.SIGTERM
