"""Backgrounds. They are generated at low resolution, and upscaled after the ink color is chosen."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from synth.compositing import colors
from synth.compositing.photos import PhotoPool
from synth.compositing.pixels import NOISE_STD, Color, Size, sample_noise
from synth.settings import Style


class Background(NamedTuple):
    """A low-resolution RGB image, and the distribution of ink colors that suits it."""

    kind: str
    pixels: np.ndarray
    sample_ink_color: Callable[[Random], Color]

    @property
    def mean_color(self) -> Color:
        """The mean of `pixels`."""
        red, green, blue, _ = cv2.mean(self.pixels)
        return red, green, blue


def sample_background(
    style: Style, size: Size, scale: float, photos: PhotoPool | None, rng: Random
) -> Background:
    """Return a crop of `photos` or, if that is None, a generated background.

    Args:
        style: Supplies `zoom`, `surfaces` and `surface_colours`.
        size: The size to which the background will be upscaled.
        scale: The factor on `style.zoom`, which keeps the texture proportional to the text.
        photos: The user's background images.
        rng: The sample's random generator.
    """
    zoom = rng.uniform(*style.zoom) * scale
    reduced_size = max(round(size[0] / zoom), 2), round(size[1] / zoom)
    if photos:
        return Background("background", photos.sample_crop(reduced_size, rng), colors.sample_uniform_color)
    weights = style.surfaces.photo, style.surfaces.paper, style.surfaces.board
    (kind,) = rng.choices(("photo", "paper", "board"), weights)
    if style.surface_colours:
        color = colors.from_hex(rng.choice(style.surface_colours))
    else:
        color = colors.sample_paper_color(rng) if kind == "paper" else colors.sample_board_color(rng)
    if kind == "paper":
        pixels = _make_texture(reduced_size, color, rng.choice((0, 1.5, 3)), 3, rng)
        return Background(kind, pixels, colors.sample_print_color)
    if kind == "board":
        pixels = _make_texture(reduced_size, color, rng.uniform(0, 6), reduced_size[1], rng)
        return Background(kind, pixels, colors.sample_sign_text_color)
    return Background(kind, _simulate_photo(reduced_size, color, rng), colors.sample_uniform_color)


def _make_texture(size: Size, color: Color, std: float, cell_height: float, rng: Random) -> np.ndarray:
    """Add value noise to `color`, with the standard deviation `std` in brightness and less in hue."""
    gain = std / NOISE_STD
    tints = [(gain * rng.gauss(0, 0.3), gain * rng.gauss(0, 0.3)) for _ in color]
    matrix = [[gain, a, b, level - 128 * (gain + a + b)] for level, (a, b) in zip(color, tints, strict=True)]
    noise = sample_noise(rng, size, (cell_height * rng.uniform(1, 3), cell_height), channels=3)
    return cv2.transform(noise, np.array(matrix))


def _simulate_photo(size: Size, color: Color, rng: Random) -> np.ndarray:
    """Combine low-frequency shading, random triangles for object edges, and fine texture."""
    width, height = size
    shading = _make_texture(size, color, rng.uniform(3, 30), rng.uniform(5, 20), rng)
    objects = shading.copy()
    for _ in range(rng.randint(0, 2 + width // 20)):
        x = rng.randrange(width)
        radius = rng.randint(3, 40)
        corners = [(x + rng.randint(-radius, radius), rng.randint(-height, 2 * height)) for _ in range(3)]
        shade = colors.mix_colors(color, colors.sample_uniform_color(rng), rng.uniform(0.1, 0.7))
        cv2.fillConvexPoly(objects, np.array(corners, np.int32), shade, cv2.LINE_AA)
    patch = cv2.addWeighted(shading, 0.35, objects, 0.65, 0)
    texture = _make_texture(size, (128, 128, 128), 18 * rng.random() ** 2, rng.uniform(1, 3), rng)
    return cv2.addWeighted(patch, 1, texture, 1, -128)
