"""Detecting the lines of a page at the resolution that its text needs, and telling a page from a line."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from train.layout.arcs import resolve_arcs
from train.layout.centerlines import fit_bands
from train.layout.drop_capitals import attach_drop_capitals
from train.layout.fragments import join_fragments, split_at_rules
from train.layout.ink import to_gray
from train.layout.probability import compute_probability_map
from train.layout.refinement import follow_ink
from train.layout.regions import Region
from train.layout.small_text import MAX_ZOOM_RATIO, Strip, find_small_text_strips

FIRST_PASS_PIXELS = 600_000  # A4 at 80 dpi, which suffices for text of 9 points or more
MAX_PAGE_ASPECT_RATIO = 1.5  # a longer image gets the zoom of a page of its width
MAX_FIRST_PASS_ZOOM, MAX_ZOOM = 1.5, 2.5
MAX_DETECTOR_PIXELS = 64_000_000  # per pass
# In detector pixels.
TARGET_LINE_HEIGHT = 14  # of small text in the second pass
MAX_LINE_HEIGHT = 96  # higher lines break into fragments, so they keep the first pass's result
STRIP_CONTEXT = 16

MIN_PARAGRAPH_ASPECT_RATIO = 8  # of its lines; the fragments of a headline are shorter

MIN_PAGE_HEIGHT = 48  # a lower image is always a line, which spares small crops the detector
# An image of this shape is first detected at `PREVIEW_HEIGHT`, which identifies most line crops.
MAX_PREVIEWED_HEIGHT, MIN_PREVIEWED_ASPECT_RATIO, PREVIEW_HEIGHT = 256, 2, 64
MIN_PREVIEW_ZOOM = 0.7  # any lower, and the lines of a short paragraph merge into one
MIN_LINE_HEIGHT_FRACTION = 0.3  # of its image's height, for a line crop
MAX_STROKE_GRADIENT_RATIO = 0.45  # along a region over across it; text has 0.6 or more
STROKE_BLUR = 0.08  # of its height, which merges the dots of a dot-matrix stroke
MAX_FRAGMENT_HEIGHT = 0.65  # of the main line's height; lower regions are a neighbor's edge or a stamp


def find_regions(page: np.ndarray, thread_count: int | None = None) -> list[Region]:
    """Detect the lines of a page. Thread-safe.

    Args:
        page: H×W×3 RGB uint8.
        thread_count: For the detector. Defaults to `OMP_NUM_THREADS`, or else to the CPU count.

    Returns:
        The lines in no particular order. Each runs left to right or top to bottom, whatever its text does.

    Raises:
        InputError: The detector's file is missing or altered.
    """
    short_side, long_side = sorted(page.shape[:2])
    page_pixels = short_side * min(long_side, MAX_PAGE_ASPECT_RATIO * short_side)
    max_zoom = min(MAX_ZOOM, math.sqrt(MAX_DETECTOR_PIXELS / (short_side * long_side)))
    zoom = min(math.sqrt(FIRST_PASS_PIXELS / page_pixels), MAX_FIRST_PASS_ZOOM, max_zoom)
    regions = _detect_at_zoom(page, zoom, thread_count)

    for strip in find_small_text_strips(page, regions, zoom):
        strip_zoom = min(TARGET_LINE_HEIGHT / strip.line_height, MAX_ZOOM_RATIO * zoom, max_zoom)
        regions = _redetect_strip(page, regions, strip, strip_zoom, thread_count)
    gray_page = to_gray(page)
    regions = [
        cell for line in join_fragments(gray_page, regions) for cell in split_at_rules(gray_page, line)
    ]
    return attach_drop_capitals(gray_page, [follow_ink(gray_page, region) for region in regions])


def find_page_regions(image: np.ndarray, thread_count: int | None = None) -> list[Region] | None:
    """Return the result of `find_regions`, or None if `image` is the crop of a single line."""
    height, width = image.shape[:2]
    if height < MIN_PAGE_HEIGHT:
        return None
    if height <= MAX_PREVIEWED_HEIGHT and width >= MIN_PREVIEWED_ASPECT_RATIO * height:
        zoom = max(PREVIEW_HEIGHT / height, MIN_PREVIEW_ZOOM)
        bands = fit_bands(compute_probability_map(image[:, : 8 * height], zoom, thread_count))
        if _is_single_line([Region.from_edges(band.edges / zoom) for band in bands], height):
            return None
    regions = find_regions(image, thread_count)
    if height <= MAX_PREVIEWED_HEIGHT and 2 * sum(_is_stroke(image, r) for r in regions) >= len(regions):
        return None
    return None if _is_single_line(regions, height) else regions


def _detect_at_zoom(page: np.ndarray, zoom: float, thread_count: int | None) -> list[Region]:
    bands = fit_bands(compute_probability_map(page, zoom, thread_count))
    regions = [_clip_to_page(Region.from_edges(band.edges / zoom), page) for band in bands]
    irregular = [region for region, band in zip(regions, bands, strict=True) if not band.is_regular]
    return resolve_arcs(page, regions, irregular, thread_count)


def _redetect_strip(
    page: np.ndarray, regions: Sequence[Region], strip: Strip, zoom: float, thread_count: int | None
) -> list[Region]:
    """Return `regions` with those in `strip` replaced by a detection at `zoom`."""
    context = math.ceil(STRIP_CONTEXT / zoom)
    top = max(strip.top - context, 0)
    detected = [
        replace(region, edges=np.add(region.edges, [0, top]))
        for region in _detect_at_zoom(page[top : strip.bottom + context], zoom, thread_count)
        if strip.top <= top + region.center[1] <= strip.bottom
    ]
    outside = [region for region in regions if not strip.top <= region.center[1] <= strip.bottom]
    headlines = [
        region for region in regions if region not in outside and _is_headline(region, detected, zoom)
    ]
    detected = [region for region in detected if not any(line.contains(region.center) for line in headlines)]
    return outside + headlines + detected


def _is_headline(region: Region, detected: Sequence[Region], zoom: float) -> bool:
    """Return whether `region` is too high for `zoom`, and is not a paragraph of the `detected` lines."""
    return region.height * zoom > MAX_LINE_HEIGHT and not any(
        line.width >= MIN_PARAGRAPH_ASPECT_RATIO * line.height
        and 2 * line.height < region.height
        and region.contains(line.center)
        for line in detected
    )


def _clip_to_page(region: Region, page: np.ndarray) -> Region:
    """Clip an axis-aligned region. The crop of any other one replicates the page's border."""
    if region.is_axis_aligned:
        return Region.from_edges(region.edges.clip(0, page.shape[1::-1]))
    return region


