"""Transferring restored pixels from a rendered page to the images that it was rendered from."""

from typing import NamedTuple

import cv2
import numpy as np
from pikepdf import Matrix

from degradations.images.resizing import is_grayscale
from train.documents.counts import is_restored
from train.documents.encoding import EncodedImage, encode_pdf_image
from train.documents.pdf.geometry import PixelGrid, PlacedImage
from train.documents.pdf.reader import PdfPage
from train.documents.pdf.viewer import Viewer
from train.documents.typed_text import remove_typed_lines
from train.restoration.page_results import PageLine, RestoredPage

MAX_EXPOSED_DIFFERENCE = 2  # levels; compositing a transparent overlay rounds
OVERLAY_MARGIN = 2  # pixels: the radius of bicubic interpolation, so that no overlay bleeds into the scan
MIN_EXPOSED_FRACTION = 0.5  # of a line's edges; a line that is mostly covered keeps its pixels


class Replacement(NamedTuple):
    """New images for a page.

    Attributes:
        images: By index in painting order.
        lines: The lines whose restored pixels they contain.
    """

    images: dict[int, EncodedImage]
    lines: list[PageLine]


def create_replacement(viewer: Viewer, page: PdfPage, restored: RestoredPage) -> Replacement:
    """Build upscaled copies of `page.replaceable_images` that contain the restored lines.

    A restored pixel is transferred only where the page displays the image itself: opaque, unclipped and
    uncovered. Elsewhere the image keeps its own content, so an overlay is never copied into it.

    Args:
        viewer: The document that `page` belongs to.
        page: The rendered page.
        restored: The result for `page.image`.

    Returns:
        No images if no restored line is exposed.
    """
    lines = _select_lines(page, restored)
    if not (lines and page.replaceable_images):
        return Replacement({}, [])
    with viewer.open_page(page.index) as view:
        view.align_images(page.grid)
        isolated = view.render_images(page.grid, page.replaceable_images)
        originals = {index: view.decode_image(index) for index in page.replaceable_images}
    exposed = _compute_exposure_mask(page.image.pixels, isolated)
    lines = [page_line for page_line in lines if _is_line_exposed(page_line, page.image.pixels, exposed)]
    if not lines:
        return Replacement({}, [])
    for page_line in set(restored.lines).difference(lines):
        if is_restored(page_line.line):
            exposed[_get_window(page_line)] = 0

    images = {}
    for index, original in originals.items():
        placement = page.replaceable_images[index]
        pixels = _copy_exposed_pixels(placement, original, page.grid, restored.image, exposed)
        images[index] = encode_pdf_image(pixels, _detect_mode(original))
    return Replacement(images, lines)


def _select_lines(page: PdfPage, restored: RestoredPage) -> list[PageLine]:
    """Return the restored lines; on a page of mostly sharp print, only the corrected ones."""
    lines = remove_typed_lines(restored).lines
    if 2 * sum(page_line.line.was_sharp for page_line in lines) > len(lines):
        lines = list(filter(page.is_corrected, lines))
    return [page_line for page_line in lines if is_restored(page_line.line)]


def _is_line_exposed(page_line: PageLine, rendered: np.ndarray, exposed: np.ndarray) -> bool:
    """Weight by the squared gradient, since the paper between the strokes of an overlay is exposed too."""
    window = _get_window(page_line)
    if not exposed[window].size:
        return False
    gray = cv2.cvtColor(rendered[window], cv2.COLOR_RGB2GRAY)
    weights = np.square(cv2.morphologyEx(gray, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)), dtype=float)
    return bool(weights[exposed[window] > 0].sum() >= MIN_EXPOSED_FRACTION * weights.sum())


def _compute_exposure_mask(rendered: np.ndarray, isolated: np.ndarray) -> np.ndarray:
    """Return 255 where the RGB page `rendered` equals the opaque pixels of the RGBA image `isolated`."""
    difference = cv2.absdiff(cv2.cvtColor(rendered, cv2.COLOR_RGB2RGBA), isolated)
    mask = cv2.inRange(difference, (0, 0, 0, 0), (*[MAX_EXPOSED_DIFFERENCE] * 3, 0))
    return cv2.erode(mask, np.ones((2 * OVERLAY_MARGIN + 1,) * 2, np.uint8))


def _get_window(page_line: PageLine) -> tuple[slice, slice]:
    left, top, right, bottom = (max(round(side), 0) for side in page_line.box)
    return slice(top, bottom), slice(left, right)


def _detect_mode(pixels: np.ndarray) -> str:
    if not is_grayscale(pixels):
        return "RGB"
    return "L" if cv2.countNonZero(cv2.inRange(pixels[..., 0], 1, 254)) else "1"


def _copy_exposed_pixels(
    image: PlacedImage, original: np.ndarray, grid: PixelGrid, restored: np.ndarray, exposed: np.ndarray
) -> np.ndarray:
    """Return `original` upscaled as `restored` is, with the pixels of `restored` where `exposed` is set."""
    scale = len(restored) // grid.height
    to_grid = image.matrix @ grid.from_display
    width, height = (max(1, round(length)) * scale for length in image._replace(matrix=to_grid).extent)
    samples_to_grid = Matrix(1 / width, 0, 0, -1 / height, 0, 1) @ to_grid
    mask = _warp(exposed, samples_to_grid, (width, height), cv2.BORDER_CONSTANT)
    pixels = _warp(restored, samples_to_grid @ Matrix().scaled(scale, scale), (width, height))
    if cv2.countNonZero(mask) == mask.size:
        return pixels
    return cv2.copyTo(pixels, mask, cv2.resize(original, (width, height), interpolation=cv2.INTER_CUBIC))


def _warp(
    source: np.ndarray, to_source: Matrix, size: tuple[int, int], border_mode: int = cv2.BORDER_REPLICATE
) -> np.ndarray:
    """Resample `source`. `to_source` maps the pixel edges of the result, of `size`, to those of `source`."""
    between_centers = Matrix().translated(0.5, 0.5) @ to_source @ Matrix().translated(-0.5, -0.5)
    matrix = np.reshape(between_centers.shorthand, (3, 2)).T
    corners = np.array([[0, size[0], 0], [0, 0, size[1]], [1, 1, 1]])
    is_aligned = np.abs((matrix - matrix.round()) @ corners).max() < 0.25  # a flip, a quarter turn or a crop
    interpolation = cv2.INTER_NEAREST if is_aligned or source.ndim == 2 else cv2.INTER_CUBIC
    return cv2.warpAffine(
        source, matrix, size, flags=interpolation | cv2.WARP_INVERSE_MAP, borderMode=border_mode
    )
