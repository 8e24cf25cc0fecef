"""Reading a PDF's pages as a viewer shows them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pikepdf
import pypdfium2
from pikepdf import Matrix, Name

from degradations.common.errors import InputError
from degradations.images import DecodedImage
from degradations.images.display import MAX_PIXELS
from degradations.images.resizing import is_grayscale
from train.documents.pdf import image_streams
from train.documents.pdf.content import get_page_content, list_content
from train.documents.pdf.geometry import (
    MIN_IMAGE_DPI,
    POINTS_PER_INCH,
    RESOLUTION_TOLERANCE,
    PixelGrid,
    PlacedImage,
    compute_overlap_area,
    create_grid,
    create_native_grid,
)
from train.documents.pdf.page_text import PageText, read_page_text
from train.documents.pdf.viewer import PageView, Viewer
from train.documents.sources import SourcePage

VECTOR_DPI = 200  # for typed text and drawings, which have no resolution of their own
MAX_VECTOR_PIXELS = 16_000_000  # A2 at VECTOR_DPI
MAX_FOOTER_LENGTH = 200  # typed characters; a page with no more than this may show text as graphics
# Fractions of the page that images cover: less than the first is a logo, more than the second is a scan.
MIN_RECOGNIZED_COVERAGE = 0.03
MIN_SCAN_COVERAGE = 0.5
MAX_STRIP_OVERLAP = 1  # pixels
MAX_SHARP_BILEVEL_DPI = 250  # a finer 1-bit scan has nothing to gain from restoration


@dataclass(frozen=True, kw_only=True)
class PdfPage(SourcePage):
    """A rendered page, with what is needed to edit it.

    Attributes:
        grid: The pixel grid of `image`.
        to_user_space: Maps pixels to the page's user space.
        replaceable_images: By index in painting order, the images that make up a simple scan.
        layer_text: The text of the page's existing invisible text layer.
        layer_indices: The text objects of that layer; empty if it cannot be removed.
    """

    grid: PixelGrid
    to_user_space: Matrix
    replaceable_images: dict[int, PlacedImage]
    layer_text: str
    layer_indices: frozenset[int]


@contextmanager
def translate_pdf_errors(path: Path, page_index: int | None = None) -> Iterator[None]:
    """Raise the errors of pikepdf and PDFium as an `InputError` that names the file and the page."""
    location = str(path) if page_index is None else f"{path}, page {page_index + 1}"
    try:
        yield
    except pikepdf.PasswordError as error:
        raise InputError(f"Cannot read {path}: it is encrypted. Save a copy without a password.") from error
    except (pikepdf.PikepdfError, pypdfium2.PdfiumError) as error:
        raise InputError(
            f"Cannot read {location}: it is corrupt or not a PDF. Export or print it again."
        ) from error


class PdfReader:
    """An open PDF. Only `viewer` may be used from several threads.

    Attributes:
        pdf: The file's objects.
        viewer: The file as it is displayed. Edits of `pdf` do not affect it.

    Raises:
        InputError: If the file is missing, encrypted or corrupt.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with translate_pdf_errors(path), ExitStack() as stack:
            try:
                self.pdf = stack.enter_context(pikepdf.open(path))
            except OSError as error:
                raise InputError(f"Cannot read {path}: {error.strerror}.") from error
            self.viewer = Viewer(path)
            stack.callback(self.viewer.close)
            self.page_count = len(self.pdf.pages)
            if self.page_count != self.viewer.page_count:
                raise pikepdf.PdfError("inconsistent page tree")
            self._resources = stack.pop_all()

    def close(self) -> None:
        """Release the file."""
        self._resources.close()

    def read_pages(self) -> Iterator[PdfPage]:
        """Yield each page, rendered with its annotations at the resolution of its finest image or mask.

        Raises:
            InputError: If a page or one of its images is corrupt or exceeds `MAX_PIXELS`.
        """
        for page_index in range(self.page_count):
            with translate_pdf_errors(self.path, page_index), self.viewer.open_page(page_index) as view:
                page = self._read_page(page_index, view)
            yield page

    def _read_page(self, page_index: int, view: PageView) -> PdfPage:
        page = self.pdf.pages[page_index]
        for stream in get_page_content(page).streams:
            stream.read_bytes()  # raises for a corrupt stream, which PDFium would show as a blank page
        units_per_inch = POINTS_PER_INCH / _get_user_unit(page)
        page_area = view.display_box.width * view.display_box.height
        vector_scale = min(VECTOR_DPI / units_per_inch, math.sqrt(MAX_VECTOR_PIXELS / page_area))
        grid = create_grid(view.display_box, vector_scale)
        for image in view.images:
            self._check_size(page_index, image.width, image.height)
        text = read_page_text(view, grid)

        coverage = sum(compute_overlap_area(image.box, view.display_box) for image in view.images) / page_area
        has_little_text = text.visible_count <= MAX_FOOTER_LENGTH
        needs_recognition = coverage >= MIN_RECOGNIZED_COVERAGE or (has_little_text and view.has_graphics)
        replaceable_images = {}
        layer_indices: frozenset[int] = frozenset()
        if needs_recognition:
            streams, layer_indices = _match_objects(page, view, text)
            masks = [
                PlacedImage(view.images[index].matrix, *image_streams.get_sample_size(mask))
                for index, stream in streams.items()
                for mask in image_streams.list_masks(stream)
            ]
            for mask in masks:
                self._check_size(page_index, mask.width, mask.height)
            self._check_images(page_index, view, streams)
            is_scan = coverage >= MIN_SCAN_COVERAGE or not text.visible_count
            native = create_native_grid(view.display_box, view.images + masks, MIN_IMAGE_DPI / units_per_inch)
            if native and (is_scan or native.scale > grid.scale):
                if (pixel_count := native.width * native.height) > MAX_PIXELS:
                    grid = native.resize(math.sqrt(MAX_VECTOR_PIXELS / pixel_count))
                else:
                    grid = native
            if is_scan:
                replaceable_images = _select_replaceable_images(view, streams, grid, units_per_inch)

        view.align_images(grid)
        pixels = view.render(grid)
        return PdfPage(
            index=page_index,
            image=DecodedImage(pixels, round(grid.scale * units_per_inch, 2), is_grayscale(pixels)),
            typed_lines=text.to_typed_lines(grid),
            needs_recognition=needs_recognition,
            grid=grid,
            to_user_space=(view.to_display @ grid.from_display).inverse(),
            replaceable_images=replaceable_images,
            layer_text=text.layer_text,
            layer_indices=layer_indices,
        )

    def _check_size(self, page_index: int, width: int, height: int) -> None:
        if width * height > MAX_PIXELS:
            raise InputError(
                f"Cannot read {self.path}, page {page_index + 1}: an image of {width:,}×{height:,} pixels "
                f"exceeds the limit of {MAX_PIXELS:,} pixels. Crop or downscale it."
            )

    def _check_images(self, page_index: int, view: PageView, streams: dict[int, pikepdf.Object]) -> None:
        for image_index in range(len(view.images)):
            if not _is_image_intact(view, image_index, streams.get(image_index)):
                raise InputError(
                    f"Cannot read {self.path}, page {page_index + 1}: an image stream is corrupt. "
                    "Scan or export the page again."
                )


