"""Page writers for PDF output: an edited copy of the input PDF, or a new PDF."""

from dataclasses import replace
from typing import Any

import numpy as np
import pikepdf
from pikepdf import Dictionary, Matrix

from degradations.common.errors import InputError
from degradations.common.outputs import OutputFile
from train.documents.counts import Counts, count_page, is_restored
from train.documents.encoding import EncodedImage, encode_pdf_image, get_image_mode
from train.documents.pdf import conformance
from train.documents.pdf.content import PageContent, get_page_content, list_content, rewrite_content
from train.documents.pdf.geometry import POINTS_PER_INCH
from train.documents.pdf.image_streams import create_image_stream, list_masks
from train.documents.pdf.layer_agreement import should_keep_layer
from train.documents.pdf.reader import PdfPage, PdfReader, translate_pdf_errors
from train.documents.pdf.replacement import Replacement, create_replacement
from train.documents.pdf.spool import StreamSpool
from train.documents.pdf.text_layer import TextLayer
from train.documents.pdf.verification import verify_page
from train.documents.sources import SourcePage
from train.documents.typed_text import remove_typed_lines
from train.documents.writers import PageWriter, WrittenPage
from train.restoration.page_results import PageLine, RestoredPage

DEFAULT_DPI = 96  # for an image that states no resolution
MAX_PAGE_SIDE = 14_400  # points; the limit of the format


class PdfEditor(PageWriter[PdfPage, Replacement]):
    """Writes a copy of a PDF in which scans are restored and searchable.

    Only the /Contents and /Resources entries of a page are reassigned. Every object that they referred to
    stays as it is, so an edit cannot reach another page.

    Args:
        reader: The input. Its `pdf` is edited in memory.
        output: The file to write.
        invalidate_digital_signatures: Accept a signed input.

    Raises:
        InputError: If the input is signed and `invalidate_digital_signatures` is false.
    """

    def __init__(self, reader: PdfReader, output: OutputFile, invalidate_digital_signatures: bool) -> None:
        self._reader = reader
        self._pdf = reader.pdf
        self._output = output
        self._text_layer = TextLayer(self._pdf)
        self._spool = StreamSpool(self._pdf)
        with translate_pdf_errors(reader.path):
            if conformance.is_signed(self._pdf) and not invalidate_digital_signatures:
                raise InputError(
                    f"{reader.path} has a digital signature, which restoration would invalidate. "
                    "Pass --invalidate-digital-signatures to restore it anyway."
                )

    def encode_page(self, page: PdfPage, restored: RestoredPage) -> Replacement:
        """Build the page's new images."""
        with translate_pdf_errors(self._reader.path, page.index):
            return create_replacement(self._reader.viewer, page, restored)

    def add_page(self, page: PdfPage, restored: RestoredPage, encoded: Replacement) -> WrittenPage:
        """Replace the page's images and text layer as far as verification allows."""
        if not page.needs_recognition:
            return WrittenPage(restored, Counts(page_count=1, typed_page_count=1))
        lines = remove_typed_lines(restored).lines
        counts = count_page(restored)
        keeps_layer = bool(
            page.layer_text and not page.corrections and should_keep_layer(page.layer_text, lines)
        )
        removed_indices = frozenset() if keeps_layer else page.layer_indices
        with translate_pdf_errors(self._reader.path, page.index):
            content = self._rewrite_page(page, encoded, removed_indices)
            if content is None and encoded.images:
                counts.unverified_page_count = 1
                encoded = Replacement({}, [])
                content = self._rewrite_page(page, encoded, removed_indices)
            is_layer_removed = content is not None and bool(removed_indices)
            counts.replaced_layer_count = int(is_layer_removed)
            counts.kept_layer_count = int(bool(page.layer_text) and not is_layer_removed)

            pdf_page = self._pdf.pages[page.index]
            original = get_page_content(pdf_page)
            content = content or original
            if not keeps_layer:
                content = self._text_layer.add_lines(content, lines, page.to_user_space)
            if content is not original:
                _set_content(pdf_page, content)

        counts.text_only_line_count = counts.restored_line_count - len(encoded.lines)
        counts.restored_line_count = len(encoded.lines)
        return WrittenPage(_revert_other_lines(page, restored, encoded.lines), counts)

    def finalize(self) -> None:
        """Save the document. Its encryption and permissions are kept."""
        self._text_layer.finalize()
        with translate_pdf_errors(self._reader.path):
            options = conformance.update_claims(self._pdf, self._reader.path)
            _save_pdf(self._pdf, self._output, **(options or {"encryption": self._pdf.is_encrypted}))

    def close(self) -> None:
        """Delete the spooled images."""
        self._spool.close()

    def _rewrite_page(
        self, page: PdfPage, replacement: Replacement, removed_indices: frozenset[int]
    ) -> PageContent | None:
        """Return the edited content, or None if there is no edit or it fails verification."""
        if not (replacement.images or removed_indices):
            return None
        pdf_page = self._pdf.pages[page.index]
        originals = list_content(pdf_page).images
        streams = {
            index: create_image_stream(self._pdf, image, originals[index])
            for index, image in replacement.images.items()
        }
        content = rewrite_content(self._pdf, pdf_page, streams, removed_indices)
        is_verified = verify_page(self._reader, page, content, replacement.lines)
        # Verification copies the page, which also loads the data of its unchanged images into `self._pdf`.
        for image in (dict(enumerate(originals)) | streams).values():
            if isinstance(image, pikepdf.Stream):
                for stream in image, *list_masks(image):
                    self._spool.add_stream(stream)
        return content if is_verified else None


