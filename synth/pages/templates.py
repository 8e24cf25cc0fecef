"""The page templates. Each fills the document of a new `Typesetter`."""

from collections.abc import Callable

from synth.pages.blocks import Typesetter
from synth.pages.document import Cell
from synth.pages.line_breaking import TextFlow

# Lengths in ems.
_MIN_COLUMN_WIDTH = 13
_RECEIPT_WIDTH = (20, 27)
_RECEIPT_AMOUNT_WIDTH = 6


def typeset_article(typesetter: Typesetter) -> None:
    """Typeset a title above columns of paragraphs and headings."""
    rng, document = typesetter.rng, typesetter.document
    _start_sheet(typesetter)
    start, top = typesetter.start, document.y
    gutter = rng.uniform(1.8, 3) * typesetter.font_size
    span = typesetter.end - start + gutter
    max_columns = max(int(span / (_MIN_COLUMN_WIDTH * typesetter.font_size + gutter)), 1)
    column_count = min(rng.randint(*typesetter.settings.columns), max_columns)
    has_column_rules = rng.random() < 0.25
    for column in range(column_count):
        typesetter.start = start + span * column / column_count
        typesetter.end = typesetter.start + span / column_count - gutter
        document.y = top
        if column and has_column_rules:
            x = typesetter.start - gutter / 2
            document.add_rule(x, top, x, document.max_y)
        while typesetter.add_paragraph() and (rng.random() > 0.15 or typesetter.add_heading()):
            pass
    typesetter.start = start
    _add_footer(typesetter)


def typeset_report(typesetter: Typesetter) -> None:
    """Typeset a title above sections of a paragraph and a ruled table."""
    _start_sheet(typesetter)
    while typesetter.add_paragraph() and typesetter.add_table(typesetter.rng.randint(4, 12)):
        if not typesetter.add_heading():
            break
    _add_footer(typesetter)


def typeset_form(typesetter: Typesetter) -> None:
    """Typeset a title above sections of key-value fields."""
    _start_sheet(typesetter)
    while typesetter.add_heading() and typesetter.add_form_section(typesetter.rng.randint(2, 7)):
        pass
    _add_footer(typesetter)


def typeset_receipt(typesetter: Typesetter) -> None:
    """Typeset a narrow slip, cropped to its content: a header, items with amounts, totals and a footer."""
    rng, document = typesetter.rng, typesetter.document
    margin = rng.uniform(1.2, 2) * typesetter.font_size
    document.width = min(round(rng.uniform(*_RECEIPT_WIDTH) * typesetter.font_size), document.width)
    document.y = margin
    document.max_y = document.height - margin
    typesetter.start = margin
    typesetter.end = document.width - margin
    is_dashed = rng.random() < 0.7
    typesetter.add_line(typesetter.headings, "title", "center", scale=rng.uniform(1.1, 1.6))
    for _ in range(rng.randint(1, 3)):
        typesetter.add_line(typesetter.phrases, "paragraph", "center")
    for flow, row_count in ((typesetter.phrases, rng.randint(3, 18)), (typesetter.terms, rng.randint(2, 4))):
        _add_separator(typesetter, is_dashed)
        _add_amount_rows(typesetter, flow, row_count)
    _add_separator(typesetter, is_dashed)
    typesetter.add_line(typesetter.terms, "footer", "center")
    document.height = min(round(document.y + margin), document.height)


TEMPLATES: dict[str, Callable[[Typesetter], None]] = {
    "article": typeset_article,
    "report": typeset_report,
    "form": typeset_form,
    "receipt": typeset_receipt,
}


def _start_sheet(typesetter: Typesetter) -> None:
    """Set the margins, and add the title."""
    rng, document = typesetter.rng, typesetter.document
    margin = rng.uniform(0.07, 0.12) * min(document.width, document.height)
    typesetter.start = margin
    typesetter.end = document.width - margin
    document.y = margin
    document.max_y = document.height - margin - typesetter.font_size
    typesetter.add_line(typesetter.headings, "title", rng.choice(("start", "center")), rng.uniform(1.4, 2))
    typesetter.add_space(0.4)
    if rng.random() < 0.4:
        typesetter.add_horizontal_rule()
    typesetter.add_space(0.6)


def _add_footer(typesetter: Typesetter) -> None:
    """Add a page number or a phrase in the bottom margin of half of the pages."""
    document = typesetter.document
    if typesetter.rng.random() < 0.5:
        document.y = document.max_y + 0.5 * typesetter.font_size
        document.max_y = document.height
        text = typesetter.read_value("quantity", (typesetter.end - typesetter.start) / 2)
        cell = Cell(
            text, typesetter.start, typesetter.end, "footer", typesetter.rng.choice(("center", "end"))
        )
        document.start_block()
        document.add_row([cell], typesetter.font_size, typesetter.line_spacing)


def _add_amount_rows(typesetter: Typesetter, flow: TextFlow, row_count: int) -> None:
    amount_width = _RECEIPT_AMOUNT_WIDTH * typesetter.font_size
    amount_start = typesetter.end - amount_width
    key_end = amount_start - typesetter.font_size
    typesetter.document.start_block()
    for _ in range(row_count):
        key = Cell(typesetter.read_phrase(flow, key_end - typesetter.start), typesetter.start, key_end, "key")
        value = Cell(
            typesetter.read_value("amount", amount_width), amount_start, typesetter.end, "value", "end"
        )
        typesetter.document.add_row([key, value], typesetter.font_size, typesetter.line_spacing)


def _add_separator(typesetter: Typesetter, is_dashed: bool) -> None:
    typesetter.add_space(0.5)
    if is_dashed:
        y = typesetter.document.y
        period = round(0.6 * typesetter.font_size)
        for x in range(round(typesetter.start), round(typesetter.end) - period, period):
            typesetter.document.add_rule(x, y, x + period / 2, y)
    else:
        typesetter.add_horizontal_rule()
    typesetter.add_space(0.5)
