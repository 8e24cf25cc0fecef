"""The restoration of one document: opening it, processing a page, and writing its outputs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from isal import isal_zlib

from degradations.common.errors import InputError
from degradations.common.outputs import OutputFile, reserve_outputs
from degradations.images import count_pages
from train.documents.counts import Counts
from train.documents.review import REPORT_SUFFIX, encode_review_page, open_review_report
from train.documents.sources import SourcePage, is_pdf, read_image_pages
from train.documents.text_formats import TEXT_FORMAT_SUFFIXES, TextPage, build_text_page, write_text_format
from train.documents.typed_text import merge_typed_lines, remove_typed_lines
from train.documents.writers import (
    SINGLE_PAGE_FORMATS,
    PageWriter,
    StreamingOutput,
    create_image_writer,
    get_output_format,
)
from train.layout import Region
from train.restoration import RestoredPage, Restorer, restore_page
from train.restoration.page_results import LineCorrection

MAX_PAGES = 2000
PAGE_SEPARATOR = "\n\f"
TEXT_SUFFIXES = {"txt": ".txt", **TEXT_FORMAT_SUFFIXES}

Record = dict[str, Any]


@dataclass(frozen=True)
class DocumentOptions:
    """The keyword arguments of `restore_document` that apply to every document of a run."""

    overwrite: bool = False
    invalidate_digital_signatures: bool = False
    text_format: str = "txt"
    report: bool = False

    def __post_init__(self) -> None:
        if self.text_format not in TEXT_SUFFIXES:
            raise InputError(
                f"text_format is {self.text_format!r}, expected one of {', '.join(TEXT_SUFFIXES)}."
            )


class DocumentJob(NamedTuple):
    """A document to restore.

    Attributes:
        source: The input file.
        output_path: The restored file. Its suffix selects the format.
        text_path: The .txt file. Other text formats and the report differ from it in their suffix.
        corrections: By page index.
        regions: The lines of a single-page input, if they have been detected already.
    """

    source: Path
    output_path: Path
    text_path: Path
    corrections: Mapping[int, Sequence[LineCorrection]]
    regions: Sequence[Region] | None = None


@dataclass
class RestoredDocument:
    """The result of `restore_document`. It holds no pixels.

    Attributes:
        files: The restored file, or one for each page, then the text file, and the report if there is one.
        tally: The counts of its pages and lines.
        pages: The text of each page.
    """

    files: list[Path] = field(default_factory=list)
    tally: Counts = field(default_factory=Counts)
    pages: list[str] = field(default_factory=list)
    # Per page, its file and its records. As dictionaries, those of a book would take gigabytes.
    _compressed_records: list[tuple[Path, bytes]] = field(default_factory=list, repr=False)

    @property
    def records(self) -> list[Record]:
        """The rows of readings.jsonl: one for each line that is not typed text."""
        return [record for _, records in self.iterate_page_records() for record in records]

    def iterate_page_records(self) -> Iterator[tuple[Path, list[Record]]]:
        """Yield the restored file and the `records` of each page."""
        for path, data in self._compressed_records:
            yield path, json.loads(isal_zlib.decompress(data))

    def add_page(self, path: Path, text: str, records: list[Record], counts: Counts) -> None:
        """Append a page that was written to `path`."""
        self.tally += counts
        self.pages.append(text)
        self._compressed_records.append((path, isal_zlib.compress(json.dumps(records).encode())))


class ProcessedPage(NamedTuple):
    """A page that is ready to be written."""

    source: SourcePage
    restored: RestoredPage
    encoded: object


class OpenDocument:
    """A document whose outputs are reserved. Only `process_page` may be called from several threads.

    Attributes:
        page_count: The number of its pages.
        pages: An iterator that decodes or renders them one at a time.

    Raises:
        InputError: If the input cannot be read, is signed or is too long, or if an output is in the way.
    """

    pages: Iterator[SourcePage]

    def __init__(self, restorer: Restorer, job: DocumentJob, options: DocumentOptions) -> None:
        self._restorer = restorer
        self._job = job
        self._options = options
        self._result = RestoredDocument()
        self._text_pages: list[TextPage] = []
        self._report: StreamingOutput[bytes] | None = None
        with ExitStack() as stack:
            self._writer = self._open_pdf(stack) if is_pdf(job.source) else self._open_images()
            stack.callback(self._writer.close)
            if self._report_output:
                self._report = StreamingOutput(
                    self._report_output, partial(open_review_report, source=job.source)
                )
                stack.callback(self._report.close)
            self._resources = stack.pop_all()

    def process_page(self, page: SourcePage) -> ProcessedPage:
        """Restore and encode one of `pages`."""
        page = replace(page, corrections=self._job.corrections.get(page.index, ()))
        try:
            if page.needs_recognition:
                restored = restore_page(
                    self._restorer, page.image.pixels, self._job.regions, page.corrections
                )
            elif page.corrections:
                raise InputError("it is not a scan, so its text cannot be corrected.")
            else:
                restored = RestoredPage(page.image.pixels, [])
        except InputError as error:
            raise InputError(f"{self._job.source}, page {page.index + 1}: {error}") from error
        restored = merge_typed_lines(restored, page.typed_lines)
        return ProcessedPage(page, restored, self._writer.encode_page(page, restored))

    def add_page(self, page: ProcessedPage) -> None:
        """Write the next page."""
        written, counts = self._writer.add_page(*page)
        source_page = page.source
        output_path = self._page_outputs[source_page.index if len(self._page_outputs) > 1 else 0].path
        scanned = remove_typed_lines(written)
        records = [
            {
                "page": source_page.index + 1,
                "corners": item.corners.round(2).tolist(),
                **item.line.to_record(),
            }
            for item in scanned.lines
        ]
        self._result.add_page(output_path, written.text, records, counts)
        pixels = source_page.image.pixels
        if self._options.text_format != "txt":
            scale = len(written.image) / len(pixels)
            text_page = build_text_page(written.lines, pixels.shape, scale, source_page.image.dpi)
            self._text_pages.append(text_page._replace(image_name=output_path.name))
        if self._report and source_page.needs_recognition:
            self._report.add(encode_review_page(source_page.index, pixels, scanned, source_page.corrections))

    def finalize(self) -> RestoredDocument:
        """Complete all outputs, after the last page."""
        self._writer.finalize()
        with self._text_output.open() as file:
            if self._options.text_format == "txt":
                file.write((PAGE_SEPARATOR.join(self._result.pages) + "\n").encode())
            else:
                write_text_format(
                    file, self._options.text_format, self._text_pages, self._job.output_path.name
                )
        if self._report:
            self._report.finalize()
        return self._result

    def close(self) -> None:
        """Release the input, and discard unfinished outputs."""
        self._resources.close()

    def _open_images(self) -> PageWriter:
        self._reserve_outputs(count_pages(self._job.source))
        self.pages = read_image_pages(self._job.source)
        return create_image_writer(self._page_outputs)

    def _open_pdf(self, stack: ExitStack) -> PageWriter:
        from train.documents.pdf.reader import PdfReader  # slow to import
        from train.documents.pdf.writers import PdfEditor

        reader = PdfReader(self._job.source)
        stack.callback(reader.close)
        self._reserve_outputs(reader.page_count)
        self.pages = reader.read_pages()
        if get_output_format(self._job.output_path) != "pdf":
            return create_image_writer(self._page_outputs)
        return PdfEditor(reader, self._page_outputs[0], self._options.invalidate_digital_signatures)

    def _reserve_outputs(self, page_count: int) -> None:
        source = self._job.source
        output_path = self._job.output_path
        if not 1 <= page_count <= MAX_PAGES:
            raise InputError(f"{source} has {page_count:,} pages, expected 1 to {MAX_PAGES:,}. Split it.")
        if (last_index := max(self._job.corrections, default=0)) >= page_count:
            raise InputError(
                f"{source} ends at page {page_count}, but a correction is for page {last_index + 1}."
            )
        self.page_count = page_count
        page_paths = [output_path]
        if get_output_format(output_path) in SINGLE_PAGE_FORMATS and page_count > 1:
            stems = (f"{output_path.stem}-page-{index + 1:04d}" for index in range(page_count))
            page_paths = list(map(output_path.with_stem, stems))
        text_path = self._job.text_path.with_suffix(TEXT_SUFFIXES[self._options.text_format])
        report_path = self._job.text_path.with_suffix(REPORT_SUFFIX)
        self._result.files = [*page_paths, text_path]
        if self._options.report:
            self._result.files.append(report_path)
        planned = [(path, source) for path in self._result.files]
        outputs = reserve_outputs(planned, overwrite=self._options.overwrite)
        self._page_outputs: list[OutputFile] = [outputs[path] for path in page_paths]
        self._text_output = outputs[text_path]
        self._report_output = outputs.get(report_path)
