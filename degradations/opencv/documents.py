"""Shading, patterns and bleed-through on one image.

All of them multiply by a gain. A uint8 image stays uint8, since converting a page would cost more than that.
"""

import cv2
import numpy as np

from degradations.color import get_luma_weights, mix_to_channels
from degradations.kernels import make_gaussian_taps
from degradations.opencv.ink import estimate_paper_color
from degradations.opencv.levels import clip_levels, count_channels
from degradations.operations import BleedThrough, Pattern, Shading
from degradations.patterns import make_gain_pattern
from degradations.shading import make_attenuation_map

# OpenBLAS runs a product of up to this many multiplications on one thread, and its result stays in cache.
_STRIP_MULTIPLICATIONS = 2**18
_STRIP_PIXELS = 30_000


def apply_shading(image: np.ndarray, operation: Shading) -> np.ndarray:
    """Multiply `image` by the upsampled attenuation map of `operation`."""
    density, absorption, box = make_attenuation_map(operation, (image.shape[0], image.shape[1]))
    factors = mix_to_channels(np.array(absorption, np.float32), count_channels(image))
    gain = cv2.resize(cv2.merge([1 - factor * density for factor in factors]), (box.width, box.height))
    region = slice(box.top, box.top + box.height), slice(box.left, box.left + box.width)
    result = np.empty_like(image) if gain.shape == image.shape else image.copy()
    _multiply_by_gain(image[region], gain, out=result[region])
    return result


def apply_pattern(image: np.ndarray, operation: Pattern) -> np.ndarray:
    """Multiply `image` by the gain pattern of `operation`."""
    height, width = image.shape[:2]
    row_factors, column_factors = make_gain_pattern(operation, (height, width))
    matrix = mix_to_channels(column_factors, count_channels(image)).reshape(len(column_factors), -1)
    result = np.empty_like(image)
    strip_height = max(_STRIP_MULTIPLICATIONS // matrix.size, 1)
    for top in range(0, height, strip_height):
        rows = slice(top, top + strip_height)
        gain = row_factors[rows] @ matrix
        _multiply_by_gain(image[rows], gain.reshape(len(gain), width, -1), out=result[rows])
    return result


def apply_bleed_through(image: np.ndarray, operation: BleedThrough) -> np.ndarray:
    """Darken `image` by a blurred, mirrored and shifted copy of its own ink."""
    height, width = image.shape[:2]
    paper_luma = float(np.dot(estimate_paper_color(image).ravel(), get_luma_weights(count_channels(image))))
    luma = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
    (taps,) = make_gaussian_taps([operation.sigma])
    # gain = 1 - opacity × (1 - luma / paper), with the factor folded into the filter.
    row_taps = taps * np.float32(operation.opacity / max(paper_luma, 1))
    gain = cv2.sepFilter2D(luma, cv2.CV_32F, row_taps, taps, delta=1 - operation.opacity)
    cv2.threshold(gain, 1, 1, cv2.THRESH_TRUNC, dst=gain)
    shift = int(operation.shift_y * height), int(operation.shift_x * width)
    gain = np.roll(cv2.flip(gain, 1, dst=gain), shift, axis=(0, 1))
    result = np.empty_like(image)
    strip_height = max(_STRIP_PIXELS // width, 1)
    for top in range(0, height, strip_height):
        rows = slice(top, top + strip_height)
        _multiply_by_gain(image[rows], gain[rows], out=result[rows])
    return result


def _multiply_by_gain(image: np.ndarray, gain: np.ndarray, out: np.ndarray) -> None:
    if gain.size < image.size:
        gain = cv2.cvtColor(gain, cv2.COLOR_GRAY2RGB)
    if image.dtype == np.uint8:  # OpenCV rounds and clips as it multiplies
        cv2.multiply(image, gain.reshape(image.shape), dst=out, dtype=cv2.CV_8U)
    else:
        clip_levels(np.multiply(image, gain.reshape(image.shape), out=out))
