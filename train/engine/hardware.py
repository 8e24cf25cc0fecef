"""Adapting a stage to the hardware: batch size, allocator settings, compilation and time estimates."""

import ctypes
import logging
import platform
import shutil
from copy import deepcopy
from time import monotonic
from typing import NamedTuple

import torch
from msgspec.structs import replace

from train.common.devices import get_free_memory, uses_bfloat16
from train.config import StageConfig
from train.data.batches import DeviceBatch
from train.engine.distributed import DistributedContext
from train.models.memory import measure_training_bytes
from train.stages.stage import TrainingStage

logger = logging.getLogger(__name__)

PROBE_BATCH_SIZE = 2  # the minimum for BatchNorm
OPTIMIZER_STATE_FACTOR = 4  # times the weights: gradients, two moments, and temporaries
STEP_TO_FORWARD_RATIO = 3  # of their durations
MAX_WARMUP_SECONDS = 1  # a first pass that is shorter mostly measures kernel setup, and is repeated
LONG_RUN_HOURS = 6  # beyond this, a CPU run gets advice
_M_TRIM_THRESHOLD = -1  # parameter numbers of glibc's `mallopt`
_M_MMAP_THRESHOLD = -3


class SampleCost(NamedTuple):
    """The cost of one sample in one training step."""

    activation_bytes: int
    seconds: float


def measure_sample_cost(stage: TrainingStage, batch: DeviceBatch) -> SampleCost:
    """Measure a forward pass of `stage` on `batch`, which are on one device. The stage is left unchanged."""
    device = batch.lr.device
    original_buffers = deepcopy(list(stage.buffers()))

    def run_forward() -> None:
        curriculum = torch.ones((), device=device)
        outputs = None
        with torch.autocast(device.type, torch.bfloat16, uses_bfloat16(device)):
            for objective in stage.get_objectives():
                _, outputs = objective.compute_losses(batch, curriculum, outputs)

    for _ in range(2):
        start_time = monotonic()
        activation_bytes = measure_training_bytes(run_forward, stage)
        seconds = monotonic() - start_time
        if seconds > MAX_WARMUP_SECONDS:
            break
    for buffer, original in zip(stage.buffers(), original_buffers, strict=True):
        buffer.copy_(original)
    batch_size = len(batch.lr)
    return SampleCost(activation_bytes // batch_size, STEP_TO_FORWARD_RATIO * seconds / batch_size)


def fit_batch_to_memory(
    config: StageConfig, stage: TrainingStage, cost: SampleCost, distributed: DistributedContext
) -> StageConfig:
    """Return `config` with its batch split into the fewest equal micro-batches that fit on every rank.

    `accumulate` grows by the same factor, so the effective batch size is unchanged.
    """
    weight_bytes = sum(parameter.nbytes for parameter in stage.parameters())
    available_bytes = get_free_memory(distributed.device) - OPTIMIZER_STATE_FACTOR * weight_bytes
    valid_split_counts = (
        count
        for count in range(1, config.batch)
        if config.batch % count == 0 and config.batch // count * cost.activation_bytes <= available_bytes
    )
    split_count = int(distributed.reduce_max(next(valid_split_counts, config.batch))[0])
    return replace(config, batch=config.batch // split_count, accumulate=config.accumulate * split_count)


def disable_heap_trimming() -> None:
    """Stop glibc from returning freed tensors to the system. Page faults cost up to an eighth of a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        libc.mallopt(_M_MMAP_THRESHOLD, 1 << 25)


def can_compile(device: torch.device) -> bool:
    """Return whether `torch.compile` works on `device`; if not, log why. It needs a C compiler or Triton."""
    try:
        torch.compile(lambda values: values.sin() + 1, dynamic=False)(torch.ones(8, device=device))
    except Exception as error:  # each missing component raises another type
        cause = str(error).strip().partition("\n")[0]
        logger.warning(f"Training without torch.compile, which fails on this machine: {cause}")
        return False
    return True


def describe_stage(name: str, config: StageConfig, distributed: DistributedContext) -> str:
    """Return a sentence with the stage's `name`, device, precision and batch size."""
    device = distributed.device
    if device.type == "cuda":
        device_name = f"{device} ({torch.cuda.get_device_name(device)})"
    elif not torch.cuda.is_available() and shutil.which("nvidia-smi"):
        device_name = f"the CPU (torch {torch.__version__} cannot use this machine's GPU)"
    else:
        device_name = "the CPU"
    precision = "bfloat16" if uses_bfloat16(device) else "float32"
    effective_batch_size = config.batch * config.accumulate * distributed.world_size
    message = f"{name}: on {device_name} in {precision}, batch size {effective_batch_size}"
    if effective_batch_size > config.batch:
        message += f" in micro-batches of {config.batch}"
    return f"{message}."


def describe_duration(step_count: float, config: StageConfig, cost: SampleCost) -> str:
    """Return a sentence with the estimated CPU time of `step_count` steps, and advice if it is long."""
    hours = step_count * config.batch * config.accumulate * cost.seconds / 3600
    message = f"It will take roughly {_format_duration(hours)}."
    if hours > LONG_RUN_HOURS:
        message += " On a CPU, use `--preset guided`, or fine-tune it with `--init bundled`."
    return message


def _format_duration(hours: float) -> str:
    if hours > 48:
        return f"{hours / 24:,.0f} days"
    if hours > 2:
        return f"{hours:.0f} hours"
    minutes = round(60 * hours)
    return f"{minutes} minutes" if minutes > 1 else "a minute"
