"""Serializing `TextPage`s, one page at a time."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from degradations.common.errors import InputError
from degradations.common.version import __version__
from train.documents.text_formats.structure import PixelBox, TextPage

TEXT_FORMAT_SUFFIXES = {"hocr": ".hocr", "alto": ".xml", "tsv": ".tsv"}  # as Tesseract names its files
TSV_HEADER = "level page_num block_num par_num line_num word_num left top width height conf text"
_TSV_POSITION_COLUMN_COUNT = 5

_ILLEGAL_XML_CHARACTER = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
# A spreadsheet evaluates these, and a CSV parser takes the quote for the start of a quoted field.
_SPREADSHEET_SYNTAX = re.compile(r'["=@]|[+-](?![\d.,]*$)')


def write_text_format(file: BinaryIO, format_name: str, pages: Iterable[TextPage], source_name: str) -> None:
    """Write the text of one document in UTF-8.

    Args:
        file: Open for binary writing.
        format_name: `hocr`, `alto` or `tsv`.
        pages: Every page of the document, in order. They are consumed one at a time.
        source_name: The name of the file that shows the pages, where a page has no `image_name`.

    Raises:
        InputError: `format_name` is unknown.
    """
    if format_name not in TEXT_FORMAT_SUFFIXES:
        raise InputError(f"The text format is {format_name}, expected {', '.join(TEXT_FORMAT_SUFFIXES)}.")
    chunks = _iter_tsv_rows(pages) if format_name == "tsv" else _render_xml(format_name, pages, source_name)
    file.writelines(chunk.encode() for chunk in chunks)


def _render_xml(format_name: str, pages: Iterable[TextPage], source_name: str) -> Iterator[str]:
    import jinja2  # only these two formats need it

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["xml_text"] = _replace_illegal_characters
    template = environment.get_template(f"{format_name}.xml.jinja")
    return template.generate(pages=pages, source_name=source_name, software=f"marconet {__version__}")


def _replace_illegal_characters(text: str) -> str:
    return _ILLEGAL_XML_CHARACTER.sub("\ufffd", text)


def _iter_tsv_rows(pages: Iterable[TextPage]) -> Iterator[str]:
    yield TSV_HEADER.replace(" ", "\t") + "\n"
    for page_number, page in enumerate(pages, 1):
        yield _format_tsv_row([page_number], PixelBox(0, 0, page.width, page.height))
        for block_number, block in enumerate(page.blocks, 1):
            yield _format_tsv_row([page_number, block_number], block.box)
            for paragraph_number, paragraph in enumerate(block.paragraphs, 1):
                position = [page_number, block_number, paragraph_number]
                yield _format_tsv_row(position, paragraph.box)
                for line_number, line in enumerate(paragraph.lines, 1):
                    yield _format_tsv_row([*position, line_number], line.box)
                    for word_number, word in enumerate(line.words, 1):
                        confidence = f"{100 * word.confidence:.6f}"
                        text = _escape_tsv_text(word.text)
                        yield _format_tsv_row(
                            [*position, line_number, word_number], word.box, confidence, text
                        )


def _format_tsv_row(position: list[int], box: PixelBox, confidence: str = "-1", text: str = "") -> str:
    """`position` numbers the element and its ancestors from the page down, so its length is the level."""
    padding = [0] * (_TSV_POSITION_COLUMN_COUNT - len(position))
    cells = len(position), *position, *padding, box.left, box.top, box.width, box.height, confidence, text
    return "\t".join(map(str, cells)) + "\n"


def _escape_tsv_text(text: str) -> str:
    """A leading space keeps a cell literal. Words contain no spaces, so stripping it is lossless."""
    text = _replace_illegal_characters(text)
    return f" {text}" if _SPREADSHEET_SYNTAX.match(text) else text
