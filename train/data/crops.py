"""Cropping fixed-size training examples from lines and LR/HR pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from degradations.images.resizing import resize_image
from synth.shards import Box, Pair, Sample
from train.common.word_crops import crop_random_word, resize_bicubic
from train.config import CropConfig
from train.data.color_augmentation import augment_colors
from train.data.crop_augmentation import AnnotatedLine, augment_crop
from train.models.alphabet import UNKNOWN_CHARACTER, keep_letters_and_digits, remove_spaces
from train.models.config import HR_HEIGHT, MAX_WORD_LENGTH, WORD_HR_SIZE, WORD_LR_SIZE

MAX_HORIZONTAL_COMPRESSION = 1.4  # of a labeled pair, to fit a crop; condensed fonts are as narrow
ALIGNED_CROP_PROBABILITY = 0.5  # that an augmented crop starts and ends between characters
START_RANGE = (-0.2, 1.2)  # of the relative crop position; clipping to [0, 1] oversamples the line's ends
SCRAMBLED_FRACTIONS = (0.25, 1)  # of the characters in an out-of-vocabulary example
SCRAMBLE_SHIFT_RANGE = (0.15, 0.85)  # relative to the character's box


class Example(NamedTuple):
    """One crop, with uint8 images. LR/HR pairs and word crops have no `structure` or `boxes`."""

    hr: np.ndarray  # H×W×3
    text: str  # without spaces
    width: int  # of `hr` before padding
    structure: np.ndarray | None = None  # H×W, 0 or 1
    boxes: np.ndarray | None = None  # len(text)×4: center x, center y, width and height, in line heights
    preceded_by_space: np.ndarray | None = None
    lr: np.ndarray | None = None  # only for an LR/HR pair
    is_labeled: bool = True


def get_visible_characters(
    label: str, boxes: Sequence[Box | None]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Drop the spaces of `label`, whose `boxes` are None.

    Returns:
        The N remaining characters, their N×4 corners (x0, y0, x1, y1), and whether a space precedes each.
    """
    indices = [index for index, box in enumerate(boxes) if box is not None]
    return (
        np.array([label[index] for index in indices], dtype="U1"),
        np.array([boxes[index] for index in indices], dtype=int).reshape(-1, 4),
        np.array([index > 0 and boxes[index - 1] is None for index in indices], dtype=bool),
    )


def to_center_boxes(corners: np.ndarray, height: int) -> np.ndarray:
    """Convert N×4 pixel `corners` to center x, center y, width and height, in units of the line `height`."""
    return np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]]) / height


def crop_line(sample: Sample, config: CropConfig, rng: np.random.Generator, augment: bool) -> Example:
    """Return a random crop of a rendered line, padded to `config.length` line heights.

    Args:
        sample: A line with character boxes and a structure mask.
        config: The crop size and the augmentation probabilities.
        rng: Samples the position and the augmentations.
        augment: If false, the crop has only whole characters and unchanged pixels.
    """
    height = len(sample.image)
    crop_width = config.length * height
    augmentation = config.variations if augment else None
    characters, corners, preceded_by_space = get_visible_characters(sample.label, sample.boxes)
    line = AnnotatedLine(sample.image, sample.structure.astype(np.uint8), corners)
    if augmentation:
        line = augment_crop(line, sample.meta.get("surface") == "board", augmentation, rng)
    corners = line.corners.round().astype(int)
    is_aligned = not augment or rng.random() < ALIGNED_CROP_PROBABILITY
    start, end, kept = _sample_span(corners, line.image.shape[1], crop_width, config.slots, rng, is_aligned)
    hr = line.image[:, start:end].copy()
    structure = line.structure[:, start:end].copy()

    choice = rng.random() if augment else 1
    is_blank = choice < config.blank_share
    if is_blank:
        hr[:] = hr[0, 0]
        structure[:] = 0
        kept = kept[:0]
    characters = characters[kept]
    corners = corners[kept] - [start, 0, start, 0]
    if not is_blank and choice < config.blank_share + config.foreign_share:
        for index in np.flatnonzero(rng.random(len(kept)) < rng.choice(SCRAMBLED_FRACTIONS)):
            _scramble_character(hr, structure, corners[index], rng)
            characters[index] = UNKNOWN_CHARACTER
    if augmentation:
        hr = augment_colors(hr, structure, augmentation, rng)
    padding = crop_width - hr.shape[1]
    return Example(
        hr=cv2.copyMakeBorder(hr, 0, 0, 0, padding, cv2.BORDER_REPLICATE),
        text="".join(characters),
        width=hr.shape[1],
        structure=np.pad(structure, ((0, 0), (0, padding))),
        boxes=to_center_boxes(corners, height),
        preceded_by_space=preceded_by_space[kept],
    )


