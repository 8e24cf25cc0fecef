"""Time the torch executor on batches of lines: python benchmarks/degrade_batch.py [--device cuda]

The baseline is BasicSR's Real-ESRGAN step, which draws one resize for a whole batch: 1,830 lines/s on an
H100 80 GB with torch 2.11, on batches of 64 lines of this size.
"""

import time

import click
import numpy as np
import torch
from degrade_inputs import make_image
from torch.utils._python_dispatch import TorchDispatchMode

from degradations import Plan, draw_plan
from degradations.batch import apply_plans, pack_plans

SIZE = 128, 1050


class LaunchCounter(TorchDispatchMode):
    launches = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):  # type: ignore[no-untyped-def]
        self.launches += not function.is_view
        return function(*args, **(kwargs or {}))


@click.command(context_settings={"show_default": True})
@click.option("--device", default="cuda" if torch.cuda.is_available() else "cpu")
@click.option("--batch", default=64)
@click.option("--batches", type=int, help="How many to time.  [default: 100, or 2 on a CPU]")
def main(device: str, batch: int, batches: int | None) -> None:
    lines = np.stack([make_image(*SIZE, seed) for seed in range(batch)])
    images = torch.from_numpy(lines).to(device).permute(0, 3, 1, 2).contiguous() / 255
    batches = batches or (2 if images.is_cpu else 100)
    name = torch.cuda.get_device_name(device) if images.is_cuda else device
    print(f"{name}, torch {torch.__version__}, batches of {batch}. Lines/s include sampling and packing.")
    print(f"{'':12}{'lines/s':>9}{'sample ms':>10}{'pack ms':>10}{'launches':>10}")
    for recipe in "realesrgan", "bsrgan", "marconet", "capture":

        def sample_plans(index: int, recipe: str = recipe) -> list[Plan]:
            return [draw_plan(recipe, SIZE, 4, (index, line)) for line in range(batch)]

        # Other plans than those timed, so that nothing gains from having seen their sizes.
        warm_ups = batches // 10 + 1
        with LaunchCounter() as counter:
            for index in range(warm_ups):
                apply_plans(sample_plans(-1 - index), images).sum().item()

        start = time.perf_counter()
        for index in range(batches):
            lr = apply_plans(sample_plans(index), images)
        lr.sum().item()  # waits for the device
        rate = batch * batches / (time.perf_counter() - start)

        start = time.process_time()
        plans = [sample_plans(index) for index in range(50)]
        sampling_end = time.process_time()
        for batch_plans in plans:
            pack_plans(batch_plans)
        sample_ms, pack_ms = (
            1000 * span / len(plans) for span in (sampling_end - start, time.process_time() - sampling_end)
        )
        print(
            f"{recipe:12}{rate:9.0f}{sample_ms:10.1f}{pack_ms:10.1f}{counter.launches / warm_ups:10.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
