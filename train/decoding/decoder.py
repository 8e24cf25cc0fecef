"""Decoding one line's CTC output into characters with positions and posteriors."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from train.decoding.language_model import LanguageModel
from train.decoding.lattice import BLANK, Candidate, build_lattice, compute_posteriors, trace_best_path
from train.decoding.priors import AFTER_SPACE, LINE_START, NeutralPrior
from train.decoding.slots import Slot, collect_slots, list_certain_slots
from train.models.alphabet import Alphabet

CANDIDATE_COUNT = 4
STEPS_PER_HEIGHT = 6
RECOGNIZER_TEMPERATURE = 1.2  # the recognizer is overconfident on degradations that it has not seen
# It also drops narrow characters more often than it invents them, which matters most where a language model
# can tell the two apart.
PROSE_BLANK_WEIGHT = 0.5
BLANK_WEIGHT = 0.85
MIN_CANDIDATE_RATIO = 1e-3  # of a candidate's score to the best score at its step
# Calibrates the posteriors, which count the language twice and omit the hypotheses outside the beam.
POSTERIOR_TEMPERATURE = 2.0


class Transcription(NamedTuple):
    """One line, with a row for each character other than a space.

    Attributes:
        positions: The x of each character's CTC spike, in line heights.
        classes: Characters × candidates, the chosen one first. Class 0 stands for no character.
        probabilities: The calibrated posterior of each of `classes`. A row sums to at most 1.
        follows_space: Whether a space precedes each character.
    """

    positions: np.ndarray
    classes: np.ndarray
    probabilities: np.ndarray
    follows_space: np.ndarray


def decode_line(
    probabilities: np.ndarray,
    classes: np.ndarray,
    alphabet: Alphabet,
    language_model: LanguageModel | None = None,
) -> Transcription:
    """Decode one line by CTC prefix beam search. Several threads may call this at once.

    Args:
        probabilities: Steps × candidates: the largest outputs of the recognizer's softmax at each step.
        classes: The class of each of `probabilities`. Class 0 is the blank.
        alphabet: The characters of the classes.
        language_model: The prior over the text. With None, only the consistency of case and digits counts.
    """
    prior = (
        language_model.select_prior(decode_greedy(classes, alphabet)) if language_model else NeutralPrior()
    )
    (space,) = alphabet.encode(" ")
    is_prose = language_model is not None and prior is language_model.prose_prior
    blank_weight = PROSE_BLANK_WEIGHT if is_prose else BLANK_WEIGHT
    steps = _list_candidates(probabilities, classes, alphabet, blank_weight)
    slots: list[Slot] = []
    for start, stop in _split_at_spaces(steps):
        segment = steps[start:stop]
        if max(map(len, segment)) == 1:
            slots += list_certain_slots([class_index for ((_, class_index, _),) in segment], start)
        else:
            layers = build_lattice(segment, prior, AFTER_SPACE if start else LINE_START)
            slots += collect_slots(trace_best_path(layers), compute_posteriors(layers), start, space)
    return _build_transcription(slots, space, probabilities.sum(1))


def decode_greedy(classes: np.ndarray, alphabet: Alphabet) -> str:
    """Return the text of the best class at each step. `classes` is steps × ranked candidates."""
    return alphabet.decode(index for index, _ in groupby(classes[:, 0].tolist()) if index != BLANK)


def _list_candidates(
    probabilities: np.ndarray, classes: np.ndarray, alphabet: Alphabet, blank_weight: float
) -> list[list[Candidate]]:
    """Return the candidates that are worth searching at each step, with scores relative to the best."""
    scores = probabilities ** (1 / RECOGNIZER_TEMPERATURE) * np.where(classes == BLANK, blank_weight, 1)
    scores /= scores.max(1, keepdims=True)
    rows, columns = np.nonzero(scores >= MIN_CANDIDATE_RATIO)
    order = np.lexsort((-scores[rows, columns], rows))
    selected = rows[order], columns[order]
    indices = classes[selected].tolist()
    candidates = list(zip(scores[selected].tolist(), indices, alphabet.decode(indices), strict=True))
    offsets = np.searchsorted(rows, np.arange(len(scores) + 1)).tolist()
    return [candidates[start:stop] for start, stop in pairwise(offsets)]


def _split_at_spaces(steps: Sequence[Sequence[Candidate]]) -> Iterator[tuple[int, int]]:
    """Yield ranges of steps that end with a certain space, which resets the prior, or with the line."""
    start = 0
    for stop, candidates in enumerate(steps, 1):
        if stop == len(steps) or (len(candidates) == 1 and candidates[0][2] == " "):
            yield start, stop
            start = stop


def _build_transcription(slots: Sequence[Slot], space: int, coverage: np.ndarray) -> Transcription:
    """`coverage` is the probability that each step's true class is among the recognizer's candidates."""
    padding = [(BLANK, 0.0)] * CANDIDATE_COUNT
    rows = [(slot.posteriors + padding)[:CANDIDATE_COUNT] for slot in slots]
    classes, posteriors = np.array(rows).reshape(-1, CANDIDATE_COUNT, 2).transpose(2, 0, 1)
    centers = np.array([slot.center for slot in slots])
    posteriors *= coverage[centers.round().astype(int), None]
    is_space = classes[:, 0] == space
    classes[classes == space] = BLANK  # as an alternative, a space is no character
    follows_space = np.concatenate([[False], is_space])[:-1]
    return Transcription(
        positions=(centers[~is_space] + 0.5) / STEPS_PER_HEIGHT,
        classes=classes[~is_space].astype(np.int64),
        probabilities=posteriors[~is_space].astype(np.float32),
        follows_space=follows_space[~is_space],
    )


def calibrate_posteriors(posteriors: np.ndarray) -> np.ndarray:
    """Return the confidences of characters with these `posteriors`, by temperature scaling of their odds."""
    tempered = posteriors.clip(0, 1) ** (1 / POSTERIOR_TEMPERATURE)
    return tempered / (tempered + (1 - posteriors.clip(0, 1)) ** (1 / POSTERIOR_TEMPERATURE))
