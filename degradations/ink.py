"""Parameters of ink spread, dropout and binarization, for both executors."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from degradations.kernels import make_gaussian_taps
from degradations.operations import MAX_BLOTCH_SIZE, Dropout

BLOTCH_MARGIN = 3 * MAX_BLOTCH_SIZE + 1  # the largest kernel radius, so that all sizes share a noise field
BLOTCH_EDGE_SLOPE = 4  # the mask rises from 0 to 1 over a quarter of the field's standard deviation
PAPER_STRIDE = 4  # the paper's color is the median of every fourth row and column

THRESHOLD_ITERATIONS = 3  # of Ridler and Calvard's method, which has nearly converged by then
MIN_CONTRAST = 16  # class means closer than this are noise on a blank image
MID_GRAY = 127.5


def make_spread_weights(radii: Sequence[float]) -> np.ndarray:
    """Return N×R blend weights in 0-1, one for each radius and each one-pixel morphology iteration."""
    magnitudes = np.abs(np.array(radii, np.float32))[:, None]
    return (magnitudes - np.arange(np.ceil(magnitudes.max()), dtype=np.float32)).clip(0, 1)


def make_blotch_filters(operations: Sequence[Dropout]) -> tuple[np.ndarray, np.ndarray]:
    """Return N×K separable taps that filter normal noise into blotches, and N offsets that give a mask."""
    taps = make_gaussian_taps([operation.size for operation in operations])
    taps *= BLOTCH_EDGE_SLOPE**0.5 / np.linalg.norm(taps, axis=1, keepdims=True)
    thresholds = [NormalDist().inv_cdf(max(operation.share, 1e-12)) for operation in operations]
    return taps, 0.5 + BLOTCH_EDGE_SLOPE * np.array(thresholds, np.float32)
