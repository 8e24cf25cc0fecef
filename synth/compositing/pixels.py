"""8-bit alpha blending and fast value noise."""

from functools import cache
from random import Random
from statistics import NormalDist

import cv2
import numpy as np

Color = tuple[float, float, float]
"""Red, green and blue, from 0 to 255."""
Size = tuple[int, int]
"""Width and height, in pixels."""

REFERENCE_HEIGHT = 128
"""Pixel lengths, here and in the settings, refer to a line of this height and scale with the actual one."""

NOISE_STD = 40
_NOISE_ROWS, _NOISE_COLUMNS = 256, 2048


def blend_layer(image: np.ndarray, alpha: np.ndarray, fill: Color | np.ndarray) -> None:
    """Blend `fill`, a color or an H×W×3 image, over `image` in place, through the uint8 H×W `alpha`."""
    _, top, _, row_count = cv2.boundingRect(alpha)
    if not row_count:
        return
    rows = slice(top, top + row_count)
    image, alpha = image[rows], alpha[rows]
    weight = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    if isinstance(fill, np.ndarray):
        premultiplied = cv2.multiply(fill[rows], weight, scale=1 / 255)
    else:
        premultiplied = cv2.merge([scale_alpha(alpha, level / 255) for level in fill])
    cv2.multiply(image, cv2.bitwise_not(weight, weight), image, scale=1 / 255)
    cv2.add(image, premultiplied, image)


def get_line_scale(image: np.ndarray) -> float:
    """Return the height of a line image relative to `REFERENCE_HEIGHT`."""
    return len(image) / REFERENCE_HEIGHT


def scale_length(length: float, scale: float) -> int:
    """Return `length * scale` rounded to pixels, and at least 1 unless `length` is 0."""
    return max(round(length * scale), 1) if length else 0


def scale_alpha(alpha: np.ndarray, factor: float) -> np.ndarray:
    """Return `alpha * factor`, rounded and saturated to uint8."""
    return cv2.convertScaleAbs(alpha, alpha=factor)


def sample_noise(rng: Random, size: Size, cell_size: tuple[float, float], channels: int = 1) -> np.ndarray:
    """Return uint8 value noise of `size` with mean 128, on a grid of `cell_size`: (width, height) pixels."""
    column_count = min(int(size[0] / cell_size[0]) + 2, _NOISE_COLUMNS)
    row_count = int(size[1] / cell_size[1]) + 2
    x = rng.randint(0, _NOISE_COLUMNS - column_count)
    y = rng.randint(0, _NOISE_ROWS - row_count)
    return cv2.resize(_get_white_noise(channels)[y : y + row_count, x : x + column_count], size)


def sample_noise_like(image: np.ndarray, cell_size: tuple[float, float], rng: Random) -> np.ndarray:
    """Return gray value noise of the size of a line `image`. `cell_size` refers to `REFERENCE_HEIGHT`."""
    scale = get_line_scale(image)
    scaled_cell_size = max(cell_size[0] * scale, 1), max(cell_size[1] * scale, 1)
    return sample_noise(rng, (image.shape[1], len(image)), scaled_cell_size)


def normalize_to_gain(pattern: np.ndarray, max_loss: float) -> np.ndarray:
    """Rescale the uint8 `pattern` in place to gains from `1 - max_loss` to 1, in units of 1/255."""
    return cv2.normalize(pattern, pattern, 255 * (1 - max_loss), 255, cv2.NORM_MINMAX)


@cache
def _get_white_noise(channels: int) -> np.ndarray:
    """Return a fixed Gaussian texture. Cropping it is much faster than sampling noise for each line."""
    normal = NormalDist(128, NOISE_STD)
    quantiles = np.array([normal.inv_cdf((level + 0.5) / 256) for level in range(256)]).astype(np.uint8)
    uniform = np.random.default_rng(channels).bytes(_NOISE_ROWS * _NOISE_COLUMNS * channels)
    return cv2.LUT(np.frombuffer(uniform, np.uint8).reshape(_NOISE_ROWS, _NOISE_COLUMNS, channels), quantiles)
