"""Finding glyphs that show another character than the cmap says, by similarity to reference faces.

Similarity is the cosine between two descriptors. Text faces reach 0.9 with the correct character, script and
calligraphic faces 0.6, and unrelated shapes 0.2. The thresholds were tuned on about 300 faces, correct and
mismapped.
"""

import string
from collections.abc import Callable, Iterator
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np
import uharfbuzz as hb
from fontTools.pens.recordingPen import RecordingPen

from fonts.descriptors import compute_descriptors, normalize_rows
from fonts.files import BUNDLED_FONTS

REFERENCE_FILE = BUNDLED_FONTS / "shapes.npz"
"""Written by scripts/bundle_shapes.py."""

# A glyph is mismapped if its best match reaches this similarity, and beats its own character by this margin.
# Latin letters have more legitimate variants, and Chinese characters have closer neighbors.
_MIN_MATCH_SIMILARITY = {"latin": 0.8, "chinese": 0.88}
_MIN_MATCH_MARGIN = {"latin": 0.55, "chinese": 0.3}
_MIN_TEXT_FACE_SIMILARITY = 0.85
_MAX_UNRELATED_SIMILARITY = 0.2
_MIN_GROUP_SIMILARITY = 0.4
_MIN_SUSPECT_GROUP_SIMILARITY = 0.5  # ornate capitals reach 0.53
_MIN_SUBSTITUTED_FRACTION = 0.7
_MAX_AMBIGUOUS_MARGIN = 0.15
_MIN_GROUP_SIZE = 3
_LATIN_1_END = "\u0100"
# The ASCII characters that are tested, and a predicate for the Latin-1 characters that share their result.
_CHARACTER_GROUPS: tuple[tuple[str, Callable[[str], bool]], ...] = (
    (string.ascii_lowercase, str.islower),
    (string.ascii_uppercase, str.isupper),
    (string.digits, str.isdigit),
    (string.punctuation, lambda character: not character.isalnum()),
)


class References(NamedTuple):
    """The reference descriptors of one script. `REFERENCE_FILE` stores them as `{script}_{field}`."""

    characters: np.ndarray
    """Sorted, of shape (N,). A character can have several rows."""
    shapes: np.ndarray
    """Projected descriptors of shape (N, D)."""
    mean: np.ndarray
    """PCA mean of shape (256,)."""
    axes: np.ndarray
    """PCA components of shape (256, D)."""
    variant_pairs: np.ndarray
    """Shape (M, 2): characters that faces often substitute for each other, such as `aA` and `发發`."""

    def project_descriptors(self, descriptors: np.ndarray) -> np.ndarray:
        """Return `descriptors` of shape (K, 256) as unit vectors of shape (K, D), comparable to `shapes`."""
        return normalize_rows((descriptors - self.mean) @ self.axes)

    def compute_similarities(self, shapes: np.ndarray, characters: list[str]) -> np.ndarray:
        """Return the similarity of each row of `shapes` to the nearest reference for its character."""
        starts, ends = (self.characters.searchsorted(characters, side) for side in ("left", "right"))
        rows = zip(shapes, starts, ends, strict=True)
        return np.array([(self.shapes[start:end] @ shape).max() for shape, start, end in rows])


class _Comparison(NamedTuple):
    """The glyphs of one script of a face, compared with the references for their own characters."""

    characters: list[str]
    shapes: np.ndarray
    similarities: np.ndarray
    references: References


def find_mismapped_characters(font: hb.Font, characters: set[str]) -> set[str]:
    """Return those of `characters` whose glyph in `font` shows another. ASCII and Chinese are tested."""
    mismapped: set[str] = set()
    for script, references in _load_references().items():
        tested = sorted(
            character
            for character in characters.intersection(references.characters.tolist())
            if character.isascii() == (script == "latin")
        )
        if all(_is_quadrilateral(font, character) for character in tested):  # no shapes to compare
            continue
        shapes = references.project_descriptors(compute_descriptors(font, tested))
        comparison = _Comparison(tested, shapes, references.compute_similarities(shapes, tested), references)
        outliers = set(_find_outliers(comparison, script))
        mismapped |= outliers
        mismapped.update(_find_substituted_variants(comparison, characters))
        mismapped.update(_find_symbol_groups(comparison, outliers, characters))
    return mismapped


