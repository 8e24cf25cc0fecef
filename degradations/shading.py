"""Shadows, uneven lighting, folds and stains as low-resolution attenuation maps, for both executors.

Relative lengths are fractions of the image's mean side, sqrt(height × width), so they suit lines and pages.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from degradations.noise import make_smooth_noise
from degradations.operations import Fold, Lighting, Shading, Shadow, Stain
from degradations.plan import Size

_MIN_CELLS_PER_SIDE = 48  # bilinear upsampling of a coarser map shows its cell edges
_MAX_CELLS_PER_SIDE = 384
_SHADOW_ABSORPTION = 1.0, 0.96, 0.88  # ambient light is bluer than the blocked lamp
_SHADOW_OUTLINE_NOISE = 0.025  # relative
_LAMP_HEIGHT = 0.7  # in image diagonals
_FOLD_RADIUS = 0.09  # relative half-width of the shaded band
_FOLD_CELL_LENGTH = 8  # pixels along the crease; at `MAX_FOLD_TILT` it moves by under a pixel per cell
_STAIN_OUTLINE_NOISE = 0.45  # in radii
_STAIN_CELLS_PER_RADIUS = 64  # resolves the tide line


class Box(NamedTuple):
    """A rectangle in pixels."""

    top: int
    left: int
    height: int
    width: int


class AttenuationMap(NamedTuple):
    """Multiplies the pixels in `box` by 1 - density × absorption, with `density` upsampled bilinearly."""

    density: np.ndarray
    """A 2-D float32 grid with at most one cell per pixel of `box`. Negative values brighten."""
    absorption: tuple[float, float, float]
    """The factors of R, G and B."""
    box: Box


def make_attenuation_map(operation: Shading, size: Size) -> AttenuationMap:
    """Return the map of `operation` for an image of `size`, a (height, width)."""
    return _MAP_FACTORIES[type(operation)](operation, size)


def _make_shadow_map(shadow: Shadow, size: Size) -> AttenuationMap:
    """The silhouette is a rounded rectangle that enters from outside, as a phone or an arm does."""
    rng = np.random.default_rng(shadow.seed)
    mean_side = _get_mean_side(size)
    box = Box(0, 0, *size)
    cell_size = min(shadow.softness / 2, 1 / _MIN_CELLS_PER_SIDE) * mean_side
    y, x = _make_cell_centers(box, cell_size)
    y -= size[0] / 2
    x -= size[1] / 2
    cos = math.cos(math.radians(shadow.angle))
    sin = math.sin(math.radians(shadow.angle))
    depth_range = abs(cos) * size[1] + abs(sin) * size[0]
    lateral_range = abs(sin) * size[1] + abs(cos) * size[0]
    # Signed distances in pixels from the silhouette's front and sides, negative inside.
    front_distance = x * cos + y * sin + (0.5 - shadow.coverage) * depth_range
    half_width = shadow.width * mean_side / 2
    side_distance = np.abs(y * cos - x * sin - rng.uniform(-0.25, 0.25) * lateral_range) - half_width
    corner_radius = min(half_width * rng.uniform(0.3, 0.9), 0.2 * mean_side)
    u = front_distance + corner_radius
    v = side_distance + corner_radius
    distance = np.hypot(u.clip(0), v.clip(0)) + np.maximum(u, v).clip(None, 0) - corner_radius
    distance += _SHADOW_OUTLINE_NOISE * mean_side * make_smooth_noise(rng, u.shape, 0.3 * min(u.shape))
    # The penumbra widens toward the tip, which is farthest from the page.
    penumbra = shadow.softness * mean_side * (1 + 0.5 * np.tanh(front_distance / (0.4 * mean_side)))
    density = shadow.opacity * (0.5 - 0.5 * np.tanh(distance / penumbra))
    return AttenuationMap(density, _SHADOW_ABSORPTION, box)


def _make_lighting_map(lighting: Lighting, size: Size) -> AttenuationMap:
    """A point light's irradiance on a plane falls with the cube of the cosine of its angle of incidence."""
    box = Box(0, 0, *size)
    y, x = _make_cell_centers(box, _get_mean_side(size) / _MIN_CELLS_PER_SIDE)
    squared_distance = (y - lighting.y * size[0]) ** 2 + (x - lighting.x * size[1]) ** 2
    irradiance = (1 + squared_distance / (_LAMP_HEIGHT * math.hypot(*size)) ** 2) ** -1.5
    falloff = irradiance.max() - irradiance
    density = lighting.strength * falloff / max(float(falloff.max()), 1e-6)
    warmth = lighting.warmth
    absorption = 1 - max(warmth, 0), 1 - abs(warmth) / 2, 1 + min(warmth, 0)
    return AttenuationMap(density, absorption, box)


