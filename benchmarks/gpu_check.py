"""Run the CUDA tests and the GPU benchmarks, and print each beside its target: make gpu-check

The targets are for one H100. Each part has a timeout, and the timeouts add up to eight minutes.
`--toy` runs the same parts at a size for a CPU, as a smoke test.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

BENCHMARK_DIRECTORY = Path(__file__).parent
THROUGHPUT_PATTERN = r"([\d,.]+) lines/s"
MEMORY_PATTERN = r"Peak memory ([\d.]+) GiB"


class Metric(NamedTuple):
    title: str
    pattern: str
    target: float
    is_upper_bound: bool = False


class Part(NamedTuple):
    title: str
    timeout_seconds: int
    arguments: list[object]
    metrics: tuple[Metric, ...] = ()


def list_parts(directory: Path, toy: bool) -> list[Part]:
    lines = directory / "lines"
    run = directory / "run"
    compact = (
        ["--preset", "tiny", "--steps", 1] if toy else ["--preset", "compact", "--steps", 90, "--compile"]
    )
    paper = [
        "--preset",
        "paper",
        "--steps",
        *([1, "--config", BENCHMARK_DIRECTORY.parent / "recipes" / "paper-small.yaml"] if toy else [15]),
    ]
    train = [BENCHMARK_DIRECTORY / "training.py", "--lmdb", lines]
    tests = [
        BENCHMARK_DIRECTORY.parent / "tests" / name
        for name in ("train/test_cuda.py", "degradations/test_batch.py")
    ]
    short_run = ["--preset", "tiny", "--steps", 1] if toy else ["--steps", 100]
    return [
        Part("CUDA tests", 100, ["-m", "pytest", "-q", *tests, *(["--collect-only"] if toy else [])]),
        Part(
            "Rendering lines to train on",
            20,
            ["-m", "synth.cli", "render", "--count", 20 if toy else 3000, "--out", lines],
        ),
        Part(
            "Degrading",
            30,
            [
                BENCHMARK_DIRECTORY / "degrade_batch.py",
                "--batch",
                1 if toy else 64,
                "--batches",
                1 if toy else 30,
            ],
            (Metric("Degrade, lines/s", r"realesrgan +(\d+)", 3700),),
        ),
        Part(
            "Training `compact`",
            190,
            [*train, *compact],
            (Metric("Train `compact`, lines/s", THROUGHPUT_PATTERN, 1500),),
        ),
        Part(
            "Training `paper`",
            60,
            [*train, *paper],
            (
                Metric("Train `paper`, lines/s", THROUGHPUT_PATTERN, 35),
                *([] if toy else [Metric("Train `paper`, GiB", MEMORY_PATTERN, 24, is_upper_bound=True)]),
            ),
        ),
        Part(
            "Training a model to restore with",
            45,
            ["-m", "train.cli.train", "--lmdb", lines, *short_run, "--out", run],
        ),
        Part(
            "Restoring",
            35,
            [
                BENCHMARK_DIRECTORY / "restore.py",
                "--api-only",
                "--model",
                run / "model.safetensors",
                "--lines",
                2 if toy else 1500,
            ],
            (Metric("Restore with `compact`, lines/s", THROUGHPUT_PATTERN, 1000),),
        ),
    ]


def run_part(part: Part, toy: bool) -> bool:
    """Print the part's rows, and return whether it succeeded."""
    command = [sys.executable, *map(str, part.arguments)]
    try:
        process = subprocess.run(
            command, capture_output=True, text=True, timeout=None if toy else part.timeout_seconds
        )
    except subprocess.TimeoutExpired:
        print(f"| {part.title} | over {part.timeout_seconds} s | | FAILED |", flush=True)
        return False
    if process.returncode or not part.metrics:
        print(f"| {part.title} | | | {'FAILED' if process.returncode else 'passed'} |", flush=True)
    if process.returncode:
        print(process.stdout[-2000:], process.stderr[-2000:], file=sys.stderr)
        return False
    for title, pattern, target, is_upper_bound in part.metrics:
        value = float(re.findall(pattern, process.stdout)[-1].replace(",", ""))
        is_met = value <= target if is_upper_bound else value >= target
        cells = (
            title,
            f"{value:,.1f}",
            f"{'≤' if is_upper_bound else '≥'} {target:,}",
            "met" if is_met else "missed",
        )
        print(f"| {' | '.join(cells)} |", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--toy", action="store_true")
    toy = parser.parse_args().toy
    if not toy:
        import torch

        if not torch.cuda.is_available():
            sys.exit(f"torch {torch.__version__} sees no GPU.")
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print("| | Measured | Target | |\n|---|--:|--:|---|")
    with tempfile.TemporaryDirectory() as directory:
        results = [run_part(part, toy) for part in list_parts(Path(directory), toy)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
