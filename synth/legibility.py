"""Degrades a sample without erasing its text, so that its label stays true."""

from collections.abc import Sequence
from random import Random

import cv2
import numpy as np

from degradations import Recipe
from degradations.common.lockstep import Stages
from degradations.opencv import apply_plan_in_stages
from synth.shards import Box

MIN_CONTRAST = 12
"""The min difference between the mean lumas of a line's ink and its background, of 255. Below it, an OCR
engine recognizes almost none of the lines that `realesrgan` degrades at 32 px."""

_MAX_ATTEMPTS = 8
_BAND_WIDTH = 1 / 16  # of the line's height: about one stroke
_MIN_BAND_PIXELS = 2


def degrade_legibly(
    image: np.ndarray, structure: np.ndarray, line_boxes: Sequence[Box], recipe: Recipe, rng: Random
) -> Stages[np.ndarray]:
    """Apply `recipe` at scale 1, and resample the plan while any line has less than `MIN_CONTRAST`.

    If every attempt fails, the last result is blended toward `image` until it passes. A line with little
    contrast in `image` needs to keep only half of it.

    Args:
        image: The clean image, RGB uint8 H×W×3.
        structure: Its structure mask, bool H×W.
        line_boxes: The region of each line.
        recipe: The degradation.
        rng: The sample's random generator.

    Returns:
        Stages for `run_in_lockstep`, whose result is the degraded image, RGB uint8 H×W×3.
    """

    def is_legible(degraded: np.ndarray) -> bool:
        for box in line_boxes:
            contrast = _measure_contrast(degraded, structure, box)
            if contrast < MIN_CONTRAST and contrast < _measure_contrast(image, structure, box) / 2 - 1:
                return False
        return True

    for _ in range(_MAX_ATTEMPTS):
        degraded = yield from apply_plan_in_stages(
            recipe.draw(structure.shape, 1, rng.getrandbits(64)), image
        )
        if is_legible(degraded):
            return degraded
    while not is_legible(degraded):
        degraded = cv2.addWeighted(degraded, 0.5, image, 0.5, 0)
    return degraded


def _measure_contrast(image: np.ndarray, structure: np.ndarray, box: Box) -> float:
    """Return the lesser of the ink's contrasts with a band around it (which blur lowers) and with `box`."""
    x0, y0, x1, y1 = box
    luma = cv2.cvtColor(image[y0:y1, x0:x1], cv2.COLOR_RGB2GRAY)
    ink = structure[y0:y1, x0:x1].view(np.uint8)
    side = 2 * max(round((y1 - y0) * _BAND_WIDTH), _MIN_BAND_PIXELS) + 1
    neighborhood = cv2.dilate(ink, np.ones((side, side), np.uint8))
    # Sums of products are several times faster than masked means.
    ink_sum, neighborhood_sum = (cv2.norm(luma * mask, cv2.NORM_L1) for mask in (ink, neighborhood))
    ink_area = cv2.countNonZero(ink)
    regions = (neighborhood_sum, cv2.countNonZero(neighborhood)), (cv2.norm(luma, cv2.NORM_L1), luma.size)
    return min(
        abs(ink_sum / ink_area - (total - ink_sum) / max(area - ink_area, 1)) for total, area in regions
    )
