"""Time whole steps of a preset's stage, from shards, and count the FLOPs per line.

python benchmarks/training.py --lmdb data/lines --preset compact --compile
python benchmarks/training.py --lmdb data/lines --preset paper --count-only    # needs no GPU
"""

import argparse
import time
from contextlib import closing
from pathlib import Path

import cv2
import torch
from msgspec.structs import replace
from torch.utils.flop_counter import FlopCounterMode

from degradations.common.settings import apply_overrides, read_yaml
from train.data.sources import open_sources
from train.engine import hardware
from train.engine.distributed import init_distributed
from train.engine.train_step import TrainStep
from train.engine.trainer import Trainer
from train.presets import PRESETS

MATRIX_SIDE = 1536


def count_flops_per_line(trainer: Trainer, train_step: TrainStep) -> float:
    """Return the FLOPs of the convolutions and matrix products in the forward and backward passes."""
    batch = trainer.loader.load_training_batch(range(hardware.PROBE_BATCH_SIZE)).to(train_step.device)
    with FlopCounterMode(display=False) as flops:
        train_step.accumulate_gradients([batch], 1)
    return flops.get_total_flops() / hardware.PROBE_BATCH_SIZE


def measure_matmul_flops(dtype: torch.dtype) -> float:
    """Return the best FLOP/s of a large matrix product on the CPU."""
    matrix = torch.rand(MATRIX_SIDE, MATRIX_SIDE, dtype=dtype)
    best = 0.0
    for _ in range(8):
        start = time.perf_counter()
        matrix @ matrix
        best = max(best, 2 * MATRIX_SIDE**3 / (time.perf_counter() - start))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lmdb", type=Path, required=True)
    parser.add_argument("--preset", choices=PRESETS, default="compact")
    parser.add_argument("--config", type=Path)
    parser.add_argument("--stage", type=int, default=-1, help="its index in the run; by default the last")
    parser.add_argument("--batch-size", type=int, help="by default the preset's")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--workers", type=int, default=max(cv2.getNumberOfCPUs() - 2, 0))
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--count-only", action="store_true")
    args = parser.parse_args()
    config = apply_overrides(PRESETS[args.preset], read_yaml(args.config) if args.config else {}, args.config)
    cv2.setNumThreads(1)
    hardware.disable_heap_trimming()
    with init_distributed(None) as distributed:
        trainer = Trainer(config, open_sources([args.lmdb], None, 1), Path(), None, distributed, args.workers)
        trainer.spec.initialize_weights(trainer.model, trainer.inputs)
        planned = trainer.stages[args.stage]
        stage = planned.build().to_device(distributed.device)
        cost = hardware.measure_sample_cost(
            stage, trainer.loader.load_training_batch(range(hardware.PROBE_BATCH_SIZE)).to(distributed.device)
        )
        stage_config = replace(planned.config, batch=args.batch_size or planned.config.batch)
        stage_config = hardware.fit_batch_to_memory(stage_config, stage, cost, distributed)
        flops = count_flops_per_line(trainer, TrainStep(stage, stage_config, distributed, False))
        print(
            f"A line takes {flops / 1e9:,.1f} GFLOP, and is budgeted {cost.activation_bytes / 2**30:.2f} GiB"
        )
        if args.count_only:
            return
        print(hardware.describe_stage(planned.name, stage_config, distributed))
        train_step = TrainStep(stage, stage_config, distributed, args.compile)
        batch_size = stage_config.batch
        with closing(trainer.loader.iterate_batches(0, batch_size, batch_size, args.workers)) as stream:
            for steps in (args.steps // 3, args.steps):  # the first round compiles, and empties the queue
                start = time.perf_counter()
                for _ in range(steps):
                    train_step.step([next(stream).to(distributed.device)], 0.1, 1)
                train_step.consecutive_skip_count.item()  # waits for the device
        lines_per_second = args.steps * batch_size / (time.perf_counter() - start)
        print(f"{args.preset}: {lines_per_second:,.1f} lines/s")
        if distributed.device.type == "cuda":
            print(f"Peak memory {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB")
        else:
            peak = measure_matmul_flops(torch.bfloat16 if train_step.use_bfloat16 else torch.float32)
            utilization = lines_per_second * flops / peak
            print(f"That is {utilization:.0%} of the {peak / 1e9:.0f} GFLOP/s of a matrix product")


if __name__ == "__main__":
    main()
