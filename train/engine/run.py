"""`train_model`: what `train-marconet` does, for Python callers."""

import math
import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import msgspec
import torch

from degradations.common.errors import InputError
from degradations.common.settings import apply_overrides, read_yaml
from degradations.common.workers import limit_opencv_threads
from train.config import TrainConfig
from train.data.sources import open_dataset, require_sr_datasets, split_datasets
from train.engine.distributed import init_distributed
from train.engine.hardware import disable_heap_trimming
from train.engine.initial_model import InitialModel
from train.engine.trainer import Trainer
from train.models.config import ModelConfig
from train.models.guided.model import Guided
from train.models.metadata import BUNDLED_WEIGHTS
from train.presets import DEFAULT_PRESET, PRESETS
from train.stages.script_planning import count_characters, needs_new_head, plan_script_training

FINE_TUNING_FACTOR = 1 / 3  # of the preset's learning rate, which would overwrite much of the base model
MAX_WORKERS_PER_GPU = 14
CORES_PER_CPU_WORKER = 4  # on a CPU, the training step needs most of the cores

PathArgument = str | os.PathLike[str]


class TrainingResult(NamedTuple):
    """The outcome of `train_model`."""

    model_path: Path
    step: int
    is_complete: bool  # False if SIGTERM or SIGINT stopped the run; the same call resumes it
    is_main_process: bool  # under torchrun, only rank 0 writes files


def train_model(
    datasets: Sequence[PathArgument],
    output_directory: PathArgument | None = None,
    *,
    weights: Sequence[float] | None = None,
    preset: str | None = None,
    config_files: Sequence[PathArgument] = (),
    overrides: Mapping[str, Any] | None = None,
    init: PathArgument | None = None,
    device: str | None = None,
    worker_count: int | None = None,
    encoding: str | None = None,
) -> TrainingResult:
    """Train a model, or resume the run in `output_directory`. Messages go to the `train` logger.

    Args:
        datasets: Directories of shards or LR/HR pairs.
        output_directory: The run directory. Defaults to runs/PRESET.
        weights: A positive sampling weight per dataset. By default, datasets are weighted by size.
        preset: A key of `train.presets.PRESETS`. Defaults to the preset of `init`, or to "compact".
        config_files: YAML files that override the preset, applied in order.
        overrides: Nested settings applied last, such as `{"steps": 100, "restoration": {"batch": 8}}`.
        init: A model file to fine-tune, or "bundled".
        device: "cpu", "cuda" or "cuda:N". Defaults to a GPU if there is one.
        worker_count: Data loader processes. Defaults to a number derived from the core count.
        encoding: The encoding of `config_files`. Detected by default.

    Raises:
        InputError: An argument, a setting or a dataset is invalid, `output_directory` holds a different
            run, the loss diverged, or the GPU ran out of memory.
    """
    _check_datasets(datasets, weights)
    initial_model = None
    if init is not None:
        initial_model = InitialModel.load(BUNDLED_WEIGHTS if os.fspath(init) == "bundled" else Path(init))
    base_metadata = initial_model.metadata if initial_model else None
    base_config = base_metadata.config if base_metadata else None
    base_model = initial_model.model if initial_model else None
    # Lazy, so that invalid settings are reported before the datasets are opened.
    get_datasets = cache(lambda: [open_dataset(Path(path)) for path in datasets])
    if preset is None and isinstance(base_model, Guided):
        has_new_script = needs_new_head(base_model, count_characters(get_datasets()))
        preset = "head" if has_new_script else None
    preset = preset or find_preset(base_config)
    layers = [(path, read_yaml(Path(path), encoding)) for path in config_files]
    config = resolve_config(preset, base_config, [*layers, ("Options", dict(overrides or {}))])
    if config.trains_scripts:
        config = plan_script_training(config, base_model, get_datasets())
    else:
        require_sr_datasets(get_datasets())
    sources = split_datasets(get_datasets(), weights, config.validation_lines, base_metadata)
    output_directory = Path("runs", preset) if output_directory is None else Path(output_directory)

    disable_heap_trimming()
    # OpenCV's threads would compete with torch's.
    with init_distributed(device) as distributed, limit_opencv_threads():
        if worker_count is None:
            worker_count = _choose_worker_count(distributed.device)
        trainer = Trainer(config, sources, output_directory, initial_model, distributed, worker_count)
        try:
            is_complete = trainer.run()
        except torch.OutOfMemoryError as error:
            stage_name = trainer.current_stage.name
            stage_config = trainer.stage_config
            raise InputError(
                f"The GPU ran out of memory at batch size {stage_config.batch}. Resume with the setting "
                f"`{stage_name}: {{batch: {math.ceil(stage_config.batch / 2)}, "
                f"accumulate: {2 * stage_config.accumulate}}}`, which keeps the effective batch size."
            ) from error
    return TrainingResult(
        model_path=trainer.checkpoints.model_path,
        step=trainer.progress.step,
        is_complete=is_complete,
        is_main_process=distributed.is_main,
    )


