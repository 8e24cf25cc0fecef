"""Splitting a line into the windows that a model accepts, and merging their results without seams."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from degradations.images.resizing import resize_image
from train.models.config import Capabilities

OVERLAP = 2  # line heights that neighboring windows share
FADE_RADIUS = 1 / 8  # line heights on each side of a seam over which two windows are blended


class CharacterArrays(NamedTuple):
    """Characters as arrays. Coordinates are LR pixels from the line's top left."""

    anchors: np.ndarray  # the x that assigns each character to one window
    classes: np.ndarray
    confidence: np.ndarray  # after verification against the image, if the model does that
    posterior: np.ndarray  # before it
    boxes: np.ndarray  # center x, center y, width, height
    follows_space: np.ndarray

    @classmethod
    def create_empty(cls) -> "CharacterArrays":
        """Return arrays of no characters."""
        return cls(
            np.zeros(0), np.zeros(0, int), np.zeros(0), np.zeros(0), np.zeros((0, 4)), np.zeros(0, bool)
        )

    def select_range(self, left: float, right: float) -> "CharacterArrays":
        """Return the characters whose anchors lie in [`left`, `right`)."""
        is_inside = (self.anchors >= left) & (self.anchors < right)
        return CharacterArrays._make(column[is_inside] for column in self)


class Window(NamedTuple):
    """The part of a line from column `start`."""

    start: int
    lr: np.ndarray

    @property
    def end(self) -> int:
        """The line's column after the window's last."""
        return self.start + self.lr.shape[1]


class ModelOutput(NamedTuple):
    """The model's result for a window or a whole line, before confidence gating."""

    image: np.ndarray
    characters: CharacterArrays
    prior: np.ndarray | None


def resize_to_model_input(image: np.ndarray, capabilities: Capabilities) -> np.ndarray:
    """Return the line `image` at the model's LR height. A word model's short lines are stretched too."""
    width = max(1, round(image.shape[1] * capabilities.lr_height / len(image)))
    if width <= capabilities.max_stretched:
        width = capabilities.max_width
    return resize_image(image, capabilities.lr_height, width)


def split_into_windows(lr: np.ndarray, capabilities: Capabilities) -> list[Window]:
    """Return the fewest equal windows that overlap enough. They depend on `lr` alone, never on its batch.

    A separate recognizer's windows start at multiples of its stride, so that their CTC steps align.
    """
    width = lr.shape[1]
    step = capabilities.width_step
    overlap = min(OVERLAP * capabilities.lr_height, capabilities.max_width // 4)
    count = max(1, math.ceil((width - overlap) / (capabilities.max_width - overlap)))
    window_width = math.ceil((width + (count - 1) * overlap) / count / step) * step
    alignment = step if capabilities.has_separate_recognizer else 1
    padded_width = max(window_width, math.ceil(width / alignment) * alignment)
    lr = cv2.copyMakeBorder(lr, 0, 0, 0, padded_width - width, cv2.BORDER_REPLICATE)
    starts = np.linspace(0, (padded_width - window_width) // alignment, count).round().astype(int) * alignment
    return [Window(start, lr[:, start : start + window_width]) for start in starts.tolist()]


def merge_windows(windows: Sequence[Window], outputs: Sequence[ModelOutput], width: int) -> ModelOutput:
    """Merge the `outputs` of the `windows` of a line of LR `width`, blending between two characters."""
    radius = round(FADE_RADIUS * len(windows[0].lr))
    seams = []
    for (left, left_output), (right, right_output) in pairwise(zip(windows, outputs, strict=True)):
        middle = (right.start + left.end) // 2
        search_radius = min(left.lr.shape[1] // 16, 4 * radius)
        columns = np.arange(middle - search_radius, middle + search_radius + 1)
        anchors = np.concatenate([left_output.characters.anchors, right_output.characters.anchors, [-width]])
        seams.append(int(columns[np.abs(columns[:, None] - anchors).min(1).argmax()]))

    def merge_images(strips: Sequence[np.ndarray]) -> np.ndarray:
        scale = strips[0].shape[1] // windows[0].lr.shape[1]
        if not seams:
            return strips[0][:, : width * scale]
        line = np.empty((len(strips[0]), windows[-1].end * scale, *strips[0].shape[2:]), strips[0].dtype)
        line[:, : strips[0].shape[1]] = strips[0]
        ramp = np.linspace(0, 1, 2 * radius * scale, dtype=np.float32)[None]
        for window, strip, seam in zip(windows[1:], strips[1:], seams, strict=True):
            start, left, right = np.multiply([window.start, seam - radius, seam + radius], scale)
            line[:, left:right] = blend_images(
                line[:, left:right], strip[:, left - start : right - start], ramp
            )
            line[:, right : window.end * scale] = strip[:, right - start :]
        return line[:, : width * scale]

    ranges = pairwise([-math.inf, *seams, width])
    parts = [output.characters.select_range(*limits) for output, limits in zip(outputs, ranges, strict=True)]
    priors = [output.prior for output in outputs if output.prior is not None]
    return ModelOutput(
        merge_images([output.image for output in outputs]),
        CharacterArrays._make(np.concatenate(columns) for columns in zip(*parts, strict=True)),
        merge_images(priors) if priors else None,
    )


def blend_images(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `first` × (1 − `weights`) + `second` × `weights`. The 2-D `weights` are resized to fit."""
    weights = cv2.resize(weights, first.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    return cv2.blendLinear(first, second, 1 - weights, weights)
