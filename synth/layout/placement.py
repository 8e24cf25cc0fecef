"""The affine transform of each cluster. Points and vectors are complex numbers in ems, with y down."""

import cmath
import math
from random import Random
from typing import NamedTuple

import msgspec

from fonts import Cluster, Rasterizer
from synth.layout.shaping import ShapedLine
from synth.settings import Style

_MIDLINE = -0.35
_BOLD_WEIGHT = 600
_MAX_RISE = 0.5
"""The max height difference between the ends of a rotated line, in ems, so that long lines stay large."""


class Placement(msgspec.Struct, gc=False):
    """Maps the cluster's point (x, y) to `origin + x * x_axis + y * y_axis`."""

    rasterizer: Rasterizer
    cluster: Cluster
    thickening: float
    origin: complex
    x_axis: complex
    y_axis: complex


class _Warp(NamedTuple):
    """The curvature, perspective and rotation of a line that is centered on the origin."""

    curvature: float
    perspective: float
    rotation: complex

    def transform(self, point: complex, x_axis: complex, y_axis: complex) -> tuple[complex, complex, complex]:
        """Return the image of `point`, and those of two tangent vectors at it."""
        curvature, perspective, rotation = self
        if not (curvature or perspective):
            return point * rotation, x_axis * rotation, y_axis * rotation
        x = point.real
        tangent = cmath.rect(1, math.atan(2 * curvature * x))
        depth = 1 + perspective * x
        projected = (point + 1j * curvature * x * x) / depth
        x_axis *= tangent
        y_axis *= tangent
        x_axis -= projected * perspective * x_axis.real
        y_axis -= projected * perspective * y_axis.real
        return projected * rotation, x_axis * rotation / depth, y_axis * rotation / depth


def compute_placements(line: ShapedLine, style: Style, thickening: float, rng: Random) -> list[Placement]:
    """Sample the geometric effects of `style`, and return a placement for each of `line.clusters`.

    Args:
        line: The shaped line.
        style: The distributions of the effects.
        thickening: The stroke width to add, in ems. Bold faces get none, since it would close their counters.
        rng: The sample's random generator.
    """
    stretch = style.stretch.sample(rng, default=1)
    spacing = style.spacing.sample(rng)
    baseline_jitter = style.wander.sample(rng)
    slant = style.slant.sample(rng)
    slanted_y_axis = complex(0 if line.direction == "vertical" else -math.tan(math.radians(slant)), 1)
    thickenings = [thickening if rasterizer.weight < _BOLD_WEIGHT else 0 for rasterizer, _ in line.clusters]
    advances = [cluster.advance for _, cluster in line.clusters]
    if not line.is_joined:
        advances = [advance + added + spacing for advance, added in zip(advances, thickenings, strict=True)]
    width = max(stretch * sum(advances), 1)
    warp = _sample_warp(style, width, rng)
    if line.is_joined:  # connected letters need one transform, or their joins would show steps and gaps
        warp = warp._replace(curvature=0, perspective=0)
        baseline_jitter = 0
    placements = []
    x = -width / 2
    for (rasterizer, cluster), added, advance in zip(line.clusters, thickenings, advances, strict=True):
        center_x = (cluster.bounds[0] + cluster.bounds[2] + added) / 2
        y = rng.uniform(-baseline_jitter, baseline_jitter) if baseline_jitter else 0
        center, x_axis, y_axis = warp.transform(complex(x + stretch * center_x, y), stretch, slanted_y_axis)
        origin = center - center_x * x_axis - _MIDLINE * y_axis
        placements.append(Placement(rasterizer, cluster, added, origin, x_axis, y_axis))
        x += stretch * advance
    return placements


def compute_vertical_extent(placements: list[Placement], min_box: tuple[float, float]) -> tuple[float, float]:
    """Return the min and max y of the clusters' bounds, each first extended to `min_box`: (top, bottom)."""
    box_top, box_bottom = min_box
    tops, bottoms = [], []
    for placement in placements:
        if placement.cluster.glyphs:
            left, top, right, bottom = placement.cluster.bounds
            top -= placement.thickening
            right += placement.thickening
            y = placement.origin.imag
            slope = placement.x_axis.imag
            scale = placement.y_axis.imag
            upper_x, lower_x = (left, right) if slope > 0 else (right, left)
            tops.append(y + upper_x * slope + (top if top < box_top else box_top) * scale)
            bottoms.append(y + lower_x * slope + (bottom if bottom > box_bottom else box_bottom) * scale)
    return min(tops), max(bottoms)


def _sample_warp(style: Style, width: float, rng: Random) -> _Warp:
    half_width = width / 2
    max_angle = math.atan(_MAX_RISE / width)
    angle = math.radians(style.rotation.sample(rng))
    if abs(angle) > max_angle:
        angle = math.copysign(rng.uniform(0, max_angle), angle)
    sag = style.curve.sample(rng) * min(1, width / 5)
    perspective = style.perspective.sample(rng) / half_width * min(1, width / 3)
    return _Warp(sag / half_width**2, perspective, cmath.rect(1, angle))
