"""Bending a region to its ink. The detector was trained on quadrilaterals, and straightens gentle curves."""

import cv2
import numpy as np
from numpy.polynomial import legendre

from train.layout.centerlines import fit_centerline
from train.layout.ink import to_gray
from train.layout.regions import Region, resample_edges

# Distances are in line heights.
BIN_LENGTH = 1.5
MIN_BIN_COUNT = 6
SAMPLES_PER_HEIGHT = 24
MAX_OFFSET = 1 / 3  # further away lies the next line
DENSITY_SIGMA = 0.16  # about half the x-height
MAX_FIT_ERROR = 0.05
MIN_CORRECTION = 0.2  # from the highest to the lowest point; capitals and digits alone cause less


def follow_ink(page: np.ndarray, region: Region) -> Region:
    """Return `region` with its centerline moved onto the strokes of `page`, if it strays from them."""
    bin_count = int(region.width / (BIN_LENGTH * region.height))
    if region.is_axis_aligned or bin_count < MIN_BIN_COUNT:
        return region
    margin = region.height // 2
    patch = to_gray(region.rectify(page, (0, -margin, region.width, region.height + margin)))
    strokes = cv2.morphologyEx(patch, cv2.MORPH_GRADIENT, np.ones((1, 3), np.uint8)).astype(np.float32)
    density = cv2.resize(strokes, (bin_count, len(patch)), interpolation=cv2.INTER_AREA)
    density = cv2.resize(density, (bin_count, round(SAMPLES_PER_HEIGHT * len(patch) / region.height)))
    density = cv2.GaussianBlur(density, (1, 0), sigmaX=0, sigmaY=DENSITY_SIGMA * SAMPLES_PER_HEIGHT)
    inset = round(len(density) / 2 - MAX_OFFSET * SAMPLES_PER_HEIGHT)
    density = density[inset:-inset]

    peaks = density.argmax(0)
    weights = (density.max(0) + 1) * np.where((peaks > 0) & (peaks < len(density) - 1), 1, 0.1)
    offsets = (peaks - np.median(peaks)) / SAMPLES_PER_HEIGHT
    positions = (np.arange(bin_count) + 0.5) * 2 / bin_count - 1
    knots = np.linspace(-1, 1, bin_count + 1)
    corrections = legendre.legval(knots, fit_centerline(positions, offsets, weights, MAX_FIT_ERROR))
    if np.ptp(corrections) < MIN_CORRECTION:
        return region
    edges = region.sample_edges((knots + 1) * region.width / 2)
    shifts = (edges[:, 1] - edges[:, 0]) * corrections.clip(-MAX_OFFSET, MAX_OFFSET)[:, None]
    return Region.from_edges(resample_edges(edges + shifts[:, None]))
