"""Compositing restored lines onto the upscaled page."""

import cv2
import numpy as np

from degradations.images.resizing import is_grayscale, resize_image
from train.layout.crops import LineCrop
from train.layout.ink import to_gray
from train.layout.regions import Region
from train.layout.rules import compute_rule_mask
from train.restoration.results import RestoredLine

# In line heights: how far around its characters a line changes, and over how much of that it fades out.
MASK_MARGIN, MASK_FEATHER = 0.16, 0.12


class PageCompositor:
    """Adds each line's residual, the model's output minus the bicubic crop, to the bicubic page.

    So only the change is resampled, and pixels away from the characters stay exactly bicubic.

    Args:
        page: H×W×3 RGB uint8.
        scale: The integer factor of the result and of every line's image.
    """

    def __init__(self, page: np.ndarray, scale: int) -> None:
        self._is_grayscale = is_grayscale(page)  # then one channel does for all three
        self._gray_page = to_gray(page)
        self._scale = scale
        source = self._gray_page if self._is_grayscale else page
        self._image = cv2.resize(source, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        self._used_weight = np.zeros(page.shape[:2], np.uint8)  # of 255; crops of close lines overlap

    def add_line(self, crop: LineCrop, line: RestoredLine) -> None:
        """Composite `line`, the restoration of `crop.image`."""
        restored, source = line.image, crop.image
        if self._is_grayscale:
            restored, source = to_gray(restored), to_gray(source)
        residual = cv2.subtract(restored, resize_image(source, *restored.shape[:2]), dtype=cv2.CV_32F)
        mask = _compute_text_mask(line, *source.shape[:2])
        for segment in crop.segments:
            if segment.is_resized:  # a drop capital, which has more detail than its reduced copy
                continue
            segment_mask = mask[segment.slices]
            if not crop.is_vertical:
                segment_mask = np.where(compute_rule_mask(self._gray_page, segment.region), 0, segment_mask)
            rows, columns = (
                slice(part.start * self._scale, part.stop * self._scale) for part in segment.slices
            )
            self._add_residual(segment.region, residual[rows, columns], segment_mask)

    def get_image(self) -> np.ndarray:
        """Return the page as RGB uint8."""
        return cv2.cvtColor(self._image, cv2.COLOR_GRAY2RGB) if self._is_grayscale else self._image

    def _add_residual(self, region: Region, residual: np.ndarray, mask: np.ndarray) -> None:
        left, top = np.floor(region.outline.min(0)).astype(int).clip(0).tolist()
        right, bottom = np.minimum(
            np.ceil(region.outline.max(0)).astype(int), self._used_weight.shape[::-1]
        ).tolist()
        if left >= right or top >= bottom:
            return
        window = left, top, right, bottom
        used_weight = self._used_weight[top:bottom, left:right]
        weight = np.minimum(region.warp_to_page(mask, window), 255 - used_weight)
        used_weight += weight

        target = self._image[
            top * self._scale : bottom * self._scale, left * self._scale : right * self._scale
        ]
        residual = region.warp_to_page(residual, window)
        weight = cv2.resize(weight / np.float32(255), target.shape[1::-1])
        residual = cv2.multiply(residual, weight if residual.ndim == 2 else cv2.merge([weight] * 3))
        target[:] = cv2.add(target, residual, dtype=cv2.CV_8U)


def _compute_text_mask(line: RestoredLine, height: int, width: int) -> np.ndarray:
    """Return uint8 weights that fade out around the characters, so that the background shows no patch."""
    is_near_text = np.full((height + 2, width + 2), not line.characters, np.uint8)
    boxes = np.reshape([character.box for character in line.characters], (-1, 4))
    boxes = (boxes + np.array([-1, -1, 1, 1]) * MASK_MARGIN * height + 1).round().clip(0).astype(int)
    for left, top, right, bottom in boxes.tolist():
        is_near_text[top:bottom, left:right] = 1
    is_near_text[[0, -1]] = 0
    is_near_text[:, [0, -1]] = 0
    depth = cv2.distanceTransform(is_near_text, cv2.DIST_L2, 3)[1:-1, 1:-1]
    return cv2.convertScaleAbs(depth, alpha=255 / max(MASK_FEATHER * height, 1))
