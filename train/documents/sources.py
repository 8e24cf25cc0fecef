"""The pages of an input file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from degradations.images import DecodedImage, read_pages
from train.documents.typed_text import TypedLine
from train.restoration.page_results import LineCorrection, PageLine

HEIF_SUFFIXES = (".heic", ".heif")


@dataclass(frozen=True, kw_only=True)
class SourcePage:
    """An input page.

    Attributes:
        index: From 0.
        image: The page as a viewer shows it.
        typed_lines: The visible text objects of a PDF page.
        needs_recognition: False for a PDF page that can show no text other than `typed_lines`.
        corrections: The user's transcriptions of some of its lines.
    """

    index: int
    image: DecodedImage
    typed_lines: Sequence[TypedLine] = ()
    needs_recognition: bool = True
    corrections: Sequence[LineCorrection] = ()

    def is_corrected(self, page_line: PageLine) -> bool:
        """Return whether the text of `page_line` is that of one of `corrections`."""
        return any(page_line.line.text == correction.text for correction in self.corrections)


def is_pdf(path: Path) -> bool:
    """Return whether `path` has the suffix .pdf, in any case."""
    return path.suffix.lower() == ".pdf"


def read_image_pages(path: Path) -> Iterator[SourcePage]:
    """Yield the pages of any supported file but a PDF.

    Raises:
        InputError: If the file is corrupt, too large or in an unsupported format.
    """
    plugin_format = None
    if path.suffix.lower() in HEIF_SUFFIXES:
        import pi_heif

        pi_heif.register_heif_opener()
        plugin_format = "HEIF"
    for index, image in enumerate(read_pages(path, plugin_format)):
        yield SourcePage(index=index, image=image)
