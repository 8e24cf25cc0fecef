"""Restoring many files: first all line images as one stream, and then the documents."""

from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from degradations.common.errors import InputError
from degradations.common.outputs import OutputFile, normalize_path_key, reserve_outputs
from degradations.images import count_pages, encode_png, plan_outputs
from train.documents.counts import Counts, count_line
from train.documents.document import DocumentJob, DocumentOptions, Record
from train.documents.journal import Journal
from train.documents.pipeline import ProgressCallback, restore_documents
from train.documents.readings import ReadingsFile
from train.documents.sources import SourcePage, is_pdf, read_image_pages
from train.documents.writers import create_image_writer
from train.layout import Region, find_page_regions
from train.restoration import RestoredLine, RestoredPage, Restorer
from train.restoration.explanation import draw_explanation
from train.restoration.page_results import LineCorrection, PageLine
from train.restoration.restorer import PreparedLine

MULTI_PAGE_SUFFIXES = (".pdf", ".tif", ".tiff")  # by default, a result keeps these suffixes of its input


class FileJob(NamedTuple):
    """An input file and its outputs.

    Attributes:
        source: The input file.
        output: The restored file.
        text_path: The .txt file, which is written if `source` is a document.
        explanation: The image for `--explain`.
        text: The user's transcription of a line image.
        corrections: The user's transcriptions of a document's lines, by page index.
    """

    source: Path
    output: OutputFile
    text_path: Path
    explanation: OutputFile | None
    text: str | None = None
    corrections: Mapping[int, Sequence[LineCorrection]] = {}


class FileOutcome(NamedTuple):
    """What became of an input file.

    Attributes:
        source: The input file.
        files: The files that this run wrote for it.
        counts: Its pages and lines.
        line_text: The transcription, if it is a line image.
        is_skipped: Whether an earlier run had finished it.
        error: Why it was not restored.
    """

    source: Path
    files: Sequence[Path] = ()
    counts: Counts = Counts()
    line_text: str | None = None
    is_skipped: bool = False
    error: str | None = None


def plan_jobs(
    inputs: Sequence[Path],
    output_directory: Path,
    suffix: str | None,
    explanation_directory: Path | None,
    overwrite: bool,
) -> list[FileJob]:
    """Find the input files and reserve their outputs.

    Args:
        inputs: Files and directories.
        output_directory: For the results.
        suffix: Of every result. By default that of a PDF or TIFF input, and else .png.
        explanation_directory: For the images of `--explain`.
        overwrite: Also replace files that are not earlier results of the same input.

    Raises:
        InputError: If there is no input, or an output is in the way.
    """
    paths = plan_outputs(inputs, output_directory, MULTI_PAGE_SUFFIXES, suffix)
    explanation_paths = {}
    if explanation_directory:
        candidates = plan_outputs(inputs, explanation_directory, MULTI_PAGE_SUFFIXES, ".png")
        explanation_paths = {source: path for source, path in candidates.items() if source in paths}
    planned = [(path, source) for source, path in (*paths.items(), *explanation_paths.items())]
    outputs = reserve_outputs(planned, overwrite=overwrite)
    stem_counts = Counter(normalize_path_key(path.with_suffix("")) for path in paths.values())
    jobs = []
    for source, path in paths.items():
        has_unique_stem = stem_counts[normalize_path_key(path.with_suffix(""))] == 1
        text_path = path.with_suffix(".txt" if has_unique_stem else f"{path.suffix}.txt")
        explanation = outputs[explanation_paths[source]] if source in explanation_paths else None
        jobs.append(FileJob(source, outputs[path], text_path, explanation))
    return jobs


