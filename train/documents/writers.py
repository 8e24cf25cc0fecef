"""The interface for writing restored pages, and its implementations for image formats."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from degradations.common.errors import InputError
from degradations.common.outputs import OutputFile
from degradations.images import encode_png
from train.documents.counts import Counts, count_page
from train.documents.encoding import encode_jpeg, get_image_mode, select_channels
from train.documents.sources import SourcePage
from train.documents.tiff import TiffPage, encode_tiff_page, open_tiff
from train.restoration import RestoredPage

OUTPUT_FORMATS = {
    ".png": "png",
    ".jpg": "jpg",
    ".jpeg": "jpg",
    ".tiff": "tiff",
    ".tif": "tiff",
    ".pdf": "pdf",
}
SINGLE_PAGE_FORMATS = ("png", "jpg")


class WrittenPage(NamedTuple):
    """A page as the output shows it, with its counts."""

    page: RestoredPage
    counts: Counts


class PageWriter[Page: SourcePage, Encoded](ABC):
    """Writes the pages of one document. Only `encode_page` may be called from several threads."""

    @abstractmethod
    def encode_page(self, page: Page, restored: RestoredPage) -> Encoded:
        """Compress the result for `page`."""

    @abstractmethod
    def add_page(self, page: Page, restored: RestoredPage, encoded: Encoded) -> WrittenPage:
        """Add the next page, given what `encode_page` returned for it."""

    def finalize(self) -> None:  # noqa: B027
        """Complete the output after the last page."""

    def close(self) -> None:  # noqa: B027
        """Release the writer's resources. An output that is not finished is discarded."""


class StreamingOutput[Item]:
    """An output that is written item by item, and appears at its path only when finished.

    Args:
        output: The file to write.
        open_sink: Given the open file, returns a context manager that yields a function to write an item.
    """

    def __init__(
        self,
        output: OutputFile,
        open_sink: Callable[[BinaryIO], AbstractContextManager[Callable[[Item], object]]],
    ) -> None:
        def receive_items() -> Generator[None, Item | None, None]:
            # As a generator, this block sees every write error, and `close` aborts it.
            with output.open() as file, open_sink(file) as write_item:
                while (item := (yield)) is not None:
                    write_item(item)

        self._receiver = receive_items()
        next(self._receiver)

    def add(self, item: Item) -> None:
        """Write `item`."""
        self._receiver.send(item)

    def finalize(self) -> None:
        """Move the complete file to its path."""
        next(self._receiver, None)

    def close(self) -> None:
        """Delete the temporary file, unless it is finished."""
        self._receiver.close()


class ImageFileWriter(PageWriter[SourcePage, bytes]):
    """Writes each page to its own PNG or JPEG file in `outputs`."""

    def __init__(self, outputs: Sequence[OutputFile]) -> None:
        self._outputs = outputs

    def encode_page(self, page: SourcePage, restored: RestoredPage) -> bytes:
        """Return the content of the page's file."""
        encode = encode_png if get_output_format(self._outputs[0].path) == "png" else encode_jpeg
        pixels = select_channels(restored.image, get_image_mode(page.image))
        return encode(pixels, _compute_output_dpi(page, restored))

    def add_page(self, page: SourcePage, restored: RestoredPage, encoded: bytes) -> WrittenPage:
        """Write the page's file."""
        self._outputs[page.index].write(encoded)
        return WrittenPage(restored, count_page(restored))


class TiffWriter(PageWriter[SourcePage, TiffPage]):
    """Writes a multi-page TIFF losslessly, holding no page in memory."""

    def __init__(self, output: OutputFile) -> None:
        self._output = StreamingOutput(output, open_tiff)

    def encode_page(self, page: SourcePage, restored: RestoredPage) -> TiffPage:
        """Return the page's strips."""
        return encode_tiff_page(
            restored.image, get_image_mode(page.image), _compute_output_dpi(page, restored)
        )

    def add_page(self, page: SourcePage, restored: RestoredPage, encoded: TiffPage) -> WrittenPage:
        """Append the page to the temporary file."""
        self._output.add(encoded)
        return WrittenPage(restored, count_page(restored))

    def finalize(self) -> None:
        """Move the complete file to its path."""
        self._output.finalize()

    def close(self) -> None:
        """Delete the temporary file, if it is still there."""
        self._output.close()


def get_output_format(path: Path) -> str:
    """Return the format that the suffix of `path` selects.

    Raises:
        InputError: If the suffix is not in `OUTPUT_FORMATS`.
    """
    if output_format := OUTPUT_FORMATS.get(path.suffix.lower()):
        return output_format
    raise InputError(f"Cannot write {path}: its suffix must be one of {', '.join(OUTPUT_FORMATS)}.")


def create_image_writer(outputs: Sequence[OutputFile]) -> PageWriter:
    """Return a writer that stores pages as images, in the format that the suffix of `outputs` selects.

    Args:
        outputs: One file for each page in a format of `SINGLE_PAGE_FORMATS`, and else one file.
    """
    output_format = get_output_format(outputs[0].path)
    if output_format == "pdf":
        from train.documents.pdf.writers import PdfCreator  # slow to import

        return PdfCreator(outputs[0])
    return TiffWriter(outputs[0]) if output_format == "tiff" else ImageFileWriter(outputs)


def _compute_output_dpi(page: SourcePage, restored: RestoredPage) -> float | None:
    return page.image.dpi and page.image.dpi * len(restored.image) / len(page.image.pixels)