class PdfCreator(PageWriter[SourcePage, EncodedImage]):
    """Writes images as the pages of a new searchable PDF, at their physical size."""

    def __init__(self, output: OutputFile) -> None:
        self._output = output
        self._pdf = pikepdf.new()
        self._text_layer = TextLayer(self._pdf)
        self._spool = StreamSpool(self._pdf)

    def encode_page(self, page: SourcePage, restored: RestoredPage) -> EncodedImage:
        """Compress the restored image."""
        return encode_pdf_image(restored.image, get_image_mode(page.image))

    def add_page(self, page: SourcePage, restored: RestoredPage, encoded: EncodedImage) -> WrittenPage:
        """Append a page with the image and its text layer."""
        height, width = page.image.pixels.shape[:2]
        scale = min(POINTS_PER_INCH / (page.image.dpi or DEFAULT_DPI), MAX_PAGE_SIDE / max(width, height))
        placement = Matrix().scaled(width * scale, height * scale)
        image_stream = create_image_stream(self._pdf, encoded)
        self._spool.add_stream(image_stream)
        content = PageContent(
            [self._pdf.make_stream(b"q %s cm /Scan Do Q\n" % placement.encode())],
            Dictionary(XObject=Dictionary(Scan=image_stream)),
        )
        to_user_space = Matrix(scale, 0, 0, -scale, 0, height * scale)
        pdf_page = self._pdf.add_blank_page()
        pdf_page.mediabox = pikepdf.Array([0, 0, width * scale, height * scale])
        _set_content(pdf_page, self._text_layer.add_lines(content, restored.lines, to_user_space))
        return WrittenPage(restored, count_page(restored))

    def finalize(self) -> None:
        """Save the document."""
        self._text_layer.finalize()
        _save_pdf(self._pdf, self._output)

    def close(self) -> None:
        """Release the document, and delete the spooled images."""
        self._pdf.close()
        self._spool.close()


def _save_pdf(pdf: pikepdf.Pdf, output: OutputFile, **options: Any) -> None:
    with output.open() as file:
        try:
            pdf.save(file, **options)
        except OSError as error:  # pikepdf gives the repr of `file` as the file name
            raise OSError(error.errno, error.strerror, str(output.path)) from error


def _set_content(page: pikepdf.Page, content: PageContent) -> None:
    page.obj.Contents = pikepdf.Array(content.streams)
    page.obj.Resources = content.resources


def _revert_other_lines(page: PdfPage, restored: RestoredPage, written_lines: list[PageLine]) -> RestoredPage:
    """Return `restored` as the output shows it: lines outside `written_lines` have no restored pixels."""
    written = set(written_lines)
    lines = [
        page_line
        if page_line in written or (written and not is_restored(page_line.line))
        else replace(page_line, line=page_line.line._replace(restored_share=0))
        for page_line in restored.lines
    ]
    image: np.ndarray = restored.image if written else page.image.pixels
    return restored._replace(image=image, lines=lines)