def _find_outliers(comparison: _Comparison, script: str) -> Iterator[str]:
    """Yield single mismapped characters: a backslash drawn as `¥`, or an unknown shape in a text face."""
    min_margin = _MIN_MATCH_MARGIN[script]
    is_text_face = np.median(comparison.similarities) >= _MIN_TEXT_FACE_SIMILARITY
    for row in np.flatnonzero(comparison.similarities <= 1 - min_margin):
        similarity = comparison.similarities[row]
        best_similarity = (comparison.references.shapes @ comparison.shapes[row]).max()
        matches_other = best_similarity >= max(_MIN_MATCH_SIMILARITY[script], similarity + min_margin)
        if matches_other or (is_text_face and similarity < _MAX_UNRELATED_SIMILARITY):
            yield comparison.characters[row]


def _find_substituted_variants(comparison: _Comparison, characters: set[str]) -> Iterator[str]:
    """Yield lowercase letters drawn as capitals, simplified characters drawn as traditional, or vice versa.

    If a face substitutes most pairs, it is assumed to also substitute those too similar to distinguish.
    """
    references = comparison.references
    rows_by_character = {character: row for row, character in enumerate(comparison.characters)}
    for variant_pairs in (references.variant_pairs, references.variant_pairs[:, ::-1]):
        pairs = [pair for pair in variant_pairs.tolist() if pair[0] in rows_by_character]
        originals = [original for original, _ in pairs]
        variants = [variant for _, variant in pairs]
        rows = [rows_by_character[original] for original in originals]
        margins = (
            references.compute_similarities(comparison.shapes[rows], variants) - comparison.similarities[rows]
        )
        if len(pairs) < _MIN_GROUP_SIZE or np.mean(margins > 0) < _MIN_SUBSTITUTED_FRACTION:
            continue
        if originals[0].isascii():
            yield from filter(str.islower if originals[0].islower() else str.isupper, characters)
        else:
            yield from compress(originals, margins > -_MAX_AMBIGUOUS_MARGIN)


def _find_symbol_groups(comparison: _Comparison, outliers: set[str], characters: set[str]) -> Iterator[str]:
    """Yield whole groups that a symbol font replaces, since a symbol can pass for a letter: `α` for `a`."""
    similarities = dict(zip(comparison.characters, comparison.similarities, strict=True))
    for members, is_in_group in _CHARACTER_GROUPS:
        group_similarities = [similarities[member] for member in members if member in similarities]
        outlier_count = len(outliers.intersection(members))
        threshold = _MIN_SUSPECT_GROUP_SIMILARITY if outlier_count else _MIN_GROUP_SIMILARITY
        is_dissimilar = (
            len(group_similarities) >= _MIN_GROUP_SIZE and np.median(group_similarities) < threshold
        )
        if is_dissimilar or outlier_count >= _MIN_GROUP_SIZE:
            yield from (
                character for character in characters if character < _LATIN_1_END and is_in_group(character)
            )


def _is_quadrilateral(font: hb.Font, character: str) -> bool:
    outline = RecordingPen()
    font.draw_glyph_with_pen(font.get_nominal_glyph(ord(character)), outline)
    return [operator for operator, _ in outline.value] == ["moveTo", *["lineTo"] * 4, "closePath"]


@cache
def _load_references() -> dict[str, References]:
    references_by_script = {}
    with np.load(REFERENCE_FILE) as arrays:
        for script in _MIN_MATCH_SIMILARITY:
            quantized = References(*(arrays[f"{script}_{field}"] for field in References._fields))
            shapes = normalize_rows(quantized.shapes.astype(np.float32))
            references_by_script[script] = quantized._replace(shapes=shapes)
    return references_by_script
