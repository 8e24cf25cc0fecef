"""Batches for training a script head or the router: degraded crops of varied length, and their texts."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import msgspec
import numpy as np
import torch
from torch import Tensor

from degradations import apply_plan, draw_plan
from degradations.images.resizing import resize_image
from synth.shards import Sample
from train.data.crops import Example, crop_line
from train.data.loader import BatchLoader, SampleRequest
from train.data.print_wear import simulate_print_wear
from train.models.config import FLAT_LR_HEIGHT, HR_HEIGHT

# Each training batch has one of these fractions of `crops.length`, since a head must recognize both single
# words and the long windows of a page's lines.
LENGTH_FRACTIONS = (1 / 3, 2 / 3, 1)
WIDTH_STEP = HR_HEIGHT // 2  # in HR pixels; the recognizer's stride
GPU_WIDTH_STEP = 2 * HR_HEIGHT  # few distinct shapes, since cuDNN searches for kernels for each


class RecognitionBatch(NamedTuple):
    """LR crops, padded with their last column, and their labels."""

    lr: Tensor  # N×H×W×3 uint8 on the host; N×3×H×W in 0–1 after `to`
    widths: Tensor  # before padding, in LR pixels
    texts: Sequence[str]

    def to(self, device: torch.device) -> "RecognitionBatch":
        """Return the batch on `device`, with float images."""
        lr = self.lr.to(device, non_blocking=True).permute(0, 3, 1, 2) / 255
        return RecognitionBatch(lr, self.widths.to(device, non_blocking=True), self.texts)


class RecognitionLoader(BatchLoader):
    """Loads `RecognitionBatch`es. No HR image leaves a worker."""

    def _load_batch(self, requests: Sequence[SampleRequest], is_training: bool) -> RecognitionBatch:
        assert self.crops is not None
        fraction = requests[0].rng.choice(LENGTH_FRACTIONS) if is_training else 1
        crops = msgspec.structs.replace(self.crops, length=max(1, round(fraction * self.crops.length)))
        is_flat = is_training and requests[0].rng.random() < crops.flat_share
        images = []
        texts = []
        for source, line_index, rng in requests:
            sample = source.dataset[line_index]
            assert isinstance(sample, Sample)
            example = crop_line(_to_visual_order(sample), crops, rng, augment=is_training)
            hr = np.ascontiguousarray(example.hr[:, : _round_up(example.width, WIDTH_STEP)])
            if is_training and rng.random() < crops.worn_share:
                hr = simulate_print_wear(hr, example, rng)
            plan = draw_plan(
                self._sample_recipe(example.text, rng), hr.shape[:2], self.scale, int(rng.integers(2**62))
            )
            lr = apply_plan(plan, hr)[:, : max(1, example.width // self.scale)]
            images.append(resize_image(lr, FLAT_LR_HEIGHT, lr.shape[1]) if is_flat else lr)
            texts.append(_get_text_with_spaces(example))
        widths = [image.shape[1] for image in images]
        width = _round_up(max(widths), (GPU_WIDTH_STEP if self.on_gpu else WIDTH_STEP) // self.scale)
        padded = [
            cv2.copyMakeBorder(image, 0, 0, 0, width - image.shape[1], cv2.BORDER_REPLICATE)
            for image in images
        ]
        return RecognitionBatch(torch.from_numpy(np.stack(padded)), torch.tensor(widths), texts)

    def _estimate_sample_bytes(self) -> int:
        return super()._estimate_sample_bytes() // self.scale**2


def _to_visual_order(sample: Sample) -> Sample:
    """Reduce a shaped line to the first character of each cluster, from left to right.

    That is no transcript, but it identifies the script of any crop, which is all that the router needs.
    """
    if len(sample.boxes) == len(sample.label) and sample.direction == "left-to-right":
        return sample
    clusters = sorted((box, text[0]) for box, text in zip(sample.boxes, sample.clusters, strict=True) if box)
    label = "".join(character for _, character in clusters)
    return dataclasses.replace(sample, label=label, boxes=[box for box, _ in clusters])


def _get_text_with_spaces(example: Example) -> str:
    assert example.preceded_by_space is not None
    pairs = zip(example.text, example.preceded_by_space, strict=True)
    return "".join(f" {character}" if has_space else character for character, has_space in pairs).strip()


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step