def _make_fold_map(fold: Fold, size: Size) -> AttenuationMap:
    """A dark crease between a slope that faces away from the light and one that faces it."""
    rng = np.random.default_rng(fold.seed)
    mean_side = _get_mean_side(size)
    # Computed as a horizontal fold, and transposed if vertical.
    height, width = size[::-1] if fold.vertical else size
    slope = math.tan(math.radians(fold.tilt))
    radius = _FOLD_RADIUS * mean_side + 2
    top, band_height = _clip_interval(fold.position * height, radius + abs(slope) * width / 2, height)
    y = _make_axis(top, band_height, band_height)[:, None]
    x = _make_axis(0, width, math.ceil(width / _FOLD_CELL_LENGTH))[None]
    crease_width = max(mean_side / 1300, 0.7)
    distance = y - fold.position * height - slope * (x - width / 2)
    distance += crease_width * (
        make_smooth_noise(rng, x.shape, 14) + 0.3 * make_smooth_noise(rng, x.shape, 2)
    )
    distance *= 1 if rng.random() < 0.5 else -1  # the side that faces the light
    magnitude = np.abs(distance)
    decay = (1 - magnitude / radius).clip(0) ** 2
    near_decay = np.exp(-magnitude / (8 * crease_width))
    shade = np.where(distance > 0, 0.3 * decay + 0.25 * near_decay, -0.04 * decay - 0.12 * near_decay)
    # Paper buckles beside a crease, so the slopes vary along it.
    shade *= 1 + 0.35 * make_smooth_noise(rng, distance.shape, (0.5 * radius, 14))
    crease = np.exp(-((magnitude / crease_width).clip(None, 5) ** 2))
    crease *= 0.55 + 0.25 * make_smooth_noise(rng, x.shape, 9) + 0.15 * make_smooth_noise(rng, x.shape, 1)
    density = fold.strength * (shade * decay.clip(None, 0.1) * 10 * (1 - crease) + crease)
    if fold.vertical:
        return AttenuationMap(np.ascontiguousarray(density.T), (1, 1, 1), Box(0, top, width, band_height))
    return AttenuationMap(density, (1, 1, 1), Box(top, 0, band_height, width))


def _make_stain_map(stain: Stain, size: Size) -> AttenuationMap:
    """A dried drop: pigment collects in a tide line at the edge, and in a fainter one inside."""
    rng = np.random.default_rng(stain.seed)
    radius = max(stain.radius * _get_mean_side(size), 1)
    center_y = stain.y * size[0]
    center_x = stain.x * size[1]
    max_radius = (1 + _STAIN_OUTLINE_NOISE) * radius + 1
    top, height = _clip_interval(center_y, max_radius, size[0])
    left, width = _clip_interval(center_x, max_radius, size[1])
    box = Box(top, left, height, width)
    cell_size = max(radius / _STAIN_CELLS_PER_RADIUS, 1)
    y, x = _make_cell_centers(box, cell_size)
    shape = y.size, x.size
    cells_per_radius = radius / cell_size

    def make_fractal_noise() -> np.ndarray:
        octaves = (make_smooth_noise(rng, shape, cells_per_radius / 2.6**n) / 2.4**n for n in range(4))
        return (sum(octaves, np.zeros(shape, np.float32)) * 0.7).clip(-1, 1)

    # Distance from the outline in radii, positive inside.
    depth = 1 - np.hypot(y - center_y, x - center_x) / radius + _STAIN_OUTLINE_NOISE * make_fractal_noise()
    mottling = make_fractal_noise()
    tide_line = np.exp(-depth.clip(0) / 0.035) * (0.55 + 0.35 * mottling)
    inner_line = 0.12 * np.exp(-np.abs(depth - 0.3 + 0.25 * mottling) / 0.05)
    fill = 0.22 + 0.12 * mottling + 0.2 * np.exp(-depth.clip(0) / 0.25)
    density = (
        stain.opacity * (depth * cells_per_radius).clip(0, 1) * (fill + tide_line + inner_line).clip(0, 1)
    )
    red, green, blue = (1 - level / 255 for level in stain.color)
    return AttenuationMap(density, (red, green, blue), box)


def _get_mean_side(size: Size) -> float:
    return math.sqrt(size[0] * size[1])


def _clip_interval(center: float, radius: float, length: int) -> tuple[int, int]:
    """Return the start and length of the pixels within `radius` of `center`, inside 0 to `length`."""
    start = min(max(math.floor(center - radius), 0), length - 1)
    return start, max(min(math.ceil(center + radius), length) - start, 1)


def _make_cell_centers(box: Box, cell_size: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the pixel coordinates of a grid over `box`, as a column of y and a row of x."""
    row_count, column_count = (
        min(math.ceil(side / max(cell_size, 1)), _MAX_CELLS_PER_SIDE) for side in (box.height, box.width)
    )
    return _make_axis(box.top, box.height, row_count)[:, None], _make_axis(box.left, box.width, column_count)[
        None
    ]


def _make_axis(start: int, length: int, cell_count: int) -> np.ndarray:
    return start + (np.arange(cell_count, dtype=np.float32) + 0.5) * (length / cell_count)


_MAP_FACTORIES: dict[type, Callable[[Any, Size], AttenuationMap]] = {
    Shadow: _make_shadow_map,
    Lighting: _make_lighting_map,
    Fold: _make_fold_map,
    Stain: _make_stain_map,
}
