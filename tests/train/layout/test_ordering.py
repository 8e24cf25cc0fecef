from itertools import groupby

import cv2
import numpy as np
import pytest

from synth.api import PageRenderer
from train.layout import Region
from train.layout.ordering import find_reading_order

LINE_HEIGHT = 16
PITCH = 20


class Layout:
    """Boxes with texts on a blank page."""

    def __init__(self):
        self.page = np.full((600, 800), 240, np.uint8)
        self.lines = []

    def add_line(self, x, y, width, text):
        corners = np.array([[0, 0], [width, 0], [width, LINE_HEIGHT], [0, LINE_HEIGHT]]) + np.array([x, y])
        self.lines.append((corners, text))
        return text

    def add_column(self, x, y, width, name, line_count):
        return [self.add_line(x, y + PITCH * i, width, f"{name} has line {i}") for i in range(line_count)]

    def read_rows(self, degrees=0):
        matrix = cv2.getRotationMatrix2D((400, 300), degrees, 1)
        lines = [self.lines[index] for index in np.random.default_rng(0).permutation(len(self.lines))]
        regions = [Region.from_corners(corners @ matrix[:, :2].T + matrix[:, 2]) for corners, _ in lines]
        texts = [text for _, text in lines]
        blocks = find_reading_order(
            cv2.warpAffine(self.page, matrix, (800, 600), borderValue=240), regions, texts
        )
        return [
            "|".join(" ".join(texts[i] for i in cell) for cell in row) for block in blocks for row in block
        ]


@pytest.mark.parametrize("degrees", [0, 7, 90, 180])
def test_find_reading_order_handles_header_headline_four_columns_and_a_number_in_the_gutter(degrees):
    layout = Layout()
    expected = [layout.add_line(20, 10, 20, "12") + "|" + layout.add_line(600, 10, 150, "Running title")]
    expected.append(layout.add_line(100, 70, 560, "Headline"))
    for index, line_count in enumerate([9, 9, 9, 5]):
        expected += layout.add_column(20 + 190 * index, 100, 160, f"column{index}", line_count)
    expected.append(layout.add_line(378, 300, 14, "7"))
    assert layout.read_rows(degrees) == expected


def test_find_reading_order_keeps_the_short_last_line_of_a_paragraph_out_of_the_next_table():
    layout = Layout()
    expected = layout.add_column(20, 10, 600, "introduction", 2)
    expected.append(layout.add_line(20, 10 + 2 * PITCH, 200, "its last line"))
    for y in 85, 115, 145:
        expected.append(layout.add_line(20, y, 150, "Paper") + "|" + layout.add_line(540, y, 80, "86.40"))
    assert layout.read_rows() == expected


def test_find_reading_order_keeps_table_rows_with_empty_and_spanning_cells():
    layout = Layout()
    expected = layout.add_column(20, 10, 600, "introduction", 2)
    layout.add_line(20, 60, 60, "Item")
    layout.add_line(300, 60, 250, "Both amounts")
    expected.append("Item|Both amounts|")
    for index, cells in enumerate(
        [("a", "1.00", "2.00"), ("b", "", "3.00"), ("", "4.00", "5.00"), ("d", "6.00", "")]
    ):
        for x, text in zip((20, 300, 450), cells, strict=True):
            if text:
                layout.add_line(x, 80 + PITCH * index, 100, text)
        expected.append("|".join(cells))
    assert layout.read_rows() == expected


@pytest.mark.parametrize("degrees", [0, 3])
def test_find_reading_order_joins_the_lines_of_a_ruled_cell(degrees):
    layout = Layout()
    expected = []
    for index in range(4):
        top = 100 + 80 * index
        layout.page[top - 10, 90:700] = 20
        left, right = (
            layout.add_column(100, top, 200, "left", 2),
            layout.add_column(350, top, 200, "right", 3),
        )
        expected.append("|".join([" ".join(left), " ".join(right), layout.add_line(600, top, 60, "9.50")]))
    assert layout.read_rows(degrees) == expected


def test_find_reading_order_ignores_word_gaps_that_line_up():
    layout = Layout()
    expected = layout.add_column(20, 20, 500, "paragraph", 2)
    for y in 60, 80, 100:
        expected.append(layout.add_line(20, y, 300, f"start {y}") + " " + layout.add_line(328, y, 192, "end"))
    assert layout.read_rows() == expected


@pytest.mark.parametrize("index", range(6))
def test_find_reading_order_reproduces_the_rows_of_a_rendered_page(index):
    page = PageRenderer(seed=11).sample(index)
    regions = [Region.from_corners(np.array(line.corners)) for line in page.lines]
    blocks = find_reading_order(page.image, regions, [line.text for line in page.lines])
    expected = [list(row) for _, row in groupby(range(len(regions)), lambda i: page.lines[i].row)]
    assert [[i for cell in row for i in cell] for block in blocks for row in block] == expected


@pytest.mark.parametrize("seed", range(40))
def test_find_reading_order_returns_every_line_of_a_random_layout_once(seed):
    random = np.random.default_rng(seed)
    regions = []
    for _ in range(random.integers(0, 40)):
        size = random.uniform(2, 200), random.uniform(2, 30)
        angle = random.choice([0, 0, 0, 0, 90, 180, random.uniform(0, 360)])
        corners = cv2.boxPoints((random.uniform(0, 500, 2).tolist(), size, float(angle)))
        regions.append(Region.from_corners(np.roll(corners, -1, axis=0)))
    page = random.integers(0, 256, (500, 500), np.uint8)
    blocks = find_reading_order(page, regions, random.choice(["", "words", "1.5"], len(regions)).tolist())
    assert sorted(i for block in blocks for row in block for cell in row for i in cell) == list(
        range(len(regions))
    )


def test_find_reading_order_does_not_interleave_two_columns_of_numbered_lines():
    layout = Layout()
    expected = []
    for x in 20, 400:
        for index, text in enumerate(layout.add_column(x + 45, 20, 280, f"column{x}", 9)):
            expected.append(layout.add_line(x, 20 + PITCH * index, 20, str(index)) + "|" + text)
    assert layout.read_rows() == expected
