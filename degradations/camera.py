"""The camera model of sensor noise, for both executors (after Brooks et al., 2019).

It differs from theirs in three ways. The color matrix mixes each channel with luma, and is no real camera's.
There is no overall RGB gain, so noise is that of a full exposure. Highlights are not protected when white
balance is inverted: the same gains are reapplied at once, so they keep their color anyway.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from degradations.color import LUMA
from degradations.operations import SensorNoise

GAMMA = 2.2
MARGIN = 2  # the demosaicing radius; even, so that padding keeps the Bayer phase
BAYER = np.array([[0, 1], [1, 2]])

# Malvar, He and Cutler (2004). Each quadrant is mirrored about its last row and column.
_KERNEL_QUADRANTS = [
    [[0, 0, 0], [0, 0, 0], [0, 0, 8]],  # the color measured here
    [[0, 0, -1], [0, 0, 2], [-1, 2, 4]],  # green at red or blue
    [[0, 0, 0.5], [0, -1, 0], [-1, 4, 5]],  # the color to the left and right of green
    [[0, 0, -1], [0, -1, 4], [0.5, 0, 5]],  # the color above and below green
    [[0, 0, -1.5], [0, 2, 0], [-1.5, 0, 6]],  # red at blue, blue at red
]
DEMOSAIC_KERNELS = np.pad(np.array(_KERNEL_QUADRANTS, np.float32) / 8, ((0, 0), (0, 2), (0, 2)), "reflect")
# The kernel that gives R, G and B at each position of the 2×2 Bayer cell.
DEMOSAIC_KERNEL_INDICES = np.array([[[0, 1, 4], [2, 0, 3]], [[3, 0, 2], [4, 1, 0]]])


def make_camera_matrices(operations: Sequence[SensorNoise], channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Return N×3×C matrices from linear light to raw sensor values, and their N×C×3 inverses."""
    gains = np.array([(o.red_gain, 1, o.blue_gain) for o in operations], np.float32)[..., None]
    crosstalk = np.array([o.crosstalk for o in operations], np.float32)[:, None, None]
    to_raw = ((1 - crosstalk) * np.eye(3, dtype=np.float32) + crosstalk * LUMA) / gains
    from_raw = np.linalg.inv(to_raw)
    if channels == 1:
        return to_raw.sum(2, keepdims=True), LUMA[None] @ from_raw
    return to_raw, from_raw


def to_linear(levels: Any, xp: ModuleType) -> Any:
    """Map `levels` in 0-255 to linear light in 0-1, inverting tone curve and gamma. `xp`: numpy or torch."""
    gamma_encoded = 0.5 - xp.sin(xp.asin((1 - levels * (2 / 255)).clip(-1, 1)) / 3)
    return gamma_encoded.clip(1e-6, 1) ** GAMMA


def to_levels(linear: Any) -> Any:
    """Map `linear` light in 0-1 to levels in 0-255: the inverse of `to_linear`."""
    gamma_encoded = linear.clip(1e-12, 1) ** (1 / GAMMA)
    return gamma_encoded * gamma_encoded * (3 * 255 - 2 * 255 * gamma_encoded)
