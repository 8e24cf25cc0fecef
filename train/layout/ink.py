"""Separating ink from its background, for dark and for light text."""

import cv2
import numpy as np

MIN_INK_CONTRAST = 16  # gray levels; less is noise or paper grain


def compute_ink_contrast(image: np.ndarray) -> np.ndarray:
    """Return H×W uint8: how far each pixel lies from the background, toward the ink.

    Args:
        image: An RGB or gray uint8 patch that is mostly one background.
    """
    gray = to_gray(image)
    background = np.full_like(gray, np.median(gray[::2, ::2]))
    is_dark_ink = cv2.mean(gray)[0] <= background[0, 0]
    return cv2.subtract(background, gray) if is_dark_ink else cv2.subtract(gray, background)


def binarize_ink(image: np.ndarray) -> np.ndarray:
    """Return H×W uint8, 1 on ink and 0 elsewhere, for a patch as `compute_ink_contrast` takes it."""
    contrast = compute_ink_contrast(image)
    threshold = cv2.threshold(contrast, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[0]
    return cv2.threshold(contrast, max(threshold, MIN_INK_CONTRAST), 1, cv2.THRESH_BINARY)[1]


def to_gray(image: np.ndarray) -> np.ndarray:
    """Return the luma of an RGB image, or a gray image unchanged."""
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
