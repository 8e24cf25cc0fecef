"""Deriving reference glyphs from a dataset, for characters that the reference fonts lack."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from synth.shards import ShardSet
from train.guidance.glyphs import (
    COVERAGE_SIZE,
    EM_SIZE,
    FIELD_MARGIN_FACTOR,
    MIN_BOX_SIDE,
    STYLES,
    UNKNOWN_BOX,
    ReferenceGlyph,
    compute_distance_field,
)

# Averaging this many occurrences cancels each line's random slant, rotation and thickening.
OCCURRENCES_PER_CHARACTER = 48


class _Occurrence(NamedTuple):
    font: str
    coverage: np.ndarray  # `COVERAGE_SIZE` square
    box: tuple[float, float, float]  # as in `ReferenceGlyph`


def extract_glyphs(datasets: Sequence[ShardSet], characters: str) -> list[ReferenceGlyph]:
    """Return a glyph for each of `characters`, from the structure masks of `datasets`.

    The first style is the mean over all fonts. Each other style is the mean over one of the most used fonts.
    """
    occurrences: dict[str, list[_Occurrence]] = defaultdict(list)
    incomplete = set(characters)
    for dataset in datasets:
        for character, occurrence in _iter_occurrences(dataset, incomplete):
            occurrences[character].append(occurrence)
            if len(occurrences[character]) == OCCURRENCES_PER_CHARACTER:
                incomplete.discard(character)
    font_counts = Counter(occurrence.font for group in occurrences.values() for occurrence in group)
    fonts = [font for font, _ in font_counts.most_common(len(STYLES) - 1)]
    fonts += [""] * (len(STYLES) - 1 - len(fonts))
    return [_average_occurrences(occurrences[character], fonts) for character in characters]


def _iter_occurrences(dataset: ShardSet, characters: set[str]) -> Iterator[tuple[str, _Occurrence]]:
    """Yield the occurrences of `characters`, from which the caller removes those that it has enough of."""
    side = round(COVERAGE_SIZE / FIELD_MARGIN_FACTOR)
    for index in range(len(dataset)):
        if not characters:
            return
        if characters.isdisjoint(dataset.annotations(index).label):
            continue
        line = dataset[index]
        scale = EM_SIZE / line.meta["size"]
        for character, box, mask in zip(line.label, line.boxes, line.character_structures(), strict=True):
            if character in characters and box is not None and mask is not None:
                left, top, right, bottom = box
                coverage = cv2.resize(mask * np.uint8(255), (side, side), interpolation=cv2.INTER_AREA)
                nominal_box = (
                    (top + bottom) / 2 / dataset.height,
                    (right - left) * scale,
                    (bottom - top) * scale,
                )
                yield (
                    character,
                    _Occurrence(
                        line.meta["font"], np.pad(coverage, (COVERAGE_SIZE - side) // 2), nominal_box
                    ),
                )


def _average_occurrences(occurrences: Sequence[_Occurrence], fonts: Sequence[str]) -> ReferenceGlyph:
    if not occurrences:
        empty = compute_distance_field(np.zeros((COVERAGE_SIZE, COVERAGE_SIZE), np.uint8))
        return ReferenceGlyph(np.stack([empty] * len(STYLES)), UNKNOWN_BOX)
    groups = [occurrences, *([each for each in occurrences if each.font == font] for font in fonts)]
    coverages = [np.mean([each.coverage for each in group or occurrences], 0) for group in groups]
    center_y, width, height = np.median([each.box for each in occurrences], 0).tolist()
    fields = np.stack([compute_distance_field(coverage) for coverage in coverages])
    return ReferenceGlyph(fields, (center_y, max(width, MIN_BOX_SIDE), max(height, MIN_BOX_SIDE)))
