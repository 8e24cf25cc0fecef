"""Adapting the recognizer's output to one page, without supervision.

A page has one font and one scanner, so its misrecognitions repeat: a worn `e` looks like `o` everywhere. The
corrections that the language model makes in a first pass estimate those confusions. A second pass applies
them to every word, including those that the language model could not correct alone.
"""

import string
from collections import Counter
from collections.abc import Sequence

import numpy as np

from train.decoding.decoder import STEPS_PER_HEIGHT, Transcription, decode_line
from train.decoding.language_model import LanguageModel
from train.models.alphabet import Alphabet

MAX_SAMPLE_STEPS = 4000  # about 1,800 characters; bounds the cost of the first pass
COUNT_DISCOUNT = 1  # a correction that occurs once is no evidence
CONFUSION_SMOOTHING = 5  # pseudo-occurrences of each letter without a correction
BIAS_SMOOTHING = 10
# The first pass finds only part of the errors, so its change in a letter's count is extrapolated.
BIAS_EXPONENT = 4

RecognizedLine = tuple[np.ndarray, np.ndarray]  # probabilities and classes, as `decode_line` takes them


class ConfusionModel:
    """The systematic errors of the recognizer on one page.

    Args:
        pair_counts: For each pair of a recognized class and its decoded class, equal ones included, how
            often it occurs.
        alphabet: The characters of the classes.
    """

    def __init__(self, pair_counts: Counter[tuple[int, int]], alphabet: Alphabet) -> None:
        recognized_counts: Counter[int] = Counter()
        for (recognized, _), count in pair_counts.items():
            recognized_counts[recognized] += count
        corrections = {
            (recognized, decoded): count - COUNT_DISCOUNT
            for (recognized, decoded), count in pair_counts.items()
            if recognized != decoded and count > COUNT_DISCOUNT
        }
        # Only confused classes get a row of the matrix. All others share row 0, which changes nothing.
        confused = sorted({class_index for pair in corrections for class_index in pair})
        self._rows = np.zeros(alphabet.class_count, np.intp)
        self._rows[confused] = np.arange(1, len(confused) + 1)
        counts = np.zeros((len(confused) + 1,) * 2)
        for (recognized, decoded), count in corrections.items():
            counts[self._rows[recognized], self._rows[decoded]] = count
        totals = np.array([0, *(recognized_counts[class_index] for class_index in confused)])
        self._transfer = counts / (totals[:, None] + CONFUSION_SMOOTHING)
        self._bias = (1 + (counts.sum(0) - counts.sum(1)) / (totals + BIAS_SMOOTHING)) ** BIAS_EXPONENT
        self._is_digit = np.zeros(alphabet.class_count, bool)
        self._is_digit[[index for index in alphabet.encode(string.digits) if index]] = True
        self.is_identity = not corrections

    def adapt_probabilities(self, probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return the adapted `probabilities` of steps × ranked candidates.

        Each step keeps its sum. Steps of digits are unchanged, so that errors in words never alter an amount.
        """
        rows = self._rows[classes]
        adapted = probabilities * self._bias[rows] + probabilities[:, :1] * self._transfer[rows[:, :1], rows]
        adapted *= (probabilities.sum(1) / adapted.sum(1))[:, None]
        return np.where(self._is_digit[classes[:, :1]], probabilities, adapted)


def decode_page(
    lines: Sequence[RecognizedLine], alphabet: Alphabet, language_model: LanguageModel | None = None
) -> list[Transcription]:
    """Decode the lines of one page, correcting the confusions that recur on it.

    Args:
        lines: Each line's probabilities and classes, steps × ranked candidates.
        alphabet: The characters of the classes.
        language_model: The prior over the text. With None, the lines are decoded independently.
    """
    first_pass: dict[int, Transcription] = {}
    if language_model is not None:
        stride = 1 + sum(len(classes) for _, classes in lines) // MAX_SAMPLE_STEPS
        first_pass = {
            index: decode_line(*lines[index], alphabet, language_model)
            for index in range(0, len(lines), stride)
        }
    pair_counts: Counter[tuple[int, int]] = Counter()
    for index, transcription in first_pass.items():
        pair_counts.update(_list_letter_pairs(transcription, lines[index][1], alphabet))
    confusions = ConfusionModel(pair_counts, alphabet)
    return [
        first_pass[index]
        if confusions.is_identity and index in first_pass
        else decode_line(
            confusions.adapt_probabilities(probabilities, classes), classes, alphabet, language_model
        )
        for index, (probabilities, classes) in enumerate(lines)
    ]


def _list_letter_pairs(
    transcription: Transcription, classes: np.ndarray, alphabet: Alphabet
) -> list[tuple[int, int]]:
    """Pair each decoded letter with the recognizer's best class at its spike, if that is a letter too."""
    steps = (transcription.positions * STEPS_PER_HEIGHT).astype(int)
    pairs = zip(classes[steps, 0].tolist(), transcription.classes[:, 0].tolist(), strict=True)
    return [pair for pair in pairs if alphabet.decode(pair).isalpha()]
