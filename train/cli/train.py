"""The `train-marconet` command."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from degradations.common.console import Command, VariadicOption, encoding_option, report_user_errors
from degradations.common.errors import InputError
from train.cli.options import BUNDLED_NAME, device_option
from train.common.signals import EXIT_STATUS_STOPPED
from train.presets import DEFAULT_PRESET, PRESETS

# Busy-wait iterations before an idle OpenMP thread sleeps. The default, 300,000, slows training severely
# when another job shares the cores.
OPENMP_SPIN_COUNT = "2000"


@click.command(
    cls=Command, example="train-marconet --lmdb data/lines --preset tiny --minutes 5 --out runs/tiny"
)
@click.option(
    "--lmdb",
    "datasets",
    cls=VariadicOption,
    required=True,
    metavar="DIR[@WEIGHT]...",
    help="Datasets of shards or LR/HR pairs. Without weights, they are sampled by size.",
)
@click.option(
    "--out", "output_directory", type=Path, metavar="DIR", help="The run directory.  [default: runs/PRESET]"
)
@click.option(
    "--preset", type=click.Choice(list(PRESETS)), help=f"[default: {DEFAULT_PRESET}, or that of --init]"
)
@click.option(
    "--config",
    "config_files",
    type=Path,
    multiple=True,
    metavar="YAML",
    help="Settings that override the preset. Repeatable.",
)
@click.option("--steps", type=int, help="Total optimizer steps of all stages.")
@click.option("--minutes", type=float, help="Total training time, counted across restarts.")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--init", type=Path, metavar="FILE", help=f"Fine-tune this model, or `{BUNDLED_NAME}`.")
@device_option
@encoding_option
@click.option(
    "--workers",
    "worker_count",
    type=click.IntRange(0, 256),
    help="Data loader processes.  [default: from the core count]",
)
@report_user_errors()
def main(
    datasets: tuple[str, ...],
    output_directory: Path | None,
    preset: str | None,
    config_files: tuple[Path, ...],
    init: Path | None,
    device: str | None,
    encoding: str | None,
    worker_count: int | None,
    **settings: float | None,
) -> None:
    """Train a model and write OUT/model.safetensors. Repeating the command resumes the run.

    It reads the shards of `synthgen render`, and the LR/HR pairs of `synthgen pack` or TextZoom.
    """
    overrides = {key: value for key, value in settings.items() if value is not None}
    if "steps" in overrides and "minutes" in overrides:
        raise InputError("--steps and --minutes are mutually exclusive. Pass only one.")
    paths, weights = _parse_datasets(datasets)
    os.environ.setdefault("GOMP_SPINCOUNT", OPENMP_SPIN_COUNT)  # read when torch is imported
    from train.engine.run import train_model

    result = train_model(
        paths,
        output_directory,
        weights=weights,
        preset=preset,
        config_files=config_files,
        overrides=overrides,
        init=init,
        device=device,
        worker_count=worker_count,
        encoding=encoding,
    )
    if result.is_main_process and result.is_complete:
        click.echo(f"Wrote {result.model_path}")
    elif result.is_main_process:
        click.echo(f"Stopped and saved at step {result.step}. Repeat the command to resume.")
    sys.exit(0 if result.is_complete else EXIT_STATUS_STOPPED)


def _parse_datasets(arguments: Sequence[str]) -> tuple[list[Path], list[float] | None]:
    """Split DIR[@WEIGHT] arguments into paths and weights. The weights are None if no argument has one."""
    if all("@" not in argument or Path(argument).exists() for argument in arguments):
        return [Path(argument) for argument in arguments], None
    paths = []
    weights = []
    for argument in arguments:
        path, _, weight = argument.rpartition("@")
        if not (path and weight.replace(".", "", 1).isdecimal() and float(weight) > 0):
            raise InputError(
                f"--lmdb {argument}: expected DIR@WEIGHT with a weight above 0, such as DIR@3. "
                "Either every dataset has a weight or none has."
            )
        paths.append(Path(path))
        weights.append(float(weight))
    return paths, weights


if __name__ == "__main__":
    main()
