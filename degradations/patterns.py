"""Copier streaks and screen moiré as low-rank gain patterns, for both executors.

They have detail at every pixel, but are sums of a few products of a function of y and a function of x. So the
host computes only those functions, and an executor expands them with one matrix product.
"""

import math
from typing import NamedTuple

import numpy as np

from degradations.noise import make_smooth_noise
from degradations.operations import Moire, Pattern, Streaks
from degradations.plan import Size

_BAND_OPACITY = 0.15  # of the wide bands that a worn drum leaves, relative to the streaks
_SUBPIXEL_PHASES = np.array([0, 1, 2]) * math.tau / 3  # a screen's R, G and B stripes are a third apart
_FRINGE_CURVATURE = 0.7  # relative variation of the frequency, from perspective and lens distortion
_PIXEL_GRID_PERIODS = 2.6, 4.2  # in pixels


class GainPattern(NamedTuple):
    """Multiplies pixel (y, x, c) by the sum over k of `row_factors[y, k] × column_factors[k, x, c]`."""

    row_factors: np.ndarray
    """H×K float32."""
    column_factors: np.ndarray
    """K×W×3 float32, or K×W×1 if the gain is equal in all channels."""


def make_gain_pattern(operation: Pattern, size: Size) -> GainPattern:
    """Return the pattern of `operation` for an image of `size`, a (height, width)."""
    if isinstance(operation, Streaks):
        row_factors, column_factors = _make_streak_factors(operation, size)
    else:
        row_factors, column_factors = _make_moire_factors(operation, size)
    return GainPattern(
        np.ascontiguousarray(row_factors, np.float32), np.ascontiguousarray(column_factors, np.float32)
    )


def _make_streak_factors(streaks: Streaks, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Each streak is a Gaussian profile across the feed direction, times an intermittent one along it."""
    rng = np.random.default_rng(streaks.seed)
    length, breadth = size if streaks.vertical else size[::-1]
    count = streaks.count
    # Scratches come in clusters, so about half of the streaks lie beside the previous one.
    centers = rng.uniform(0, breadth, count)
    for index in np.flatnonzero(rng.random(count) < 0.5):
        centers[index] = centers[index - 1] + streaks.width * rng.uniform(-8, 8)
    sigmas = streaks.width / 2 * rng.uniform(0.5, 1.5, (count, 1))
    distances = (np.arange(breadth) + 0.5 - centers.clip(0, breadth)[:, None]) / sigmas
    profiles = np.exp(-0.5 * np.minimum(distances**2, 50)) * rng.uniform(0.35, 1, (count, 1))
    intensities = 0.7 + 0.45 * make_smooth_noise(rng, (count, length), (1, 220))
    intensities *= 0.85 + 0.2 * make_smooth_noise(rng, (count, length), (1, 14))
    intensities *= 0.9 + 0.3 * make_smooth_noise(rng, (count, length), (1, 2))
    band_profile = make_smooth_noise(rng, (1, breadth), 70).clip(0) ** 2
    band_profile *= _BAND_OPACITY * (1 + 0.6 * make_smooth_noise(rng, (1, breadth), 2))
    band_intensity = 0.8 + 0.2 * make_smooth_noise(rng, (1, length), 90)
    across = np.vstack([profiles, band_profile])
    across /= np.maximum(across.sum(0), 1)  # overlapping streaks never make the gain negative
    across = np.vstack([np.ones(breadth), -streaks.opacity * across])
    along = np.vstack([np.ones(length), intensities.clip(0, 1), band_intensity])
    return (along.T, across[..., None]) if streaks.vertical else (across.T, along[..., None])


def _make_moire_factors(moire: Moire, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Colored fringes from the screen's subpixel columns, gray ones from its rows, and its pixel grid."""
    rng = np.random.default_rng(moire.seed)
    height, width = size
    row_factors = [np.ones(height)]
    column_factors = [np.full((width, 3), 1 - moire.strength / 2)]

    def add_grating(
        period: float, angle: float, amplitude: float, phases: np.ndarray, curvature: float
    ) -> None:
        # cos(a + b) = cos a cos b - sin a sin b has rank 2.
        waves = []
        for length, direction in (height, math.sin(angle)), (width, math.cos(angle)):
            frequency_noise, amplitude_noise = make_smooth_noise(rng, (2, length), (1, max(size) / 2))
            phase = np.cumsum(direction + curvature * frequency_noise, dtype=float) * math.tau / period
            waves.append((0.8 + 0.2 * amplitude_noise) * np.exp(1j * (phase + rng.uniform(0, math.tau))))
        column_wave = waves[1][:, None] * np.exp(1j * phases) * amplitude * moire.strength
        row_factors.extend([waves[0].real, waves[0].imag])
        column_factors.extend([column_wave.real, -column_wave.imag])

    angle = math.radians(moire.angle)
    gray_phases = np.zeros(3)
    add_grating(moire.period, angle, 0.45, _SUBPIXEL_PHASES * rng.uniform(0.25, 0.7), _FRINGE_CURVATURE)
    add_grating(
        moire.period * rng.uniform(0.5, 0.9), angle + math.pi / 2, 0.15, gray_phases, _FRINGE_CURVATURE
    )
    grid_period = rng.uniform(*_PIXEL_GRID_PERIODS)
    grid_angle = rng.uniform(-0.05, 0.05)
    add_grating(grid_period, grid_angle, 0.2, _SUBPIXEL_PHASES / 3, 0.02)
    add_grating(grid_period, grid_angle + math.pi / 2, 0.15, gray_phases, 0.02)
    return np.stack(row_factors, axis=1), np.stack(column_factors)
