"""Content other than the labeled text. None of it is in the structure mask."""

from random import Random

import cv2
import numpy as np

from synth.compositing.pixels import blend_layer, get_line_scale, scale_alpha, scale_length
from synth.layout import TextMask

_CLEARANCE = 4  # the min distance from the text, in reference pixels
_STAMP_COLORS = ((225, 50, 70), (235, 80, 110), (215, 60, 50), (80, 90, 200))


def add_adjacent_lines(alpha: np.ndarray, mask: TextMask, rng: Random) -> None:
    """Add to `alpha` the bottom of a line above and the top of a line below, too little of either to read."""
    top, bottom = mask.row_range
    max_rows = (bottom - top) // 5
    gap = scale_length(rng.randint(_CLEARANCE, 16), get_line_scale(alpha))
    if (row_count := min(top - gap, max_rows)) > 0 and rng.random() < 0.7:
        alpha[:row_count] = np.roll(mask.coverage[bottom - row_count : bottom], rng.randrange(4096), axis=1)
    if (row_count := min(len(alpha) - bottom - gap, max_rows)) > 0 and rng.random() < 0.7:
        alpha[-row_count:] = np.roll(mask.coverage[top : top + row_count], rng.randrange(4096), axis=1)


def add_rules(alpha: np.ndarray, mask: TextMask, thickness: int, rng: Random) -> None:
    """Add to `alpha` table rules or a sign's border, `thickness` pixels wide and clear of the text."""
    top, bottom = mask.row_range
    height, width = alpha.shape
    scale = get_line_scale(alpha)
    opacity = rng.randint(110, 255)
    clearance = scale_length(_CLEARANCE, scale)
    dash_length = rng.choice((width, width, width, scale_length(8, scale), scale_length(20, scale)))
    is_dash = np.arange(width) // dash_length % 2 == 0
    for start, end, probability in ((0, top - clearance, 0.4), (bottom + clearance, height, 0.8)):
        if end - start >= thickness and rng.random() < probability:
            y = rng.randint(start, end - thickness)
            alpha[y : y + thickness, is_dash] = opacity
    left, _, text_width, _ = cv2.boundingRect(mask.coverage)
    for start, end in ((0, left - 3 * clearance), (left + text_width + 3 * clearance, width)):
        # Beside text that fills the height, a vertical rule would be read as a letter.
        if end - start >= thickness and bottom - top < 0.8 * height and rng.random() < 0.4:
            x = rng.randint(start, end - thickness)
            alpha[:, x : x + thickness] = opacity


def add_specks(image: np.ndarray, density: float, rng: Random) -> None:
    """Add dust specks, smaller and fainter than a period. `density` is their count per H×H square."""
    height, width = image.shape[:2]
    scale = get_line_scale(image)
    for _ in range(round(density * width / height)):
        x, y = rng.randrange(width), rng.randrange(height)
        row_count = scale_length(rng.randint(1, 3), scale)
        column_count = scale_length(rng.randint(1, 3), scale)
        speck = image[y : y + row_count, x : x + column_count]
        cv2.convertScaleAbs(speck, speck, rng.uniform(0.5, 0.9))


def add_stamp(image: np.ndarray, opacity: float, rng: Random) -> None:
    """Add part of an oval stamp, with random strokes in place of its text. `opacity` is from 0 to 1."""
    scale = get_line_scale(image)
    radius_x = scale_length(rng.randint(140, 330), scale)
    radius_y = scale_length(rng.randint(110, 220), scale)
    half_width = radius_x + scale_length(12, scale)
    inset = scale_length(45, scale)
    jitter = scale_length(20, scale)
    center_x = rng.randrange(image.shape[1])
    center_y = len(image) // 2 + rng.choice((-1, 1)) * rng.randint(radius_y // 2, radius_y)
    region = image[:, max(center_x - half_width, 0) : center_x + half_width]
    center = min(center_x, half_width), center_y
    alpha = np.zeros(region.shape[:2], np.uint8)
    ring_thickness = scale_length(rng.randint(5, 10), scale)
    cv2.ellipse(alpha, center, (radius_x, radius_y), 0, 0, 360, 255, ring_thickness, cv2.LINE_AA)
    for x, y in cv2.ellipse2Poly(center, (radius_x - inset, radius_y - inset), 0, 0, 360, 6):
        if not -jitter <= y <= len(image) + jitter:
            continue
        start, end = ((x + rng.randint(-jitter, jitter), y + rng.randint(-jitter, jitter)) for _ in range(2))
        cv2.line(alpha, start, end, rng.randint(120, 230), scale_length(2, scale), cv2.LINE_AA)
    blend_layer(region, scale_alpha(alpha, opacity), rng.choice(_STAMP_COLORS))


def make_show_through(mask: TextMask, opacity: float, rng: Random) -> np.ndarray:
    """Return the alpha of text on the reverse side: `mask` mirrored, blurred and scaled by `opacity`."""
    mirrored = np.roll(cv2.flip(mask.coverage, 1), rng.randrange(len(mask.coverage)), axis=0)
    kernel_size = scale_length(9, get_line_scale(mirrored))
    return scale_alpha(cv2.blur(mirrored, (kernel_size, kernel_size)), opacity)
