"""A contact sheet of lines or pages with their annotations."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from degradations import degrade, load_recipe
from degradations.recipes import RecipeSource
from synth.shards import Box, Page, Polygon, Sample

_MIN_SHEET_WIDTH = 1400
_PAGE_SHEET_WIDTH = 3800  # two A4 tiles at 150 dpi
_GUTTER = 12
_BACKGROUND_LEVEL = 128
_BOX_COLORS = ((255, 40, 40), (0, 200, 255))
_LINE_COLOR = (0, 170, 0)
_WORD_COLOR = (40, 40, 255)
_CHARACTER_COLOR = (255, 120, 120)
_MAX_UNREDUCED_HEIGHT = 64
_LR_HEIGHT = 32


@dataclass
class _Shelf:
    top: int
    height: int
    right: int = _GUTTER


def contact_sheet(
    samples: Iterable[Sample | Page], recipe: RecipeSource | None = "capture", seed: int = 0
) -> np.ndarray:
    """Draw each sample with its annotations, its structure mask and a degraded copy.

    Lines over 64 px high are shown at half size, and vertical lines upright. A page has its character boxes
    in red, word polygons in blue, and line polygons, numbered in reading order, in green.

    Args:
        samples: At least one line or page.
        recipe: The degradation to show, or None for no degraded copy.
        seed: The seed of the degradation.

    Returns:
        An RGB uint8 image.
    """
    recipe = None if recipe is None else load_recipe(recipe)
    tiles = []
    min_width = _MIN_SHEET_WIDTH
    for index, sample in enumerate(samples):
        if isinstance(sample, Page):
            tiles.append(_draw_page_tile(sample, recipe, (seed, index)))
            min_width = _PAGE_SHEET_WIDTH
        else:
            tiles.append(_draw_line_tile(sample, recipe, (seed, index)))
    return _pack_tiles(tiles, min_width)


def _pack_tiles(tiles: list[np.ndarray], min_width: int) -> np.ndarray:
    """Pack by first-fit decreasing height."""
    tiles = sorted(tiles, key=len, reverse=True)
    width = max(min_width, *(tile.shape[1] + 2 * _GUTTER for tile in tiles))
    shelves: list[_Shelf] = []
    positions = []
    bottom = _GUTTER
    for tile in tiles:
        tile_width = tile.shape[1] + _GUTTER
        shelf = next((shelf for shelf in shelves if shelf.right + tile_width <= width), None)
        if shelf is None:
            shelf = _Shelf(bottom, len(tile))
            shelves.append(shelf)
            bottom += shelf.height + _GUTTER
        positions.append((shelf.right, shelf.top))
        shelf.right += tile_width
    sheet = np.full((bottom, max(shelf.right for shelf in shelves), 3), _BACKGROUND_LEVEL, np.uint8)
    for tile, (x, y) in zip(tiles, positions, strict=True):
        sheet[y : y + tile.shape[0], x : x + tile.shape[1]] = tile
    return sheet


def _draw_line_tile(sample: Sample, recipe: RecipeSource | None, seed: tuple[int, int]) -> np.ndarray:
    height, width = sample.structure.shape
    reduction = 1 if height <= _MAX_UNREDUCED_HEIGHT else 2
    annotated = sample.image.copy()
    for index, box in enumerate(filter(None, sample.boxes)):
        _draw_box(annotated, box, _BOX_COLORS[index % 2], reduction)
    views = [sample.image, annotated, _convert_mask_to_rgb(sample.structure)]
    if recipe:
        degraded = degrade(sample.image, recipe, max(height // _LR_HEIGHT, 1), seed)
        views.append(cv2.resize(degraded, (width, height), interpolation=cv2.INTER_CUBIC))
    is_vertical = sample.direction == "vertical"
    tile = np.hstack([np.rot90(view, -1) for view in views]) if is_vertical else np.vstack(views)
    return cv2.resize(tile, None, fx=1 / reduction, fy=1 / reduction, interpolation=cv2.INTER_AREA)


def _draw_page_tile(page: Page, recipe: RecipeSource | None, seed: tuple[int, int]) -> np.ndarray:
    """The annotated page, beside its image (degraded, with a recipe) and its structure mask at half size."""
    height, width = page.structure.shape
    annotated = page.image.copy()
    for line_number, line in enumerate(page.lines, 1):
        for box in filter(None, line.boxes):
            _draw_box(annotated, box, _CHARACTER_COLOR, 1)
        for word in line.words:
            _draw_polygon(annotated, word.polygon, _WORD_COLOR)
        _draw_polygon(annotated, line.polygon, _LINE_COLOR)
        x, y = map(round, line.polygon[0])
        cv2.putText(annotated, str(line_number), (x - 20, y + 8), cv2.FONT_HERSHEY_SIMPLEX, 0.35, _LINE_COLOR)
    image = degrade(page.image, recipe, 1, seed) if recipe else page.image
    views = np.vstack([image, _convert_mask_to_rgb(page.structure)])
    return np.hstack([annotated, cv2.resize(views, (width // 2, height), interpolation=cv2.INTER_AREA)])


def _draw_box(image: np.ndarray, box: Box, color: tuple[int, int, int], thickness: int) -> None:
    x0, y0, x1, y1 = box
    cv2.rectangle(image, (x0, y0), (x1 - 1, y1 - 1), color, thickness)


def _draw_polygon(image: np.ndarray, polygon: Polygon, color: tuple[int, int, int]) -> None:
    cv2.polylines(image, [np.array(polygon).astype(np.int32)], True, color)


def _convert_mask_to_rgb(mask: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(mask * np.uint8(255), cv2.COLOR_GRAY2RGB)