def _is_stroke(image: np.ndarray, region: Region) -> bool:
    """Return whether `region` holds one stroke of a large character, such as 三, instead of a line."""
    inset, margin = region.width // 5, region.height // 2  # with the stroke's edges, without its ends
    crop = to_gray(region.rectify(image, (inset, -margin, region.width - inset, region.height + margin)))
    crop = cv2.GaussianBlur(crop, (0, 0), STROKE_BLUR * region.height)
    along, across = (cv2.norm(cv2.Sobel(crop, cv2.CV_32F, *orders)) for orders in ((1, 0), (0, 1)))
    return along < MAX_STROKE_GRADIENT_RATIO * across


def _is_single_line(regions: Sequence[Region], image_height: int) -> bool:
    """Return whether `regions` lie side by side along the image and fill enough of `image_height`."""
    if not regions:
        return False
    main = max(regions, key=lambda region: region.width * region.height)
    extent_x, extent_y = np.ptp(main.outline, axis=0)
    top = main.outline[:, 1].min()
    is_steep = abs(main.direction[1]) > abs(main.direction[0])
    line_height = extent_y if is_steep else main.height
    is_one_row = all(
        top < region.center[1] < top + extent_y
        for region in regions
        if region.height > MAX_FRAGMENT_HEIGHT * main.height
    )
    return bool(is_one_row and MIN_LINE_HEIGHT_FRACTION * image_height < line_height < 2 * extent_x)
