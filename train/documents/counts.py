"""Counts of pages and lines by what was done to them."""

from dataclasses import astuple, dataclass

from train.documents.typed_text import remove_typed_lines
from train.restoration import RestoredLine, RestoredPage

MIN_RESTORED_FRACTION = 0.25  # a line with a lower `restored_share` counts as unchanged


@dataclass
class Counts:
    """Supports `+`, and `str` gives a one-line summary. Each line is in exactly one of the line counts.

    Attributes:
        page_count: All pages.
        typed_page_count: PDF pages without a scan, which are copied as they are.
        unverified_page_count: PDF pages that keep their pixels because the restored page failed verification.
        kept_layer_count: PDF pages that keep their existing text layer.
        replaced_layer_count: PDF pages whose existing text layer was replaced.
        restored_line_count: Lines that were redrawn.
        low_confidence_line_count: Lines left unchanged because of low recognition confidence.
        sharp_line_count: Lines left unchanged because they were already sharp.
        text_only_line_count: Lines that were recognized, in PDF content whose pixels are not replaced.
        unrecognized_line_count: Lines without text: illegible, or in a script that the model lacks.
    """

    page_count: int = 0
    typed_page_count: int = 0
    unverified_page_count: int = 0
    kept_layer_count: int = 0
    replaced_layer_count: int = 0
    restored_line_count: int = 0
    low_confidence_line_count: int = 0
    sharp_line_count: int = 0
    text_only_line_count: int = 0
    unrecognized_line_count: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def __str__(self) -> str:
        page_details = _join_nonzero(
            (self.typed_page_count, "without a scan and unchanged"),
            (self.unverified_page_count, "failed verification and got only a text layer"),
            (self.kept_layer_count, "with the old text layer kept"),
            (self.replaced_layer_count, "with the old text layer replaced"),
        )
        line_details = _join_nonzero(
            (self.low_confidence_line_count, "unchanged for low confidence"),
            (self.sharp_line_count, "already sharp"),
            (self.text_only_line_count, "recognized but not redrawn"),
            (self.unrecognized_line_count, "unrecognized"),
        )
        pages = format_count(self.page_count, "page") if self.page_count else ""
        if page_details:
            pages += f" ({page_details})"
        restored = f"{format_count(self.restored_line_count, 'line')} restored"
        return ", ".join(filter(None, [pages, restored, line_details]))


def is_restored(line: RestoredLine) -> bool:
    """Return whether a substantial part of the line's image is the model's."""
    return line.is_recognized and line.restored_share >= MIN_RESTORED_FRACTION


def count_line(line: RestoredLine) -> Counts:
    """Return the counts of a single line."""
    if not line.is_recognized:
        return Counts(unrecognized_line_count=1)
    if is_restored(line):
        return Counts(restored_line_count=1)
    return Counts(sharp_line_count=1) if line.was_sharp else Counts(low_confidence_line_count=1)


def count_page(page: RestoredPage) -> Counts:
    """Return the counts of a single page. Its typed lines are not counted."""
    lines = remove_typed_lines(page).lines
    return sum((count_line(page_line.line) for page_line in lines), Counts(page_count=1))


def format_count(count: int, noun: str) -> str:
    """Return a phrase such as "1 page" or "1,200 pages"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _join_nonzero(*items: tuple[int, str]) -> str:
    return ", ".join(f"{count:,} {description}" for count, description in items if count)
