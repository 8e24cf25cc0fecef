"""A visualization of the intermediate results for one line."""

import cv2
import numpy as np

from degradations.images.grids import make_image_grid
from degradations.images.resizing import resize_to_height
from train.models.config import HR_HEIGHT
from train.restoration.results import RestoredLine


def draw_explanation(image: np.ndarray, line: RestoredLine) -> np.ndarray:
    """Stack the input, its character boxes, the prior if `line` has one, and the result.

    Args:
        image: The input line, H×W×3 RGB uint8.
        line: Its result. A box is red at confidence 0 and green at confidence 1.

    Returns:
        An RGB uint8 grid of one column, with rows of height `HR_HEIGHT`.
    """
    upscaled = resize_to_height(image, HR_HEIGHT)
    annotated = upscaled.copy()
    for character in line.characters:
        left, top, right, bottom = (round(edge * len(upscaled) / len(image)) for edge in character.box)
        color = (255 * (1 - character.confidence), 200 * character.confidence, 0)
        cv2.rectangle(annotated, (left, top), (right - 1, bottom - 1), color, 2)
    rows = [upscaled, annotated, line.prior, line.image]
    return make_image_grid([[resize_to_height(row, HR_HEIGHT)] for row in rows if row is not None])
