"""The map from a flat page to its image: curl, then rotation and perspective. Points are complex numbers."""

import cmath
import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from random import Random

import cv2
import numpy as np

from synth.pages.document import Rectangle
from synth.settings import PageSettings

_KNOT_COUNT = 12  # keeps a polygon within half a pixel of the curve, at the max curl on A4 at 150 dpi
_BORDER = 0.015  # of the image's width and height, around a warped page
_FORESHORTENING = 4  # the horizontal compression at the binding, as a multiple of the curl


class PageWarp:
    """A random warp of a page of `width` × `height` pixels, which keeps it within an image of that size.

    The curl models a bound page: its displacement decays exponentially with the distance from the binding.

    Attributes:
        strengths: The sampled `rotation`, `perspective` and `curl`, each only if it is not 0.
    """

    def __init__(self, settings: PageSettings, width: int, height: int, rng: Random) -> None:
        effects = {"rotation": settings.rotation, "perspective": settings.perspective, "curl": settings.curl}
        self.strengths = {name: value for name, effect in effects.items() if (value := effect.sample(rng))}
        self._curl = self.strengths.get("curl", 0)
        self._binding_x = rng.choice((0, width))
        self._inward = 1 if self._binding_x == 0 else -1
        self._decay_length = rng.uniform(0.15, 0.3) * width
        self._camera_y = rng.uniform(0.2, 0.8) * height
        self._vertical_curl = self._curl * min(1, 1.5 * width / height)  # bounds the slope on a long receipt
        self._knots: list[float] = []
        if self._curl:  # this spacing gives every segment the same chord error
            distances = [-2 * self._decay_length * math.log(k / _KNOT_COUNT) for k in range(1, _KNOT_COUNT)]
            self._knots = sorted(self._binding_x + self._inward * distance for distance in distances)
        self._homography = np.eye(3)
        if self.strengths:
            self._homography = self._sample_homography(width, height, rng)
            (outline,) = self.transform_rectangles([Rectangle(0, 0, width, height)])
            self._homography = _compute_fit(outline, width, height) @ self._homography

    def compute_lift(self, x: np.ndarray) -> np.ndarray:
        """Return the curl's relative displacement at the flat `x`: 1 at the binding, decaying to 0."""
        return np.exp(-self._inward * (x - self._binding_x) / self._decay_length)

    def transform_points(self, points: np.ndarray) -> np.ndarray:
        """Map a complex array of flat page coordinates to image coordinates."""
        if not self.strengths:
            return points
        x, y = points.real, points.imag
        lift = self.compute_lift(x)
        x = x + self._inward * _FORESHORTENING * self._curl * self._decay_length * lift
        y = y + (self._camera_y - y) * self._vertical_curl * lift
        x, y, depth = self._homography @ np.stack([x, y, np.ones_like(x)])
        return (x + 1j * y) / depth

    def transform_rectangles(self, rectangles: Sequence[Rectangle]) -> list[np.ndarray]:
        """Return each rectangle's image as a 2n×2 polygon: the top edge, then the bottom edge reversed."""
        points = []
        point_counts = []
        for left, top, right, bottom in rectangles:
            xs = [left, *(x for x in self._knots if left < x < right), right]
            points += [complex(x, top) for x in xs] + [complex(x, bottom) for x in reversed(xs)]
            point_counts.append(2 * len(xs))
        coordinates = self.transform_points(np.array(points, complex)).view(float).reshape(-1, 2)
        return [coordinates[start:end] for start, end in pairwise(accumulate(point_counts, initial=0))]

    def _sample_homography(self, width: int, height: int, rng: Random) -> np.ndarray:
        corners = np.array([0, width, complex(width, height), 1j * height])
        max_shift = self.strengths.get("perspective", 0) * min(width, height)
        shifts = [
            complex(rng.uniform(-max_shift, max_shift), rng.uniform(-max_shift, max_shift)) for _ in corners
        ]
        moved = (corners + shifts) * cmath.rect(1, math.radians(self.strengths.get("rotation", 0)))
        source, target = (points.view(float).reshape(4, 2).astype(np.float32) for points in (corners, moved))
        return cv2.getPerspectiveTransform(source, target)


def _compute_fit(outline: np.ndarray, width: int, height: int) -> np.ndarray:
    """Return the 3×3 uniform scaling and translation that centers the polygon `outline` in the image."""
    low, high = outline.min(0), outline.max(0)
    size = np.array([width, height])
    scale = (1 - 2 * _BORDER) * (size / (high - low)).min()
    shift_x, shift_y = (size - scale * (low + high)) / 2
    return np.array([[scale, 0, shift_x], [0, scale, shift_y], [0, 0, 1]])
