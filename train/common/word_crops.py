"""Word images at TextZoom's sizes, shared by training and evaluation."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from degradations.common.errors import InputError
from synth.shards import Sample
from train.models.alphabet import keep_letters_and_digits
from train.models.config import MAX_WORD_LENGTH, WORD_HR_SIZE

MAX_CROP_ASPECT_RATIO = 7
MAX_MEDIAN_ASPECT_RATIO = 5  # TextZoom's median is under 3
ASPECT_SAMPLE_COUNT = 32  # images that `check_word_aspect_ratio` needs
MARGIN_RANGE = (0.02, 0.2)  # in word heights, as tight as TextZoom's crops


def crop_random_word(sample: Sample, rng: np.random.Generator) -> tuple[np.ndarray, str]:
    """Crop one word of a line, or part of a long word. Words are sampled in proportion to their length.

    Args:
        sample: A rendered line with character boxes.
        rng: Samples the word, the part and the margins.

    Returns:
        The RGB uint8 crop at `WORD_HR_SIZE`, and its letters and digits in lower case.
    """
    runs = groupby(zip(sample.label, sample.boxes, strict=True), lambda pair: pair[1] is not None)
    words = [list(run) for has_box, run in runs if has_box]
    lengths = np.array([len(word) for word in words])
    word = words[rng.choice(len(words), p=lengths / lengths.sum())]
    boxes = np.array([box for _, box in word])

    max_width = MAX_CROP_ASPECT_RATIO * (boxes[:, 3].max() - boxes[:, 1].min())
    max_start = int(np.argmax(boxes[-1, 2] - boxes[:, 0] <= max_width))
    start = rng.integers(max_start + 1)
    end = start + int(np.clip(np.sum(boxes[start:, 2] - boxes[start, 0] <= max_width), 1, MAX_WORD_LENGTH))

    left, top = boxes[start:end, :2].min(0)
    right, bottom = boxes[start:end, 2:].max(0)
    margins = (rng.uniform(*MARGIN_RANGE, 4) * (bottom - top)).astype(int) * [-1, -1, 1, 1]
    left, top, right, bottom = (margins + np.array([left, top, right, bottom])).clip(0)
    image = resize_bicubic(sample.image[top:bottom, left:right], WORD_HR_SIZE)
    text = "".join(character for character, _ in word[start:end])
    return image, keep_letters_and_digits(text)[:MAX_WORD_LENGTH]


def check_word_aspect_ratio(path: Path, images: Sequence[np.ndarray]) -> None:
    """Raise `InputError` if `images`, a sample of the dataset at `path`, are whole lines and not words."""
    aspect_ratio = np.median([image.shape[1] / len(image) for image in images])
    if aspect_ratio > MAX_MEDIAN_ASPECT_RATIO:
        raise InputError(
            f"{path} holds whole lines, which would be squashed to 16×64: the median aspect ratio is "
            f"{aspect_ratio:.1f}, expected at most {MAX_MEDIAN_ASPECT_RATIO}. Use a line preset, such as "
            "guided or tsrn-lines, and --protocol lines to evaluate."
        )


def resize_bicubic(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize a uint8 `image` to `size` (height, width) with Pillow's bicubic filter, as TextZoom does."""
    return np.array(Image.fromarray(image).resize(size[::-1], Image.Resampling.BICUBIC))
