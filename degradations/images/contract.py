"""Validation of images in memory."""

import os

import numpy as np

from degradations.common.errors import InputError

# Cubic resizing and half precision leave floats slightly outside 0-1; 0-255 and ±1 are far outside.
FLOAT_TOLERANCE = 0.25


def check_image(image: object) -> np.ndarray:
    """Return `image` after validating it.

    Args:
        image: RGB (H×W×3) or grayscale (H×W, H×W×1), as uint8, uint16, or floats in 0-1.

    Raises:
        InputError: For any other type, shape, dtype or range.
    """
    if isinstance(image, str | os.PathLike):
        raise InputError(
            f"Expected an array, got the path {image}. Load it with degradations.images.read_image(path)."
        )
    if not isinstance(image, np.ndarray):
        raise InputError(
            f"Expected a NumPy array, got {type(image).__name__}. Convert a Pillow image with "
            "numpy.asarray(image); pass tensors to degradations.batch."
        )
    if image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,)) or image.size == 0:
        raise InputError(
            f"The image has shape {image.shape}. It must be H×W×3 (RGB), H×W×1 or H×W, and not empty: "
            "put channels last and drop any alpha channel."
        )
    if image.dtype.kind == "f":
        check_float_range(image.min(), image.max())
    elif image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"The image has dtype {image.dtype}. Convert it to uint8, uint16 or floats in 0-1.")
    return image


def check_float_range(low: float, high: float) -> None:
    """Raise `InputError` unless a float image's minimum `low` and maximum `high` are close to 0-1."""
    if not (low >= -FLOAT_TOLERANCE and high <= 1 + FLOAT_TOLERANCE):
        raise InputError(
            f"A float image must be in the range 0-1, got {low:g} to {high:g}. "
            "Divide values in 0-255 by 255, undo any normalization, and remove NaNs."
        )
