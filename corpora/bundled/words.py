"""Chinese and English words sampled by frequency, and characters sampled uniformly."""

import string
from array import array
from bisect import bisect
from collections.abc import Set
from importlib.resources import files
from itertools import accumulate, filterfalse
from random import Random
from statistics import fmean

from corpora.clusters import is_mark
from corpora.widths import count_columns

_FREQUENCY_EXPONENT = 0.6  # with raw frequencies, a few hundred words would fill most lines
_FULL_WEIGHT_WORD_COUNT = 200  # a smaller vocabulary is repetitive, so its weight is reduced
_MIN_CHARACTERS_WEIGHT_SCALE = 0.15  # more random ASCII strings lower a recognizer's accuracy on real text
_PUNCTUATION_PROBABILITY = 0.1
_CASE_CONVERSIONS = (str.lower, str.capitalize, str.title, str.upper, str.upper)


def load_word_counts(language: str) -> dict[str, int]:
    """Return the count of each word of `language`, "chinese" or "english", in descending order."""
    cells = (files("corpora") / "data" / f"{language}.tsv").read_text("utf-8").split()
    return dict(zip(cells[::2], map(int, cells[1::2]), strict=True))


class Vocabulary:
    """The words of the bundled list of `language` that consist of `allowed` characters."""

    def __init__(self, language: str, allowed: Set[str]) -> None:
        counts = load_word_counts(language)
        if not allowed >= set(string.ascii_lowercase) and allowed >= set("AEIOU"):
            counts = {word.upper(): count for word, count in counts.items()}
        self.words = list(filter(frozenset(allowed).issuperset, counts))
        weights = (counts[word] ** _FREQUENCY_EXPONENT for word in self.words)
        self._cumulative_weights = array("d", accumulate(weights))

    def sample_word(self, rng: Random) -> str:
        """Return a word by smoothed frequency, or "" if the vocabulary is empty."""
        if not self.words:
            return ""
        return self.words[bisect(self._cumulative_weights, rng.random() * self._cumulative_weights[-1])]


class WordSource:
    """Words of `vocabulary` joined by `separator`, with occasional `punctuation` and one case per line."""

    def __init__(self, vocabulary: Vocabulary, separator: str, punctuation: str, allowed: Set[str]) -> None:
        self.weight_scale = min(1, len(vocabulary.words) / _FULL_WEIGHT_WORD_COUNT)
        self._vocabulary = vocabulary
        self._separator = separator
        self._allowed = allowed
        self._punctuation = [character for character in punctuation if character in allowed]

    def sample(self, rng: Random, target_columns: int) -> str:
        """Return a line that is about `target_columns` wide."""
        line = self._vocabulary.sample_word(rng)
        while count_columns(line) < target_columns - 1 and self._allowed >= set(self._separator):
            if self._punctuation and rng.random() < _PUNCTUATION_PROBABILITY:
                line += rng.choice(self._punctuation)
            line += self._separator + self._vocabulary.sample_word(rng)
        converted_line = rng.choice(_CASE_CONVERSIONS)(line)
        return converted_line if self._allowed >= set(converted_line) else line


class CharacterSource:
    """Uniformly sampled `allowed` characters, so that rare ones occur. Combining marks are excluded."""

    def __init__(self, allowed: Set[str]) -> None:
        self._characters = sorted(filterfalse(is_mark, allowed - {" "}))
        self.weight_scale = 1.0 if self._characters else 0.0
        if allowed >= set(string.ascii_letters + string.digits):  # `codes` covers these uniformly already
            non_ascii_fraction = fmean(not character.isascii() for character in self._characters)
            self.weight_scale = max(non_ascii_fraction, _MIN_CHARACTERS_WEIGHT_SCALE)

    def sample(self, rng: Random, target_columns: int) -> str:
        """Return a line that is at least `target_columns` wide."""
        line = ""
        while (missing_columns := target_columns - count_columns(line)) > 0:
            line += "".join(rng.choices(self._characters, k=(missing_columns + 1) // 2))
        return line
