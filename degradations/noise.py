"""Random numbers that both executors reproduce from a seed, at the speed of copying memory.

Each row of a noise field is the XOR of two slices of a fixed pool of 16-bit integers, at offsets that hash
the seed and the row index. Lookup tables then map these uniform samples to normal or Poisson ones.
"""

import functools
import math
from collections.abc import Sequence
from statistics import NormalDist

import cv2
import numpy as np

from degradations.operations import MAX_WORKING_SIDE

POOL_OFFSET_COUNT = 2**19
LEVEL_EXPONENT_COUNT = 9  # images are quantized to 1, 2, 4 ... 256 levels


@functools.cache
def get_pool() -> np.ndarray:
    """Return the pool of uniform uint16 samples, which is identical on every machine."""
    max_row_length = MAX_WORKING_SIDE + 16
    return (
        _hash_integers(np.arange((POOL_OFFSET_COUNT + max_row_length) // 4, dtype=np.uint64))
        .astype("<u8")
        .view("<u2")
    )


def compute_row_offsets(seeds: Sequence[int], channels: int, height: int) -> np.ndarray:
    """Return two offsets into the pool for each of N `seeds`, each channel and each row: 2×N×C×H."""
    rows = np.arange(height, dtype=np.uint64) * 3 + np.arange(channels, dtype=np.uint64)[:, None]
    bits = _hash_integers(_hash_integers(np.array(seeds, np.uint64))[:, None, None] + rows)
    return np.stack([bits >> 32, bits]).view(np.int64) & (POOL_OFFSET_COUNT - 1)


@functools.cache
def get_normal_table() -> np.ndarray:
    """Return the standard normal's 65,536 quantiles."""
    quantile = NormalDist().inv_cdf
    lower = np.array([quantile((index + 0.5) / 2**16) for index in range(2**15)], np.float32)
    return np.concatenate([lower, -lower[::-1]])


@functools.cache
def get_poisson_table(level_exponent: int) -> np.ndarray:
    """Return 256×256 noise quantiles, a row per 8-bit value, where white is 2**level_exponent photons."""
    levels = 2**level_exponent
    values = np.arange(256)
    means = values[:, None] / 255 * levels
    ratios = means / np.arange(1, 2 * levels + 16)
    cumulative = (np.exp(-means) * np.cumprod(np.insert(ratios, 0, 1, axis=1), axis=1)).cumsum(axis=1)
    probabilities = (np.arange(256) + 0.5) / 256
    photons = np.array([np.searchsorted(row, probabilities) for row in cumulative])
    return (photons * (255 / levels) - values[:, None]).astype(np.float32)


def make_smooth_noise(
    rng: np.random.Generator, shape: tuple[int, ...], cell_size: float | tuple[float, float]
) -> np.ndarray:
    """Return value noise: uniform samples on a coarse grid, upsampled bicubically.

    Args:
        rng: The source of the samples.
        shape: (height, width) of the result.
        cell_size: Distance between the samples in pixels, for both axes or for each.

    Returns:
        Float32 values in about -1 to 1.
    """
    cell_sizes = cell_size if isinstance(cell_size, tuple) else (cell_size, cell_size)
    grid_shape = [
        math.ceil((side - 1) / max(cell, 1)) + 1 for side, cell in zip(shape, cell_sizes, strict=True)
    ]
    grid = rng.random(grid_shape, np.float32) * 2 - 1
    return cv2.resize(grid, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _hash_integers(values: np.ndarray) -> np.ndarray:
    """SplitMix64 (Steele, Lea and Flood, 2014)."""
    values = (values + 1) * 0x9E3779B97F4A7C15
    values = (values ^ (values >> 30)) * 0xBF58476D1CE4E5B9
    values = (values ^ (values >> 27)) * 0x94D049BB133111EB
    return values ^ (values >> 31)
