"""Restoring the lines of a page in their positions."""

import math
from collections.abc import Sequence

import numpy as np

from degradations.common.errors import InputError
from degradations.images.resizing import resize_image
from train.layout import Region, find_regions
from train.layout.crops import LineCrop, crop_line
from train.layout.ordering import find_reading_order
from train.layout.vertical import crop_column
from train.restoration.checks import check_output_size, to_rgb
from train.restoration.compositing import PageCompositor
from train.restoration.page_results import LineCorrection, PageLine, RestoredPage, compute_bounding_box
from train.restoration.restorer import Restorer
from train.restoration.results import RestoredLine

MAX_OUTPUT_SIDE = 32_000  # OpenCV warps nothing larger
# By default a page is upscaled until its lines are this high, as 10-point print is at 200 dpi.
TARGET_LINE_HEIGHT = 36
MAX_DEFAULT_SCALE = 4
MAX_DEFAULT_PIXELS = 80_000_000

MAX_UPRIGHT_ASPECT_RATIO = 2.5  # a shorter steep region may be one narrow upright character
# A detected crop is tight above its text. Only `guided` trains on such crops; other models expect the text
# centered, as it is rendered, so they get this margin, in line heights.
TOP_MARGIN = 0.12
SCORED_LENGTH = 6  # line heights from the start of a steep region, which decide its layout
MAX_CORRECTION_DISTANCE = 0.5  # line heights, between a correction's corners and its line's


def restore_page(
    restorer: Restorer,
    image: np.ndarray,
    regions: Sequence[Region] | None = None,
    corrections: Sequence[LineCorrection] = (),
) -> RestoredPage:
    """Detect the lines of a scan or photograph, and restore them on the upscaled page.

    Args:
        restorer: If it was created with a `scale`, that is the page's. Otherwise small text is upscaled by
            up to `MAX_DEFAULT_SCALE`, and large text keeps its size.
        image: H×W gray or H×W×3 RGB.
        regions: The result of `find_regions` for `image`, if it has been computed already.
        corrections: Transcriptions that replace the recognized text of some lines. Pixels outside those
            lines, and the reading order, are the same as without corrections.

    Returns:
        The upscaled page, and every detected line in reading order.

    Raises:
        InputError: `image` is not an image, the result would be too large, or a correction matches no line
            or cannot be drawn.
    """
    page = to_rgb(image)
    _check_page_size(page, restorer.chosen_scale or 1)
    if regions is None:
        regions = find_regions(page, restorer.workers)
    scale = restorer.chosen_scale or _select_scale(page, regions)

    if not restorer.capabilities.has_separate_recognizer:
        regions = [region.add_top_margin(TOP_MARGIN) for region in regions]
    crops = _crop_regions(restorer, page, regions)
    lines = restorer.restore_page_lines(
        [restorer.prepare(crop.image, known_line=True, scale=scale) for crop in crops]
    )
    crops = [crop.reverse() if line.is_upside_down else crop for crop, line in zip(crops, lines, strict=True)]
    blocks = find_reading_order(page, [crop.region for crop in crops], [line.text for line in lines])

    texts = {_find_corrected_line(crops, correction): correction.text for correction in corrections}
    for index, text in texts.items():
        lines[index] = _redraw_line(restorer, crops[index], text, scale)

    compositor = PageCompositor(page, scale)
    page_lines = []
    rows = [(block_index, row) for block_index, block in enumerate(blocks) for row in block]
    for row_index, (block_index, row) in enumerate(rows):
        for column_index, cell in enumerate(row):
            for index in cell:
                if lines[index].restored_share > 0:
                    compositor.add_line(crops[index], lines[index])
                page_lines.append(
                    _create_page_line(crops[index], lines[index], block_index, row_index, column_index)
                )
    return RestoredPage(compositor.get_image(), page_lines)


def _check_page_size(page: np.ndarray, scale: int) -> None:
    check_output_size(page, scale)
    if (side := max(page.shape[:2]) * scale) > MAX_OUTPUT_SIDE:
        raise InputError(
            f"At scale {scale} the page's longer side is {side:,} pixels, expected at most "
            f"{MAX_OUTPUT_SIDE:,}. Use a lower --scale, or split the image."
        )


def _select_scale(page: np.ndarray, regions: Sequence[Region]) -> int:
    if not regions:
        return 1
    height, width = page.shape[:2]
    required_scale = math.ceil(TARGET_LINE_HEIGHT / np.median([region.height for region in regions]))
    max_scale = min(math.sqrt(MAX_DEFAULT_PIXELS / (height * width)), MAX_OUTPUT_SIDE / max(height, width))
    return max(1, min(required_scale, MAX_DEFAULT_SCALE, int(max_scale)))


def _crop_regions(restorer: Restorer, page: np.ndarray, regions: Sequence[Region]) -> list[LineCrop]:
    """Crop each region. A steep one is a rotated line or a column, whichever scores higher."""
    candidates = []
    for region in regions:
        crops = [crop_line(page, region)]
        if restorer.capabilities.has_recognizer and region.direction[1] > abs(region.direction[0]):
            crops.append(crop_column(page, region))
            if region.width < MAX_UPRIGHT_ASPECT_RATIO * region.height:
                crops.insert(0, crop_line(page, Region.from_corners(np.roll(region.corners, 1, axis=0))))
        candidates.append(crops)
    samples = [
        restorer.prepare(crop.image[:, : SCORED_LENGTH * len(crop.image)], known_line=True, scale=1)
        for crops in candidates
        if len(crops) > 1
        for crop in crops
    ]
    scores = iter(restorer.score_lines(samples) if samples else ())
    return [crops[np.argmax([next(scores) for _ in crops]) if len(crops) > 1 else 0] for crops in candidates]


def _find_corrected_line(crops: Sequence[LineCrop], correction: LineCorrection) -> int:
    corners = np.asarray(correction.corners, float)
    distances = [
        np.linalg.norm(crop.region.corners - corners, axis=1).mean() / crop.region.height for crop in crops
    ]
    if not min(distances, default=math.inf) <= MAX_CORRECTION_DISTANCE:
        raise InputError(
            f"The correction {correction.text!r} at {compute_bounding_box(corners)} matches no line. "
            "Use corrections that were made for this input."
        )
    return int(np.argmin(distances))


def _redraw_line(restorer: Restorer, crop: LineCrop, text: str, scale: int) -> RestoredLine:
    if not text.strip():
        return RestoredLine(resize_image(crop.image, *np.multiply(crop.image.shape[:2], scale)), [], 0)
    (line,) = restorer.restore_prepared([restorer.prepare(crop.image, text, known_line=True, scale=scale)])
    return line


def _create_page_line(crop: LineCrop, line: RestoredLine, block: int, row: int, column: int) -> PageLine:
    tight_corners, full_corners = crop.map_boxes(np.reshape([c.box for c in line.characters], (-1, 4)))
    boxes = np.hstack([tight_corners.min(1), tight_corners.max(1)]).round(2).tolist()
    characters = [c._replace(box=tuple(box)) for c, box in zip(line.characters, boxes, strict=True)]
    return PageLine(
        corners=crop.region.corners,
        line=line._replace(characters=characters),
        block=block,
        row=row,
        column=column,
        is_vertical=crop.is_vertical,
        character_corners=full_corners,
    )
