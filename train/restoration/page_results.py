"""The result of restoring a page: its image, and its lines with their geometry and reading order."""

from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from train.models.scripts import is_ideographic
from train.restoration.results import Box, Character, RestoredLine


def compute_bounding_box(points: np.ndarray) -> Box:
    """Return the axis-aligned box around `points` (...×2), rounded to 0.01 pixels."""
    points = points.reshape(-1, 2).astype(float).round(2)
    left, top = points.min(0).tolist()
    right, bottom = points.max(0).tolist()
    return left, top, right, bottom


class Word(NamedTuple):
    """A run of characters without a space.

    Attributes:
        characters: At least one.
        corners: 4×2 in input pixels, at the line's full height. `corners[0]` to `corners[1]` is the
            writing direction, and the others follow clockwise.
    """

    characters: list[Character]
    corners: np.ndarray

    @property
    def text(self) -> str:
        """The characters, concatenated."""
        return "".join(character.text for character in self.characters)

    @property
    def box(self) -> Box:
        """The axis-aligned box around the characters' boxes."""
        return compute_bounding_box(np.array([character.box for character in self.characters]))

    @property
    def confidence(self) -> float:
        """The minimum confidence of the characters, in [0, 1]."""
        return min(character.confidence for character in self.characters)

    @property
    def follows_space(self) -> bool:
        """Whether a space precedes the word in its line."""
        return self.characters[0].follows_space


@dataclass(frozen=True, eq=False)
class PageLine:
    """A detected line with its position on the page.

    Attributes:
        corners: 4×2 in input pixels. `corners[0]` to `corners[1]` is the writing direction, and the others
            follow clockwise. A curved line leaves this quadrilateral.
        line: Its image is rectified; its characters' boxes are axis-aligned on the input page.
        block: Index of its column, headline or table, in reading order.
        row: Index of its row on the page. Lines with the same `row` share a row of `RestoredPage.text`.
        column: Index of its cell within a table row; 0 outside tables.
        is_vertical: Whether it is a column of upright characters.
        character_corners: N×4×2, ordered as `corners`: each character's extent at the line's full height.
            None for a horizontal line, where it follows from the characters' boxes.
    """

    corners: np.ndarray
    line: RestoredLine
    block: int = 0
    row: int = 0
    column: int = 0
    is_vertical: bool = False
    character_corners: np.ndarray | None = None

    @property
    def box(self) -> Box:
        """The axis-aligned box around the line, including its curvature."""
        return compute_bounding_box(np.vstack([self.corners, *self._get_character_corners()]))

    @property
    def words(self) -> list[Word]:
        """The line split at its spaces."""
        characters = self.line.characters
        corners = self._get_character_corners()
        starts = [index for index, character in enumerate(characters) if not index or character.follows_space]
        return [
            Word(characters[start:end], corners[[start, end - 1, end - 1, start], [0, 1, 2, 3]])
            for start, end in pairwise([*starts, len(characters)])
        ]

    def _get_character_corners(self) -> np.ndarray:
        if self.character_corners is not None:
            return self.character_corners
        boxes = np.array([character.box for character in self.line.characters], float).reshape(-1, 4)
        return np.stack(np.broadcast_arrays(boxes[:, [0, 2, 2, 0]], self.corners[:, 1]), axis=-1)


class RestoredPage(NamedTuple):
    """The result of `restore_page`.

    Attributes:
        image: RGB uint8, in the input's orientation.
        lines: Every detected line, in reading order. An unrecognized one has no characters.
    """

    image: np.ndarray
    lines: list[PageLine]

    @property
    def text(self) -> str:
        """The transcription: one row per line, and one row of tab-separated cells per table row."""
        rows = []
        for _, grouped_lines in groupby(self.lines, lambda page_line: page_line.block):
            block_lines = [page_line for page_line in grouped_lines if page_line.line.text]
            columns = sorted({page_line.column for page_line in block_lines})
            for _, row_lines in groupby(block_lines, lambda page_line: page_line.row):
                cells: dict[int, list[str]] = {column: [] for column in columns}
                for page_line in row_lines:
                    cells[page_line.column].append(page_line.line.text)
                rows.append("\t".join(map(_join_lines, cells.values())))
        return "\n".join(rows)


class LineCorrection(NamedTuple):
    """A user's transcription of one line.

    Attributes:
        corners: 4×2, the line's `PageLine.corners`.
        text: The text to draw. If empty, the line loses its text and keeps the bicubic pixels.
    """

    corners: np.ndarray
    text: str


def _join_lines(texts: list[str]) -> str:
    """Join the lines of a cell with spaces, except within Chinese or Japanese text."""
    parts = texts[:1]
    for previous, text in pairwise(texts):
        parts.append(text if is_ideographic(previous[-1]) and is_ideographic(text[0]) else f" {text}")
    return "".join(parts)
