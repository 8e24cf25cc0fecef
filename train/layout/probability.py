"""The detector's probability map of an image of any size, computed in tiles that skip blank areas."""

import math
from collections.abc import Iterator
from itertools import pairwise, product

import cv2
import numpy as np

from train.common.ocr import DETECTOR_STRIDE, compute_text_probability

# The unit of this module is the cell, a square of `DETECTOR_STRIDE` detector pixels.
MAX_TILE_CELLS = 32  # per side, without context; bounds the detector's activations at about 400 MB
TILE_CONTEXT_CELLS = 2  # computed beyond each seam and discarded
MIN_CELL_CONTRAST = 12  # gray levels after smoothing; a cell with a smaller range is blank


def compute_probability_map(image: np.ndarray, zoom: float, thread_count: int | None = None) -> np.ndarray:
    """Run the detector on `image` (H×W×3 RGB uint8) resized by `zoom`, using `thread_count` threads.

    Returns:
        The probabilities as uint8, where 255 is 1, at the resized image's resolution.
    """
    resized = resize_by_factor(image, zoom)
    height, width = resized.shape[:2]
    padding = -height % DETECTOR_STRIDE, -width % DETECTOR_STRIDE
    padded = cv2.copyMakeBorder(resized, 0, padding[0], 0, padding[1], cv2.BORDER_REPLICATE)
    probability = np.zeros(padded.shape[:2], np.uint8)
    for rows, columns in _find_content_bands(padded):
        band, output = padded[rows, columns], probability[rows, columns]
        for y_slices, x_slices in product(*map(_split_axis, output.shape)):
            source, valid, target = zip(y_slices, x_slices, strict=True)
            tile_probability = compute_text_probability(band[source], thread_count)
            output[target] = cv2.convertScaleAbs(tile_probability[valid], alpha=255)
    return probability[:height, :width]


def resize_by_factor(image: np.ndarray, zoom: float) -> np.ndarray:
    """Resize both axes by exactly `zoom`. An axis that would vanish is padded first."""
    min_side = math.ceil(1 / zoom)
    if min(image.shape[:2]) < min_side:
        image = cv2.copyMakeBorder(image, 0, min_side, 0, min_side, cv2.BORDER_REPLICATE)
    interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=interpolation)


def find_runs(mask: np.ndarray) -> np.ndarray:
    """Return N×2: the start and the exclusive end of each run of true values in the 1-D `mask`."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _find_content_bands(image: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """Yield the rows and columns of each horizontal band of cells that are not blank, with a margin."""
    smoothed = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    gradient = cv2.morphologyEx(smoothed, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    row_count, column_count = (side // DETECTOR_STRIDE for side in image.shape[:2])
    contrast = gradient.reshape(row_count, DETECTOR_STRIDE // 2, column_count, -1).max(1).max(2)
    has_content = cv2.dilate((contrast >= MIN_CELL_CONTRAST).astype(np.uint8), np.ones((3, 3), np.uint8))
    for start, end in find_runs(has_content.any(1)):
        columns = np.flatnonzero(has_content[start:end].any(0)).tolist()
        yield _to_pixel_slice(start, end), _to_pixel_slice(columns[0], columns[-1] + 1)


def _split_axis(length: int) -> Iterator[tuple[slice, slice, slice]]:
    """Yield each tile's input slice, the slice of its output to keep, and that slice's position."""
    cell_count = length // DETECTOR_STRIDE
    tile_count = max(1, math.ceil((cell_count - 2 * TILE_CONTEXT_CELLS) / MAX_TILE_CELLS))
    for start, end in pairwise(np.linspace(0, cell_count, tile_count + 1).round().astype(int)):
        context_start = max(start - TILE_CONTEXT_CELLS, 0)
        yield (
            _to_pixel_slice(context_start, end + TILE_CONTEXT_CELLS),
            _to_pixel_slice(start - context_start, end - context_start),
            _to_pixel_slice(start, end),
        )


def _to_pixel_slice(start_cell: int, end_cell: int) -> slice:
    return slice(start_cell * DETECTOR_STRIDE, end_cell * DETECTOR_STRIDE)
