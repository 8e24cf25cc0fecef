"""Merging a PDF page's own visible text, called typed text, into the page's transcription."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from train.restoration.page_results import PageLine, RestoredPage, compute_bounding_box
from train.restoration.results import Character, RestoredLine

# Both are in line heights. Larger typed text, such as a watermark, is not part of the line.
MAX_TYPED_HEIGHT = 1.6
WORD_MARGIN = 0.25  # a recognized character this close to a typed word is a recognition of that word


class TypedCharacter(Character):
    """A character that comes from a PDF's text objects, not from recognition."""

    __slots__ = ()


TypedWord = list[TypedCharacter]
TypedLine = list[TypedWord]


def is_typed_line(page_line: PageLine) -> bool:
    """Return whether the line has characters and all of them are typed."""
    characters = page_line.line.characters
    return bool(characters) and all(isinstance(character, TypedCharacter) for character in characters)


def remove_typed_lines(page: RestoredPage) -> RestoredPage:
    """Return `page` without the lines that consist of typed text."""
    return page._replace(lines=[page_line for page_line in page.lines if not is_typed_line(page_line)])


def merge_typed_lines(page: RestoredPage, typed_lines: Sequence[TypedLine]) -> RestoredPage:
    """Return `page` with each typed word in place of its recognition.

    Args:
        page: The result for a rendering that includes the typed text.
        typed_lines: With boxes in the pixels of that rendering. Words outside all lines are appended.
    """
    words = [word for typed_line in typed_lines for word in typed_line]
    if not words:
        return page
    boxes = np.array([compute_bounding_box(np.array([item.box for item in word])) for word in words])
    is_merged = np.zeros(len(words), bool)
    lines = []
    for page_line in page.lines:
        indices = np.flatnonzero(_find_contained_boxes(page_line, boxes) & ~is_merged)
        is_merged[indices] = True
        if len(indices):
            page_line = _replace_words(page_line, [words[index] for index in indices], boxes[indices])
        lines.append(page_line)

    block = max((page_line.block + 1 for page_line in lines), default=0)
    row = max((page_line.row + 1 for page_line in lines), default=0)
    merged_flags = iter(is_merged)
    for typed_line in typed_lines:
        if remaining_words := [word for word in typed_line if not next(merged_flags)]:
            characters = [character for word in remaining_words for character in word]
            corners = _to_corners([compute_bounding_box(np.array([item.box for item in characters]))])[0]
            empty_line = PageLine(corners, RestoredLine(np.empty((0, 0, 3), np.uint8), [], 0), block, row)
            lines.append(
                _set_characters(empty_line, characters, _to_corners([item.box for item in characters]))
            )
            row += 1
    return page._replace(lines=lines)


def _to_corners(boxes: Sequence[Sequence[float]] | np.ndarray) -> np.ndarray:
    return np.asarray(boxes, float)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]


def _to_line_coordinates(page_line: PageLine, points: np.ndarray) -> np.ndarray:
    """Map `points` (...×2) to distances along and across the line, in line heights from its corner."""
    origin, top_right, _, bottom_left = page_line.corners
    height = max(float(np.linalg.norm(bottom_left - origin)), 1)
    direction = (top_right - origin) / max(float(np.linalg.norm(top_right - origin)), 1)
    return (points - origin) @ np.array([direction, [-direction[1], direction[0]]]).T / height


def _find_contained_boxes(page_line: PageLine, boxes: np.ndarray) -> np.ndarray:
    corners = _to_line_coordinates(page_line, _to_corners(boxes))
    length = _to_line_coordinates(page_line, page_line.corners[1])[0]
    centers = corners.mean(1)
    is_inside = ((centers >= 0) & (centers <= (length, 1))).all(1)
    return is_inside & (np.ptp(corners[..., 1], axis=1) <= MAX_TYPED_HEIGHT)


def _replace_words(page_line: PageLine, words: list[TypedWord], boxes: np.ndarray) -> PageLine:
    positions = _to_line_coordinates(page_line, _to_corners(boxes))[..., 0]
    starts = positions.min(1) - WORD_MARGIN
    ends = positions.max(1) + WORD_MARGIN
    # Each run is a position along the line, its characters, and their corners.
    runs: list[tuple[float, Sequence[Character], np.ndarray]] = [
        (position, word, _to_corners([character.box for character in word]))
        for position, word in zip(positions.mean(1), words, strict=True)
    ]
    for index, character in enumerate(page_line.line.characters):
        corners = _to_corners([character.box])
        position = _to_line_coordinates(page_line, corners)[..., 0].mean()
        if page_line.character_corners is not None:
            corners = page_line.character_corners[index : index + 1]
        if not ((starts <= position) & (position <= ends)).any():
            runs.append((position, [character], corners))
    if len(runs) > len(words):  # a fully typed line keeps its own order, which may be right to left
        runs.sort(key=lambda run: run[0])

    characters = [character for _, run_characters, _ in runs for character in run_characters]
    for index in range(1, len(characters)):
        if type(characters[index]) is not type(characters[index - 1]):
            characters[index] = characters[index]._replace(follows_space=True)
    return _set_characters(page_line, characters, np.concatenate([corners for _, _, corners in runs]))


def _set_characters(page_line: PageLine, characters: Sequence[Character], corners: np.ndarray) -> PageLine:
    first, *others = characters
    line = page_line.line._replace(
        characters=[first._replace(follows_space=False), *others], is_recognized=True
    )
    return replace(page_line, line=line, character_corners=corners)
