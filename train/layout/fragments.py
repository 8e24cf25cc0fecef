"""Correcting where the detector ends its lines: it splits at wide spaces, and joins adjacent table cells."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from train.layout.regions import Region, resample_edges
from train.layout.rules import find_vertical_rules

# Distances are in line heights.
MAX_GAP, MAX_OVERLAP = 0.05, 1.8  # between two regions, which both include margins
MAX_OFFSET = 0.35  # across the line
MAX_HEIGHT_RATIO = 2.2
MIN_DIRECTION_COSINE = 0.95
MAX_STRAIGHT_DEVIATION = 0.1
KNOT_SPACING = 2
MIN_CELL_WIDTH = 1.5  # narrower cells are a comb field, whose characters form one value


def join_fragments(page: np.ndarray, regions: Sequence[Region]) -> list[Region]:
    """Join regions that continue one another with no rule of `page` between them."""
    starts = np.array([region.centerline[0] for region in regions])
    successors: dict[Region, Region] = {}
    continued: set[Region] = set()
    for region in regions:
        distances = np.abs(starts - region.centerline[-1]).max(1)
        for index in np.flatnonzero(distances < MAX_OVERLAP * region.height).tolist():
            if regions[index] not in continued and _is_continuation(page, region, regions[index]):
                successors[region] = regions[index]
                continued.add(regions[index])
                break
    chains = [[region] for region in regions if region not in continued]
    for chain in chains:
        while chain[-1] in successors:
            chain.append(successors[chain[-1]])
    return [_join_chain(chain) if len(chain) > 1 else chain[0] for chain in chains]


def split_at_rules(page: np.ndarray, region: Region) -> Iterator[Region]:
    """Yield the parts of `region` between the vertical rules of `page`."""
    min_width = MIN_CELL_WIDTH * region.height
    columns = find_vertical_rules(page, region, 0, region.width)
    runs = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1) if len(columns) else []
    rules = np.array([0, *(run.mean() + 0.5 for run in runs), region.width])
    is_wide = np.diff(rules) >= min_width
    cuts = rules[1:-1][is_wide[:-1] & is_wide[1:]]
    if len(cuts):
        yield from (region.slice(start, end) for start, end in pairwise([0, *cuts, region.width]))
    else:
        yield region


def _is_continuation(page: np.ndarray, first: Region, second: Region) -> bool:
    heights = sorted([first.height, second.height])
    if (
        heights[1] > MAX_HEIGHT_RATIO * heights[0]
        or first.direction @ second.direction < MIN_DIRECTION_COSINE
    ):
        return False
    x, y = first.to_crop(second.centerline[:1])[0]
    return bool(
        max(first.width - MAX_OVERLAP * first.height, first.width / 2, first.width - second.width / 2) < x
        and x < first.width + MAX_GAP * heights[1]
        and abs(y - first.height / 2) < MAX_OFFSET * heights[1]
        and not len(find_vertical_rules(page, first, int(x) - 2, first.width + 3))
    )


def _join_chain(chain: Sequence[Region]) -> Region:
    height = np.average([region.height for region in chain], weights=[region.width for region in chain])
    points = [chain[0].centerline[0]]
    for region in chain:
        knot_count = max(1, round(region.width / (KNOT_SPACING * height)))
        columns = (np.arange(knot_count) + 0.5) * region.width / knot_count
        points += list(region.to_page(np.column_stack([columns, np.full(knot_count, region.height / 2)])))
    centerline = np.array([*points, chain[-1].centerline[-1]])

    chord = centerline[-1] - centerline[0]
    chord_normal = chord[::-1] * [-1, 1] / np.hypot(*chord)
    deviations = (centerline - centerline[0]) @ chord_normal
    if np.ptp(deviations) < 2 * MAX_STRAIGHT_DEVIATION * height:
        centerline = centerline[[0, -1]] + deviations.mean() * chord_normal
    tangents = np.gradient(centerline, axis=0)
    offsets = tangents[:, ::-1] * [-1, 1] * (height / 2 / np.linalg.norm(tangents, axis=1, keepdims=True))
    return Region.from_edges(resample_edges(np.stack([centerline - offsets, centerline + offsets], axis=1)))
