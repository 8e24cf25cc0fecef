"""NCAP's calibration analysis: the accuracy of a model's recognizer as a function of its confidence."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np
from rapidfuzz.distance import Levenshtein

from train.models.alphabet import UNKNOWN_CHARACTER
from train.restoration.results import Character

BIN_COUNT = 10

Outcome = tuple[float, bool]  # a prediction's confidence, and whether it is correct


class ConfidenceBin(msgspec.Struct):
    """The predictions with a confidence from `low` to `low + 1 / BIN_COUNT`, and their means."""

    low: float
    count: int
    confidence: float
    accuracy: float


class Reliability(msgspec.Struct):
    """A reliability diagram and its expected calibration error."""

    ece: float
    accuracy: float
    count: int
    bins: list[ConfidenceBin]


class Calibration(msgspec.Struct):
    """The reliability of one model's own transcriptions."""

    characters: Reliability
    words: Reliability
    missed_characters: int  # label characters without a prediction, and so without a confidence


class CalibrationAccumulator:
    """Collects an `Outcome` for each predicted character and for each word of the labels.

    Args:
        normalize_text: Maps a prediction or a label to the characters that are compared.
    """

    def __init__(self, normalize_text: Callable[[str], str]) -> None:
        self._normalize_text = normalize_text
        self.character_outcomes: list[Outcome] = []
        self.word_outcomes: list[Outcome] = []
        self.missed_count = 0

    def add_line(self, characters: Sequence[Character], label: str) -> None:
        """Align the predicted `characters` with `label`. Out-of-vocabulary predictions count as missed."""
        predictions = [
            (symbol, character.confidence)
            for character in characters
            if character.text != UNKNOWN_CHARACTER
            for symbol in self._normalize_text(character.text)
        ]
        words = [word for word in map(self._normalize_text, label.split()) if word]
        word_indices = [index for index, word in enumerate(words) for _ in word] or [0]
        word_confidences: dict[int, float] = {}
        incorrect_words = set()
        for block in Levenshtein.opcodes("".join(symbol for symbol, _ in predictions), "".join(words)):
            if block.tag == "insert":
                self.missed_count += block.dest_end - block.dest_start
                incorrect_words.update(word_indices[block.dest_start : block.dest_end])
            for offset, (_, confidence) in enumerate(predictions[block.src_start : block.src_end]):
                # A spurious character belongs to the word before it.
                position = (
                    max(0, block.dest_start - 1) if block.tag == "delete" else block.dest_start + offset
                )
                word_index = word_indices[position]
                self.character_outcomes.append((confidence, block.tag == "equal"))
                word_confidences[word_index] = word_confidences.get(word_index, 1) * confidence
                if block.tag != "equal":
                    incorrect_words.add(word_index)
        for word_index, confidence in word_confidences.items():
            self.word_outcomes.append((confidence, word_index not in incorrect_words))

    def compute_calibration(self) -> Calibration | None:
        """Return the calibration of all added lines, or None if no character was predicted."""
        if not self.character_outcomes:
            return None
        return Calibration(
            characters=compute_reliability(self.character_outcomes),
            words=compute_reliability(self.word_outcomes),
            missed_characters=self.missed_count,
        )


def compute_reliability(outcomes: Sequence[Outcome]) -> Reliability:
    """Bin one or more `outcomes` by their confidence, from 0 to 1. Empty bins are omitted."""
    confidences, is_correct = np.array(outcomes, dtype=float).T
    bin_indices = np.minimum(confidences * BIN_COUNT, BIN_COUNT - 1).astype(int)
    bins = []
    for bin_index in np.unique(bin_indices).tolist():
        mask = bin_indices == bin_index
        bins.append(
            ConfidenceBin(
                low=bin_index / BIN_COUNT,
                count=int(mask.sum()),
                confidence=float(confidences[mask].mean()),
                accuracy=float(is_correct[mask].mean()),
            )
        )
    ece = sum(bin_.count * abs(bin_.confidence - bin_.accuracy) for bin_ in bins) / len(outcomes)
    return Reliability(ece=ece, accuracy=float(is_correct.mean()), count=len(outcomes), bins=bins)
