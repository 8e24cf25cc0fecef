"""Thread-safe access to PDFium: a page's objects, its characters and its rendering."""

import ctypes
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pypdfium2
from pikepdf import Matrix, Rectangle
from pypdfium2 import raw

from train.documents.pdf.geometry import PixelGrid, PlacedImage

# PDFium has global state, so one lock serializes all calls, for all documents.
PDFIUM_LOCK = threading.RLock()
PAGE_LOADS_PER_OPENING = 64  # PDFium holds every stream that it has read until the document is closed
MAX_FORM_DEPTH = 64  # beyond PDFium's own recursion limit
# PDFium rounds an image's box outward, so a rounding error would add a row and resample the image.
IMAGE_INSET = 0.1  # pixels


class PdfCharacter(NamedTuple):
    """A character of a page's text objects, or whitespace that PDFium infers between them."""

    text: str
    object_index: int | None  # into `PageView.text_objects`; None for whitespace
    ink_box: Rectangle  # in display space
    font_box: Rectangle  # the advance width by the font's height


class PageView:
    """An open page. It is valid only inside `Viewer.open_page`.

    Attributes:
        display_box: The displayed page in page units, with the origin at its top left corner.
        to_display: Maps the page's user space to display space.
        objects: Everything that the page paints, in painting order, with forms flattened.
        text_objects: The text objects among `objects`.
        image_objects: The images among `objects`.
        images: The geometry of each of `image_objects`.
    """

    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self._page = page
        left, bottom, right, top = page.get_bbox()
        self.display_box = Rectangle(0, 0, *page.get_size())
        self.to_display = {
            0: Matrix(1, 0, 0, -1, -left, top),
            90: Matrix(0, 1, 1, 0, -bottom, -left),
            180: Matrix(-1, 0, 0, 1, right, -bottom),
            270: Matrix(0, -1, -1, 0, top, right),
        }[page.get_rotation()]
        objects = page.get_objects(max_depth=MAX_FORM_DEPTH)
        self.objects = [item for item in objects if item.type != raw.FPDF_PAGEOBJ_FORM]
        self.text_objects = [item for item in self.objects if item.type == raw.FPDF_PAGEOBJ_TEXT]
        self.image_objects = [item for item in self.objects if item.type == raw.FPDF_PAGEOBJ_IMAGE]
        self.images = [
            PlacedImage(self._get_display_matrix(item), *item.get_px_size()) for item in self.image_objects
        ]

    @property
    def has_graphics(self) -> bool:
        """Whether the page has annotations or paints anything but text."""
        return len(self.objects) > len(self.text_objects) or raw.FPDFPage_GetAnnotCount(self._page) > 0

    def align_images(self, grid: PixelGrid) -> None:
        """Make images whose edges lie on the pixel boundaries of `grid` render without resampling."""
        for item, image in zip(self.image_objects, self.images, strict=True):
            inset_x, inset_y = (IMAGE_INSET / max(length * grid.scale, 1) for length in image.extent)
            inset = pypdfium2.PdfMatrix(1 - 2 * inset_x, 0, 0, 1 - 2 * inset_y, inset_x, inset_y)
            item.set_matrix(inset.multiply(item.get_matrix()))

    def render(self, grid: PixelGrid, with_annotations: bool = True) -> np.ndarray:
        """Return the page on a white background as RGB uint8."""
        pixels = np.full((grid.height, grid.width, 3), 255, np.uint8)
        self._render_into(pixels, grid, raw.FPDF_ANNOT if with_annotations else 0)
        return pixels

    def render_images(self, grid: PixelGrid, image_indices: Collection[int]) -> np.ndarray:
        """Return only the images with these indices, on a transparent background, as RGBA uint8."""
        selected = {id(self.image_objects[index]) for index in image_indices}
        pixels = np.zeros((grid.height, grid.width, 4), np.uint8)
        with self.hide_objects([item for item in self.objects if id(item) not in selected]):
            self._render_into(pixels, grid, 0)
        return pixels

    @contextmanager
    def hide_objects(self, objects: Collection[pypdfium2.PdfObject]) -> Iterator[None]:
        """Exclude `objects` from rendering. The file is not affected."""
        for item in objects:
            raw.FPDFPageObj_SetIsActive(item, False)
        try:
            yield
        finally:
            for item in objects:
                raw.FPDFPageObj_SetIsActive(item, True)

    def decode_image(self, image_index: int) -> np.ndarray:
        """Return an image's own samples, without its mask, as RGB uint8.

        Raises:
            pypdfium2.PdfiumError: If its stream cannot be decoded.
        """
        bitmap = self.image_objects[image_index].get_bitmap()
        bitmap.warn_on_close = False  # the conversion copies its buffer
        with closing(bitmap):
            conversion = {1: cv2.COLOR_GRAY2RGB, 3: cv2.COLOR_BGR2RGB, 4: cv2.COLOR_BGRA2RGB}
            return cv2.cvtColor(bitmap.to_numpy(), conversion[bitmap.n_channels])

    def has_invisible_mode(self, text_index: int) -> bool:
        """Return whether a text object has rendering mode 3, or is filled at zero opacity."""
        item = self.text_objects[text_index]
        mode = raw.FPDFTextObj_GetTextRenderMode(item)
        *color, alpha = (ctypes.c_uint(255) for _ in range(4))
        raw.FPDFPageObj_GetFillColor(item, *color, alpha)
        return mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE or (
            mode == raw.FPDF_TEXTRENDERMODE_FILL and alpha.value == 0
        )

    def read_characters(self) -> list[PdfCharacter]:
        """Return the page's characters in extraction order, whether they are visible or not."""
        if not self.text_objects:
            return []
        object_indices = {_get_address(item.raw): index for index, item in enumerate(self.text_objects)}
        characters = []
        with closing(self._page.get_textpage()) as text_page:
            for index in range(text_page.count_chars()):
                text = chr(min(raw.FPDFText_GetUnicode(text_page, index), 0x10FFFF))
                if raw.FPDFText_IsHyphen(text_page, index) == 1:  # PDFium gives U+0002 at a line end
                    text = "-"
                address = _get_address(raw.FPDFText_GetTextObject(text_page, index))
                ink_box, font_box = (
                    self.to_display.transform(Rectangle(*text_page.get_charbox(index, loose=is_loose)))
                    for is_loose in (False, True)
                )
                object_index = None if text.isspace() else object_indices.get(address)
                characters.append(PdfCharacter(text, object_index, ink_box, font_box))
        return characters

    def _get_display_matrix(self, item: pypdfium2.PdfObject) -> Matrix:
        matrix = Matrix(*item.get_matrix().get())
        return matrix @ (self._get_display_matrix(item.container) if item.container else self.to_display)

    def _render_into(self, pixels: np.ndarray, grid: PixelGrid, flags: int) -> None:
        pixel_format = raw.FPDFBitmap_BGRA if pixels.shape[2] == 4 else raw.FPDFBitmap_BGR
        bitmap = raw.FPDFBitmap_CreateEx(
            grid.width, grid.height, pixel_format, pixels.ctypes.data, pixels.strides[0]
        )
        matrix = raw.FS_MATRIX(*grid.from_display.shorthand)
        clip = raw.FS_RECTF(0, 0, grid.width, grid.height)
        raw.FPDF_RenderPageBitmapWithMatrix(
            bitmap, self._page, matrix, clip, flags | raw.FPDF_REVERSE_BYTE_ORDER
        )
        raw.FPDFBitmap_Destroy(bitmap)


class Viewer:
    """A PDF as PDFium displays it. Any thread may use it.

    Args:
        source: The file's path or content.

    Raises:
        pypdfium2.PdfiumError: If `source` is not a PDF that PDFium can open.
    """

    def __init__(self, source: Path | bytes) -> None:
        self._source = source
        self._load_count = 0
        with PDFIUM_LOCK:
            self._document = pypdfium2.PdfDocument(source)
            self.page_count = len(self._document)

    @contextmanager
    def open_page(self, page_index: int) -> Iterator[PageView]:
        """Yield a page, holding `PDFIUM_LOCK`."""
        with PDFIUM_LOCK:
            self._load_count += 1
            if self._load_count % PAGE_LOADS_PER_OPENING == 0:
                self._document.close()
                self._document = pypdfium2.PdfDocument(self._source)
            with closing(self._document[page_index]) as page:
                yield PageView(page)

    def close(self) -> None:
        """Release the file."""
        with PDFIUM_LOCK:
            self._document.close()


def _get_address(handle: ctypes._Pointer) -> int | None:
    return ctypes.cast(handle, ctypes.c_void_p).value
