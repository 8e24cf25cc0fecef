"""Finding rules and underlines in and between lines."""

import cv2
import numpy as np

from train.layout.ink import MIN_INK_CONTRAST, compute_ink_contrast
from train.layout.regions import Region

# Distances are in line heights.
MIN_HORIZONTAL_LENGTH = 2.5  # longer than any stroke, and than most blurred words
VERTICAL_OVERHANG = 0.4  # a vertical rule continues this far above or below the line
VERTICAL_INSET = 0.2  # and may end this far inside the opposite edge
MAX_THICKNESS = 0.4
TEXT_CORE = 0.2  # above and below the centerline; blurred letters merge here into what looks like a rule
MIN_EVENNESS = 0.6  # a rule's minimum contrast over its mean
MIN_SEPARATOR_COVERAGE = 0.8  # of a table's width


def compute_rule_mask(page: np.ndarray, region: Region) -> np.ndarray:
    """Return a uint8 mask of the crop of `region`: 1 on the rules and underlines of `page`, else 0."""
    height, width = region.height, region.width
    margin_x = round(MIN_HORIZONTAL_LENGTH * height / 2)
    margin_y = round(VERTICAL_OVERHANG * height) + 1
    box = -margin_x, -margin_y, width + margin_x, height + margin_y
    contrast = compute_ink_contrast(region.rectify(page, box))
    mask = _find_horizontal_rules(contrast, height)[margin_y:-margin_y, margin_x : margin_x + width]
    mask[round((0.5 - TEXT_CORE) * height) : round((0.5 + TEXT_CORE) * height)] = 0
    return mask | _find_vertical_rules(contrast, height, margin_y)[margin_x : margin_x + width]


def find_vertical_rules(page: np.ndarray, region: Region, start: int, end: int) -> np.ndarray:
    """Return the columns of the crop of `region`, from `start` to `end`, that lie on a vertical rule."""
    margin = round(VERTICAL_OVERHANG * region.height) + 1
    box = start - margin, -margin, end + margin, region.height + margin
    is_rule = _find_vertical_rules(compute_ink_contrast(region.rectify(page, box)), region.height, margin)
    return start + np.flatnonzero(is_rule[margin:-margin])


def has_separator(page: np.ndarray, strip: Region, line_height: float) -> bool:
    """Return whether a rule runs along most of `strip`, in a table whose lines are `line_height` high."""
    mask = _find_horizontal_rules(compute_ink_contrast(strip.rectify(page)), round(line_height))
    return bool(mask.any(0).mean() >= MIN_SEPARATOR_COVERAGE)


def _find_horizontal_rules(contrast: np.ndarray, line_height: int) -> np.ndarray:
    length = round(MIN_HORIZONTAL_LENGTH * line_height) | 1
    contrast = cv2.blur(contrast, (1, 3))  # so that a rule stays even where it steps from row to row
    minimum = cv2.erode(contrast, np.ones((1, length), np.uint8), borderValue=0)
    minimum[minimum < MIN_EVENNESS * cv2.blur(contrast, (length, 1))] = 0
    return _select_thin(cv2.dilate(minimum, np.ones((1, length), np.uint8)), line_height)


def _find_vertical_rules(contrast: np.ndarray, line_height: int, margin: int) -> np.ndarray:
    inset = margin + round(VERTICAL_INSET * line_height)
    contrast = cv2.blur(contrast, (3, 1))
    profile = np.zeros(contrast.shape[1], np.uint8)
    for rows in contrast[:-inset], contrast[inset:]:
        minimum = rows.min(0)
        profile = np.maximum(profile, np.where(minimum >= MIN_EVENNESS * rows.mean(0), minimum, 0))
    return _select_thin(profile[:, None], line_height)[:, 0]


def _select_thin(contrast: np.ndarray, line_height: int) -> np.ndarray:
    """Return a uint8 mask of the ridges of `contrast` that are thin along axis 0."""
    kernel = np.ones((max(round(MAX_THICKNESS * line_height), 7) | 1, 1), np.uint8)
    return (cv2.morphologyEx(contrast, cv2.MORPH_TOPHAT, kernel) >= MIN_INK_CONTRAST).astype(np.uint8)
