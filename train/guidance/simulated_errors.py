"""Transcriptions made from labels, with simulated recognition errors, on which the generator trains."""

from collections.abc import Iterable

import numpy as np

from train.decoding import Transcription
from train.guidance.conditioning import estimate_spike_offset
from train.guidance.glyphs import get_nominal_box, rasterize_glyph
from train.models.alphabet import UNKNOWN, Alphabet

POSITION_DEVIATION = 0.052  # of the recognizer's CTC spikes, in line heights
LOW_CONFIDENCE_PROBABILITY = 0.28
MIN_CONFIDENCE = 0.25
# A character of confidence p is correct with probability 0.985 p^1.3, as recognizers are overconfident.
MAX_ACCURACY = 0.985
OVERCONFIDENCE_EXPONENT = 1.3
SECOND_CANDIDATE_FRACTION = 0.6  # of the probability that the first candidate leaves
DELETION_PROBABILITY = 0.03
UNRECOGNIZED_LINE_PROBABILITY = 0.12
# Some lines simulate an unsupported script: half of their characters are wrong, whatever the confidence.
UNSUPPORTED_LINE_PROBABILITY = 0.04
UNSUPPORTED_LINE_ACCURACY = 0.5
CONFUSABLE_COUNT = 10
THUMBNAIL_SIZE = 12
DISTANCE_CHUNK_SIZE = 512  # rows of the distance matrix in memory at once


class ErrorSimulator:
    """Confuses each of `characters` with those among them whose reference glyphs are most similar."""

    def __init__(self, characters: Iterable[str], alphabet: Alphabet) -> None:
        boxes = {
            character: box
            for character in sorted(set(characters))
            if not alphabet.find_missing(character) and (box := get_nominal_box(character))
        }
        self.classes = np.array(alphabet.encode(boxes) or [UNKNOWN])
        neighbor_count = min(CONFUSABLE_COUNT, len(self.classes))
        self.confusables = np.zeros((alphabet.class_count, neighbor_count), int)
        if len(boxes) < 2:
            return
        thumbnails = np.array([rasterize_glyph(c, THUMBNAIL_SIZE).ravel() for c in boxes], np.float32)
        thumbnails -= thumbnails.mean(1, keepdims=True)
        thumbnails /= np.linalg.norm(thumbnails, axis=1, keepdims=True)
        # Glyphs are stretched to a square, so their sizes must count too: "." is unlike "●".
        points = np.hstack([thumbnails, np.log([box[1:] for box in boxes.values()], dtype=np.float32)])
        squared_norms = np.square(points).sum(1)
        for rows in np.array_split(np.arange(len(points)), len(points) // DISTANCE_CHUNK_SIZE + 1):
            distances = squared_norms - 2 * points[rows] @ points.T
            distances[np.arange(len(rows)), rows] = np.inf
            nearest = distances.argpartition(neighbor_count - 1)[:, :neighbor_count]
            self.confusables[self.classes[rows]] = self.classes[nearest]

    def simulate(
        self, classes: np.ndarray, boxes: np.ndarray, rng: np.random.Generator
    ) -> tuple[Transcription, np.ndarray]:
        """Return a simulated transcription of one line, and the indices of the characters that it keeps.

        Args:
            classes: The true class of each character.
            boxes: Characters × (center x, center y, width, height), in line heights.
            rng: The source of the errors.
        """
        kept = np.flatnonzero(rng.random(len(classes)) > DELETION_PROBABILITY)
        count = len(kept)
        target = classes[kept]
        centers, _, widths, _ = boxes[kept].T
        has_low_confidence = rng.random(count) < LOW_CONFIDENCE_PROBABILITY
        confidence = np.where(has_low_confidence, rng.uniform(MIN_CONFIDENCE, 1, count), 1)
        accuracy = UNSUPPORTED_LINE_ACCURACY if rng.random() < UNSUPPORTED_LINE_PROBABILITY else MAX_ACCURACY
        is_wrong = (rng.random(count) > accuracy * confidence**OVERCONFIDENCE_EXPONENT) | (target == UNKNOWN)
        confused = np.where(target == UNKNOWN, rng.choice(self.classes, count), target)
        neighbor_indices = rng.integers(self.confusables.shape[1], size=(2, count))
        substitute, alternative = self.confusables[confused, neighbor_indices]
        first = np.where(is_wrong, substitute, target)
        second = np.where(is_wrong & (rng.random(count) < 0.5), target, alternative)
        second_probability = np.minimum(SECOND_CANDIDATE_FRACTION * (1 - confidence), confidence)
        probabilities = np.column_stack([confidence, second_probability])
        probabilities *= rng.random() > UNRECOGNIZED_LINE_PROBABILITY
        positions = centers + estimate_spike_offset(widths) + rng.normal(0, POSITION_DEVIATION, count)
        candidates = np.column_stack([first, second])
        return Transcription(positions, candidates, probabilities, np.zeros(count, bool)), kept
