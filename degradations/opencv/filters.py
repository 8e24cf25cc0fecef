"""Blurring, sharpening and resizing one image."""

import functools
import operator

import cv2
import numpy as np

from degradations.kernels import MIN_SIGMA, make_gaussian_taps, make_kernel
from degradations.opencv.levels import as_float, clip_levels
from degradations.operations import Blur, Filter, Resize, Sharpen

# The maximum error from approximating a kernel, on any image, in 8-bit levels.
MAX_BLUR_ERROR = 2
# Costs are in units of the time that `filter2D` spends on one weight.
_SEPARABLE_COST = 1.5  # of each weight in a pass's row and column
_FOURIER_COST = 180
_MAX_DIRECT_WEIGHTS = 129  # with more, `filter2D` uses an FFT that is slower than ours
_MAX_FOURIER_PIXELS = 1_000_000  # above this, its tiled FFT is faster because it stays in cache

_INTERPOLATIONS = {
    "area": cv2.INTER_AREA,
    "linear": cv2.INTER_LINEAR,
    "cubic": cv2.INTER_CUBIC,
    "lanczos": cv2.INTER_LANCZOS4,
}


def apply_filter(image: np.ndarray, operation: Filter) -> np.ndarray:
    """Filter `image` by the cheapest method for the trimmed kernel: separable, direct or FFT."""
    tolerance = MAX_BLUR_ERROR / 255
    if (
        isinstance(operation, Blur)
        and operation.shape == "gaussian"
        and operation.sigma_x == operation.sigma_y
    ):
        taps = _make_isotropic_taps(operation, tolerance / 2)  # avoids building the 2-D kernel
        return cv2.sepFilter2D(image, cv2.CV_32F, taps, taps) if len(taps) > 1 else image
    kernel = _trim_kernel(make_kernel(operation), tolerance / 2)
    if kernel.size == 1:
        return image
    column = kernel.sum(1)
    row = kernel.sum(0)
    if np.abs(column[:, None] * row - kernel).sum() <= tolerance:  # true of axis-aligned kernels
        return cv2.sepFilter2D(image, cv2.CV_32F, (row + row[::-1]) / 2, (column + column[::-1]) / 2)
    is_small = kernel.size <= _MAX_DIRECT_WEIGHTS
    max_passes = (kernel.size if is_small else _FOURIER_COST) / (_SEPARABLE_COST * sum(kernel.shape))
    if max_passes >= 2 and len(passes := _decompose_kernel(kernel, tolerance)) <= max_passes:
        images = (cv2.sepFilter2D(image, cv2.CV_32F, row, column) for column, row in passes)
        return functools.reduce(operator.iadd, images)
    return cv2.filter2D(as_float(image), -1, kernel) if is_small else _filter_with_fft(image, kernel)


def sharpen_image(image: np.ndarray, operation: Sharpen) -> np.ndarray:
    """Apply an unsharp mask."""
    image = as_float(image)
    taps = make_gaussian_taps([operation.sigma])[0]
    detail = image - cv2.sepFilter2D(image, -1, taps, taps)
    change = clip_levels(image + operation.amount * detail) - image
    if operation.threshold > 0:
        change *= cv2.sepFilter2D(as_float(np.abs(detail) > operation.threshold), -1, taps, taps)
    return image + change


def apply_resize(image: np.ndarray, operation: Resize) -> np.ndarray:
    """Resize with pixel centers aligned. `area` is the exact mean, when upscaling too."""
    image = as_float(image)
    height, width = image.shape[:2]
    if operation.method != "area" or (operation.height <= height and operation.width <= width):
        interpolation = _INTERPOLATIONS[operation.method]
        return cv2.resize(image, (operation.width, operation.height), interpolation=interpolation)
    if operation.height < height or operation.width < width:  # OpenCV averages only if neither axis grows
        height, width = min(operation.height, height), min(operation.width, width)
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    # Given exact factors, rounding makes OpenCV repeat the wrong pixel where old and new edges coincide.
    fy, fx = operation.height / height * (1 - 1e-12), operation.width / width * (1 - 1e-12)
    return cv2.resize(image, None, fx=fx, fy=fy, interpolation=cv2.INTER_AREA)


def _filter_with_fft(image: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    top, left = kernel.shape[0] // 2, kernel.shape[1] // 2
    size = cv2.getOptimalDFTSize(height + 2 * top), 2 * cv2.getOptimalDFTSize((width + 1) // 2 + left)
    if size[0] * size[1] > _MAX_FOURIER_PIXELS:
        return cv2.filter2D(as_float(image), -1, kernel)
    response = np.zeros(size, np.float32)
    response[: kernel.shape[0], : kernel.shape[1]] = kernel / response.size
    cv2.dft(response, response, nonzeroRows=len(kernel))
    borders = top, size[0] - height - top, left, size[1] - width - left
    planes = []
    for plane in cv2.split(image):
        plane = as_float(cv2.copyMakeBorder(plane, *borders, cv2.BORDER_REFLECT_101))
        cv2.mulSpectrums(cv2.dft(plane, plane), response, 0, plane, conjB=True)
        planes.append(cv2.idft(plane, plane, cv2.DFT_REAL_OUTPUT)[:height, :width])
    return cv2.merge(planes)


def _make_isotropic_taps(operation: Blur, tolerance: float) -> np.ndarray:
    """Return the 1-D taps of an isotropic Gaussian, trimmed as by `_trim_kernel`."""
    taps = cv2.getGaussianKernel(operation.size, max(operation.sigma_x, MIN_SIGMA)).ravel()
    trim_count = taps.cumsum().searchsorted(tolerance / 4)
    kept = taps[trim_count : len(taps) - trim_count]
    return kept / kept.sum()


def _trim_kernel(kernel: np.ndarray, tolerance: float) -> np.ndarray:
    """Drop outer rows and columns that together weigh less than `tolerance`."""
    weights = np.abs(kernel)
    top, left = (weights.sum(axis).cumsum().searchsorted(tolerance / 4) for axis in (1, 0))
    kept = kernel[top : len(kernel) - top, left : len(kernel) - left]
    return kept / kept.sum()


def _decompose_kernel(kernel: np.ndarray, tolerance: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the fewest column and row filters whose products sum to the kernel, within `tolerance`.

    They are made exactly symmetric or antisymmetric, for which OpenCV has a faster code path.
    """
    left, singular_values, rows = np.linalg.svd(kernel, full_matrices=False)
    columns = (left * singular_values).T
    sums = np.cumsum(columns[:, :, None] * rows[:, None, :], axis=0)
    totals = sums.sum((1, 2))
    errors = np.abs(sums - kernel * totals[:, None, None]).sum((1, 2))
    rank = int(np.argmax(errors <= tolerance * totals)) + 1
    return list(zip((columns[:rank] / totals[rank - 1]).round(7), rows[:rank].round(7), strict=True))
