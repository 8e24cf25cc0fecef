"""Arranging images in grids."""

from collections.abc import Sequence

import numpy as np

_GRID_GAP = 4


def make_image_grid(rows: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """Return `rows` of uint8 H×W×3 images, of any sizes, as one left-aligned grid on a white background."""
    row_heights = [max(len(image) for image in row) for row in rows]
    height = sum(row_height + _GRID_GAP for row_height in row_heights) - _GRID_GAP
    width = max(sum(image.shape[1] + _GRID_GAP for image in row) for row in rows) - _GRID_GAP
    grid = np.full((height, width, 3), 255, np.uint8)
    top = 0
    for row, row_height in zip(rows, row_heights, strict=True):
        left = 0
        for image in row:
            grid[top : top + len(image), left : left + image.shape[1]] = image
            left += image.shape[1] + _GRID_GAP
        top += row_height + _GRID_GAP
    return grid