def _sample_span(
    corners: np.ndarray,
    line_width: int,
    crop_width: int,
    max_length: int,
    rng: np.random.Generator,
    is_aligned: bool,
) -> tuple[int, int, np.ndarray]:
    """Return the start and end columns, and the indices of the characters centered between them."""
    centers = (corners[:, 0] + corners[:, 2]) // 2
    gaps = np.clip((corners[:-1, 2] + corners[1:, 0]) // 2, centers[:-1] + 1, None)
    boundaries = np.concatenate([[0], gaps, [line_width]])  # before each character, and after the last
    start = int(np.clip(rng.uniform(*START_RANGE), 0, 1) * max(line_width - crop_width, 0))
    if is_aligned:
        start = int(boundaries[min(int(np.argmax(boundaries >= start)), len(corners) - 1)])
    end = min(start + crop_width, line_width)
    if is_aligned and (inside := boundaries[(boundaries > start) & (boundaries <= end)]).size:
        end = int(inside.max())
    kept = np.flatnonzero((centers >= start) & (centers < end))
    if len(kept) > max_length:
        end = min(end, int(boundaries[kept[max_length]]))
        kept = kept[:max_length]
    return start, end, kept


def _scramble_character(
    hr: np.ndarray, structure: np.ndarray, corners: np.ndarray, rng: np.random.Generator
) -> None:
    """Flip and roll the character's box in place, to make an example of the out-of-vocabulary class."""
    left, top, right, bottom = corners.clip(0)
    relative_shift = rng.uniform(*SCRAMBLE_SHIFT_RANGE, 2)
    x_step = rng.choice([-1, 1])
    for image in (hr, structure):
        patch = image[top:bottom, left:right]
        patch[:] = np.roll(patch[::-1, ::x_step], (relative_shift * patch.shape[:2]).astype(int), (0, 1))


def crop_word(sample: Sample, rng: np.random.Generator) -> Example:
    """Return `crop_random_word(sample, rng)` as an example for a word model."""
    hr, text = crop_random_word(sample, rng)
    return Example(hr, text, width=hr.shape[1])


def resize_word_pair(pair: Pair) -> Example:
    """Return an LR/HR pair of a word at TextZoom's sizes, with a normalized label."""
    hr = resize_bicubic(pair.hr, WORD_HR_SIZE)
    lr = resize_bicubic(pair.lr, WORD_LR_SIZE)
    text = keep_letters_and_digits(pair.label)[:MAX_WORD_LENGTH]
    return Example(hr, text, width=hr.shape[1], lr=lr, is_labeled=bool(text))


def crop_pair(pair: Pair, config: CropConfig, scale: int, rng: np.random.Generator) -> Example:
    """Return a random crop of an LR/HR pair of a line, resized so that HR is `scale` times LR.

    A pair has no boxes to split its label by, so the example is labeled only if the whole line fits.
    """
    lr_height = HR_HEIGHT // scale
    lr_width = max(round(lr_height * pair.hr.shape[1] / len(pair.hr)), 1)
    crop_width = config.length * lr_height
    text, preceded_by_space = remove_spaces(pair.label)
    is_labeled = 0 < len(text) <= config.slots and lr_width <= MAX_HORIZONTAL_COMPRESSION * crop_width
    if is_labeled:
        lr_width = min(lr_width, crop_width)
    start = int(rng.integers(max(lr_width - crop_width, 0) + 1))

    def crop_and_pad(image: np.ndarray, factor: int) -> np.ndarray:
        resized = resize_image(image, factor * lr_height, factor * lr_width)
        crop = resized[:, factor * start : factor * (start + crop_width)]
        return cv2.copyMakeBorder(crop, 0, 0, 0, factor * crop_width - crop.shape[1], cv2.BORDER_REPLICATE)

    return Example(
        hr=crop_and_pad(pair.hr, scale),
        text=text if is_labeled else "",
        width=scale * min(lr_width, crop_width),
        preceded_by_space=preceded_by_space if is_labeled else None,
        lr=crop_and_pad(pair.lr, 1),
        is_labeled=is_labeled,
    )
