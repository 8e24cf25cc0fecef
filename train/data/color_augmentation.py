"""Color augmentation: appearances of real lines that the renderer's minimum contrast excludes."""

from collections.abc import Callable

import cv2
import numpy as np

from train.config import AugmentationConfig

FADING_PROBABILITY = 0.4
MIN_FADED_STRENGTH = 0.15  # relative to black
BINARIZATION_PROBABILITY = 0.5
WHITE_CLIP_RANGE = (0.03, 0.2)  # the fraction of the text's contrast that a scanner clips to white
THRESHOLD_RANGE = (0.3, 0.65)
GRAIN_STRENGTH_RANGE = (0.05, 0.25)
GRAIN_SIZE_RANGE = (3, 9)  # pixels

COLOR_ROTATION_GAIN_RANGE = (0.4, 1)
DIMMED_CONTRAST_RANGE = (0.2, 0.55)  # low light or haze
DIMMED_BRIGHTNESS_RANGE = (0.25, 1)

MIN_TEXT_COLOR_DISTANCE = 65  # in RGB from the mean background; nearer colors vanish under noise
TEXTURE_PROBABILITY = 0.75
TWO_BACKGROUNDS_PROBABILITY = 0.2
TEXTURE_LUMA_STD_RANGE = (4, 45)
TEXTURE_CHROMA_RATIO = 0.3  # hue varies less than luma, as in photographs
TEXTURE_SIZE_RANGE = (14, 160)  # pixels, from a stroke's width to a character's

STAMP_COLORS = ((0.9, 0.15, 0.2), (0.95, 0.3, 0.4), (0.85, 0.1, 0.1), (0.25, 0.3, 0.85))
STAMP_OPACITY_RANGE = (0.35, 1)
STAMP_DILATION_RANGE = (1, 10)  # kernel size in pixels: a stamp is often bolder than the print


def augment_colors(
    image: np.ndarray, structure: np.ndarray, config: AugmentationConfig, rng: np.random.Generator
) -> np.ndarray:
    """Return `image` with at most one color augmentation.

    Args:
        image: H×W×3 uint8.
        structure: Its text mask, H×W uint8, 0 or 1. An image without text is returned unchanged.
        config: The probability of each augmentation.
        rng: Samples the augmentation and its parameters.
    """
    probabilities: dict[Callable[..., np.ndarray], float] = {
        _simulate_scan: config.scanned,
        _rotate_colors: config.recoloured,
        _add_stamp: config.stamped,
        _convert_to_grayscale: config.grey,
        _replace_colors: config.repainted,
        _reduce_contrast: config.dimmed,
    }
    choice = int(np.cumsum(list(probabilities.values())).searchsorted(rng.random(), "right"))
    if choice == len(probabilities) or not structure.any():
        return image
    return list(probabilities)[choice](image, structure, rng)


