"""Joining the CTC outputs of a line's windows."""

from collections.abc import Iterable, Sequence
from itertools import islice, pairwise

import numpy as np

from train.backends import Arrays
from train.decoding import STEPS_PER_HEIGHT
from train.models.alphabet import UNKNOWN
from train.restoration.windows import Window

SEAM_SEARCH_STEPS = 2  # on each side of the middle of two windows' overlap

Steps = tuple[np.ndarray, np.ndarray]  # probabilities and classes, as CTC steps × ranked candidates


def merge_steps(windows: Sequence[Window], outputs: Iterable[Arrays]) -> Steps:
    """Join the CTC steps of a line's windows, each pair at a step where both predict the blank.

    Args:
        windows: The line's windows.
        outputs: Yields each window's `probabilities` and `candidates`. Further items are left unconsumed.

    Returns:
        The line's probabilities and classes, as steps × candidates.
    """
    parts = list(islice(outputs, len(windows)))
    starts = [window.start * STEPS_PER_HEIGHT // len(window.lr) for window in windows]
    blanks = [(part["probabilities"] * (part["candidates"] == UNKNOWN)).sum(1) for part in parts]
    seams = [0]
    for (left_start, left), (right_start, right) in pairwise(zip(starts, blanks, strict=True)):
        middle = (right_start + left_start + len(left)) // 2
        steps = np.arange(middle - SEAM_SEARCH_STEPS, middle + SEAM_SEARCH_STEPS + 1)
        seams.append(int(steps[(left[steps - left_start] * right[steps - right_start]).argmax()]))
    seams.append(starts[-1] + len(blanks[-1]))
    slices = [
        slice(first - start, last - start)
        for start, (first, last) in zip(starts, pairwise(seams), strict=True)
    ]
    probabilities, classes = (
        np.concatenate([part[name][rows] for part, rows in zip(parts, slices, strict=True)])
        for name in ("probabilities", "candidates")
    )
    return probabilities, classes
