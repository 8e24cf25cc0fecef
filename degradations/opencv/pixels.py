"""Noise, JPEG, color jitter and user-defined steps on one image."""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np

from degradations import camera, noise
from degradations.color import make_jitter_matrices, make_noise_matrices
from degradations.custom import apply_custom_step
from degradations.opencv.levels import as_float, as_uint8, clip_levels, count_channels
from degradations.operations import ColorJitter, Custom, GaussianNoise, Jpeg, PoissonNoise, SensorNoise

_MAX_JPEG_SIDE = 65_488  # libjpeg's limit, rounded down to whole blocks
_STRIP_PIXELS = 70_000


def add_gaussian_noise(image: np.ndarray, operation: GaussianNoise, dtype: type = np.float32) -> np.ndarray:
    """Add normal noise and clip_levels, into a new image of `dtype`."""
    channels = 1 if operation.grey else count_channels(image)
    (matrix,) = make_noise_matrices([operation], channels)
    is_mixed = channels == 3 and operation.mixing is not None
    weight = 1.0 if is_mixed else float(matrix[0, 0])
    result: np.ndarray = np.empty(image.shape, dtype)
    for rows, uniform in _iter_uniform_strips(operation.seed, image.shape, channels):
        samples = cv2.LUT(uniform, noise.get_normal_table())
        if is_mixed:
            samples = cv2.transform(samples, matrix)
        _add_noise(image[rows], samples, weight, operation.mean, out=result[rows])
    return result


def add_poisson_noise(image: np.ndarray, operation: PoissonNoise, dtype: type = np.float32) -> np.ndarray:
    """Add Real-ESRGAN's photon noise and clip_levels, into a new image of `dtype`."""
    is_luma = operation.grey and image.ndim == 3
    values = as_uint8(cv2.cvtColor(as_float(image), cv2.COLOR_RGB2GRAY) if is_luma else image)
    table = noise.get_poisson_table(_compute_level_exponent(values)).ravel()
    result: np.ndarray = np.empty(image.shape, dtype)
    for rows, table_indices in _iter_uniform_strips(operation.seed, values.shape, count_channels(values)):
        table_indices >>= 8
        table_indices |= values[rows].astype(np.uint16) << 8
        _add_noise(image[rows], cv2.LUT(table_indices, table), operation.strength, 0, out=result[rows])
    return result


def add_sensor_noise(image: np.ndarray, operation: SensorNoise) -> np.ndarray:
    """Convert `image` to a raw Bayer mosaic, add shot and read noise, and convert it back."""
    (to_raw,), (from_raw,) = camera.make_camera_matrices([operation], count_channels(image))
    margin = camera.MARGIN
    padded = cv2.copyMakeBorder(as_float(image), margin, margin, margin, margin, cv2.BORDER_REFLECT_101)
    sensor_rgb = cv2.transform(camera.to_linear(padded, np), to_raw)
    cell = list(itertools.product(range(2), repeat=2))
    raw = np.empty(sensor_rgb.shape[:2], np.float32)
    for y, x in cell:
        raw[y::2, x::2] = sensor_rgb[y::2, x::2, camera.BAYER[y, x]]
    raw += np.sqrt(operation.shot * raw + operation.read) * make_normal_field(operation.seed, *raw.shape)
    estimates = [cv2.filter2D(raw, -1, kernel) for kernel in camera.DEMOSAIC_KERNELS]
    for (y, x), channel in itertools.product(cell, range(3)):
        sensor_rgb[y::2, x::2, channel] = estimates[camera.DEMOSAIC_KERNEL_INDICES[y, x, channel]][y::2, x::2]
    return camera.to_levels(cv2.transform(sensor_rgb[margin:-margin, margin:-margin], from_raw))


def compress_jpeg(image: np.ndarray, operation: Jpeg) -> np.ndarray:
    """Encode and decode with libjpeg."""
    image = as_uint8(image)
    axis = int(image.shape[1] > image.shape[0])
    if image.shape[axis] > _MAX_JPEG_SIDE:
        parts = np.split(image, [_MAX_JPEG_SIDE], axis)
        return np.concatenate([compress_jpeg(part, operation) for part in parts], axis)
    is_color = image.ndim == 3
    source = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if is_color else image
    _, encoded = cv2.imencode(".jpg", source, [cv2.IMWRITE_JPEG_QUALITY, operation.quality])
    decoded = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB if is_color else cv2.IMREAD_GRAYSCALE)
    if decoded is None:
        raise RuntimeError(f"OpenCV could not compress an image of shape {image.shape} as JPEG.")
    return decoded


def apply_color_jitter(image: np.ndarray, operation: ColorJitter) -> np.ndarray:
    """Apply all three factors at once, and then clip."""
    channels = count_channels(image)
    (matrix,), (mean_weights,) = make_jitter_matrices([operation], channels)
    offset = np.full((channels, 1), mean_weights @ cv2.mean(image)[:channels])
    return clip_levels(cv2.transform(as_float(image), np.hstack([matrix, offset])))


def apply_custom(image: np.ndarray, operation: Custom) -> np.ndarray:
    """Apply a user-defined step."""
    return apply_custom_step(operation.step, operation.seed, np.atleast_3d(image)).reshape(image.shape)


def make_normal_field(seed: int, height: int, width: int) -> np.ndarray:
    """Return `height`×`width` standard normal float32 samples that depend only on `seed`."""
    strips = _iter_uniform_strips(seed, (height, width), 1)
    return np.vstack([cv2.LUT(uniform, noise.get_normal_table()) for _, uniform in strips])


def _iter_uniform_strips(
    seed: int, shape: tuple[int, ...], channels: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the seed's uint16 field in strips of rows, small enough for the arithmetic to stay in cache."""
    height, width = shape[:2]
    pool_slices = np.ndarray((noise.POOL_OFFSET_COUNT, width), np.uint16, noise.get_pool(), strides=(2, 2))
    first, second = noise.compute_row_offsets([seed], channels, height)[:, 0]
    strip_height = max(_STRIP_PIXELS // width, 1)
    for top in range(0, height, strip_height):
        rows = slice(top, top + strip_height)
        planes = pool_slices[first[:, rows]]
        planes ^= pool_slices[second[:, rows]]
        yield rows, cv2.merge(list(planes))


def _compute_level_exponent(values: np.ndarray) -> int:
    """Return ceil(log2(number of distinct `values`))."""
    for sample in values[::8], values:  # a few rows usually reach the maximum already
        histogram = cv2.calcHist([sample.reshape(len(sample), -1)], [0], None, [256], [0, 256])
        if (distinct_count := int(np.count_nonzero(histogram))) > 128:
            break
    return (distinct_count - 1).bit_length()


def _add_noise(image: np.ndarray, samples: np.ndarray, weight: float, mean: float, out: np.ndarray) -> None:
    if samples.ndim < image.ndim:
        samples = cv2.cvtColor(samples, cv2.COLOR_GRAY2RGB)
    if out.dtype == np.uint8:  # OpenCV rounds and clips as it adds
        cv2.addWeighted(as_float(image), 1, samples, weight, mean, dst=out, dtype=cv2.CV_8U)
    else:
        clip_levels(cv2.addWeighted(as_float(image), 1, samples, weight, mean, dst=out))
