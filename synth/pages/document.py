"""A typeset page before warping: positioned lines of text, rules and shading. Lengths are in pixels."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from synth.pages.line_breaking import ShapedText
from synth.shards.pages import Role

Alignment = Literal["start", "center", "end", "justify"]

# A row is at least this high above and below its baseline, in ems, and grows for taller glyphs.
_MIN_ASCENT = 0.9
_MIN_DESCENT = 0.25
_MAX_JUSTIFIED_SLACK = 0.2  # of the width; a shorter line would show rivers


class Rectangle(NamedTuple):
    """An axis-aligned rectangle."""

    left: float
    top: float
    right: float
    bottom: float


class Cell(NamedTuple):
    """A line of text and the horizontal interval to align it in, measured from the page's leading edge."""

    text: ShapedText
    start: float
    end: float
    role: Role
    alignment: Alignment = "start"


@dataclass(frozen=True)
class PositionedText:
    """A line of text with its geometry on the flat page."""

    text: ShapedText
    origins: list[float]
    """The x of each cluster, in visual order."""
    baseline: float
    font_size: float
    stretch: float
    """The horizontal scale: 1, or less if the text is condensed to fit its cell."""
    role: Role
    block: int
    row: int


@dataclass
class Document:
    """Collects rows from top to bottom, in reading order. A right-to-left document mirrors every x."""

    width: int
    height: int
    is_right_to_left: bool
    y: float = 0
    """The top of the next row."""
    max_y: float = 0
    """The limit for the bottom of a row."""
    texts: list[PositionedText] = field(default_factory=list)
    rules: list[Rectangle] = field(default_factory=list)
    """Horizontal and vertical segments, as rectangles without area."""
    shading: list[Rectangle] = field(default_factory=list)
    _block: int = -1
    _is_block_pending: bool = True

    def start_block(self) -> None:
        """Make the next row the first of a new block."""
        self._is_block_pending = True

    def add_row(self, cells: list[Cell], font_size: float, line_spacing: float) -> bool:
        """Add `cells` on one baseline, and advance `y` by `line_spacing` ems or by what the glyphs need.

        Returns:
            False if the row would pass `max_y`, in which case nothing is added.
        """
        bounds = [cluster.bounds for cell in cells for _, cluster in cell.text.line.clusters]
        half_leading = (line_spacing - _MIN_ASCENT - _MIN_DESCENT) / 2
        ascent = max(_MIN_ASCENT, -min(top for _, top, _, _ in bounds)) + half_leading
        descent = max(_MIN_DESCENT, max(bottom for _, _, _, bottom in bounds)) + half_leading
        baseline = round(self.y + ascent * font_size)  # on a pixel boundary, as printers align it
        if baseline + descent * font_size > self.max_y:
            return False
        if self._is_block_pending:
            self._block += 1
            self._is_block_pending = False
        row = self.texts[-1].row + 1 if self.texts else 0
        self.texts += [self._position_cell(cell, baseline, font_size, row) for cell in cells]
        self.y = baseline + descent * font_size
        return True

    def add_rule(self, start: float, top: float, end: float, bottom: float) -> None:
        """Add a rule that is horizontal (`top == bottom`) or vertical (`start == end`)."""
        left, right = self._to_page_interval(start, end)
        self.rules.append(Rectangle(left, top, right, bottom))

    def add_shading(self, start: float, top: float, end: float, bottom: float) -> None:
        """Add a lightly tinted rectangle."""
        left, right = self._to_page_interval(start, end)
        self.shading.append(Rectangle(left, top, right, bottom))

    def _position_cell(self, cell: Cell, baseline: float, font_size: float, row: int) -> PositionedText:
        line = cell.text.line
        cell_width = cell.end - cell.start
        stretch = min(1, cell_width / max(cell.text.width * font_size, 1))
        advances = [cluster.advance * font_size * stretch for _, cluster in line.clusters]
        slack = cell_width - sum(advances)
        if cell.alignment == "justify" and slack < _MAX_JUSTIFIED_SLACK * cell_width:
            gaps = [index for index, (_, cluster) in enumerate(line.clusters) if not cluster.glyphs]
            if not gaps and not line.is_joined:
                gaps = list(range(len(advances) - 1))
            for index in gaps:
                advances[index] += slack / len(gaps)
        start = cell.start + {"center": slack / 2, "end": slack}.get(cell.alignment, 0)
        x, _ = self._to_page_interval(start, start + sum(advances))
        origins = []
        for advance in advances:
            origins.append(x)
            x += advance
        return PositionedText(
            text=cell.text,
            origins=origins,
            baseline=baseline,
            font_size=font_size,
            stretch=stretch,
            role=cell.role,
            block=self._block,
            row=row,
        )

    def _to_page_interval(self, start: float, end: float) -> tuple[float, float]:
        return (self.width - end, self.width - start) if self.is_right_to_left else (start, end)
