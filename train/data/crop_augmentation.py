"""Crop augmentation: the tight, clipped and loose margins of real line crops, and license plate borders."""

from typing import NamedTuple

import cv2
import numpy as np

from train.config import AugmentationConfig

# Margins above and below the text, relative to its height. A negative margin clips the text.
TIGHT_MARGIN_RANGE = (-0.05, 0.1)
CLIPPED_MARGIN_RANGE = (-0.25, -0.05)
LOOSE_MARGIN_RANGE = (0.12, 0.42)
PLATE_MARGIN_RANGE = (0.05, 0.3)
SIDE_MARGIN_RANGE = (-0.03, 0.12)  # left and right of a tight crop, in line heights
CLIPPING_PROBABILITY = 0.12  # for a tight crop
REFLECTION_PROBABILITY = 0.35  # of reflection padding, which imitates the adjacent lines of a page
MAX_ZOOM = 1.7  # more would blur the ground truth
MAX_PLATE_ASPECT_RATIO = 6
MAX_PLATE_SHEAR = 0.6  # vertical offset between the two ends, in line heights
BORDER_DISTANCE_RANGE = (0.6, 0.85)  # from the text's center line, in text heights
BORDER_THICKNESS_RANGE = (2, 7)  # pixels


class AnnotatedLine(NamedTuple):
    """A line image with the annotations that geometric transforms must keep aligned."""

    image: np.ndarray  # H×W×3 uint8
    structure: np.ndarray  # H×W uint8, 0 or 1
    corners: np.ndarray  # N×4: x0, y0, x1, y1 of each character


def augment_crop(
    line: AnnotatedLine, is_sign: bool, config: AugmentationConfig, rng: np.random.Generator
) -> AnnotatedLine:
    """Return `line` with at most one crop augmentation. Its height is unchanged.

    Args:
        line: The whole rendered line.
        is_sign: Whether it has a sign background. Only short lines on one can get a plate border.
        config: Provides the probabilities `framed`, `tight` and `loose`.
        rng: Samples the augmentation and its parameters.
    """
    height, width = line.structure.shape
    if is_sign and width < MAX_PLATE_ASPECT_RATIO * height and rng.random() < config.framed:
        shear = rng.uniform(-1, 1) * MAX_PLATE_SHEAR * height / width
        plate = _crop_to_margins(line, rng.uniform(*PLATE_MARGIN_RANGE, 2), rng, shear=shear)
        return _add_plate_border(plate, rng)
    choice = rng.random()
    if choice < config.tight:
        margins = rng.uniform(*TIGHT_MARGIN_RANGE, 2)
        if rng.random() < CLIPPING_PROBABILITY:
            margins[rng.integers(2)] = rng.uniform(*CLIPPED_MARGIN_RANGE)
        return _crop_to_margins(line, margins, rng, side_margins=rng.uniform(*SIDE_MARGIN_RANGE, 2))
    if choice < config.tight + config.loose:
        return _crop_to_margins(line, rng.uniform(*LOOSE_MARGIN_RANGE, 2), rng)
    return line


def _crop_to_margins(
    line: AnnotatedLine,
    margins: np.ndarray,
    rng: np.random.Generator,
    side_margins: np.ndarray | None = None,
    shear: float = 0,
) -> AnnotatedLine:
    """Shear vertically, then zoom so that the text has the top and bottom `margins`."""
    height, width = line.structure.shape
    corners: np.ndarray = line.corners.astype(float)
    corners[:, 1::2] += shear * corners[:, ::2].mean(1, keepdims=True)
    left, top = corners[:, :2].min(0)
    right, bottom = corners[:, 2:].max(0)
    text_height = bottom - top
    top -= margins[0] * text_height
    bottom += margins[1] * text_height
    zoom = min(height / (bottom - top), MAX_ZOOM)
    top = (top + bottom - height / zoom) / 2
    if side_margins is None:
        left, right = 0, width
    else:
        left = max(left - side_margins[0] * height, 0)
        right = min(right + side_margins[1] * height, width)
    output_size = max(round((right - left) * zoom), height // 4), height
    matrix = zoom * np.array([[1, 0, -left], [shear, 1, -top]])
    matrix[:, 2] += (zoom - 1) / 2  # OpenCV maps pixel centers
    is_reflected = not shear and rng.random() < REFLECTION_PROBABILITY
    image = cv2.warpAffine(
        line.image,
        matrix,
        output_size,
        borderMode=cv2.BORDER_REFLECT if is_reflected else cv2.BORDER_CONSTANT,
        borderValue=cv2.mean(line.image, 1 - line.structure),
    )
    structure = cv2.warpAffine(line.structure, matrix, output_size)
    return AnnotatedLine(image, structure, (corners - [left, top, left, top]) * zoom)


def _add_plate_border(line: AnnotatedLine, rng: np.random.Generator) -> AnnotatedLine:
    """Draw a parallelogram around the text, and fill the outside with a random color."""
    image, structure, corners = line
    if len(corners) < 2 or not structure.any():
        return line
    center_x, center_y = ((corners[:, :2] + corners[:, 2:]) / 2).T
    slope, intercept = np.polyfit(center_x, center_y, 1)
    text_height = (corners[:, 3] - corners[:, 1]).max()
    side_offsets = rng.uniform(0.1, 0.4, 2) * [-text_height, text_height]
    sides = np.array([corners[:, 0].min(), corners[:, 2].max()]) + side_offsets
    above, below = rng.uniform(*BORDER_DISTANCE_RANGE, 2) * text_height
    polygon = np.array([(x, slope * x + intercept + offset) for x in sides for offset in (-above, below)])
    polygon = polygon[[0, 1, 3, 2]].round().astype(np.int32)
    inside = cv2.fillConvexPoly(np.zeros_like(structure), polygon, 1)
    output = np.full_like(image, np.clip(rng.uniform(10, 220) + rng.normal(0, 15, 3), 0, 255))
    cv2.copyTo(image, inside | structure, output)
    thickness = int(rng.integers(*BORDER_THICKNESS_RANGE))
    cv2.polylines(output, [polygon], True, cv2.mean(image, structure), thickness, cv2.LINE_AA)
    return AnnotatedLine(output, structure, corners)
