import os
import socket
import subprocess
import sys

import pytest
import torch

# Runs the command, and records this rank's weights and losses after every step. Each rank repeats its first
# batch with a fixed curriculum, so that a decreasing loss shows learning.
RANK_SCRIPT = """
import os, sys, torch
from train.cli.train import main
from train.engine.train_step import TrainStep

step = TrainStep.step
history = []
first = {}

def record_step(self, batches, factor, curriculum):
    losses = step(self, first.setdefault("batch", batches[:1]) * len(batches), factor, 0)
    weights = torch.cat([p.detach().flatten() for p in self.stage.parameters()]).double()
    values = {name: float(loss) for name, loss in losses.items()}
    history.append((type(self.stage).__name__, hash(tuple(weights.tolist())), values))
    torch.save(history, f"{sys.argv[1]}/rank{os.environ['RANK']}.pt")
    return losses

TrainStep.step = record_step
main(sys.argv[2:])
"""


def run_two_ranks(directory, arguments):
    (directory / "rank.py").write_text(RANK_SCRIPT)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    command = [
        *torchrun,
        "--local-addr=127.0.0.1",
        f"--master-port={port}",
        directory / "rank.py",
        directory,
        *arguments,
    ]
    subprocess.run(command, check=True, timeout=300, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    first, second = (torch.load(directory / f"rank{rank}.pt") for rank in (0, 1))
    assert [step[:2] for step in first] == [step[:2] for step in second]
    assert all(
        first_step[2] != second_step[2] for first_step, second_step in zip(first, second, strict=True)
    )  # different samples
    return first


def compute_loss_ratio(history, stage, term):
    """Return the mean loss of the stage's last quarter divided by that of its first."""
    losses = torch.tensor([losses[term] for name, _, losses in history if name == stage]).chunk(4)
    return float(losses[-1].mean() / losses[0].mean())


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_ddp_ranks_stay_identical_and_learn_in_all_paper_stages(small_run, digits, tmp_path):
    fast_stage = {"rate": 3e-3, "warmup": 1, "optimiser": "muon"}
    changes = {
        "recogniser": fast_stage | {"accumulate": 2},
        "prior": fast_stage,
        "restoration": fast_stage | {"prior_rate": 1e-3},
        "validate_every": 20,
    }
    history = run_two_ranks(
        tmp_path, [*small_run("paper", tmp_path / "run", changes, digits), "--steps", "100"]
    )
    assert compute_loss_ratio(history, "EncoderTeacherStage", "classes") < 0.8
    assert compute_loss_ratio(history, "PriorStage", "reconstruction") < 0.9
    assert compute_loss_ratio(history, "PriorStage", "discriminator") < 0.9
    assert compute_loss_ratio(history, "MarconetRestorationStage", "structure") < 0.95
    assert compute_loss_ratio(history, "MarconetRestorationStage", "pixels") < 0.97
    assert (
        torch.load(max((tmp_path / "run" / "checkpoints").iterdir()))["progress"]["sample_count"]
        == 30 * 8 + 70 * 4
    )


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_ddp_resumes_a_single_process_run(train_marconet, small_run, pairs, tmp_path):
    arguments = small_run("lemma", tmp_path / "run", data=pairs)
    train_marconet(*arguments, "--steps", 3)
    assert len(run_two_ranks(tmp_path, [*arguments, "--steps", "6"])) == 3
