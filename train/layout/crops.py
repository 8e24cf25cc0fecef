"""Laying a region out as the horizontal line that a model takes, and mapping the results back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from degradations.images.resizing import resize_image
from train.layout.regions import Region

CAP_TOP, CAP_HEIGHT = 0.08, 0.7  # in line heights: where a drop capital is placed in its line's crop


class Segment(NamedTuple):
    """A part of the page, and its rectangle in a `LineCrop`."""

    region: Region
    left: int
    top: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rectangle's rows and columns."""
        return np.s_[self.top : self.top + self.height, self.left : self.left + self.width]

    @property
    def is_resized(self) -> bool:
        """Whether the rectangle has another resolution than the page."""
        return (self.width, self.height) != (self.region.width, self.region.height)


@dataclass(frozen=True, eq=False)
class LineCrop:
    """A region's text as a horizontal line.

    Attributes:
        region: The whole line on the page.
        image: RGB uint8.
        segments: Where the parts of `image` come from, left to right.
        is_vertical: Whether the segments are the upright characters of a column.
    """

    region: Region
    image: np.ndarray
    segments: Sequence[Segment]
    is_vertical: bool = False

    def reverse(self) -> "LineCrop":
        """Return the crop rotated by 180 degrees."""
        height, width = self.image.shape[:2]
        segments = [
            segment._replace(
                region=segment.region.reverse(),
                left=width - segment.left - segment.width,
                top=height - segment.top - segment.height,
            )
            for segment in reversed(self.segments)
        ]
        return LineCrop(self.region.reverse(), cv2.flip(self.image, -1), segments, self.is_vertical)

    def map_boxes(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map characters to the page.

        Args:
            boxes: N×4 (x0, y0, x1, y1) in `image`.

        Returns:
            Two N×4×2 arrays: the corners of each box, and those of its extent at the line's full height,
            ordered as `Region.corners`.
        """
        starts = [segment.left for segment in self.segments[1:]]
        segment_indices = np.searchsorted(starts, boxes[:, ::2].mean(1))
        tight_corners, full_corners = np.empty((2, len(boxes), 4, 2))
        for index in np.unique(segment_indices):
            region, left, top, width, height = self.segments[index]
            is_selected = segment_indices == index
            relative_boxes = ((boxes[is_selected] - [left, top] * 2) / ([width, height] * 2)).clip(0, 1)
            region_boxes = relative_boxes * ([region.width, region.height] * 2)
            tight_corners[is_selected] = region.to_page_corners(region_boxes)
            if self.is_vertical:
                region = self.region
                points = region.to_crop(tight_corners[is_selected].reshape(-1, 2)).reshape(-1, 4, 2)
                region_boxes = np.hstack([points.min(1), points.max(1)])
            region_boxes[:, 1::2] = 0, region.height
            full_corners[is_selected] = region.to_page_corners(region_boxes)
        return tight_corners, full_corners


def crop_line(page: np.ndarray, region: Region) -> LineCrop:
    """Rectify `region` of the RGB `page`. A drop capital is reduced to the line's size and prepended."""
    image = region.rectify(page)
    body = Segment(region, 0, 0, region.width, region.height)
    if (capital := region.drop_capital) is None:
        return LineCrop(region, image, [body])
    height = max(1, round(CAP_HEIGHT * region.height))
    width = max(1, round(capital.width * height / capital.height))
    margin = round(CAP_TOP * region.height)
    segments = [Segment(capital, margin, margin, width, height), body._replace(left=margin + width)]
    return LineCrop(region, assemble_segments(page, segments, image, region.height), segments)


def assemble_segments(
    page: np.ndarray, segments: Sequence[Segment], background_sample: np.ndarray, height: int
) -> np.ndarray:
    """Return an RGB line of `height` with the `segments` of `page`, on the color at the sample's edges."""
    image = np.empty((height, segments[-1].left + segments[-1].width + height // 8, 3), np.uint8)
    image[:] = np.median(background_sample[[0, -1]], axis=(0, 1))
    for segment in segments:
        image[segment.slices] = resize_image(segment.region.rectify(page), segment.height, segment.width)
    return image
