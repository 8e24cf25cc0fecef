"""The defects of typewriters, carbon copies and letterpress: uneven strikes, ink spread and underlines."""

import cv2
import numpy as np

from train.data.crops import Example

DOWNSCALE = 2  # the ink is blurred anyway, so it is simulated at half size
# Ranges, in pixels of that size where they are lengths.
INK_BLUR_SIGMA = (0.5, 2.2)  # with a gain above 1, it thickens strokes and fills counters
LOG_GAIN = (-0.1, 0.9)
STRIKE_DEVIATION = (0.05, 0.5)  # of the logarithm of each character's gain
RIBBON_DEVIATION = (0, 0.35)  # of the ink's texture
RIBBON_CELL_SIZE = (2, 9)
PAPER_LEVEL = (110, 255)
INK_OPACITY = (0.45, 1)
UNDERLINE_PROBABILITY = 0.12
UNDERLINE_OFFSET = (-1, 9)  # below the baseline
UNDERLINE_THICKNESS = (2, 5)


def simulate_print_wear(image: np.ndarray, example: Example, rng: np.random.Generator) -> np.ndarray:
    """Return `image` as worn gray print on paper.

    Args:
        image: The leading columns of `example.hr`, H×W×3 uint8.
        example: Provides the structure mask and the character boxes.
        rng: The source of the defects' strengths.
    """
    assert example.structure is not None
    assert example.boxes is not None
    structure = example.structure[:, : image.shape[1]]
    if not len(example.boxes) or not structure.any():
        return image
    gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    background = cv2.mean(gray, 1 - structure)[0]
    contrast = cv2.mean(gray, structure)[0] - background
    if abs(contrast) < 1:
        return image
    small = cv2.resize(gray, None, fx=1 / DOWNSCALE, fy=1 / DOWNSCALE, interpolation=cv2.INTER_AREA)
    ink = ((small.astype(np.float32) - background) / contrast).clip(0, 1)
    height, width = ink.shape
    boxes = example.boxes * height
    if rng.random() < UNDERLINE_PROBABILITY:
        top = max(0, int(np.median(boxes[:, 1] + boxes[:, 3] / 2) + rng.uniform(*UNDERLINE_OFFSET)))
        ink[top : top + rng.integers(*UNDERLINE_THICKNESS)] = 1

    strikes = np.exp(rng.uniform(*LOG_GAIN) + rng.normal(0, rng.uniform(*STRIKE_DEVIATION), len(boxes)))
    nearest_character = ((boxes[1:, 0] + boxes[:-1, 0]) / 2).searchsorted(np.arange(width))
    cell_counts = np.array(ink.shape) // rng.integers(*RIBBON_CELL_SIZE) + 1
    ribbon = cv2.resize(rng.standard_normal(cell_counts, np.float32), (width, height))
    ink = cv2.GaussianBlur(ink, (0, 0), rng.uniform(*INK_BLUR_SIGMA))
    ink *= strikes[nearest_character].astype(np.float32) * (1 + rng.uniform(*RIBBON_DEVIATION) * ribbon)
    printed = rng.uniform(*PAPER_LEVEL) * (1 - rng.uniform(*INK_OPACITY) * ink.clip(0, 1))
    return cv2.cvtColor(cv2.resize(printed.astype(np.uint8), gray.shape[::-1]), cv2.COLOR_GRAY2RGB)
