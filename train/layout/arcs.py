"""Text along a circle, as on seals and signs.

The detector marks such text with a blob on the inner side of the arc, or with tilted fragments. So a circle
is fitted to the ink there, the ring is unrolled, and the detector runs again on text that is now straight.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from train.layout.centerlines import fit_bands
from train.layout.circles import Circle, find_circle
from train.layout.fragments import join_fragments
from train.layout.frames import estimate_direction
from train.layout.ink import binarize_ink, to_gray
from train.layout.probability import compute_probability_map
from train.layout.regions import Region, resample_edges

# Which detections may be part of an arc.
MIN_TILT = math.radians(12)  # from both axes of the page's text
MAX_FRAGMENT_ASPECT_RATIO = 8
MIN_BLOB_HEIGHT = 1.5  # relative to the lower quartile of the page's lines
MAX_BLOB_ASPECT_RATIO = 5
MAX_SEAL_REGIONS = 4  # on a page with no more regions, all may be blobs
MIN_INKED_FRACTION = 0.65  # of a line's centerline; a blob's lies beside its text

UNROLLED_RADIUS = 150  # pixels in the unrolled image, where a seal's text is then about 30 pixels high
UNROLLED_HALF_HEIGHT = 64
SEAM_WIDTH = 50  # unrolled pixels; the ring is cut where this many hold the least text

# What makes an unrolled line an arc. Distances are in line heights.
MIN_ARC_ASPECT_RATIO = 4
MIN_ARC_RADIUS = 1.8
MIN_ARC_ANGLE = math.radians(35)
MAX_RADIAL_DRIFT = 0.8
MAX_SPILL = 0.35  # the stroke density beside the line over that within it; straight text leaves the ring
KNOTS_PER_HEIGHT = 2
MIN_REPLACED_FRACTION = 0.25  # of either centerline, which the other region covers


def resolve_arcs(
    page: np.ndarray, regions: Sequence[Region], irregular: Sequence[Region], thread_count: int | None = None
) -> list[Region]:
    """Replace the detections of circular text by regions that run clockwise along it.

    Args:
        page: H×W×3 RGB uint8.
        regions: All detections.
        irregular: Those of `regions` whose kernel bulges or bends sharply.
        thread_count: For the detector.
    """
    if not regions:
        return []
    candidates = _select_candidates(page, regions, irregular)
    lines = [region for region in regions if region not in candidates]
    unresolved: list[Region] = []
    while candidates:
        candidate = candidates.pop()
        circle = find_circle(page, candidate, lines)
        arcs = _detect_arcs(page, circle, thread_count) if circle else []
        if not any(_is_replaced(page, candidate, arc) for arc in arcs):
            unresolved.append(candidate)
            continue
        candidates, unresolved = (
            [region for region in group if not any(_is_replaced(page, region, arc) for arc in arcs)]
            for group in (candidates, unresolved)
        )
        lines = [line for line in lines if not any(_is_fragment_of(line, arc) for arc in arcs)] + arcs
    return lines + unresolved


def _select_candidates(
    page: np.ndarray, regions: Sequence[Region], irregular: Sequence[Region]
) -> list[Region]:
    """Return the regions that may be part of an arc, from the smallest to the largest."""
    direction = estimate_direction(regions)
    heights = [region.height for region in regions]
    min_blob_height = MIN_BLOB_HEIGHT * np.quantile(heights, 0.25) if len(regions) > MAX_SEAL_REGIONS else 0

    def is_candidate(region: Region) -> bool:
        aspect_ratio = region.width / region.height
        tilt = math.remainder(math.acos(np.clip(region.direction @ direction, -1, 1)), math.pi / 2)
        is_fragment = abs(tilt) > MIN_TILT and aspect_ratio < MAX_FRAGMENT_ASPECT_RATIO
        is_blob = region.height >= min_blob_height and (
            1 < aspect_ratio < MAX_BLOB_ASPECT_RATIO or not _has_inked_centerline(page, region)
        )
        return bool(region in irregular or is_fragment or is_blob)

    return sorted(filter(is_candidate, regions), key=lambda region: region.width * region.height)


def _has_inked_centerline(page: np.ndarray, region: Region) -> bool:
    inset = 2 * region.height // 5
    is_inked = binarize_ink(region.rectify(page))[inset : region.height - inset].max(0, keepdims=True)
    is_inked = cv2.dilate(is_inked, np.ones((1, region.height // 5 + 1), np.uint8))
    return bool(is_inked.mean() >= MIN_INKED_FRACTION)


def _is_in_hull(region: Region, arc: Region) -> bool:
    hull = cv2.convexHull(arc.outline.astype(np.float32))
    return cv2.pointPolygonTest(hull, region.center.tolist(), False) >= 0


def _is_replaced(page: np.ndarray, candidate: Region, arc: Region) -> bool:
    overlap = max(_compute_covered_fraction(candidate, arc), _compute_covered_fraction(arc, candidate))
    return overlap >= MIN_REPLACED_FRACTION or (
        _is_in_hull(candidate, arc) and not _has_inked_centerline(page, candidate)
    )


def _is_fragment_of(line: Region, arc: Region) -> bool:
    """Return whether `line` is part of `arc`, rather than text that a seal was stamped across."""
    return 2 * _compute_covered_fraction(line, arc) > 1


def _compute_covered_fraction(region: Region, cover: Region) -> float:
    centerline = region.sample_edges(np.linspace(0, region.width, 16)).mean(1)
    return float(np.mean([cover.contains(point) for point in centerline]))


def _detect_arcs(page: np.ndarray, circle: Circle, thread_count: int | None) -> list[Region]:
    unrolled = _unroll_ring(page, circle)
    # Concentric rings have no tangential gradient, so only text counts.
    strokes = cv2.morphologyEx(to_gray(unrolled), cv2.MORPH_GRADIENT, np.ones((1, 3), np.uint8))
    strokes = cv2.subtract(strokes, np.full_like(strokes, min(2 * np.median(strokes), 255)))  # removes noise
    density = strokes[UNROLLED_HALF_HEIGHT // 4 : -UNROLLED_HALF_HEIGHT // 4].mean(0)
    seam = int(np.convolve(np.pad(density, SEAM_WIDTH // 2, "wrap"), np.ones(SEAM_WIDTH), "valid").argmin())
    unrolled, strokes = np.roll(unrolled, -seam, axis=1), np.roll(strokes, -seam, axis=1)

    bands = fit_bands(compute_probability_map(unrolled, 1, thread_count))
    arcs = []
    for line in join_fragments(unrolled, [Region.from_edges(band.edges) for band in bands]):
        if _is_arc(line, strokes):
            edges = line.sample_edges(
                np.linspace(0, line.width, KNOTS_PER_HEIGHT * line.width // line.height)
            )
            arcs.append(Region.from_edges(resample_edges(_to_page(np.add(edges, [seam, 0]), circle))))
    return arcs


def _is_arc(line: Region, strokes: np.ndarray) -> bool:
    """Return whether `line` of the unrolled image, whose stroke map is `strokes`, follows the circle."""
    if (
        line.width < max(MIN_ARC_ASPECT_RATIO * line.height, MIN_ARC_ANGLE * UNROLLED_RADIUS)
        or UNROLLED_RADIUS + UNROLLED_HALF_HEIGHT - line.center[1] < MIN_ARC_RADIUS * line.height
        or np.ptp(line.centerline[:, 1]) > MAX_RADIAL_DRIFT * line.height
    ):
        return False
    margin = line.height // 4 + 1
    profile = line.rectify(strokes, (0, -margin, line.width, line.height + margin)).mean(1)
    return bool(
        max(profile[:margin].mean(), profile[-margin:].mean()) < MAX_SPILL * profile[margin:-margin].mean()
    )


def _to_page(points: np.ndarray, circle: Circle) -> np.ndarray:
    """Map ...×2 positions of the unrolled image, whose top is the ring's outer edge, to the page."""
    angles = points[..., 0] / UNROLLED_RADIUS
    radii = circle.radius * (1 + (UNROLLED_HALF_HEIGHT - points[..., 1]) / UNROLLED_RADIUS)
    return circle.center + np.stack([np.cos(angles), np.sin(angles)], axis=-1) * radii[..., None]


def _unroll_ring(page: np.ndarray, circle: Circle) -> np.ndarray:
    grid = np.meshgrid(np.arange(round(math.tau * UNROLLED_RADIUS)), np.arange(2 * UNROLLED_HALF_HEIGHT))
    positions = _to_page(np.dstack(grid) + 0.5, circle) - 0.5
    left, top = positions.min((0, 1)).astype(int).clip(0)
    right, bottom = positions.max((0, 1)).astype(int) + 2
    sample_spacing = int(circle.radius / UNROLLED_RADIUS) | 1
    window = cv2.blur(page[top:bottom, left:right], (sample_spacing, sample_spacing))  # against aliasing
    positions = (positions - (left, top)).astype(np.float32)
    return cv2.remap(window, positions, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
