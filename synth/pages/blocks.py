"""The blocks that templates are made of: headings, paragraphs, tables and key-value sections."""

from functools import partial
from itertools import accumulate, pairwise
from random import Random
from typing import get_args

from synth.font_sets import BOLD_WEIGHT, REGULAR_WEIGHT, FontSetCache
from synth.pages.document import Alignment, Cell, Document
from synth.pages.line_breaking import PageFont, ShapedText, TextFlow
from synth.pages.text import NumberKind, PageText
from synth.settings import PageSettings
from synth.shards.pages import Role

NUMBER_KINDS: tuple[NumberKind, ...] = get_args(NumberKind)

# Lengths in ems.
_CELL_PADDING = 0.6
_MIN_TABLE_COLUMN_WIDTH = 7.5  # a date with its padding
_MIN_FORM_FIELD_WIDTH = 18
_TABLE_ROW_SPACING = (1.7, 2.2)
_FORM_ROW_SPACING = (1.9, 2.6)


class Typesetter:
    """Samples one page's fonts and spacing, and adds blocks to its `document` between `start` and `end`.

    Each `add_` method returns False if the block reached the bottom of the page or column.
    """

    def __init__(self, settings: PageSettings, text: PageText, font_sets: FontSetCache, rng: Random) -> None:
        self.settings = settings
        self.rng = rng
        self.has_numbers = text.has_numbers
        self._has_terms = text.has_terms
        self.font_size = rng.uniform(*settings.font_pixels)
        self.line_spacing = rng.uniform(*settings.line_spacing)
        self.document = Document(*settings.pixel_size, text.is_right_to_left)
        self.start: float = 0
        self.end: float = self.document.width
        self._alignment: Alignment = rng.choice(("start", "justify"))
        self._indent = rng.choice((0, 0, 1.5, 2)) * self.font_size
        self._paragraph_gap = (0 if self._indent else rng.uniform(0.4, 1)) * self.font_size
        regular = PageFont(font_sets, REGULAR_WEIGHT, rng)
        bold = PageFont(font_sets, BOLD_WEIGHT, rng)
        self._paragraphs = TextFlow(text.sample_prose, regular)
        self.phrases = TextFlow(text.sample_phrase, regular)
        self.headings = TextFlow(text.sample_phrase, bold)
        self.terms = TextFlow(text.sample_term, regular)
        self.bold_terms = TextFlow(text.sample_term, bold)
        self._numbers = {kind: TextFlow(partial(text.sample_number, kind), regular) for kind in NUMBER_KINDS}

    def read_phrase(self, flow: TextFlow, width: float, scale: float = 1) -> ShapedText:
        """Return a term, or words that fill part of `width` pixels, at `scale` times the body size."""
        max_width = width / (self.font_size * scale)
        if self._has_terms and flow in (self.terms, self.bold_terms):
            return flow.read_label_start(max_width)
        read_text = flow.read_label_start if self._has_terms else flow.read_line
        return read_text(max_width, self.rng.uniform(0.3, 0.9) * max_width)

    def read_value(self, kind: NumberKind | None, width: float) -> ShapedText:
        """Return a number of `kind`, or a phrase within `width` pixels if there is no kind or no numbers."""
        if kind and self.has_numbers:
            return self._numbers[kind].read_line(float("inf"))
        return self.read_phrase(self.phrases, width)

    def add_space(self, ems: float) -> None:
        """Advance down the page."""
        self.document.y += ems * self.font_size

    def add_horizontal_rule(self) -> None:
        """Add a rule of the full width at the current position."""
        self.document.add_rule(self.start, self.document.y, self.end, self.document.y)

    def add_line(self, flow: TextFlow, role: Role, alignment: Alignment, scale: float = 1) -> bool:
        """Add a block of one phrase from `flow`, at `scale` times the body size."""
        self.document.start_block()
        cell = Cell(
            self.read_phrase(flow, self.end - self.start, scale), self.start, self.end, role, alignment
        )
        return self.document.add_row([cell], self.font_size * scale, self.line_spacing)

    def add_heading(self) -> bool:
        """Add a section heading, unless no room would remain for the rows below it."""
        self.add_space(0.7)
        if self.document.max_y - self.document.y < 7 * self.font_size:
            return False
        return self.add_line(self.headings, "heading", "start", scale=1.2)

    def add_paragraph(self) -> bool:
        """Add a paragraph, or continue the one that the previous column interrupted."""
        self.document.start_block()
        while True:
            # Stopping before a line is read keeps a paragraph whole across columns.
            if self.document.y + (self.line_spacing + 0.5) * self.font_size > self.document.max_y:
                return False
            start = self.start + (self._indent if self._paragraphs.is_at_label_end else 0)
            text = self._paragraphs.read_line((self.end - start) / self.font_size)
            is_last = self._paragraphs.is_at_label_end
            cell = Cell(text, start, self.end, "paragraph", "start" if is_last else self._alignment)
            if not self.document.add_row([cell], self.font_size, self.line_spacing):
                return False
            if is_last:
                self.document.y += self._paragraph_gap
                return True

    def add_table(self, row_count: int) -> bool:
        """Add a ruled table with a header row, a wide text column, and up to four narrow columns."""
        rng, document = self.rng, self.document
        width = self.end - self.start
        max_columns = int(width / self.font_size / _MIN_TABLE_COLUMN_WIDTH)
        column_count = rng.randint(2, min(max(max_columns - 1, 2), 5))
        weights = [rng.uniform(1.3, 2) if max_columns > column_count else 1, *[1] * (column_count - 1)]
        edges = [self.start + width * total / sum(weights) for total in accumulate(weights, initial=0)]
        kinds = [None, *rng.choices((*NUMBER_KINDS, "amount", None), k=column_count - 1)]
        has_row_rules = rng.random() < 0.75
        row_spacing = rng.uniform(*_TABLE_ROW_SPACING)
        self.add_space(0.5)
        document.start_block()
        row_edges = [document.y]
        for row_index in range(row_count):
            cells = [
                self._make_table_cell(start, end, kind, is_header=row_index == 0)
                for (start, end), kind in zip(pairwise(edges), kinds, strict=True)
            ]
            if not document.add_row(cells, self.font_size, row_spacing):
                break
            row_edges.append(document.y)
        if len(row_edges) > 1:
            if rng.random() < 0.4:
                document.add_shading(self.start, row_edges[0], self.end, row_edges[1])
            has_column_rules = has_row_rules and rng.random() < 0.7
            ruled_edges = row_edges if has_row_rules else [*row_edges[:2], row_edges[-1]]
            self._add_grid(edges if has_column_rules else [], ruled_edges)
        self.add_space(1)
        return len(row_edges) > row_count

    def add_form_section(self, row_count: int) -> bool:
        """Add rows of one or two key-value fields, whose values are underlined or boxed."""
        rng, document = self.rng, self.document
        width = self.end - self.start
        field_count = rng.randint(1, 2) if width >= 2 * _MIN_FORM_FIELD_WIDTH * self.font_size else 1
        key_fraction = rng.uniform(0.38, 0.48)
        fractions = [index + offset for index in range(field_count) for offset in (0, key_fraction)]
        edges = [*(self.start + width * fraction / field_count for fraction in fractions), self.end]
        is_boxed = rng.random() < 0.5
        row_spacing = rng.uniform(*_FORM_ROW_SPACING)
        padding = _CELL_PADDING * self.font_size
        intervals = [(start + padding, end - padding) for start, end in pairwise(edges)]
        self.add_space(0.3)
        document.start_block()
        row_edges = [document.y]
        for _ in range(row_count):
            cells = []
            for key_interval, (start, end) in zip(intervals[::2], intervals[1::2], strict=True):
                key = self.read_phrase(self.bold_terms, key_interval[1] - key_interval[0])
                value = self.read_value(rng.choice((*NUMBER_KINDS, None, None, None)), end - start)
                cells += [Cell(key, *key_interval, "key"), Cell(value, start, end, "value")]
            if not document.add_row(cells, self.font_size, row_spacing):
                break
            row_edges.append(document.y)
        if is_boxed and len(row_edges) > 1:
            self._add_grid(edges, row_edges)
        else:
            for y in row_edges[1:]:
                for start, end in intervals[1::2]:
                    document.add_rule(start, y - 0.2 * self.font_size, end, y - 0.2 * self.font_size)
        return len(row_edges) > row_count

    def _make_table_cell(self, start: float, end: float, kind: NumberKind | None, is_header: bool) -> Cell:
        start += _CELL_PADDING * self.font_size
        end -= _CELL_PADDING * self.font_size
        text = (
            self.read_phrase(self.bold_terms, end - start)
            if is_header
            else self.read_value(kind, end - start)
        )
        is_numeric = self.has_numbers and kind in ("amount", "quantity")
        return Cell(text, start, end, "cell", "end" if is_numeric else "start")

    def _add_grid(self, column_edges: list[float], row_edges: list[float]) -> None:
        for y in row_edges:
            self.document.add_rule(self.start, y, self.end, y)
        for x in column_edges:
            self.document.add_rule(x, row_edges[0], x, row_edges[-1])
