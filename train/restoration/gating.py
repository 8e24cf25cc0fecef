"""Confidence gating: the weight with which the model's image replaces the bicubic upscale."""

import cv2
import numpy as np

from degradations.images.resizing import resize_image, resize_to_height
from train.models.scripts import is_ideographic
from train.restoration.windows import CharacterArrays

TRANSITION_WIDTH = 1 / 24  # line heights over which the weight passes from one character to the next
# Of a number with one doubtful character. That shows the input and the blended glyphs of its candidates in
# equal parts, and the other digits stay legible.
DOUBTFUL_NUMBER_WEIGHT = 0.5
BLANK_CONTRAST = 2  # gray levels
BLANK_HEIGHT = 16  # at this height a stroke is a pixel or two wide
# The fraction of a tall line's contrast that may be lost by resizing it to the model's height.
HARMLESS_LOSS = 0.1
HARMFUL_LOSS = 0.18
CHROMA_BLUR = 0.045  # line heights; JPEG smears the text's own color this far
# A color starts to be kept when its distance from the background-to-ink axis exceeds all of: these levels,
# this fraction of the ink's contrast, and this multiple of the line's median, as on a mottled background.
OFF_AXIS_LEVELS = 8
OFF_AXIS_FRACTION = 0.09
OFF_AXIS_MULTIPLE = 4
FULLY_KEPT_FACTOR = 1.7  # times that distance


def cap_by_line_mean(confidence: np.ndarray) -> np.ndarray:
    """Cap each confidence by the line's mean: among illegible characters, a confident one is often wrong."""
    return np.minimum(confidence, confidence.sum() / max(len(confidence), 1))


def compute_word_weights(text: str, characters: CharacterArrays, min_confidence: float) -> np.ndarray:
    """Return for each character the weight of its word, so that a word is sharpened evenly or not at all.

    It follows the word's mean confidence. A reader can infer a doubtful letter from the others, but not a
    doubtful digit, so one doubtful character keeps a word with a digit soft.

    Args:
        text: The characters, without spaces. Each Chinese or Japanese one is a word of its own.
        characters: Their confidences and spaces.
        min_confidence: The weight is 0 at this confidence, and 1 from halfway between it and certainty.
    """
    is_word = np.array([is_ideographic(character) for character in text], bool)
    starts_word = characters.follows_space | is_word | np.roll(is_word, 1)
    starts_word[:1] = True
    starts = np.flatnonzero(starts_word)
    lengths = np.diff(starts, append=len(text))
    mean = cap_by_line_mean(np.repeat(np.add.reduceat(characters.confidence, starts) / lengths, lengths))
    minimum = np.minimum.reduceat(characters.posterior, starts)
    has_digit = np.logical_or.reduceat([character.isdigit() for character in text], starts)
    confidences = np.stack([mean, np.repeat(np.where(has_digit, minimum, 1), lengths)])
    word_weights, digit_weights = (2 * (confidences - min_confidence) / (1 - min_confidence)).clip(0, 1)
    return np.minimum(word_weights, np.maximum(digit_weights, DOUBTFUL_NUMBER_WEIGHT))


def compute_column_weights(
    text: str, characters: CharacterArrays, lr: np.ndarray, min_confidence: float
) -> np.ndarray:
    """Return a 1×W weight for each column of `lr`, from the word of the nearest of `characters`.

    The other arguments are those of `compute_word_weights`.
    """
    height, width = lr.shape[:2]
    if not text:
        return np.zeros((1, width), np.float32)
    weights = compute_word_weights(text, characters, min_confidence)
    centers, _, widths, _ = characters.boxes.T
    order = centers.argsort()
    # Neighbors hand over in the middle of the gap between their boxes.
    boundaries = ((centers + widths / 2)[order][:-1] + (centers - widths / 2)[order][1:]) / 2
    nearest = order[np.maximum.accumulate(boundaries).searchsorted(np.arange(width) + 0.5)]
    return cv2.GaussianBlur(weights[nearest].astype(np.float32)[None], (0, 1), TRANSITION_WIDTH * height)


def is_blank(lr: np.ndarray) -> bool:
    """Return whether nothing of a stroke's size stands out in `lr`. Noise is finer, and shading coarser."""
    strokes = cv2.GaussianBlur(resize_to_height(lr, BLANK_HEIGHT).astype(np.float32), (5, 5), 1)
    energy = np.square(strokes - cv2.blur(strokes, (BLANK_HEIGHT - 1,) * 2)).mean((0, 2))
    return bool(cv2.blur(energy[None], (BLANK_HEIGHT, 1)).max() < BLANK_CONTRAST**2)


def compute_line_weight(image: np.ndarray, lr: np.ndarray) -> float:
    """Return a weight in 0–1 that is low if `image` has detail that the model's input `lr` lacks."""
    if len(image) <= len(lr):
        return 1
    loss = cv2.norm(image, resize_image(lr, *image.shape[:2])) / image.size**0.5
    contrast = max(float(np.sqrt(np.square(cv2.meanStdDev(image)[1]).mean())), 1)
    return float(np.clip((HARMFUL_LOSS - loss / contrast) / (HARMFUL_LOSS - HARMLESS_LOSS), 0, 1))


def compute_color_weights(lr: np.ndarray) -> np.ndarray:
    """Return H×W weights that are low on a second color, such as a stamp's, which a model would erase."""
    colors = cv2.GaussianBlur(lr.astype(np.float32), (0, 0), CHROMA_BLUR * len(lr))
    background = np.median(np.concatenate([colors[0], colors[-1], colors[:, 0], colors[:, -1]]), 0)
    offsets = colors[::2, ::2].reshape(-1, 3) - background
    distances = np.linalg.norm(offsets, axis=1)
    contrast = np.percentile(distances, 95)
    if not contrast:
        return np.ones(lr.shape[:2], np.float32)
    is_ink = distances >= contrast / 2
    directions = offsets[is_ink] / distances[is_ink, None]
    axis = np.median(directions * np.sign(directions @ offsets[distances.argmax()])[:, None], 0)
    cross_product = np.cross(np.eye(3), axis / max(np.linalg.norm(axis), 1e-6))
    perpendicular = cv2.transform(colors, np.column_stack([cross_product, -cross_product @ background]))
    off_axis = np.sqrt(cv2.transform(perpendicular * perpendicular, np.ones((1, 3))))
    threshold = max(
        OFF_AXIS_LEVELS, OFF_AXIS_FRACTION * contrast, OFF_AXIS_MULTIPLE * np.median(off_axis[::2, ::2])
    )
    return (
        ((FULLY_KEPT_FACTOR - off_axis / threshold) / (FULLY_KEPT_FACTOR - 1)).clip(0, 1).astype(np.float32)
    )
