"""Training batches. Workers collate a `HostBatch`, which becomes a `DeviceBatch` on the device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from degradations import Plan, make_pair
from degradations.batch import PackedPlans, make_pairs, pack_plans
from train.data.crops import Example
from train.models.alphabet import UNKNOWN, Alphabet

PADDING_BOX_VALUE = 0.5  # a valid box, so that masked positions produce no NaN


class DeviceBatch(NamedTuple):
    """N lines with labels padded to length L. Images are float, in [0, 1]."""

    lr: Tensor  # N×3×h×w
    hr: Tensor  # N×3×H×W
    structure: Tensor  # N×1×H×W: the text mask
    valid_columns: Tensor  # N×1×1×W: 0 over the padding of `hr`
    character_mask: Tensor  # N×L: false over the padding of the labels
    classes: Tensor  # N×L
    boxes: Tensor  # N×L×4: center x, center y, width and height, in line heights
    preceded_by_space: Tensor  # N×L
    is_labeled: Tensor  # N: false for an LR/HR pair without a usable label
    has_boxes: Tensor  # N: whether `boxes` and `structure` are annotated, as they are only in shards
    lengths: Tensor  # N: label lengths, on the host, where the CTC loss requires them

    @property
    def in_vocabulary(self) -> Tensor:
        """N×L: whether a position holds a character of the alphabet."""
        return self.character_mask & (self.classes != UNKNOWN)


class HostBatch(NamedTuple):
    """A `DeviceBatch` before the transfer. Images are N×H×W×C uint8."""

    lr: Tensor | PackedPlans  # or the degradation plans from which the device computes LR
    hr: Tensor
    structure: Tensor  # N×H×W
    widths: Tensor  # N: HR widths before padding
    classes: Tensor
    boxes: Tensor
    preceded_by_space: Tensor
    is_labeled: Tensor
    has_boxes: Tensor
    lengths: Tensor

    def to(self, device: torch.device) -> DeviceBatch:
        """Copy the batch to `device` asynchronously, and apply its degradation plans there, if it has any."""

        def move(tensor: Tensor) -> Tensor:
            return tensor.to(device, non_blocking=True)

        def move_images(tensor: Tensor) -> Tensor:
            return move(tensor).permute(0, 3, 1, 2).contiguous() / 255

        hr = move_images(self.hr)
        widths = move(self.widths)[:, None, None, None]
        if isinstance(self.lr, PackedPlans):
            lr, hr = make_pairs(self.lr, hr)
        else:
            lr = move_images(self.lr)
        # Inference pads by replicating the last LR column, so training must too.
        scale = hr.shape[3] // lr.shape[3]
        last_columns = (widths // scale - 1).clamp(min=0)
        lr = lr.gather(3, torch.arange(lr.shape[3], device=device).minimum(last_columns).expand_as(lr))
        return DeviceBatch(
            lr=lr.contiguous(memory_format=torch.channels_last),
            hr=hr.contiguous(),
            structure=move(self.structure)[:, None].float(),
            valid_columns=(torch.arange(hr.shape[3], device=device) < widths).float(),
            character_mask=torch.arange(self.classes.shape[1], device=device) < move(self.lengths)[:, None],
            classes=move(self.classes),
            boxes=move(self.boxes),
            preceded_by_space=move(self.preceded_by_space),
            is_labeled=move(self.is_labeled),
            has_boxes=move(self.has_boxes),
            lengths=self.lengths,
        )


def collate_examples(
    examples: Sequence[Example],
    plans: list[Plan],
    alphabet: Alphabet,
    max_length: int,
    degrade_on_device: bool,
) -> HostBatch:
    """Stack `examples`, which have images of one size, into a batch.

    Args:
        examples: The crops.
        plans: A degradation plan per example. That of an example with its own LR image is unused.
        alphabet: Encodes the labels.
        max_length: The length that labels are padded to.
        degrade_on_device: Whether the batch carries `plans` instead of LR images.
    """
    batch_size = len(examples)
    classes = np.zeros((batch_size, max_length), np.int64)
    preceded_by_space = np.zeros((batch_size, max_length), bool)
    boxes = np.full((batch_size, max_length, 4), PADDING_BOX_VALUE, np.float32)
    structure = np.zeros((batch_size, *examples[0].hr.shape[:2]), np.uint8)
    for row, example in enumerate(examples):
        length = len(example.text)
        classes[row, :length] = alphabet.encode(example.text)
        if example.structure is not None:
            structure[row] = example.structure
            boxes[row, :length] = example.boxes
        if example.preceded_by_space is not None:
            preceded_by_space[row, :length] = example.preceded_by_space
    lr: Tensor | PackedPlans
    if degrade_on_device:
        lr = pack_plans(plans)
        hr_images = [example.hr for example in examples]
    else:
        pairs = [
            make_pair(plan, example.hr) if example.lr is None else (example.lr, example.hr)
            for plan, example in zip(plans, examples, strict=True)
        ]
        lr = torch.from_numpy(np.stack([lr_image for lr_image, _ in pairs]))
        hr_images = [hr_image for _, hr_image in pairs]
    return HostBatch(
        lr=lr,
        hr=torch.from_numpy(np.stack(hr_images)),
        structure=torch.from_numpy(structure),
        widths=torch.tensor([example.width for example in examples]),
        classes=torch.from_numpy(classes),
        boxes=torch.from_numpy(boxes),
        preceded_by_space=torch.from_numpy(preceded_by_space),
        is_labeled=torch.tensor([example.is_labeled for example in examples]),
        has_boxes=torch.tensor([example.structure is not None for example in examples]),
        lengths=torch.tensor([len(example.text) for example in examples]),
    )
