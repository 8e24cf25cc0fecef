"""Reservoir sampling of a corpus of any size in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush
from pathlib import Path
from random import Random

from corpora.errors import CorpusError
from corpora.formats.files import iter_corpus_files
from corpora.formats.paragraphs import iter_paragraphs
from corpora.settings import CorpusSettings
from degradations.common.console import create_progress_bar
from degradations.common.errors import InputError

_PARAGRAPH_OVERHEAD_CHARACTERS = 64  # the memory of the Python objects that hold one paragraph
_MAX_PARAGRAPH_CHARACTERS = 1 << 14


@dataclass
class ReservoirSample:
    """A uniform sample of the paragraphs of a corpus."""

    text: str = ""
    """The sampled paragraphs in their original order, joined by newlines."""
    total_characters: int = 0
    """Length of all paragraphs, sampled or not."""
    is_complete: bool = True
    """Whether every paragraph was kept."""
    errors: list[str] = field(default_factory=list)
    """One message for each unreadable file of a directory or archive."""
    notes: list[str] = field(default_factory=list)
    """The encodings and fields that were detected."""


def read_reservoir_sample(settings: CorpusSettings, max_characters: int) -> ReservoirSample:
    """Stream a corpus once, and keep each paragraph with equal probability. The result is deterministic.

    Args:
        settings: Path, encoding and fields of the corpus.
        max_characters: Approximate upper bound of the sample's length.

    Raises:
        CorpusError: If the path does not exist, or is a single file that cannot be parsed.
    """
    reservoir = ReservoirSample()
    rng = Random(0)
    heap: list[tuple[float, int, str]] = []  # priority, end offset, paragraph
    heap_characters = 0
    min_priority = 0.0
    with create_progress_bar(
        desc=f"Reading {settings.path}", unit=" characters", unit_scale=True, disable=None, delay=2
    ) as progress:
        for paragraph in _iter_corpus_paragraphs(settings, reservoir):
            reservoir.total_characters += len(paragraph)
            if (priority := rng.random()) < min_priority:
                continue
            heappush(heap, (priority, reservoir.total_characters, paragraph))
            heap_characters += len(paragraph) + _PARAGRAPH_OVERHEAD_CHARACTERS
            while heap_characters > max_characters and len(heap) > 1:
                min_priority, _, evicted = heappop(heap)
                heap_characters -= len(evicted) + _PARAGRAPH_OVERHEAD_CHARACTERS
                reservoir.is_complete = False
            progress.update(reservoir.total_characters - progress.n)
    reservoir.text = "\n".join(paragraph for *_, paragraph in sorted(heap, key=lambda entry: entry[1]))
    return reservoir


def _iter_corpus_paragraphs(settings: CorpusSettings, reservoir: ReservoirSample) -> Iterator[str]:
    """Yield the paragraphs of every file, and append errors and notes to `reservoir`."""
    root = Path(settings.path)
    if not root.is_dir() and not root.is_file():
        raise CorpusError(f"The corpus {root} is not a file or directory. Check the --corpus path.")

    def handle_error(error: InputError) -> None:
        if root.is_file() and root.suffix.lower() != ".zip":
            raise CorpusError(str(error)) from error
        reservoir.errors.append(str(error))

    paths_by_note: dict[str, list[str]] = {}
    for file in iter_corpus_files(root, handle_error):
        file_notes: list[str] = []
        try:
            for paragraph in iter_paragraphs(file, settings, file_notes):
                yield from _split_long_paragraph(paragraph)
        except InputError as error:
            handle_error(error)
        else:
            if file_notes:
                paths_by_note.setdefault("; ".join(file_notes), []).append(str(file.path))
    for note, paths in paths_by_note.items():
        subject = paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1:,} more"
        reservoir.notes.append(f"{subject}: {note}.")


def _split_long_paragraph(paragraph: str) -> Iterator[str]:
    """Split at newlines or spaces, so that a book in a single field is sampled like a book in lines."""
    start = 0
    while start < len(paragraph):
        end = start + _MAX_PARAGRAPH_CHARACTERS
        if end < len(paragraph):
            end = paragraph.rfind("\n", start, end) + 1 or paragraph.rfind(" ", start, end) + 1 or end
        yield paragraph[start:end]
        start = end
