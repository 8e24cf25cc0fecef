"""Fitting a band to each text kernel of a probability map.

The detector follows Differentiable Binarization (Liao et al., 2020): it marks a shrunk copy of each line,
the kernel. A kernel's centerline gives the line's shape, and its thickness gives the line's height.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.polynomial import legendre

from train.layout.regions import resample_edges

KERNEL_THRESHOLD = 77  # a probability of 0.3
MIN_KERNEL_SCORE = 128  # mean probability; weaker components are texture, not text
MIN_KERNEL_THICKNESS = 2  # detector pixels
UNCLIP_RATIO = 1.6  # a kernel is expanded by this multiple of its area over its perimeter
THICKNESS_BIAS = -0.5  # detector pixels; kernels of small text are too thick, and loose crops cost accuracy
DESCENDER_PADDING = 0.08  # line heights; without it, commas in amounts are cut to periods
END_PADDING = 1  # detector pixels, so that a final period lies inside the crop
MIN_ORIENTED_ELONGATION = 2  # a more compact kernel has no direction of its own
MIN_EXACT_ELONGATION = 8  # below this, an angle within `MAX_ANGLE_NOISE` of the page's is the page's
MAX_ANGLE_NOISE = math.radians(4)
BIN_LENGTH = 1.5  # kernel thicknesses per sample of the centerline
BINS_PER_DEGREE, MAX_DEGREE = 3, 7  # limits on the centerline's polynomial
MAX_FIT_ERROR = 0.15  # kernel thicknesses; the lowest degree with this RMS error is used
MIN_TAPER = 0.3  # relative change of thickness, end to end, that indicates perspective
MIN_TAPERED_BINS = 10
MAX_REGULAR_THICKNESS_SPREAD = 1.6  # the 90th percentile over the median
MAX_REGULAR_BEND = math.radians(40)


class Band(NamedTuple):
    """A line in the coordinates of the probability map.

    Attributes:
        edges: K×2×2, as in `Region`. The direction is left to right, or else top to bottom.
        is_regular: False if the kernel bulges or bends sharply, as the detector's do on circular text.
    """

    edges: np.ndarray
    is_regular: bool


class _Kernel(NamedTuple):
    points: np.ndarray  # N×2 pixel centers, relative to `centroid`
    centroid: np.ndarray
    angle: float  # of the principal axis
    elongation: float  # length over thickness


def fit_bands(probability: np.ndarray) -> list[Band]:
    """Return the lines of an H×W uint8 probability map."""
    kernels = list(_find_kernels(probability))
    page_angle = _estimate_page_angle(kernels)
    bands = (_fit_band(kernel, _select_angle(kernel, page_angle)) for kernel in kernels)
    return [band for band in bands if band is not None]


def _find_kernels(probability: np.ndarray) -> Iterator[_Kernel]:
    mask = cv2.threshold(probability, KERNEL_THRESHOLD, 1, cv2.THRESH_BINARY)[1]
    _, labels, statistics, centroids = cv2.connectedComponentsWithStats(mask)
    for label, (left, top, width, height, area) in enumerate(statistics[1:].tolist(), 1):
        window = np.s_[top : top + height, left : left + width]
        is_inside = labels[window] == label
        if area < 2 * MIN_KERNEL_THICKNESS**2 or probability[window][is_inside].mean() < MIN_KERNEL_SCORE:
            continue
        points = np.argwhere(is_inside)[:, ::-1] + ((left, top) - centroids[label])
        variances, axes = np.linalg.eigh(points.T @ points / area + np.eye(2) / 12)
        angle = math.atan2(axes[1, 1], axes[0, 1])
        yield _Kernel(points, centroids[label] + 0.5, angle, math.sqrt(variances[1] / variances[0]))


def _estimate_page_angle(kernels: Sequence[_Kernel]) -> float:
    """Return the median angle, weighted by elongation, of the kernels that have a direction."""
    oriented = [kernel for kernel in kernels if kernel.elongation >= 2 * MIN_ORIENTED_ELONGATION]
    if not oriented:
        return 0
    angles = [_normalize_angle(kernel.angle) for kernel in oriented]
    weights = [kernel.elongation for kernel in oriented]
    return float(np.quantile(angles, 0.5, weights=weights, method="inverted_cdf"))


def _select_angle(kernel: _Kernel, page_angle: float) -> float:
    if kernel.elongation < MIN_ORIENTED_ELONGATION:
        return page_angle
    deviation = math.remainder(kernel.angle - page_angle, math.pi / 2)
    is_noise = kernel.elongation < MIN_EXACT_ELONGATION and abs(deviation) < MAX_ANGLE_NOISE
    return _normalize_angle(kernel.angle - deviation if is_noise else kernel.angle)


def _normalize_angle(angle: float) -> float:
    """Return the equivalent axis from -45 degrees (up and right) to 135 degrees (down and left)."""
    return (angle + math.pi / 4) % math.pi - math.pi / 4


def _fit_band(kernel: _Kernel, angle: float) -> Band | None:
    rotation = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    x, y = rotation @ kernel.points.T
    start, end = x.min() - 0.5, x.max() + 0.5
    length = end - start
    thickness = len(x) / length
    if min(thickness, length) < MIN_KERNEL_THICKNESS:
        return None

    bin_count = max(1, int(length / (BIN_LENGTH * thickness)))
    bins = ((x - start) * (bin_count / length)).astype(int)
    areas = np.bincount(bins, minlength=bin_count)
    positions = (np.arange(bin_count) + 0.5) * 2 / bin_count - 1  # from -1 to 1
    thicknesses = areas * bin_count / length
    median_thickness = np.median(thicknesses)
    # A bin that is too thick or too thin holds a blot, a neighbor or a gap, and says little about the line.
    weights = 1 / (1 + (4 * (thicknesses / median_thickness - 1)) ** 2)
    centers = np.bincount(bins, y, bin_count) / np.maximum(areas, 1)
    center_polynomial = fit_centerline(positions, centers, weights, MAX_FIT_ERROR * thickness)
    thickness_polynomial = np.array([median_thickness])
    if bin_count >= MIN_TAPERED_BINS:
        taper = legendre.legfit(positions, thicknesses, 1, w=np.sqrt(weights))
        if MIN_TAPER < 2 * abs(taper[1]) / taper[0] < 1.2:
            thickness_polynomial = taper

    is_straight = len(center_polynomial) <= 2 and len(thickness_polynomial) == 1
    knots = np.linspace(-1, 1, 2 if is_straight else bin_count + 1)
    slopes = legendre.legval(knots, legendre.legder(center_polynomial)) * 2 / length
    tangents = np.column_stack([np.ones_like(slopes), slopes]) / np.hypot(1, slopes)[:, None]
    knot_thicknesses = legendre.legval(knots, thickness_polynomial) * tangents[:, 0] + THICKNESS_BIAS
    margins = UNCLIP_RATIO * length * knot_thicknesses / (2 * (length + knot_thicknesses))
    centerline = np.column_stack(
        [start + (knots + 1) * length / 2, legendre.legval(knots, center_polynomial)]
    )
    centerline[0] -= tangents[0] * (margins[0] + END_PADDING)
    centerline[-1] += tangents[-1] * (margins[-1] + END_PADDING)
    offsets = tangents[:, ::-1] * [-1, 1] * (knot_thicknesses / 2 + margins)[:, None]
    edges = np.stack([centerline - offsets, centerline + offsets * (1 + 2 * DESCENDER_PADDING)], axis=1)
    edges = edges @ rotation + kernel.centroid
    is_regular = (
        np.percentile(thicknesses, 90) < MAX_REGULAR_THICKNESS_SPREAD * median_thickness
        and np.ptp(np.arctan(slopes)) < MAX_REGULAR_BEND
    )
    return Band(resample_edges(edges), bool(is_regular))


def fit_centerline(
    positions: np.ndarray, centers: np.ndarray, weights: np.ndarray, max_error: float
) -> np.ndarray:
    """Return the lowest-degree Legendre coefficients whose weighted RMS error is within `max_error`."""
    for degree in range(min(MAX_DEGREE, len(positions) // BINS_PER_DEGREE) + 1):
        if degree == 0 and len(positions) >= 2 * BINS_PER_DEGREE:
            continue  # the principal axis of a long kernel is biased by any bulge, so the slope is refitted
        coefficients = legendre.legfit(positions, centers, degree, w=weights)
        errors = legendre.legval(positions, coefficients) - centers
        if np.average(errors**2, weights=weights**2) <= max_error**2:
            break
    return coefficients
