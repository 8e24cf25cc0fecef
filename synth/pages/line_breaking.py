"""Font selection and greedy line breaking. Widths are in ems."""

import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate
from random import Random
from typing import NamedTuple

from corpora import Typography
from corpora.clusters import can_break, split_clusters
from corpora.sampler import Label
from degradations.common.errors import InputError
from fonts import Face
from synth.font_sets import FontSetCache, choose_faces
from synth.layout import ShapedLine, shape_line

_FACE_CANDIDATES = 6  # enough that body text is seldom bold, and headings usually are
_MAX_ATTEMPTS = 100
_CLOSING_CATEGORIES = ("Po", "Pe", "Pf")


class ShapedText(NamedTuple):
    """One line of a page, shaped but not positioned."""

    line: ShapedLine
    font_name: str
    width: float


class PageFont:
    """Assigns faces near `target_weight`, and reuses them wherever it can, so that a page looks uniform."""

    def __init__(self, font_sets: FontSetCache, target_weight: int, rng: Random) -> None:
        self._font_sets = font_sets
        self._target_weight = target_weight
        self._rng = rng
        self._used_faces: defaultdict[Typography, list[Face]] = defaultdict(list)

    def assign_faces(self, graphemes: list[str], typography: Typography) -> list[Face] | None:
        """Return a face for each of `graphemes`, or None if no face covers one of them."""
        characters = {c for c in set("".join(graphemes)) if c.isprintable() and not c.isspace()}
        for face in self._used_faces[typography]:
            if all(character in face.coverage for character in characters):
                return [face] * len(graphemes)
        font_set = self._font_sets[typography]
        if not all(grapheme.isspace() or font_set.can_draw(grapheme) for grapheme in graphemes):
            return None
        faces = choose_faces(font_set, graphemes, self._target_weight, _FACE_CANDIDATES, self._rng)
        if faces[0] not in self._used_faces[typography]:
            self._used_faces[typography].append(faces[0])
        return faces


class TextFlow:
    """Breaks the labels from `sample_label` into lines. Each line is a substring of one label."""

    def __init__(self, sample_label: Callable[[], Label], font: PageFont) -> None:
        self._sample_label = sample_label
        self._font = font
        self._graphemes: list[str] = []
        self._faces: list[Face] = []
        self._language: str | None = None
        self._offsets: list[float] = [0]  # the sum of the advances before each grapheme, and after the last
        self._position = 0

    @property
    def is_at_label_end(self) -> bool:
        """Whether the next line starts a new label."""
        return self._position == len(self._graphemes)

    def read_line(self, max_width: float, target_width: float | None = None) -> ShapedText:
        """Return the next line.

        Args:
            max_width: The width at which even a single word is split.
            target_width: The width to fill with whole words; by default `max_width`.

        Raises:
            InputError: The fonts repeatedly fail to shape the text.
        """
        for _ in range(_MAX_ATTEMPTS):
            if self.is_at_label_end and not self._load_label():
                continue
            start = self._position
            end = self._find_break(max_width, min(target_width or max_width, max_width))
            self._position = end
            while not self.is_at_label_end and self._graphemes[self._position].isspace():
                self._position += 1
            while self._graphemes[end - 1].isspace():
                end -= 1
            if line := shape_line(self._graphemes[start:end], self._faces[start:end], self._language):
                width = sum(cluster.advance for _, cluster in line.clusters)
                return ShapedText(line, self._faces[start].name, width)
        raise InputError(f"The fonts failed to shape {_MAX_ATTEMPTS} consecutive lines. Give other --fonts.")

    def read_label_start(self, max_width: float, target_width: float | None = None) -> ShapedText:
        """Return the first line of a new label, as `read_line` does, and discard the rest."""
        text = self.read_line(max_width, target_width)
        self._position = len(self._graphemes)
        return text

    def _load_label(self) -> bool:
        text, typography = self._sample_label()
        graphemes = split_clusters(text.strip())
        faces = self._font.assign_faces(graphemes, typography)
        line = faces and shape_line(graphemes, faces, typography.language)
        if not faces or not line:
            return False
        advances = {cluster.start: cluster.advance for _, cluster in line.clusters}
        starts = accumulate(map(len, graphemes[:-1]), initial=0)
        self._offsets = list(accumulate((advances.get(start, 0) for start in starts), initial=0))
        self._graphemes = graphemes
        self._faces = faces
        self._language = typography.language
        self._position = 0
        return True

    def _find_break(self, max_width: float, target_width: float) -> int:
        """Return the last break within `target_width`, else the first in `max_width`, or force one."""
        start = self._position
        target_end, max_end = (
            max(bisect_right(self._offsets, self._offsets[start] + width) - 1, start + 1)
            for width in (target_width, max_width)
        )
        candidates = (*range(target_end, start, -1), *range(target_end + 1, max_end + 1))
        return next(filter(self._can_break_at, candidates), max_end)

    def _can_break_at(self, index: int) -> bool:
        if index == len(self._graphemes):
            return True
        previous, following = self._graphemes[index - 1][-1], self._graphemes[index][0]
        is_closing = unicodedata.category(following) in _CLOSING_CATEGORIES and not previous.isspace()
        return can_break(previous, following) and not is_closing