def _simulate_scan(image: np.ndarray, structure: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return dark text on paper clipped to white, often binarized or faded, as on receipts."""
    gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    background_level = cv2.mean(gray, 1 - structure)[0]
    contrast = cv2.mean(gray, structure)[0] - background_level
    divisor = np.copysign(max(abs(contrast), 1), contrast).item()
    darkness: np.ndarray = (gray.astype(np.float32) - background_level) / divisor
    if rng.random() < BINARIZATION_PROBABILITY:
        grid_shape = np.array(gray.shape) // rng.integers(*GRAIN_SIZE_RANGE) + 1
        grain = cv2.resize(rng.standard_normal(grid_shape, np.float32), gray.shape[::-1])
        darkness = cv2.blur(darkness, (3, 3)) * (1 + rng.uniform(*GRAIN_STRENGTH_RANGE) * grain)
        darkness = 0.5 + 4 * (darkness - rng.uniform(*THRESHOLD_RANGE))  # steep, but still anti-aliased
    else:
        white_clip = rng.uniform(*WHITE_CLIP_RANGE)
        darkness = (darkness - white_clip) / (1 - white_clip)
    is_faded = rng.random() < FADING_PROBABILITY
    strength = MIN_FADED_STRENGTH ** rng.random() if is_faded else rng.uniform(0.7, 1)
    return cv2.cvtColor((255.5 - 255 * strength * darkness.clip(0, 1)).astype(np.uint8), cv2.COLOR_GRAY2RGB)


def _rotate_colors(image: np.ndarray, _structure: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Apply a random orthogonal transform in RGB, which turns luma contrast into hue contrast."""
    matrix = np.linalg.qr(rng.normal(size=(3, 3)))[0] * rng.choice([-1, 1], 3)
    matrix = matrix * rng.uniform(*COLOR_ROTATION_GAIN_RANGE)
    offset = rng.uniform(30, 225, 3) - matrix @ cv2.mean(image)[:3]
    return cv2.transform(image, np.column_stack([matrix, offset]))


def _add_stamp(image: np.ndarray, structure: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Overprint a rotated, dilated copy of the line's own text mask in a second color."""
    height, width = structure.shape
    center = rng.uniform(0, width), rng.uniform(0, height)
    matrix = cv2.getRotationMatrix2D(center, rng.uniform(15, 345), rng.uniform(0.6, 1.3))
    color = np.array(STAMP_COLORS[rng.integers(len(STAMP_COLORS))])
    absorption = (1 - color) * rng.uniform(*STAMP_OPACITY_RANGE)
    kernel_size = int(rng.integers(*STAMP_DILATION_RANGE))
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (kernel_size, kernel_size))
    stamp = cv2.blur(cv2.dilate(cv2.warpAffine(structure * 255, matrix, (width, height)), kernel), (3, 3))
    transmittance = cv2.transform(
        cv2.cvtColor(stamp, cv2.COLOR_GRAY2RGB), np.column_stack([np.diag(-absorption), np.full(3, 255.0)])
    )
    return cv2.multiply(image, transmittance, scale=1 / 255)


def _replace_colors(_image: np.ndarray, structure: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Composite the text in a random color on a new background, whose texture may have more contrast."""
    background = _sample_background(structure.shape, rng)
    if rng.random() < TWO_BACKGROUNDS_PROBABILITY:
        edge = _sample_smooth_noise(structure.shape, TEXTURE_SIZE_RANGE[1], 1, rng) * rng.uniform(2, 30)
        background = _blend(background, _sample_background(structure.shape, rng), (edge + 0.5).clip(0, 1))
    background_mean = cv2.mean(background)[:3]
    color = rng.uniform(0, 255, 3)
    while np.linalg.norm(color - background_mean) < MIN_TEXT_COLOR_DISTANCE:
        color = rng.uniform(0, 255, 3)
    coverage = cv2.GaussianBlur(structure.astype(np.float32), (3, 3), 0.55)  # restores anti-aliasing
    return _blend(background, cv2.add(np.zeros_like(background), (*color, 0)), coverage)


def _sample_background(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    color = rng.uniform(0, 255, 3)
    if rng.random() > TEXTURE_PROBABILITY:
        return np.full((*shape, 3), color, np.uint8)
    min_log_size, max_log_size = np.log(TEXTURE_SIZE_RANGE)
    sizes = np.exp(rng.uniform(min_log_size, max_log_size, 2))
    first, second = (_sample_smooth_noise(shape, size, 3, rng) for size in sizes)
    noise = cv2.addWeighted(first, 0.7, second, 0.7, 0)  # keeps a standard deviation of about 1
    luma_std = rng.uniform(*TEXTURE_LUMA_STD_RANGE)
    mixing = luma_std * ([1, 0, 0] + TEXTURE_CHROMA_RATIO * rng.normal(size=(3, 3)) * rng.random())
    mean = color + rng.uniform(0, 0.8) * (rng.uniform(20, 235) - color)  # desaturated toward a gray
    return cv2.transform(noise, np.column_stack([mixing, mean])).clip(0, 255).astype(np.uint8)


def _sample_smooth_noise(
    shape: tuple[int, ...], size: float, channels: int, rng: np.random.Generator
) -> np.ndarray:
    """Return anisotropic noise with features of about `size` pixels and a standard deviation of about 1."""
    grid_shape = (shape / (size * rng.uniform(0.5, 2, 2))).astype(int) + 2
    noise = rng.standard_normal((*grid_shape, channels), np.float32)
    return cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _blend(background: np.ndarray, foreground: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    return cv2.blendLinear(background, foreground, 1 - opacity, opacity)


def _reduce_contrast(image: np.ndarray, _structure: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    contrast = rng.uniform(*DIMMED_CONTRAST_RANGE)
    brightness = rng.uniform(*DIMMED_BRIGHTNESS_RANGE)
    offset = np.array(cv2.mean(image)[:3]) * (brightness - contrast)
    return cv2.transform(image, np.column_stack([contrast * np.eye(3), offset]))


def _convert_to_grayscale(image: np.ndarray, *_: object) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
