"""The small CRNN of `ocr.py`: four convolutions, a bidirectional LSTM and CTC, sized for one CPU core."""

import string
from collections.abc import Iterator, Sequence
from itertools import batched, groupby, islice
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from degradations.images.resizing import resize_to_height
from train.engine.muon import Muon

HEIGHT = 32
BATCH_SIZE = 32
CHARACTERS = " " + string.digits + string.ascii_lowercase + string.punctuation  # class 0 is the CTC blank

_WIDTH_MULTIPLE = 16  # oneDNN compiles its kernels once per shape
_BATCHES_PER_POOL = 50  # lines are sorted by width within a pool, so that batches need little padding
_LEARNING_RATE = 5e-3
_WARMUP_FRACTION = 0.03
_MAX_GRADIENT_NORM = 5


class Line(NamedTuple):
    """A grayscale uint8 image that is `HEIGHT` px high, and its label."""

    image: np.ndarray
    label: str

    @classmethod
    def from_rgb(cls, image: np.ndarray, label: str) -> "Line":
        return cls(resize_to_height(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), HEIGHT), label)


class Crnn(nn.Module):
    """Maps N×1×`HEIGHT`×W images to W/4×N×classes logits."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            *_build_block(1, 24, kernel_size=6, stride=(2, 2), padding=2),
            *_build_block(24, 48, kernel_size=3, stride=(2, 2), padding=1),
            *_build_block(48, 64, kernel_size=3, stride=(2, 1), padding=1),
            *_build_block(64, 128, kernel_size=(4, 3), stride=(1, 1), padding=(0, 1)),
        )
        self.lstm = nn.LSTM(128, 80, bidirectional=True)
        self.classifier = nn.Linear(160, 1 + len(CHARACTERS))

    def forward(self, images: Tensor) -> Tensor:
        features = self.convolutions(images).squeeze(2).permute(2, 0, 1)
        return self.classifier(self.lstm(features)[0])


def train_crnn(lines: Sequence[Line], step_count: int, seed: int) -> Crnn:
    """Train from scratch on `step_count` batches of `lines`, and return the model in evaluation mode.

    Labels are lower-cased. The only augmentation inverts half of the images, so that a generator is not
    penalized for drawing only dark text on light backgrounds.
    """
    torch.manual_seed(seed)
    rng = Random(seed)
    model = Crnn().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    hidden_matrices = [
        parameter
        for module in (model.convolutions[1:], model.lstm)
        for parameter in module.parameters()
        if parameter.ndim > 1
    ]
    muon = Muon((parameter, _LEARNING_RATE) for parameter in hidden_matrices)
    other_parameters = [
        parameter for parameter in model.parameters() if parameter not in set(hidden_matrices)
    ]
    adam = torch.optim.Adam(other_parameters, betas=(0.9, 0.99), fused=True)
    for step, batch in enumerate(islice(_iter_batches(lines, rng), step_count)):
        progress = (step + 0.5) / step_count
        learning_rate_factor = min(progress / _WARMUP_FRACTION, 1 - progress)
        signs = torch.tensor(rng.choices((-1, 1), k=len(batch))).view(-1, 1, 1, 1)
        logits = model(_stack_images([line.image for line in batch]) * signs)
        model.zero_grad()
        _compute_ctc_loss(logits, [line.label for line in batch]).backward()
        gradient_norm = nn.utils.clip_grad_norm_(model.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        muon.step(learning_rate_factor, gradient_norm.isfinite())
        adam.param_groups[0]["lr"] = learning_rate_factor * _LEARNING_RATE
        adam.step()
    return model.eval()


@torch.inference_mode()
def recognize_line(model: Crnn, image: np.ndarray) -> str:
    """Return the greedy CTC decoding of a `Line.image`."""
    classes = model(_stack_images([image]))[:, 0].argmax(1).tolist()
    return "".join(CHARACTERS[index - 1] for index, _ in groupby(classes) if index)


def _build_block(input_channels: int, output_channels: int, **options: object) -> list[nn.Module]:
    convolution = nn.Conv2d(input_channels, output_channels, bias=False, **options)  # type: ignore[arg-type]
    return [convolution, nn.BatchNorm2d(output_channels), nn.ReLU(inplace=True)]


def _iter_batches(lines: Sequence[Line], rng: Random) -> Iterator[tuple[Line, ...]]:
    """Yield batches of lines of similar width, epoch after epoch."""
    while True:
        batches = [
            batch
            for pool in batched(rng.sample(lines, len(lines)), _BATCHES_PER_POOL * BATCH_SIZE)
            for batch in batched(sorted(pool, key=lambda line: line.image.shape[1]), BATCH_SIZE)
        ]
        yield from rng.sample(batches, len(batches))


def _stack_images(images: Sequence[np.ndarray]) -> Tensor:
    """Standardize each image, and pad it with zeros on the right."""
    max_width = max(image.shape[1] for image in images)
    batch = np.zeros((len(images), 1, HEIGHT, max_width + -max_width % _WIDTH_MULTIPLE), np.float32)
    for row, image in zip(batch, images, strict=True):
        mean, deviation = (value.item() for value in cv2.meanStdDev(image))
        row[0, :, : image.shape[1]] = (image - np.float32(mean)) / (deviation + 1)
    return torch.from_numpy(batch)


def _compute_ctc_loss(logits: Tensor, labels: Sequence[str]) -> Tensor:
    targets = torch.tensor([1 + CHARACTERS.index(character) for character in "".join(labels).lower()])
    frame_counts = [len(logits)] * len(labels)
    return nn.functional.ctc_loss(
        logits.log_softmax(2), targets, frame_counts, list(map(len, labels)), zero_infinity=True
    )
