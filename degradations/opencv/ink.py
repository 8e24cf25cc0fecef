"""Ink spread, dropout and binarizing on one image."""

import cv2
import numpy as np

from degradations import ink
from degradations.opencv.levels import as_float
from degradations.opencv.pixels import make_normal_field
from degradations.operations import Binarize, Dropout, InkSpread

# Alternating them grows an octagon, which approximates a disc.
_STRUCTURING_ELEMENTS = [
    cv2.getStructuringElement(shape, (3, 3)) for shape in (cv2.MORPH_CROSS, cv2.MORPH_RECT)
]


def apply_ink_spread(image: np.ndarray, operation: InkSpread) -> np.ndarray:
    """Dilate or erode the dark regions of `image`, one pixel per iteration."""
    morphology = cv2.erode if operation.radius > 0 else cv2.dilate
    for iteration, weight in enumerate(ink.make_spread_weights([operation.radius])[0].tolist()):
        image = as_float(image)
        image = cv2.addWeighted(
            image, 1 - weight, morphology(image, _STRUCTURING_ELEMENTS[iteration % 2]), weight, 0
        )
    return image


def apply_dropout(image: np.ndarray, operation: Dropout) -> np.ndarray:
    """Blend blotches of the median color into `image`."""
    image = as_float(image)
    margin = ink.BLOTCH_MARGIN
    (taps,), (offset,) = ink.make_blotch_filters([operation])
    field = make_normal_field(operation.seed, image.shape[0] + 2 * margin, image.shape[1] + 2 * margin)
    mask = cv2.sepFilter2D(field, -1, taps, taps, delta=float(offset))[margin:-margin, margin:-margin]
    paper = estimate_paper_color(image)
    faded_indices = np.flatnonzero(mask > 0)
    result = image.copy()
    weights = np.minimum(mask.take(faded_indices), 1)
    # NumPy gathers single values far faster than rows of three.
    for channel, level in zip(result.reshape(mask.size, -1).T, paper.flat, strict=True):
        original = channel[faded_indices]
        channel[faded_indices] = original + weights * (level - original)
    return result


def estimate_paper_color(image: np.ndarray) -> np.ndarray:
    """Return the median of each channel of `image`."""
    sample = image[:: ink.PAPER_STRIDE, :: ink.PAPER_STRIDE]
    return np.quantile(sample, 0.5, axis=(0, 1), method="lower")


def binarize_image(image: np.ndarray, operation: Binarize) -> np.ndarray:
    """Threshold the luma of `image` between the means of its dark and light classes."""
    luma = cv2.cvtColor(as_float(image), cv2.COLOR_RGB2GRAY) if image.ndim == 3 else as_float(image)
    dark, light = float(luma.min()), float(luma.max())
    for _ in range(ink.THRESHOLD_ITERATIONS):
        is_light = (luma > (dark + light) / 2).view(np.uint8)
        dark, light = cv2.mean(luma, 1 - is_light)[0], cv2.mean(luma, is_light)[0]
    threshold = dark + operation.level * (light - dark) if light - dark > ink.MIN_CONTRAST else ink.MID_GRAY
    bilevel = (luma > threshold) * np.uint8(255)
    return cv2.cvtColor(bilevel, cv2.COLOR_GRAY2RGB) if image.ndim == 3 else bilevel
