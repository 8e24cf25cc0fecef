"""Time the OpenCV executor on one core, and the `degrade` command on all.

python benchmarks/degrade.py [--fraction 1]

The baseline applies the same plans the way that BSRGAN's code does: whole kernels through SciPy, and noise
from NumPy's samplers. It shares our resizing, JPEG, sharpening and sensor model.
"""

import argparse
import math
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from degrade_inputs import make_image
from scipy import ndimage

from degradations import Plan, apply_plan, degrade, draw_plan
from degradations import operations as ops
from degradations.color import LUMA, make_noise_matrices
from degradations.images import write_png
from degradations.kernels import make_kernels
from degradations.opencv import filters

RECIPES = "realesrgan", "bsrgan", "marconet", "bsrgan-camera", "capture"
# Height, width, and how many plans we and the baseline apply.
JOBS = {"line": (128, 1050, 1000, 80), "crop": (400, 400, 600, 60), "2K photograph": (1356, 2040, 60, 6)}


def degrade_with_scipy(image: np.ndarray, recipe: str, scale: int, seed: int) -> np.ndarray:
    rng, levels = np.random.default_rng(seed), image.astype(np.float32)
    for operation in draw_plan(recipe, (image.shape[0], image.shape[1]), scale, seed).operations:
        if isinstance(operation, ops.Filter):
            levels = ndimage.convolve(levels, make_kernels([operation])[0][..., None], mode="mirror")
        elif isinstance(operation, ops.GaussianNoise):
            channels = 1 if operation.grey else 3
            samples = rng.standard_normal((*levels.shape[:2], channels), np.float32)
            levels = levels + samples @ make_noise_matrices([operation], channels)[0].T
        elif isinstance(operation, ops.PoissonNoise):
            values = np.rint(levels @ LUMA[:, None] if operation.grey else levels)
            photons = 2 ** np.ceil(np.log2(len(np.unique(values)))) / 255
            levels = levels + (rng.poisson(values * photons) / photons - values) * operation.strength
        elif isinstance(operation, ops.Resize):
            levels = filters.apply_resize(levels, operation)
        else:
            levels = apply_plan(Plan(levels.shape[0], levels.shape[1], 1, (operation,)), levels / 255) * 255
        levels = levels.clip(0, 255).astype(np.float32, copy=False)
    return np.rint(levels).astype(np.uint8)


def measure_rate(
    function: Callable[..., np.ndarray], images: list[np.ndarray], recipe: str, count: int
) -> float:
    start = time.process_time()
    for seed in range(count):
        function(images[seed % len(images)], recipe, 4, seed)
    return count / (time.process_time() - start)


def time_library(fraction: float) -> None:
    cv2.setNumThreads(1)
    print(f"{'images/s on one core':32}{'ours':>8}{'baseline':>10}{'ratio':>7}")
    for name, (height, width, count, baseline_count) in JOBS.items():
        images = [make_image(height, width, seed) for seed in range(8)]
        measure_rate(degrade, images, "realesrgan", 10)  # builds the noise tables
        for recipe in RECIPES:
            our_rate, baseline_rate = (
                measure_rate(degrade, images, recipe, math.ceil(fraction * count)),
                measure_rate(degrade_with_scipy, images, recipe, math.ceil(fraction * baseline_count)),
            )
            print(
                f"{name:16}{recipe:16}{our_rate:8.1f}{baseline_rate:10.2f}{our_rate / baseline_rate:6.1f}×",
                flush=True,
            )


def time_command(fraction: float) -> None:
    print(f"\nThe command on {cv2.getNumberOfCPUs()} core(s), realesrgan, PNG to PNG, start-up included")
    for name, full_count in ("line", 1), ("line", 1000), ("2K photograph", 20):
        count = math.ceil(fraction * full_count)
        with tempfile.TemporaryDirectory() as directory:
            for index in range(count):
                write_png(Path(directory, f"hr/{index}.png"), make_image(*JOBS[name][:2], index))
            command = [
                sys.executable,
                "-m",
                "degradations.cli",
                f"{directory}/hr",
                "--out",
                f"{directory}/lr",
            ]
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            print(f"{count:5} × {name:16}{time.perf_counter() - start:6.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fraction", type=float, default=1, help="multiplies every plan and file count")
    fraction = parser.parse_args().fraction
    print(f"{platform.machine()}, OpenCV {cv2.__version__}, NumPy {np.__version__}")
    time_library(fraction)
    time_command(fraction)


if __name__ == "__main__":
    main()
