"""Setting the upright characters of a vertical Chinese or Japanese column side by side."""

from itertools import pairwise

import numpy as np

from train.layout.crops import LineCrop, Segment, assemble_segments
from train.layout.ink import binarize_ink, compute_ink_contrast
from train.layout.regions import Region

# Distances are in character sizes.
PROFILE_SAMPLES = 16  # per character size
CHARACTER_PITCHES = np.linspace(0.85, 1.75, 13)
PITCH_DEVIATION_COST = 6  # per squared relative deviation, against 1 for a cut through average ink
CHARACTER_ADVANCE = 1.15
COLUMN_LINE_HEIGHT = 1.35
MIN_COLUMN_INK = 0.2  # of the maximum, for a position across the column to count as within its characters
MAX_MARK_SIZE = 0.45  # of a comma or period, and across a bracket
MIN_DASH_LENGTH, MAX_DASH_WIDTH = 0.8, 0.3
MIN_MARK_OFFSET = 0.17  # from the cell's center; 一 and ・ are centered


def crop_column(page: np.ndarray, region: Region) -> LineCrop:
    """Cut `region`, a column that runs down the RGB `page`, at its characters and lay them out as a line."""
    strip = region.rectify(page)
    contrast = compute_ink_contrast(strip).astype(np.float32)
    across = contrast.mean(1)
    inked_rows = np.flatnonzero(across - across.min() >= MIN_COLUMN_INK * np.ptp(across))
    ink_top, ink_bottom = inked_rows[0], inked_rows[-1] + 1
    size = max(float(ink_bottom - ink_top), region.height / 2)
    advance = round(CHARACTER_ADVANCE * size)
    line_height = round(COLUMN_LINE_HEIGHT * size)
    top = round((ink_top + ink_bottom - advance) / 2)
    ink = binarize_ink(strip)

    segments = []
    left = (line_height - advance) // 2
    for start, end in pairwise(_find_cuts(contrast[ink_top:ink_bottom].mean(0), size)):
        length = max(1, min(end - start, line_height))
        start += (end - start - length) // 2
        box = np.array([start, top, start + length, top + advance])
        segments.append(_create_segment(region, ink, box, size, left, line_height))
        left += max(advance, segments[-1].width)
    return LineCrop(region, assemble_segments(page, segments, strip, line_height), segments, is_vertical=True)


def _create_segment(
    region: Region, ink: np.ndarray, box: np.ndarray, size: float, left: int, line_height: int
) -> Segment:
    """Place the cell `box` of the column at `left` in the line. Punctuation takes its horizontal form."""
    x0, y0, x1, y1 = box.clip(0)
    points = np.argwhere(ink[y0:y1, x0:x1])[:, ::-1] + [x0 + 0.5, y0 + 0.5]
    is_rotated = is_stop = False
    if len(points):
        length, width = (np.ptp(points, axis=0) + 1) / size
        along, across = (points.mean(0) - box.reshape(2, 2).mean(0)) / size
        is_stop = max(length, width) < MAX_MARK_SIZE and across < -MIN_MARK_OFFSET
        is_bracket = length < MAX_MARK_SIZE and abs(along) > MIN_MARK_OFFSET
        is_rotated = not is_stop and (is_bracket or (length > MIN_DASH_LENGTH and width < MAX_DASH_WIDTH))
    if is_stop:  # from the cell's top right to the baseline
        box = np.hstack([points.min(0) - 1.5, points.max(0) + 1.5]).round().astype(int)

    corners = region.to_page_corners(box)
    width, height = (box[2:] - box[:2]).tolist()
    if not is_rotated:
        corners = np.roll(corners, 1, axis=0)
        width, height = height, width
    top = (
        min(int((line_height + size) / 2) + 1, line_height) - height
        if is_stop
        else (line_height - height) // 2
    )
    return Segment(Region(corners[[[0, 3], [1, 2]]], width, height), left, max(top, 0), width, height)


def _find_cuts(profile: np.ndarray, size: float) -> list[int]:
    """Return the boundaries of a column's characters, from the ink `profile` along it.

    Characters such as 三 have gaps of their own, so dynamic programming looks for cuts that cross little ink
    and are also evenly spaced, at each of `CHARACTER_PITCHES`.
    """
    margin = PROFILE_SAMPLES // 2  # the first and last cuts may lie outside the region
    step = size / PROFILE_SAMPLES
    ink = np.interp(np.arange(0, len(profile), step), np.arange(len(profile)) + 0.5, profile - profile.min())
    ink /= max(ink.mean(), 1e-6)
    inked = np.flatnonzero(ink >= min(MIN_COLUMN_INK * 2, ink.max()))
    ink = np.pad(ink[inked[0] : inked[-1] + 1], margin)

    lengths = np.arange(PROFILE_SAMPLES // 2, 2 * PROFILE_SAMPLES + 1)
    length_costs = PITCH_DEVIATION_COST * (lengths / (PROFILE_SAMPLES * CHARACTER_PITCHES[:, None]) - 1) ** 2
    length_costs *= CHARACTER_PITCHES[:, None]
    costs = np.full((len(CHARACTER_PITCHES), lengths[-1] + len(ink)), np.inf)  # padded at the start
    costs[:, lengths[-1] :][:, :margin] = 0
    best_lengths = np.zeros((len(CHARACTER_PITCHES), len(ink)), int)
    for position in range(margin, len(ink)):
        candidates = costs[:, lengths[-1] + position - lengths] + length_costs
        best_lengths[:, position] = lengths[candidates.argmin(1)]
        costs[:, lengths[-1] + position] = candidates.min(1) + ink[position] * CHARACTER_PITCHES

    pitch_index, offset = divmod(int(costs[:, -margin:].argmin()), margin)
    cuts = [len(ink) - margin + offset]
    while cuts[-1] >= margin:
        cuts.append(cuts[-1] - best_lengths[pitch_index, cuts[-1]])
    return [round((cut - margin + inked[0]) * step) for cut in reversed(cuts)]
