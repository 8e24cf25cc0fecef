"""Per-line metrics for validation and evaluation. Images are RGB uint8 of equal size."""

import cv2
import numpy as np
from rapidfuzz.distance import Levenshtein

MAX_PSNR = 100.0  # identical images would make a mean infinite
SSIM_WINDOW = 11
SSIM_SIGMA = 1.5
SSIM_C1 = (0.01 * 255) ** 2
SSIM_C2 = (0.03 * 255) ** 2
MID_GRAY = np.float32(128)


def compute_psnr(image: np.ndarray, target: np.ndarray) -> float:
    """Return the PSNR of `image` against `target` in dB, over all channels, at most `MAX_PSNR`."""
    return min(cv2.PSNR(image, target), MAX_PSNR)


def compute_ssim(image: np.ndarray, target: np.ndarray) -> float:
    """Return the SSIM of `image` against `target`, or NaN if a side is shorter than `SSIM_WINDOW`.

    It equals scikit-image's with Gaussian weights, and is several times faster.
    """
    if min(target.shape[:2]) < SSIM_WINDOW:
        return float("nan")
    inner = (slice(SSIM_WINDOW // 2, -(SSIM_WINDOW // 2)),) * 2

    def compute_local_mean(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values, (SSIM_WINDOW, SSIM_WINDOW), SSIM_SIGMA)[inner]

    x, y = image - MID_GRAY, target - MID_GRAY  # centering keeps the variances accurate in float32
    mean_x, mean_y = compute_local_mean(x), compute_local_mean(y)
    variances = compute_local_mean(x * x + y * y) - mean_x * mean_x - mean_y * mean_y
    covariance = compute_local_mean(x * y) - mean_x * mean_y
    mean_x, mean_y = mean_x + MID_GRAY, mean_y + MID_GRAY
    luminance = (2 * mean_x * mean_y + SSIM_C1) / (mean_x * mean_x + mean_y * mean_y + SSIM_C1)
    return float((luminance * (2 * covariance + SSIM_C2) / (variances + SSIM_C2)).mean())


def compute_character_accuracy(prediction: str, label: str) -> float:
    """Return 1 − (edit distance between `prediction` and `label`) ÷ (the longer length)."""
    return Levenshtein.normalized_similarity(prediction, label)