def find_preset(model_config: ModelConfig | None) -> str:
    """Return the preset with exactly `model_config`, else the first of its architecture, else the default."""
    exact = [name for name, preset in PRESETS.items() if preset.model == model_config]
    related = [name for name, preset in PRESETS.items() if type(preset.model) is type(model_config)]
    return [*exact, *related, DEFAULT_PRESET][0]


def resolve_config(
    preset: str, base_config: ModelConfig | None, layers: Sequence[tuple[object, Any]]
) -> TrainConfig:
    """Return the configuration of a run.

    Args:
        preset: A key of `PRESETS`.
        base_config: The configuration of the model to fine-tune, or None.
        layers: Pairs of a source name, for error messages, and nested overrides. They are applied in order.

    Raises:
        InputError: `preset` or a setting is invalid, or conflicts with `base_config`.
    """
    if preset not in PRESETS:
        raise InputError(f"preset must be one of {', '.join(PRESETS)}, got {preset!r}.")
    config = PRESETS[preset]
    if base_config is not None:
        if type(base_config) is not type(config.model):
            raise InputError(
                f"--init has architecture {base_config.name}, but --preset {preset} has architecture "
                f"{config.model.name}. Omit --preset."
            )
        learning_rate = config.restoration.rate * FINE_TUNING_FACTOR
        config = apply_overrides(config, {"restoration": {"rate": learning_rate}}, "--init")
    for source, overrides in layers:
        if isinstance(overrides, dict) and (overrides.get("steps") or overrides.get("minutes")):
            overrides = {"steps": None, "minutes": None} | overrides  # either key replaces the run's length
        config = apply_overrides(config, overrides, source)
    if base_config is None:
        if config.half_generator:
            raise InputError("The `half_generator` stage needs a trained `guided` model. Add --init bundled.")
        return config
    if config.model not in (base_config, PRESETS[preset].model):
        raise InputError("--config changes `model`, which --init determines. Remove that section.")
    if config.half_generator:
        base_config = msgspec.structs.replace(base_config, has_half_generator=True)
    return apply_overrides(
        config, {"model": msgspec.to_builtins(base_config), "prior": None}, "With the model of --init"
    )


def _check_datasets(datasets: Sequence[PathArgument], weights: Sequence[float] | None) -> None:
    if isinstance(datasets, str | os.PathLike) or not datasets:
        raise InputError(f"datasets must be a non-empty list of directories, got {datasets!r}.")
    if weights is None:
        return
    if len(weights) != len(datasets) or not all(0 < weight < math.inf for weight in weights):
        raise InputError(f"weights must be {len(datasets)} positive numbers, one per dataset, got {weights}.")


def _choose_worker_count(device: torch.device) -> int:
    core_count = cv2.getNumberOfCPUs() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if device.type == "cuda":
        return max(min(core_count - 1, MAX_WORKERS_PER_GPU), 0)
    return core_count // CORES_PER_CPU_WORKER
