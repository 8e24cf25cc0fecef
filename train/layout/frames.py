"""The positions of lines in a frame in which their text is upright, level and straight."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from train.layout.regions import Region

MAX_ROW_OFFSET = 0.35  # line heights between the centers of neighbors in a row
MIN_GUIDE_ASPECT_RATIO = 8  # a shorter line's slope is too noisy to extrapolate
MAX_GUIDE_DISTANCE = 8  # line heights
LINE_END_MARGIN = 0.2  # line heights from the end of a region to its ink


class Frame:
    """Lines that share an orientation. Methods take and return arrays of indices into `regions`.

    Attributes:
        regions: N lines.
        rotation: 2×2. Row vectors times it map the frame to the page.
        lefts, rights: N: the horizontal extent of each line's ink.
        centers: N×2.
        heights: N.
    """

    def __init__(self, regions: Sequence[Region]) -> None:
        self.regions = regions
        x, y = estimate_direction(regions)
        self.rotation = np.array([[x, y], [-y, x]])
        centerlines = [region.centerline @ self.rotation.T for region in regions]
        self._centerlines = [points[points[:, 0].argsort()] for points in centerlines]
        self.centers = np.array([region.center for region in regions]) @ self.rotation.T
        self.heights = np.array([region.height for region in regions], float)
        starts, ends = np.array([points[[0, -1], 0] for points in self._centerlines]).T
        margins = np.minimum(LINE_END_MARGIN * self.heights, (ends - starts) / 4)
        self.lefts = starts + margins
        self.rights = ends - margins

    def group_rows(self, indices: np.ndarray) -> list[np.ndarray]:
        """Return the rows of `indices` from top to bottom, each from left to right."""
        positions = self._compute_row_positions(indices)
        order = positions.argsort()
        indices, positions = indices[order], positions[order]
        rows = [[indices[0]]]
        for (_, previous_position), (index, position) in pairwise(zip(indices, positions, strict=True)):
            row = rows[-1]
            max_offset = MAX_ROW_OFFSET * min(self.heights[index], self.heights[row].max())
            overlaps = np.minimum(self.rights[row], self.rights[index]) - np.maximum(
                self.lefts[row], self.lefts[index]
            )
            if position - previous_position < max_offset and overlaps.max() < self.heights[index]:
                row.append(index)
            else:
                rows.append([index])
        return [np.array(row)[self.lefts[row].argsort()] for row in rows]

    def group_columns(self, indices: np.ndarray) -> list[np.ndarray]:
        """Return the groups of `indices` that overlap horizontally, from left to right."""
        indices = indices[self.lefts[indices].argsort()]
        is_gap = self.lefts[indices[1:]] > np.maximum.accumulate(self.rights[indices])[:-1]
        return np.split(indices, np.flatnonzero(is_gap) + 1)

    def get_extent(self, indices: np.ndarray) -> tuple[float, float]:
        """Return the leftmost and rightmost x of `indices`."""
        return self.lefts[indices].min(), self.rights[indices].max()

    def get_y(self, indices: np.ndarray) -> float:
        """Return the mean y of `indices`."""
        return float(self.centers[indices, 1].mean())

    def compute_relative_pitches(self, rows: Sequence[np.ndarray]) -> np.ndarray:
        """Return the distances between consecutive `rows`, over their median or at least the line height."""
        pitches = np.diff(list(map(self.get_y, rows)))
        return pitches / max(np.median(pitches), np.median(self.heights[np.concatenate(rows)]))

    def _compute_row_positions(self, indices: np.ndarray) -> np.ndarray:
        """Return each line's y at a common x, following the nearest long line where the page is curved."""
        common_x = np.median(self.centers[indices, 0])
        is_long = self.rights - self.lefts >= MIN_GUIDE_ASPECT_RATIO * self.heights
        guides = np.flatnonzero(is_long & (self.lefts <= common_x) & (common_x <= self.rights))
        heights = self.heights[indices]
        positions = self.centers[indices, 1]
        for position_index, (x, y) in enumerate(self.centers[indices]):
            covering = guides[(self.lefts[guides] <= x) & (x <= self.rights[guides])]
            distances = np.abs(self.centers[covering, 1] - y)
            if len(covering) and distances.min() < MAX_GUIDE_DISTANCE * heights[position_index]:
                guide_y = np.interp([x, common_x], *self._centerlines[covering[distances.argmin()]].T)
                positions[position_index] += guide_y[1] - guide_y[0]
        return positions


def estimate_direction(regions: Sequence[Region]) -> np.ndarray:
    """Return the unit writing direction of `regions`: the median, by length, within the main quadrant."""
    directions = np.array([region.direction for region in regions])
    angles = np.arctan2(directions[:, 1], directions[:, 0])
    weights = np.array([region.width / region.height for region in regions])
    quadrants = np.rint(angles / (np.pi / 2)).astype(int) % 4
    reference = np.bincount(quadrants, weights).argmax() * np.pi / 2
    offsets = (angles - reference + np.pi) % (2 * np.pi) - np.pi
    weights[np.abs(offsets) > np.pi / 3] = 0
    angle = reference + np.quantile(offsets, 0.5, weights=weights, method="inverted_cdf")
    return np.array([np.cos(angle), np.sin(angle)])
