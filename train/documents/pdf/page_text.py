"""Splitting a page's own text into what a viewer shows and an existing invisible text layer."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from pikepdf import Rectangle

from train.documents.pdf.geometry import PixelGrid, compute_overlap_area
from train.documents.pdf.viewer import PageView, PdfCharacter
from train.documents.typed_text import TypedCharacter, TypedLine

MIN_VISIBLE_DIFFERENCE = 10  # levels by which removing a visible character changes some pixel
MAX_VISIBILITY_PASSES = 8
# Only this central fraction of a character's box is compared, so that its neighbors' ink does not count.
COMPARED_FRACTION = 0.6


class PageText(NamedTuple):
    """The text objects of a page, by visibility.

    Attributes:
        visible_characters: In extraction order, with whitespace.
        layer_indices: The text objects that form an invisible text layer.
        layer_text: The characters of these objects, without whitespace.
    """

    visible_characters: list[PdfCharacter]
    layer_indices: frozenset[int]
    layer_text: str

    @property
    def visible_count(self) -> int:
        """The number of visible characters, without whitespace."""
        return sum(character.object_index is not None for character in self.visible_characters)

    def to_typed_lines(self, grid: PixelGrid) -> list[TypedLine]:
        """Return the visible text with boxes in the pixels of `grid`."""
        lines: list[TypedLine] = [[]]
        follows_space = True
        for character in self.visible_characters:
            if character.object_index is None:
                follows_space = True
                if character.text == "\n" and lines[-1]:
                    lines.append([])
                continue
            if follows_space:
                lines[-1].append([])
            box = grid.from_display.transform(character.font_box)
            sides = round(box.llx, 2), round(box.lly, 2), round(box.urx, 2), round(box.ury, 2)
            lines[-1][-1].append(TypedCharacter(character.text, sides, 1.0, follows_space))
            follows_space = False
        return [line for line in lines if line]


def read_page_text(view: PageView, grid: PixelGrid) -> PageText:
    """Classify the text of a page. A character is visible if removing it changes the rendering on `grid`.

    That one test covers clipping, page boxes, optional content, opacity, and whatever is painted on top.
    """
    characters = _join_surrogates(view.read_characters())
    indices_by_object = defaultdict(list)
    for index, character in enumerate(characters):
        if character.object_index is not None:
            indices_by_object[character.object_index].append(index)
    boxes = {
        object_index: _merge_boxes([characters[index].ink_box for index in indices])
        for object_index, indices in indices_by_object.items()
    }
    invisible_objects = set(filter(view.has_invisible_mode, boxes))

    visible_indices = set()
    if groups := _group_disjoint({key: boxes[key] for key in boxes if key not in invisible_objects}, grid):
        complete = view.render(grid)
        for group in groups:
            with view.hide_objects([view.text_objects[object_index] for object_index in group]):
                difference = cv2.absdiff(complete, view.render(grid))
            for index in (index for object_index in group for index in indices_by_object[object_index]):
                window = _get_central_window(characters[index].ink_box, grid)
                if difference[window].max(initial=0) >= MIN_VISIBLE_DIFFERENCE:
                    visible_indices.add(index)

    hidden_boxes = {
        key: box for key, box in boxes.items() if visible_indices.isdisjoint(indices_by_object[key])
    }
    layer_indices = _find_layer_objects(view, hidden_boxes, invisible_objects)
    return PageText(
        [item for index, item in enumerate(characters) if index in visible_indices or item.text.isspace()],
        layer_indices,
        "".join(character.text for character in characters if character.object_index in layer_indices),
    )


def _join_surrogates(characters: Sequence[PdfCharacter]) -> list[PdfCharacter]:
    """Merge UTF-16 pairs, and replace control characters and lone surrogates, which no output can hold."""
    joined: list[PdfCharacter] = []
    for character in characters:
        if "\udc00" <= character.text <= "\udfff" and joined and "\ud800" <= joined[-1].text <= "\udbff":
            text = (joined.pop().text + character.text).encode("utf-16", "surrogatepass").decode("utf-16")
            character = character._replace(text=text)
        joined.append(character)
    return [
        item._replace(text="\ufffd")
        if "\ud800" <= item.text <= "\udfff" or (item.text < " " and not item.text.isspace())
        else item
        for item in joined
    ]


def _find_layer_objects(
    view: PageView, hidden_boxes: dict[int, Rectangle], invisible_objects: set[int]
) -> frozenset[int]:
    """OCR programs write their text in an invisible mode over the scan, or in a visible mode under it."""
    paint_order = {id(item): index for index, item in enumerate(view.objects)}
    images = [
        (paint_order[id(item)], image.box)
        for item, image in zip(view.image_objects, view.images, strict=True)
    ] or [(-1, view.display_box)]
    return frozenset(
        object_index
        for object_index, box in hidden_boxes.items()
        if any(
            (object_index in invisible_objects or order > paint_order[id(view.text_objects[object_index])])
            and compute_overlap_area(_add_margin(box), image_box)
            for order, image_box in images
        )
    )


def _group_disjoint(boxes: dict[int, Rectangle], grid: PixelGrid) -> list[list[int]]:
    """Partition the keys of `boxes` so that the boxes of a group do not overlap."""
    groups: list[list[int]] = []
    occupancy = np.zeros((grid.height, grid.width), np.uint8)  # one bit per group
    for key, box in boxes.items():
        box = grid.from_display.transform(box)
        rows = slice(max(math.ceil(box.lly), 0), max(math.floor(box.ury), 0))
        columns = slice(max(math.ceil(box.llx), 0), max(math.floor(box.urx), 0))
        occupied_bits = int(np.bitwise_or.reduce(occupancy[rows, columns], axis=None))
        free_indices = (index for index in range(MAX_VISIBILITY_PASSES) if not occupied_bits >> index & 1)
        group_index = next(free_indices, MAX_VISIBILITY_PASSES - 1)
        occupancy[rows, columns] |= 1 << group_index
        if group_index == len(groups):
            groups.append([])
        groups[group_index].append(key)
    return groups


def _get_central_window(box: Rectangle, grid: PixelGrid) -> tuple[slice, slice]:
    box = grid.from_display.transform(box)

    def get_range(start: float, end: float) -> slice:
        margin = (end - start) * (1 - COMPARED_FRACTION) / 2
        return slice(max(math.floor(start + margin), 0), max(math.ceil(end - margin), 0))

    return get_range(box.lly, box.ury), get_range(box.llx, box.urx)


def _merge_boxes(boxes: Sequence[Rectangle]) -> Rectangle:
    return Rectangle(
        min(box.llx for box in boxes),
        min(box.lly for box in boxes),
        max(box.urx for box in boxes),
        max(box.ury for box in boxes),
    )


def _add_margin(box: Rectangle) -> Rectangle:
    """The glyphs of an OCR font may be empty, and then their boxes have no area."""
    return Rectangle(box.llx - 1, box.lly - 1, box.urx + 1, box.ury + 1)
