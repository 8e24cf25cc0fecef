"""Pixel grids on PDF pages, and the choice of a page's rendering resolution."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pikepdf import Matrix, Rectangle

POINTS_PER_INCH = 72
UNIT_SQUARE = Rectangle(0, 0, 1, 1)
RESOLUTION_TOLERANCE = 1.02  # resolutions within this ratio differ only by rounded coordinates
MIN_IMAGE_DPI = 20  # a coarser image is a stretched fill
# Finer images that cover less than this fraction of the image area, such as a pasted signature or a logo,
# do not set the page's resolution.
MIN_FINEST_AREA_FRACTION = 0.05


class PixelGrid(NamedTuple):
    """A raster over a page as it is displayed, after its CropBox and /Rotate.

    Attributes:
        width: In pixels.
        height: In pixels.
        from_display: Maps display space (page units from the top left corner, y down) to pixels.
    """

    width: int
    height: int
    from_display: Matrix

    @property
    def scale(self) -> float:
        """Pixels per page unit."""
        return max(self.from_display.a, self.from_display.d)

    def resize(self, factor: float) -> "PixelGrid":
        """Return a grid over the same area with `factor` times the resolution."""
        width, height = (max(1, round(side * factor)) for side in (self.width, self.height))
        return PixelGrid(width, height, self.from_display @ Matrix().scaled(factor, factor))


class PlacedImage(NamedTuple):
    """An image as a page paints it.

    Attributes:
        matrix: Maps the image's unit square to display space.
        width: Samples per row.
        height: Number of rows.
    """

    matrix: Matrix
    width: int
    height: int

    @property
    def box(self) -> Rectangle:
        """The axis-aligned bounding box in display space."""
        return self.matrix.transform(UNIT_SQUARE)

    @property
    def extent(self) -> tuple[float, float]:
        """The length of a row and of a column, in page units."""
        return math.hypot(self.matrix.a, self.matrix.b), math.hypot(self.matrix.c, self.matrix.d)

    @property
    def scale(self) -> float:
        """Samples per page unit along the finer axis; 0 if the matrix is singular."""
        row_length, column_length = self.extent
        if not (row_length and column_length):
            return 0
        return max(self.width / row_length, self.height / column_length)

    @property
    def display_shape(self) -> tuple[int, int]:
        """The number of samples along the x and the y axis of display space."""
        is_transposed = abs(self.matrix.b) > abs(self.matrix.a)
        return (self.height, self.width) if is_transposed else (self.width, self.height)


def compute_overlap_area(first: Rectangle, second: Rectangle) -> float:
    """Return the area of the intersection of two rectangles."""
    width = min(first.urx, second.urx) - max(first.llx, second.llx)
    height = min(first.ury, second.ury) - max(first.lly, second.lly)
    return max(width, 0) * max(height, 0)


def create_grid(display_box: Rectangle, scale: float) -> PixelGrid:
    """Return a grid over `display_box` with `scale` pixels per page unit."""
    width, height = (max(1, round(side * scale)) for side in (display_box.width, display_box.height))
    return PixelGrid(width, height, Matrix().scaled(scale, scale))


def create_native_grid(
    display_box: Rectangle, images: Sequence[PlacedImage], min_scale: float
) -> PixelGrid | None:
    """Return the grid whose pixels coincide with those of the page's finest image.

    Args:
        display_box: The page in display space.
        images: The page's images and their masks.
        min_scale: Images with fewer samples per page unit are ignored.

    Returns:
        None if no image is fine enough. Non-square samples give square pixels at the finer resolution.
    """
    images = sorted((image for image in images if image.scale >= min_scale), key=lambda image: -image.scale)
    cumulative_areas = np.cumsum([compute_overlap_area(image.box, display_box) for image in images])
    if not images or not cumulative_areas[-1]:
        return None
    finest = images[np.searchsorted(cumulative_areas, MIN_FINEST_AREA_FRACTION * cumulative_areas[-1])]
    # Summing over all strips of a scan averages out the rounding of their coordinates.
    strips = [image for image in images if _has_same_scale(image, finest)]
    lengths = np.sum([(image.box.width, image.box.height) for image in strips], axis=0)
    scales = np.sum([image.display_shape for image in strips], axis=0) / lengths
    if not finest.scale / RESOLUTION_TOLERANCE <= scales.min():
        scales[:] = finest.scale
    corner = scales * (finest.box.llx, finest.box.lly)
    offsets = corner.round() - corner
    width, height = (scales * (display_box.width, display_box.height)).round().clip(1).astype(int).tolist()
    return PixelGrid(width, height, Matrix(scales[0], 0, 0, scales[1], *offsets.tolist()))


def _has_same_scale(first: PlacedImage, second: PlacedImage) -> bool:
    return 1 / RESOLUTION_TOLERANCE <= first.scale / second.scale <= RESOLUTION_TOLERANCE
