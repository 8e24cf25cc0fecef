"""The executor's working format: H×W×3 or H×W levels in 0-255, as float32 or uint8."""

import cv2
import numpy as np


def to_working_format(image: np.ndarray) -> np.ndarray:
    """Return `image`, which `check_image` accepts, in the working format. They may share memory."""
    image = image[..., 0] if image.shape[2:] == (1,) else image
    if image.dtype == np.uint8:
        return np.ascontiguousarray(image)
    levels = image.astype(np.float32, order="C")
    return clip_levels(np.multiply(levels, 255 / _get_white_level(image.dtype), out=levels))


def from_working_format(levels: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Return `levels` as a new array with the dtype, range and channel axis of `like`."""
    if like.dtype == np.uint8:
        image = levels.copy() if levels.dtype == np.uint8 else as_uint8(levels)
    else:
        image = as_float(levels).clip(0, 255) / np.float32(255 / _get_white_level(like.dtype))
        image = (image if like.dtype.kind == "f" else np.rint(image)).astype(like.dtype, copy=False)
    return image.reshape(*levels.shape[:2], *like.shape[2:])


def as_float(levels: np.ndarray) -> np.ndarray:
    """Return `levels` as float32, without a copy if they already are."""
    return levels.astype(np.float32, copy=False)


def as_uint8(levels: np.ndarray) -> np.ndarray:
    """Return `levels` rounded and clipped to uint8."""
    if levels.dtype == np.uint8:
        return levels
    # OpenCV's fast rounding takes absolute values, so negative values are zeroed first.
    return cv2.convertScaleAbs(cv2.threshold(levels, 0, 0, cv2.THRESH_TOZERO)[1])


def clip_levels(levels: np.ndarray) -> np.ndarray:
    """Clip `levels` to 0-255 in place, and return them."""
    return levels.clip(0, 255, out=levels)


def count_channels(levels: np.ndarray) -> int:
    """Return the number of channels of `levels`: 3 or 1."""
    return 3 if levels.ndim == 3 else 1


def _get_white_level(dtype: np.dtype) -> int:
    return 1 if dtype.kind == "f" else np.iinfo(dtype).max
