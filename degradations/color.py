"""Color arithmetic that both executors share."""

from collections.abc import Sequence

import numpy as np

from degradations.operations import ColorJitter, GaussianNoise

LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def get_luma_weights(channels: int) -> np.ndarray:
    """Return the weights that compute luma from `channels` channels, 3 or 1."""
    return LUMA if channels == 3 else np.ones(1, np.float32)


def mix_to_channels(values: np.ndarray, channels: int) -> np.ndarray:
    """Return `values`, whose last axis has 3 channels or 1, as their luma if `channels` is 1."""
    return (values * LUMA).sum(-1, keepdims=True) if values.shape[-1] > channels else values


def make_jitter_matrices(operations: Sequence[ColorJitter], channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Return N×C×C color matrices, and N×C weights that compute each offset from the mean color."""
    factors = np.array([(o.brightness, o.contrast, o.saturation) for o in operations], np.float32)
    brightness, contrast, saturation = factors.T[..., None, None]
    luma = get_luma_weights(channels)
    saturation_matrix = saturation * np.eye(channels, dtype=np.float32) + (1 - saturation) * luma
    return brightness * contrast * saturation_matrix, (brightness * (1 - contrast) * luma)[:, 0]


def make_noise_matrices(operations: Sequence[GaussianNoise], channels: int) -> np.ndarray:
    """Return N×C×C matrices that map independent standard normal samples to each operation's noise."""
    sigmas = np.array([operation.sigma for operation in operations], np.float32)
    matrices = sigmas[:, None, None] * np.eye(channels, dtype=np.float32)
    for matrix, operation in zip(matrices, operations, strict=True):
        if operation.mixing is not None and not operation.grey:
            mixing = np.multiply(operation.mixing, operation.sigma)
            matrix[:] = mixing if channels == 3 else np.linalg.norm(LUMA @ mixing)
    return matrices
