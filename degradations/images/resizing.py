"""Resizing images, and detecting grayscale ones."""

import cv2
import numpy as np


def is_grayscale(image: np.ndarray) -> bool:
    """Return whether the three channels of the H×W×3 `image` are equal."""
    red, green, blue = cv2.split(image)
    return np.array_equal(red, green) and np.array_equal(green, blue)


def resize_image(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return `image` at `height`×`width`: bicubic to upscale, area to downscale, and itself if equal."""
    if image.shape[:2] == (height, width):
        return image
    is_smaller = height * width < image.shape[0] * image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if is_smaller else cv2.INTER_CUBIC)


def resize_to_height(image: np.ndarray, height: int) -> np.ndarray:
    """Return `image` resized by `resize_image` to `height`, with its aspect ratio kept."""
    return resize_image(image, height, max(1, round(image.shape[1] * height / image.shape[0])))
