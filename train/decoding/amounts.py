"""Choosing between comma and point in amounts, by their format and by the other amounts on the page.

In small print the two differ by one pixel. But `1.234,567.89` is in no convention.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from train.decoding.decoder import Transcription
from train.models.alphabet import Alphabet

SEPARATORS = ",."
# The prior weights of the formats other than the two conventions, whose weights sum to 1.
UNIFORM_WEIGHT = 0.1  # one separator throughout, as in an IP address or a telephone number
IRREGULAR_WEIGHT = 0.002  # whatever was recognized
MIN_LIKELIHOOD = 0.02  # of the separator that was not recognized, since the recognizer is overconfident
CONVENTION_SMOOTHING = 2  # pseudo-amounts of each convention on a page

# Groups of three digits and optional decimals, or just two decimals. A lone `1,234` fits both conventions.
_AMOUNT = re.compile(
    r"(?<![\d.,])(?:\d{1,3}(?:[.,]\d{3})+[.,]\d{1,2}|\d{1,3}(?:[.,]\d{3}){2,}|\d+[.,]\d\d)(?![.,]?\d)"
)


class _Amount(NamedTuple):
    rows: np.ndarray  # of its separators, in the transcription
    posteriors: np.ndarray  # separators × `SEPARATORS`
    # Hypotheses × separators, as indices into `SEPARATORS`: with a decimal point, with a decimal comma, all
    # commas, all points, and as recognized.
    hypotheses: np.ndarray

    def compute_weights(self, point_probability: float) -> np.ndarray:
        """Return each hypothesis's posterior, given the prior of the decimal-point convention."""
        prior = [point_probability, 1 - point_probability, UNIFORM_WEIGHT, UNIFORM_WEIGHT, IRREGULAR_WEIGHT]
        likelihoods = self.posteriors
        if len(self.rows) > 1:  # the format can then prove a separator wrong
            likelihoods = np.maximum(likelihoods, MIN_LIKELIHOOD)
        weights = prior * likelihoods[np.arange(len(self.rows)), self.hypotheses].prod(1)
        return weights / weights.sum()


def resolve_separators(lines: Sequence[Transcription], alphabet: Alphabet) -> list[Transcription]:
    """Return the `lines` of one page, with the separators in amounts and their posteriors updated."""
    separator_classes = np.array(alphabet.encode(SEPARATORS))
    if not separator_classes.all():
        return list(lines)
    amounts = [_find_amounts(line, alphabet, separator_classes) for line in lines]
    counts = sum((amount.compute_weights(0.5)[:2] for line in amounts for amount in line), np.zeros(2))
    results = []
    for line, line_amounts in zip(lines, amounts, strict=True):
        classes, probabilities = line.classes.copy(), line.probabilities.copy()
        for amount in line_amounts:
            other_counts = counts - amount.compute_weights(0.5)[:2] + CONVENTION_SMOOTHING
            point_posteriors = (
                amount.compute_weights(other_counts[0] / other_counts.sum()) @ amount.hypotheses
            )
            posteriors = np.c_[1 - point_posteriors, point_posteriors] * amount.posteriors.sum(
                1, keepdims=True
            )
            ranking = np.argsort(-posteriors, 1)
            classes[amount.rows] = 0
            probabilities[amount.rows] = 0
            classes[amount.rows, :2] = separator_classes[ranking]
            probabilities[amount.rows, :2] = np.take_along_axis(posteriors, ranking, 1)
        results.append(line._replace(classes=classes, probabilities=probabilities))
    return results


def _find_amounts(line: Transcription, alphabet: Alphabet, separator_classes: np.ndarray) -> list[_Amount]:
    text = alphabet.decode(line.classes[:, 0])
    word_starts = [0, *np.flatnonzero(line.follows_space).tolist(), len(text)]
    amounts = []
    for start, end in pairwise(word_starts):
        for match in _AMOUNT.finditer(text[start:end]):
            offsets = [offset for offset, character in enumerate(match[0]) if character in SEPARATORS]
            rows = start + match.start() + np.array(offsets)
            is_separator = line.classes[rows, :, None] == separator_classes
            posteriors = (line.probabilities[rows, :, None] * is_separator).sum(1) + 1e-9
            is_decimal = np.equal(offsets, len(match[0]) - 3) | np.equal(offsets, len(match[0]) - 2)
            recognized = line.classes[rows, 0] == separator_classes[1]
            hypotheses = [is_decimal, ~is_decimal, np.zeros(len(rows)), np.ones(len(rows)), recognized]
            amounts.append(_Amount(rows, posteriors, np.array(hypotheses, int)))
    return amounts