def _get_user_unit(page: pikepdf.Page) -> float:
    try:
        return max(float(page.obj.get(Name.UserUnit, 1)), 0) or 1
    except (TypeError, ValueError):
        return 1


def _match_objects(
    page: pikepdf.Page, view: PageView, text: PageText
) -> tuple[dict[int, pikepdf.Object], frozenset[int]]:
    """Return the stream of each image of `view`, and the removable objects of its text layer.

    Where pikepdf and PDFium disagree about a malformed page, the result is empty and the page is not edited.
    """
    listing = list_content(page)
    sizes = [(image.width, image.height) for image in view.images]
    images_match = list(map(image_streams.get_sample_size, listing.images)) == sizes
    text_matches = listing.text_object_count == len(view.text_objects)
    return (
        dict(enumerate(listing.images)) if images_match else {},
        text.layer_indices if text_matches else frozenset(),
    )


def _is_image_intact(view: PageView, image_index: int, stream: pikepdf.Object | None) -> bool:
    streams: Sequence[pikepdf.Object] = [] if stream is None else [stream, *image_streams.list_masks(stream)]
    if not all(map(image_streams.is_stream_intact, filter(image_streams.can_check_stream, streams))):
        return False
    if stream is None or not image_streams.can_check_stream(stream):
        try:
            view.decode_image(image_index)
        except pypdfium2.PdfiumError:
            return False
    return True


def _select_replaceable_images(
    view: PageView, streams: dict[int, pikepdf.Object], grid: PixelGrid, units_per_inch: float
) -> dict[int, PlacedImage]:
    """Select gray or RGB images that `grid` resolves and that do not overlap: a scan, or its strips."""
    selected: dict[int, PlacedImage] = {}
    selected_boxes: list[pikepdf.Rectangle] = []
    # Images with a soft mask come last, so that a watermark does not displace the scan.
    for index in sorted(streams, key=lambda index: Name.SMask in streams[index]):
        image = view.images[index]
        dpi = image.scale * units_per_inch
        if not (dpi >= MIN_IMAGE_DPI and image.scale <= RESOLUTION_TOLERANCE * grid.scale):
            continue
        is_sharp_bilevel = dpi > MAX_SHARP_BILEVEL_DPI and streams[index].get(Name.BitsPerComponent) == 1
        if is_sharp_bilevel or not image_streams.is_replaceable(streams[index]):
            continue
        box = image.box
        max_overlap = MAX_STRIP_OVERLAP / grid.scale * max(box.width, box.height)
        if all(compute_overlap_area(box, other_box) <= max_overlap for other_box in selected_boxes):
            selected[index] = image
            selected_boxes.append(box)
    return selected
