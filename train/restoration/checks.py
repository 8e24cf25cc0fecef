"""Validating the images to restore."""

import cv2
import numpy as np

from degradations.common.errors import InputError
from degradations.images import check_image
from train.layout import find_page_regions

MAX_ASPECT_RATIO = 2000
MAX_OUTPUT_PIXELS = 600_000_000  # an A4 page at 600 dpi, upscaled four times, has 557 million


def to_rgb(image: object) -> np.ndarray:
    """Return `image` as H×W×3 uint8, or raise `InputError` if `check_image` rejects it."""
    pixels = check_image(image)
    if pixels.dtype != np.uint8:
        white = 1 if pixels.dtype.kind == "f" else 65535
        pixels = np.rint(pixels.clip(0, white) * np.float32(255 / white)).astype(np.uint8)
    return (
        np.ascontiguousarray(pixels) if pixels.shape[2:] == (3,) else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    )


def check_output_size(image: np.ndarray, scale: int) -> None:
    """Raise `InputError` if `image`, upscaled by `scale`, would exceed `MAX_OUTPUT_PIXELS`."""
    pixel_count = image.shape[0] * image.shape[1] * scale**2
    if pixel_count > MAX_OUTPUT_PIXELS:
        raise InputError(
            f"At scale {scale} the result would have {pixel_count:,} pixels, over the limit of "
            f"{MAX_OUTPUT_PIXELS:,}. Use a lower --scale."
        )


def check_line(image: np.ndarray, scale: int, known_line: bool) -> None:
    """Raise `InputError` if `image` is too large or too long or, unless it is a `known_line`, is a page."""
    check_output_size(image, scale)
    if image.shape[1] > MAX_ASPECT_RATIO * len(image):
        raise InputError(
            f"The line is {image.shape[1]:,}×{len(image)} pixels, over the aspect ratio limit of "
            f"{MAX_ASPECT_RATIO:,}. Split it."
        )
    if not known_line and find_page_regions(image) is not None:
        raise InputError("This looks like a page, not one line. Restore it with `restore_page`, or --page.")
