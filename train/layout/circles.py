"""Fitting a circle to the ink around a detection."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from train.layout.ink import binarize_ink
from train.layout.regions import Region

WINDOW_MARGIN = 0.3  # of the detection's longer side, and then of the first circle's radius
INK_SAMPLE_COUNT = 500
CENTER_SAMPLE_COUNT = 150  # per round
# Relative to the longer side of the searched window.
REFINEMENT_SIGMAS = (0.04, 0.012)
RADIAL_BIN_SIZE = 0.01
MIN_RADIUS, MAX_RADIUS = 0.15, 1.5  # flatter text is detected directly
INLIER_DISTANCE = 0.05
MIN_INLIER_FRACTION = 0.35


class Circle(NamedTuple):
    """In page pixels."""

    center: np.ndarray
    radius: float


def find_circle(page: np.ndarray, region: Region, ignored: Sequence[Region]) -> Circle | None:
    """Return the circle that the ink of `page` around `region` lies along, apart from that of `ignored`."""
    low, high = region.outline.min(0), region.outline.max(0)
    size = (high - low).max()
    circle = _fit_circle(page, low - WINDOW_MARGIN * size, high + WINDOW_MARGIN * size, ignored)
    if circle is None:
        return None
    # A longer part of the ring gives a more exact center.
    outer_radius = (1 + WINDOW_MARGIN) * circle.radius
    low = np.maximum(low - size, circle.center - outer_radius)
    high = np.minimum(high + size, circle.center + outer_radius)
    return _fit_circle(page, low, high, ignored) or circle


def _fit_circle(
    page: np.ndarray, low: np.ndarray, high: np.ndarray, ignored: Sequence[Region]
) -> Circle | None:
    left, top, right, bottom = np.hstack([low, high]).astype(int).clip(0).tolist()
    if not (window := page[top:bottom, left:right]).size:
        return None
    ink = binarize_ink(window)
    for region in ignored:
        cv2.fillPoly(ink, [region.outline.astype(np.int32)], 0, offset=(-left, -top))
    # Outlines, so that a solid emblem does not outweigh the text.
    points = np.argwhere(ink > cv2.erode(ink, np.ones((3, 3), np.uint8)))[:, ::-1] + 0.5
    if len(points) < INK_SAMPLE_COUNT // 5:
        return None

    random = np.random.default_rng(0)
    size = max(ink.shape)
    points = random.choice(points, INK_SAMPLE_COUNT) / size
    center = _select_center(_compute_circumcenters(random.choice(points, (CENTER_SAMPLE_COUNT, 3))), points)
    for sigma in REFINEMENT_SIGMAS:
        center = _select_center(
            np.vstack([center, random.normal(center, sigma, (CENTER_SAMPLE_COUNT, 2))]), points
        )
    distances = np.linalg.norm(points - center, axis=1)
    radius = float(np.median(distances))
    if (
        MIN_RADIUS < radius < MAX_RADIUS
        and np.mean(abs(distances - radius) < INLIER_DISTANCE) >= MIN_INLIER_FRACTION
    ):
        return Circle(center * size + (left, top), radius * size)
    return None


def _compute_circumcenters(triangles: np.ndarray) -> np.ndarray:
    """Return N×2 for N×3×2 `triangles`. A degenerate one gives its least-squares solution."""
    squared_norms = (triangles**2).sum(2, keepdims=True)
    return (np.linalg.pinv(2 * np.diff(triangles, axis=1)) @ np.diff(squared_norms, axis=1))[..., 0]


def _select_center(centers: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the center from which `points` have the sharpest radial histogram.

    Counting the inliers of one circle would favor a circle that crosses from the text to the seal's border.
    """
    distances = np.hypot(points[:, 0] - centers[:, :1], points[:, 1] - centers[:, 1:])
    bins = ((distances - distances.min(1, keepdims=True)) / RADIAL_BIN_SIZE).astype(int)
    return centers[np.argmax([np.square(np.bincount(row)).sum() for row in bins])]
