"""Checking that an edited page looks like the original, except for the sharpness of its text."""

import io
from collections.abc import Sequence
from contextlib import closing

import cv2
import numpy as np
import pikepdf
from pikepdf import Dictionary, Name

from train.documents.pdf.content import PageContent
from train.documents.pdf.reader import PdfPage, PdfReader
from train.documents.pdf.viewer import Viewer
from train.restoration.page_results import PageLine

# Pages are compared with their median line this high, after a blur that merges the strokes of a character.
COMPARED_LINE_HEIGHT = 8  # pixels
BLUR_SIGMA = 2
MAX_COMPARED_PIXELS = 2_000_000
# In levels of any channel. Sharpening moves ink within a line; elsewhere only resampling and JPEG differ.
# Real scans at 50 to 100 dpi reach 9 and 2.
MAX_TEXT_DIFFERENCE = 24
MAX_BACKGROUND_DIFFERENCE = 8
GEOMETRY_KEYS = ("/MediaBox", "/CropBox", "/Rotate", "/Group")


def verify_page(
    reader: PdfReader, page: PdfPage, content: PageContent, restored_lines: Sequence[PageLine]
) -> bool:
    """Return whether `content` renders as the original page does, at low resolution.

    Args:
        reader: The document, which owns the objects of `content`.
        page: The original page.
        content: Its edited content.
        restored_lines: The lines that may differ by up to `MAX_TEXT_DIFFERENCE`, or freely if corrected.
    """
    factor = min(1, (MAX_COMPARED_PIXELS / (page.grid.width * page.grid.height)) ** 0.5)
    if restored_lines:
        heights = [np.linalg.norm(line.corners[3] - line.corners[0]) for line in restored_lines]
        factor = min(factor, COMPARED_LINE_HEIGHT / float(np.median(heights)))
    grid = page.grid.resize(factor)
    with reader.viewer.open_page(page.index) as view:
        expected = view.render(grid, with_annotations=False)
    with (
        closing(Viewer(_save_single_page(reader.pdf, page.index, content))) as viewer,
        viewer.open_page(0) as view,
    ):
        actual = view.render(grid, with_annotations=False)

    signed_difference = cv2.subtract(actual, expected, dtype=cv2.CV_32F)
    difference = np.abs(cv2.GaussianBlur(signed_difference, (0, 0), BLUR_SIGMA))
    tolerance = np.full((grid.height, grid.width, 1), MAX_BACKGROUND_DIFFERENCE, np.float32)
    margins = np.array([-1, -1, 1, 1]) * 2 * BLUR_SIGMA
    for line in restored_lines:
        left, top, right, bottom = (np.multiply(line.box, factor) + margins).round().clip(0).astype(int)
        window = tolerance[top:bottom, left:right]
        np.maximum(window, 255 if page.is_corrected(line) else MAX_TEXT_DIFFERENCE, out=window)
    return bool((difference <= tolerance).all())


def _save_single_page(pdf: pikepdf.Pdf, page_index: int, content: PageContent) -> bytes:
    """Return a PDF with only this page, without its annotations, which no edit touches."""
    original = pdf.pages[page_index].obj
    entries = Dictionary({key: original[key] for key in GEOMETRY_KEYS if key in original})
    entries.Contents = pikepdf.Array(content.streams)
    entries.Resources = content.resources
    source = Dictionary(Page=entries)
    if Name.OCProperties in pdf.Root:
        source.OCProperties = pdf.Root.OCProperties
    with pikepdf.new() as single:
        copied = single.copy_foreign(pdf.make_indirect(source))
        page = single.add_blank_page()
        for key, value in copied.Page.items():
            page.obj[key] = value
        if Name.OCProperties in copied:
            single.Root.OCProperties = copied.OCProperties
        file = io.BytesIO()
        single.save(file, compress_streams=False, stream_decode_level=pikepdf.StreamDecodeLevel.none)
    return file.getvalue()
