"""The geometry of a text line: the mapping between the page and the line's rectified crop.

Coordinates are (x, y) with the origin at the top left corner of the first pixel.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

MAX_SNAPPED_RISE = 0.12  # line heights; a line that rises less is cropped without resampling
INVERSE_SAMPLES_PER_HEIGHT = 8  # a curved line's inverse mapping is solved on this grid and interpolated
NEWTON_ITERATION_COUNT = 3
OUTSIDE_COORDINATE = -10_000  # where the inverse mapping is undefined


@dataclass(frozen=True, eq=False)
class Region:
    """A straight or curved band of the page that holds one line.

    Attributes:
        edges: K×2×2: the band's top and bottom points at K evenly spaced columns of the crop, in the
            writing direction. With K = 2 the band is a parallelogram.
        width: Of the rectified crop, in pixels.
        height: Of the rectified crop, in pixels.
        drop_capital: The enlarged initial that precedes the line, if any.
    """

    edges: np.ndarray
    width: int
    height: int
    drop_capital: "Region | None" = None

    @classmethod
    def from_edges(cls, edges: np.ndarray) -> "Region":
        """Create a region whose crop has the page's resolution. A nearly level one is snapped to pixels."""
        centerline = edges.mean(1)
        height = np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1).mean()
        chord = np.abs(centerline[-1] - centerline[0])
        if len(edges) == 2 and chord.min() < MAX_SNAPPED_RISE * min(height, chord.max()):
            axis = chord.argmax()
            edges = edges.astype(float)
            edges[..., axis] = centerline[:, None, axis]
            edges[..., 1 - axis] = edges[..., 1 - axis].mean(0)
            edges = edges.round()
            centerline = edges.mean(1)
            height = np.linalg.norm(edges[0, 1] - edges[0, 0])
        width = np.linalg.norm(np.diff(centerline, axis=0), axis=1).sum()
        return cls(edges, max(1, round(width)), max(1, round(height)))

    @classmethod
    def from_corners(cls, corners: np.ndarray) -> "Region":
        """Create a straight region from 4×2 `corners`, clockwise from the top left of its text."""
        return cls.from_edges(np.asarray(corners, float)[[[0, 3], [1, 2]]])

    @property
    def corners(self) -> np.ndarray:
        """4×2, clockwise from the top left of the text."""
        return self.edges[[0, -1, -1, 0], [0, 0, 1, 1]]

    @property
    def outline(self) -> np.ndarray:
        """2K×2: the band's polygon, clockwise."""
        return np.vstack([self.edges[:, 0], self.edges[::-1, 1]])

    @cached_property
    def centerline(self) -> np.ndarray:
        """K×2, in the writing direction."""
        return self.edges.mean(1)

    @cached_property
    def center(self) -> np.ndarray:
        """The midpoint of the centerline."""
        knot_count = len(self.edges)
        return (self.centerline[(knot_count - 1) // 2] + self.centerline[knot_count // 2]) / 2

    @cached_property
    def direction(self) -> np.ndarray:
        """The unit vector of the writing direction over the middle half of the line."""
        quarter = len(self.edges) // 4
        chord = self.centerline[-1 - quarter] - self.centerline[quarter]
        return chord / max(np.hypot(*chord), 1e-9)

    @property
    def is_axis_aligned(self) -> bool:
        """Whether the band is a rectangle along the page's axes."""
        return len(self.edges) == 2 and not self.direction.all()

    def reverse(self) -> "Region":
        """Return the same band for text that is rotated by 180 degrees."""
        return replace(self, edges=self.edges[::-1, ::-1])

    def add_top_margin(self, fraction: float) -> "Region":
        """Return the band with `fraction` of its height added above its text."""
        offsets = np.array([[fraction], [0]]) * (self.edges - self.edges[:, ::-1])
        return replace(Region.from_edges(self.edges + offsets), drop_capital=self.drop_capital)

    def slice(self, start: float, end: float) -> "Region":
        """Return the part from the crop's column `start` to its column `end`."""
        return Region.from_edges(self.sample_edges(np.linspace(start, end, len(self.edges))))

    def sample_edges(self, columns: np.ndarray) -> np.ndarray:
        """Return N×2×2: the band's top and bottom points at N `columns` of the crop."""
        return np.stack(self._interpolate_edges(columns)[:2], axis=1)

    def contains(self, point: np.ndarray) -> bool:
        """Return whether the page position `point` lies in the band."""
        return cv2.pointPolygonTest(self.outline.astype(np.float32), point.tolist(), False) >= 0

    def to_page(self, points: np.ndarray) -> np.ndarray:
        """Map ...×2 crop coordinates to the page. Points beyond the crop are extrapolated."""
        top, bottom, _ = self._interpolate_edges(points[..., 0])
        return top + (bottom - top) * (points[..., 1:] / self.height)

    def to_page_corners(self, boxes: np.ndarray) -> np.ndarray:
        """Map ...×4 boxes (x0, y0, x1, y1) of the crop to ...×4×2 clockwise corners on the page."""
        return self.to_page(np.asarray(boxes, float)[..., [[0, 1], [2, 1], [2, 3], [0, 3]]])

    def to_crop(self, points: np.ndarray) -> np.ndarray:
        """Map N×2 page positions to the crop. Those far from a curved band give `OUTSIDE_COORDINATE`."""
        if len(self.edges) == 2:
            return cv2.transform(points[None].astype(float), cv2.invertAffineTransform(self._matrix))[0]
        squared_distances = (self.centerline**2).sum(1) - 2 * points @ self.centerline.T
        knots = squared_distances.argmin(1)
        knot_spacing = self.width / (len(self.edges) - 1)
        is_near = np.linalg.norm(points - self.centerline[knots], axis=1) < self.height + knot_spacing
        x = knots[is_near] * knot_spacing
        y = np.full(len(x), self.height / 2)
        for _ in range(NEWTON_ITERATION_COUNT):
            top, bottom, tangents = self._interpolate_edges(x)
            fraction = y[:, None] / self.height
            residual = points[is_near] - top - (bottom - top) * fraction
            x_gradient = tangents[:, 0] + (tangents[:, 1] - tangents[:, 0]) * fraction
            y_gradient = (bottom - top) / self.height
            determinant = np.maximum(_compute_cross_product(x_gradient, y_gradient), 0.05)
            x = x + _compute_cross_product(residual, y_gradient) / determinant
            y = y + _compute_cross_product(x_gradient, residual) / determinant
        result = np.full(points.shape, float(OUTSIDE_COORDINATE))
        result[is_near] = np.column_stack([x, y])
        return result

    def rectify(self, page: np.ndarray, box: tuple[int, int, int, int] | None = None) -> np.ndarray:
        """Return the line's crop of `page`, or else `box` (x0, y0, x1, y1), which may exceed the crop."""
        left, top, right, bottom = box or (0, 0, self.width, self.height)
        if len(self.edges) == 2:
            matrix = _to_pixel_centers(self._matrix @ [[1, 0, left], [0, 1, top], [0, 0, 1]])
            flags = cv2.WARP_INVERSE_MAP | self._get_interpolation()
            size = right - left, bottom - top
            return cv2.warpAffine(page, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        top_points, bottom_points, _ = self._interpolate_edges(np.arange(left, right) + 0.5)
        fractions = (np.arange(top, bottom)[:, None, None] + 0.5) / self.height
        positions = (top_points - 0.5 + (bottom_points - top_points) * fractions).astype(np.float32)
        return cv2.remap(page, positions, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

    def warp_to_page(self, image: np.ndarray, window: tuple[int, int, int, int]) -> np.ndarray:
        """Invert `rectify`.

        Args:
            image: The size of the crop, times an integer scale.
            window: The part of the page to return (x0, y0, x1, y1), in input pixels.

        Returns:
            The window at the scale of `image`, with zeros outside the band.
        """
        scale = len(image) // self.height
        left, top, right, bottom = window
        width, height = (right - left) * scale, (bottom - top) * scale
        if len(self.edges) == 2:
            matrix = _to_pixel_centers((self._matrix - [[0, 0, left], [0, 0, top]]) * [1, 1, scale])
            return cv2.warpAffine(image, matrix, (width, height), flags=self._get_interpolation())
        step = max(1, self.height // INVERSE_SAMPLES_PER_HEIGHT)
        grid = np.dstack(np.meshgrid(np.arange(left, right, step), np.arange(top, bottom, step))) + step / 2
        positions = (self.to_crop(grid.reshape(-1, 2)) * scale - 0.5).astype(np.float32).reshape(grid.shape)
        positions = cv2.resize(positions, None, fx=step * scale, fy=step * scale)[:height, :width]
        return cv2.remap(image, positions, None, cv2.INTER_CUBIC)

    @cached_property
    def _matrix(self) -> np.ndarray:
        """The 2×3 affine transform from the crop of a straight region to the page."""
        (top_left, bottom_left), (top_right, _) = self.edges
        return np.column_stack(
            [(top_right - top_left) / self.width, (bottom_left - top_left) / self.height, top_left]
        )

    def _get_interpolation(self) -> int:
        return cv2.INTER_NEAREST if np.array_equal(self._matrix, self._matrix.round()) else cv2.INTER_CUBIC

    def _interpolate_edges(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the top points, the bottom points, and both edges' derivatives at the crop columns `x`."""
        knots_per_pixel = (len(self.edges) - 1) / self.width
        position = x * knots_per_pixel
        segment = position.clip(0, len(self.edges) - 2).astype(int)
        steps = np.diff(self.edges, axis=0)[segment]
        points = self.edges[segment] + steps * (position - segment)[..., None, None]
        return points[..., 0, :], points[..., 1, :], steps * knots_per_pixel


def resample_edges(edges: np.ndarray) -> np.ndarray:
    """Return K×2×2 `edges` with their knots evenly spaced along the centerline."""
    distances = np.append(0, np.linalg.norm(np.diff(edges.mean(1), axis=0), axis=1).cumsum())
    knots = np.linspace(0, distances[-1], len(edges))
    coordinates = [np.interp(knots, distances, values) for values in edges.reshape(-1, 4).T]
    return np.column_stack(coordinates).reshape(edges.shape)


def _compute_cross_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]


def _to_pixel_centers(matrix: np.ndarray) -> np.ndarray:
    """Convert a 2×3 transform to OpenCV's convention, in which integers are pixel centers."""
    return np.column_stack([matrix[:, :2], matrix @ [0.5, 0.5, 1] - 0.5])