class BatchRestorer:
    """Restores files into one output directory, and maintains its readings.jsonl and its journal.

    Args:
        restorer: The model and its settings.
        output_directory: Contains the outputs of all jobs.
        options: For documents. With `overwrite`, finished files are restored again.
        settings: Identifies the model and all options, so that only identical work is skipped.
        force_pages: Treat every image as a page. A report, a text format or corrections imply this.
        progress: As for `restore_document`.
    """

    def __init__(
        self,
        restorer: Restorer,
        output_directory: Path,
        options: DocumentOptions,
        *,
        settings: str,
        force_pages: bool = False,
        progress: ProgressCallback | None = None,
    ) -> None:
        self._restorer = restorer
        self._options = options
        self._force_pages = force_pages or options.report or options.text_format != "txt"
        self._progress = progress
        self._readings = ReadingsFile(output_directory)
        self._journal = Journal(self._readings, settings)
        self._jobs_and_keys: dict[Path, tuple[FileJob, str | None]] = {}  # by source
        self._pending_lines: deque[tuple[FileJob, SourcePage]] = deque()
        self._documents: list[DocumentJob] = []
        self._failures: list[FileOutcome] = []

    def restore_files(self, jobs: Sequence[FileJob]) -> Generator[FileOutcome, None, None]:
        """Yield each job's outcome as soon as its files are written. An invalid input stops no other.

        Raises:
            OSError: If an output cannot be written.
        """
        unfinished_jobs = []
        for job in jobs:
            key = self._compute_key(job)
            self._jobs_and_keys[job.source] = job, key
            if outcome := self._check_earlier_results(job, key):
                yield outcome
            else:
                unfinished_jobs.append(job)
        with_prior = any(job.explanation for job in jobs)
        for line in self._restorer.restore_prepared(
            self._prepare_lines(unfinished_jobs), with_prior=with_prior
        ):
            yield self._write_line(*self._pending_lines.popleft(), line)
        yield from self._failures
        results = restore_documents(self._restorer, self._documents, self._options, self._progress)
        with closing(results):
            for document_job, result in zip(self._documents, results, strict=True):
                if isinstance(result, InputError):
                    yield _create_failure(document_job.source, result)
                else:
                    outcome = FileOutcome(document_job.source, result.files, result.tally)
                    yield self._record_outcome(outcome, result.iterate_page_records())

    def close(self) -> None:
        """Remove superseded rows from readings.jsonl."""
        self._readings.compact()

    def _compute_key(self, job: FileJob) -> str | None:
        return self._journal.compute_key(job.source, job.output.path, (job.text, job.corrections))

    def _check_earlier_results(self, job: FileJob, key: str | None) -> FileOutcome | None:
        """Return the outcome of a job that is finished or would discard corrections; None if it must run."""
        if self._options.overwrite or job.explanation:
            return None
        corrected = None if job.corrections else self._journal.find_corrected_entry(job.text_path)
        if corrected and corrected.uncorrected_key == key:
            key = corrected.key
        if entry := self._journal.find_entry(key):
            return FileOutcome(job.source, counts=entry.counts, line_text=entry.line_text, is_skipped=True)
        if corrected:
            return FileOutcome(
                job.source,
                error=f"{job.source}: its results in {job.output.path.parent} have corrections. "
                "Pass --corrections again, or --overwrite to discard them.",
            )
        return None

    def _prepare_lines(self, jobs: Sequence[FileJob]) -> Iterator[PreparedLine]:
        """Yield the line images among `jobs`, and queue the others as documents or failures."""
        for job in jobs:
            try:
                regions = None
                is_document = self._force_pages or job.corrections or is_pdf(job.source)
                if not is_document and count_pages(job.source) == 1:
                    (page,) = read_image_pages(job.source)
                    if (regions := find_page_regions(page.image.pixels, self._restorer.workers)) is None:
                        line = self._restorer.prepare(page.image.pixels, job.text, known_line=True)
                        self._pending_lines.append((job, page))
                        yield line
                        continue
                self._schedule_document(job, regions)
            except InputError as error:
                self._failures.append(_create_failure(job.source, error))

    def _schedule_document(self, job: FileJob, regions: Sequence[Region] | None) -> None:
        if job.text is not None or job.explanation:
            raise InputError(
                "it is treated as a page, but --text, --labels and --explain apply to line images. Omit them."
            )
        self._documents.append(
            DocumentJob(job.source, job.output.path, job.text_path, job.corrections, regions)
        )

    def _write_line(self, job: FileJob, page: SourcePage, line: RestoredLine) -> FileOutcome:
        height, width = page.image.pixels.shape[:2]
        corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], float)
        restored = RestoredPage(line.image, [PageLine(corners, line)])
        try:
            with closing(create_image_writer([job.output])) as writer:
                writer.add_page(page, restored, writer.encode_page(page, restored))
                writer.finalize()
        except InputError as error:
            return _create_failure(job.source, error)
        if job.explanation:
            job.explanation.write(encode_png(draw_explanation(page.image.pixels, line)))
        outcome = FileOutcome(job.source, [job.output.path], count_line(line), line.text)
        return self._record_outcome(outcome, [(job.output.path, [line.to_record()])])

    def _record_outcome(
        self, outcome: FileOutcome, pages: Iterable[tuple[Path, list[Record]]]
    ) -> FileOutcome:
        recorded_files = self._readings.append(outcome.source, pages)
        job, key = self._jobs_and_keys[outcome.source]
        if key:
            self._journal.add_entry(
                key,
                files=outcome.files,
                recorded_files=recorded_files,
                counts=outcome.counts,
                line_text=outcome.line_text,
                text_path=job.text_path,
                uncorrected_key=self._compute_key(job._replace(corrections={})) if job.corrections else None,
            )
        return outcome


def _create_failure(source: Path, error: InputError) -> FileOutcome:
    return FileOutcome(source, error=str(error) if str(source) in str(error) else f"{source}: {error}")
