"""Restoring documents with their pages overlapped, in bounded memory.

The calling thread decodes or renders pages, and verifies and writes the results in order. Worker threads
detect, restore and encode. The next document starts while the last pages of the previous one are in flight.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from degradations.common.errors import InputError
from train.documents.document import (
    DocumentJob,
    DocumentOptions,
    OpenDocument,
    ProcessedPage,
    RestoredDocument,
)
from train.documents.review import read_corrections
from train.documents.sources import SourcePage
from train.restoration import Restorer

MAX_CONCURRENT_PAGES = 4  # beyond this, further cores work on the lines of these pages
# A page is started while those in flight have fewer pixels than this: two A4 pages at 300 dpi overlap.
MAX_PIXELS_IN_FLIGHT = 12_000_000

ProgressCallback = Callable[[int, int], object]


def restore_document(
    restorer: Restorer,
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    invalidate_digital_signatures: bool = False,
    text_format: str = "txt",
    report: bool = False,
    corrections: str | os.PathLike[str] | None = None,
    progress: ProgressCallback | None = None,
) -> RestoredDocument:
    """Restore a PDF, TIFF or image to `out`, and write its text beside that. Thread-safe.

    Args:
        restorer: The model and its settings.
        source: The input file.
        out: Ends in .pdf, .tiff, .png or .jpg. The last two give a numbered file for each of several pages.
        overwrite: Also replace files that are not earlier results of `source`.
        invalidate_digital_signatures: Accept a signed PDF, whose signatures will not hold for the result.
        text_format: "txt", "hocr", "alto" or "tsv".
        report: Also write the review report, as .review.html.
        corrections: A file that was downloaded from the review report of `source`.
        progress: Called before each page is written, with the number of finished pages and their total.

    Returns:
        The written files, the text and the counts.

    Raises:
        InputError: If `source` is corrupt, encrypted, signed or over a limit, or an output is in the way.
        OSError: If an output cannot be written.
    """
    source_path = Path(source)
    options = DocumentOptions(overwrite, invalidate_digital_signatures, text_format, report)
    page_corrections = read_corrections([corrections], [source_path])[source_path] if corrections else {}
    job = DocumentJob(source_path, Path(out), Path(out).with_suffix(".txt"), page_corrections)
    (result,) = restore_documents(restorer, [job], options, progress)
    if isinstance(result, InputError):
        raise result
    return result


def restore_documents(
    restorer: Restorer,
    jobs: Iterable[DocumentJob],
    options: DocumentOptions,
    progress: ProgressCallback | None,
) -> Generator[RestoredDocument | InputError, None, None]:
    """Yield the result or the error of each job, in order. An invalid input does not stop the others."""
    with closing(_Pipeline(restorer, options, progress)) as pipeline:
        yield from pipeline.run(jobs)


@dataclass
class _DocumentState:
    document: OpenDocument | None = None
    error: InputError | None = None

    @contextmanager
    def record_error(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.error = self.error or error


@dataclass
class _Task:
    state: _DocumentState
    future: Future[ProcessedPage] | None = None  # None marks the end of the document
    page_index: int = 0
    pixel_count: int = 0


class _Pipeline:
    def __init__(
        self, restorer: Restorer, options: DocumentOptions, progress: ProgressCallback | None
    ) -> None:
        self._restorer = restorer
        self._options = options
        self._progress = progress
        self._thread_count = min(restorer.workers, MAX_CONCURRENT_PAGES)
        self._pool = ThreadPoolExecutor(self._thread_count)
        self._tasks: deque[_Task] = deque()
        self._open_documents: deque[OpenDocument] = deque()

    def run(self, jobs: Iterable[DocumentJob]) -> Iterator[RestoredDocument | InputError]:
        for task in self._submit_tasks(jobs):
            self._tasks.append(task)
            while self._tasks and (self._tasks[0].future is None or self._is_full()):
                yield from self._process_task(self._tasks.popleft())
        while self._tasks:
            yield from self._process_task(self._tasks.popleft())

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        for document in self._open_documents:
            document.close()

    def _is_full(self) -> bool:
        page_count = sum(task.future is not None for task in self._tasks)
        pixel_count = sum(task.pixel_count for task in self._tasks)
        # One page more than threads keeps them busy while this thread writes. One worker runs alone.
        max_page_count = self._thread_count if self._thread_count > 1 else 0
        return page_count > max_page_count or pixel_count >= MAX_PIXELS_IN_FLIGHT

    def _submit_tasks(self, jobs: Iterable[DocumentJob]) -> Iterator[_Task]:
        for job in jobs:
            state = _DocumentState()
            with state.record_error():
                state.document = OpenDocument(self._restorer, job, self._options)
                self._open_documents.append(state.document)
                for page in state.document.pages:
                    if state.error:
                        break
                    future = self._pool.submit(state.document.process_page, page)
                    yield _Task(state, future, page.index, self._count_output_pixels(page))
            yield _Task(state)

    def _count_output_pixels(self, page: SourcePage) -> int:
        """Without a chosen scale, only small pages are upscaled."""
        return page.image.pixels.size // 3 * (self._restorer.chosen_scale or 1) ** 2

    def _process_task(self, task: _Task) -> Iterator[RestoredDocument | InputError]:
        state = task.state
        result = None
        with state.record_error():
            if state.document and task.future:
                if self._progress:
                    self._progress(task.page_index, state.document.page_count)
                page = task.future.result()  # also after an error, since the worker uses the open input
                if not state.error:
                    state.document.add_page(page)
            elif state.document and not state.error:
                result = state.document.finalize()
        if task.future is None:
            if state.document:
                self._open_documents.popleft().close()
            yield result or state.error  # type: ignore[misc]
