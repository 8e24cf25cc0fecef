"""Blur kernels, for both executors. All are symmetric about their center, so none shifts the image."""

import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from degradations.operations import MAX_KERNEL_SIZE, Blur, Defocus, Filter, Motion, Sinc

MIN_SIGMA = 0.01  # replaces a sigma of zero


def get_kernel_size(operation: Filter) -> int:
    """Return the side length of the kernel of `operation` in pixels, which is odd."""
    if isinstance(operation, Defocus):
        return 2 * math.ceil(operation.radius) + 1
    if isinstance(operation, Motion):
        return 2 * math.ceil(operation.length / 2) + 3
    return operation.size


def make_kernel(operation: Filter) -> np.ndarray:
    """Return the K×K kernel of `operation`, as `make_kernels` does but without grouping and padding."""
    y, x, _ = _get_grid(get_kernel_size(operation) // 2)
    kernel = _KERNEL_FACTORIES[type(operation)]([operation], y, x)[0].astype(np.float32, copy=False)
    return kernel / kernel.sum()


def make_kernels(operations: Sequence[Filter]) -> np.ndarray:
    """Return N×K×K float32 kernels that each sum to one, padded with zeros to the largest."""
    radii = np.array([get_kernel_size(operation) // 2 for operation in operations])
    y, x, chebyshev_distance = _get_grid(int(radii.max()))
    indices_by_type: dict[type, list[int]] = defaultdict(list)
    for index, operation in enumerate(operations):
        indices_by_type[type(operation)].append(index)
    kernels = np.empty((len(operations), *chebyshev_distance.shape), np.float32)
    for operation_type, indices in indices_by_type.items():
        kernels[indices] = _KERNEL_FACTORIES[operation_type]([operations[index] for index in indices], y, x)
    kernels *= chebyshev_distance <= radii[:, None, None]
    return kernels / kernels.sum((1, 2), keepdims=True)


def make_gaussian_taps(sigmas: Sequence[float]) -> np.ndarray:
    """Return N×K normalized 1-D Gaussians for N `sigmas`. Sigma 8 gives Real-ESRGAN's 51 taps."""
    sigma = np.maximum(sigmas, MIN_SIGMA)[:, None]
    radii = np.floor(3 * sigma) + 1
    x = np.arange(-radii.max(), radii.max() + 1)
    kernels = np.exp(-0.5 * (x / sigma) ** 2) * (np.abs(x) <= radii)
    return (kernels / kernels.sum(1, keepdims=True)).astype(np.float32)


@functools.cache
def _get_grid(radius: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1].astype(np.float32)
    return y, x, np.maximum(np.abs(y), np.abs(x))


def _to_parameter_arrays(rows: list[tuple[float, ...]]) -> np.ndarray:
    return np.array(rows, np.float32).T[..., None, None]


def _rotate_grid(y: np.ndarray, x: np.ndarray, degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cos = np.cos(np.radians(degrees))
    sin = np.sin(np.radians(degrees))
    return x * cos + y * sin, y * cos - x * sin


def _make_bell_kernels(blurs: list[Blur], y: np.ndarray, x: np.ndarray) -> np.ndarray:
    sigma_x, sigma_y, angle, beta, is_plateau = _to_parameter_arrays(
        [
            (b.sigma_x, b.sigma_y, b.angle, 1 if b.shape == "gaussian" else b.beta, b.shape == "plateau")
            for b in blurs
        ]
    )
    u, v = _rotate_grid(y, x, angle)
    distance = (u / np.maximum(sigma_x, MIN_SIGMA)) ** 2 + (v / np.maximum(sigma_y, MIN_SIGMA)) ** 2
    # exp(beta * log(x)) is several times faster than x ** beta. Clipping keeps weights from becoming
    # denormal, which would slow every multiplication by them.
    powered = np.exp(np.clip(beta * np.log(distance + 1e-30), -60, 28))
    return np.where(is_plateau, 1 / (1 + powered), np.exp(-0.5 * np.minimum(powered, 56)))


def _make_sinc_kernels(sincs: list[Sinc], y: np.ndarray, x: np.ndarray) -> np.ndarray:
    (cutoff,) = _to_parameter_arrays([(sinc.cutoff,) for sinc in sincs])
    # Few radii are distinct, and interpolation dominates the cost.
    radii, radius_indices = _get_distinct_radii(len(x) // 2)
    return np.interp(cutoff[:, 0] * radii, *_get_jinc_table())[:, radius_indices]


@functools.cache
def _get_distinct_radii(radius: int) -> tuple[np.ndarray, np.ndarray]:
    y, x, _ = _get_grid(radius)
    radii, radius_indices = np.unique(np.hypot(y, x), return_inverse=True)
    return radii, radius_indices.reshape(x.shape)


@functools.cache
def _get_jinc_table() -> tuple[np.ndarray, np.ndarray]:
    """Return r and J1(r)/r, computed as the Fourier transform of a semicircle: NumPy has no J1."""
    sample_count = 2048
    fft_size = 2**19
    u = (np.arange(sample_count) + 0.5) / sample_count
    spectrum = np.fft.rfft(np.sqrt(1 - u**2), fft_size)
    r = np.arange(len(spectrum)) * (2 * np.pi * sample_count / fft_size)
    is_needed = r < np.pi * MAX_KERNEL_SIZE
    return r[is_needed], (
        spectrum[is_needed] * np.exp(-0.5j * r[is_needed] / sample_count)
    ).real / sample_count


def _make_disc_kernels(discs: list[Defocus], y: np.ndarray, x: np.ndarray) -> np.ndarray:
    (radius,) = _to_parameter_arrays([(disc.radius,) for disc in discs])
    return np.clip(radius + 0.5 - np.hypot(y, x), 0, 1)


def _make_motion_kernels(motions: list[Motion], y: np.ndarray, x: np.ndarray) -> np.ndarray:
    length, angle = _to_parameter_arrays([(motion.length, motion.angle) for motion in motions])
    u, v = _rotate_grid(y, x, angle)
    return np.clip(length / 2 + 0.5 - np.abs(u), 0, 1) * np.clip(1 - np.abs(v), 0, 1)


_KERNEL_FACTORIES: dict[type, Any] = {
    Blur: _make_bell_kernels,
    Sinc: _make_sinc_kernels,
    Defocus: _make_disc_kernels,
    Motion: _make_motion_kernels,
}
