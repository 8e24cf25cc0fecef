"""torch datasets and collate functions for training your own recognition or SR model on shards."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import Dataset

from degradations import InputError, Recipe, degrade, draw_plan, load_recipe, make_pair
from degradations.images.resizing import resize_image, resize_to_height
from synth.shards import HR_HEIGHT, Pair, ShardSet
from train.data.sources import open_dataset
from train.models.alphabet import UNKNOWN, Alphabet

PathArgument = str | os.PathLike[str]


class RecognitionSample(NamedTuple):
    """One line for a recognizer."""

    image: Tensor  # 3×H×W float32 RGB in [0, 1]
    text: str
    classes: Tensor  # int64 indices in the dataset's alphabet, from 1; 0 is left for the CTC blank


class RecognitionBatch(NamedTuple):
    """N lines, padded on the right. `classes` and `lengths` are the targets of `torch.nn.CTCLoss`."""

    images: Tensor  # N×3×H×W, padded by replicating the last column
    widths: Tensor  # N: the widths before padding
    texts: list[str]
    classes: Tensor  # N×L, padded with 0
    lengths: Tensor  # N


class PairSample(NamedTuple):
    """One aligned LR/HR pair, as float32 RGB in [0, 1]."""

    lr: Tensor  # 3×h×w
    hr: Tensor  # 3×(scale·h)×(scale·w)
    text: str


class PairBatch(NamedTuple):
    """N pairs, padded on the right by replicating the last column."""

    lr: Tensor  # N×3×h×w
    hr: Tensor  # N×3×H×W
    hr_mask: Tensor  # N×1×1×W: 1 over the image and 0 over the padding
    texts: list[str]


class _SeededDataset(Dataset):
    """A dataset whose sample i depends only on the seed, the epoch and i, and not on the workers."""

    def __init__(self, seed: int) -> None:
        _check_integer("seed", seed, minimum=0)
        self.seed = seed
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # so that persistent workers see it

    def set_epoch(self, epoch: int) -> None:
        """Select the degradations of `epoch`, an integer from 0. Call it before iterating over a loader."""
        _check_integer("epoch", epoch, minimum=0)
        self._epoch.fill_(epoch)

    def _get_sample_seed(self, index: int) -> tuple[int, int, int]:
        return self.seed, int(self._epoch), index


class RecognitionDataset(_SeededDataset):
    """Lines of a shard dataset at a fixed height, as `RecognitionSample`s. Use `collate_recognition`.

    Args:
        path: The `--out` directory of `synthgen render`.
        height: The height of the returned images. The aspect ratio is kept.
        recipe: A degradation recipe's name or YAML file, or a `Recipe`. None only resizes.
        characters: The alphabet. Defaults to the space and the dataset's characters. For a validation set,
            pass the training set's `alphabet.characters`; other characters are omitted from `classes`.
        seed: Determines the degradations, together with `set_epoch`.

    Attributes:
        alphabet: Maps between text and class indices. A classifier needs `alphabet.class_count` outputs.

    Raises:
        InputError: An argument is invalid, or `path` is not a complete dataset of lines.
    """

    def __init__(
        self,
        path: PathArgument,
        *,
        height: int = 32,
        recipe: PathArgument | Recipe | None = None,
        characters: str | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(seed)
        _check_integer("height", height, minimum=1)
        self.source = ShardSet(path)
        self.height = height
        self.recipe = None if recipe is None else load_recipe(recipe)
        if characters is None:
            characters = " " + "".join(sorted(self.source.characters))
        self.alphabet = Alphabet(characters)

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int) -> RecognitionSample:
        index = range(len(self))[index]
        sample = self.source[index]
        image = sample.image
        if self.recipe is not None:
            scale = max(len(image) / self.height, 1)
            image = degrade(image, self.recipe, scale, self._get_sample_seed(index))
        classes = [
            class_index for class_index in self.alphabet.encode(sample.label) if class_index != UNKNOWN
        ]
        return RecognitionSample(
            image=_to_tensor(resize_to_height(image, self.height)),
            text=sample.label,
            classes=torch.tensor(classes, dtype=torch.int64),
        )


class PairDataset(_SeededDataset):
    """LR/HR pairs of whole lines at a fixed height, as `PairSample`s. Use `collate_pairs`.

    Args:
        path: Shards from `synthgen render`, which are degraded on each read; or stored pairs from
            `synthgen pack` or TextZoom, which are only resized.
        scale: The integer ratio of HR size to LR size.
        hr_height: The height of the HR images, a multiple of `scale`. The aspect ratio is kept.
        recipe: The degradation recipe for shards: a name, a YAML file or a `Recipe`.
        seed: Determines the degradations, together with `set_epoch`.

    Raises:
        InputError: An argument is invalid, or `path` is incomplete or has degraded or lossy HR images.
    """

    def __init__(
        self,
        path: PathArgument,
        *,
        scale: int = 4,
        hr_height: int = HR_HEIGHT,
        recipe: PathArgument | Recipe = "capture",
        seed: int = 0,
    ) -> None:
        super().__init__(seed)
        _check_integer("scale", scale, minimum=1)
        _check_integer("hr_height", hr_height, minimum=1)
        if hr_height % scale:
            raise InputError(f"hr_height must be a multiple of scale ({scale}), got {hr_height}.")
        self.source = open_dataset(Path(path))
        if isinstance(self.source, ShardSet) and self.source.ground_truth_rejection_reason:
            raise InputError(f"{path} {self.source.ground_truth_rejection_reason}")
        self.scale = scale
        self.hr_height = hr_height
        self.recipe = load_recipe(recipe)

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int) -> PairSample:
        index = range(len(self))[index]
        sample = self.source[index]
        if isinstance(sample, Pair):
            lr_height = self.hr_height // self.scale
            lr_width = max(round(lr_height * sample.hr.shape[1] / len(sample.hr)), 1)
            lr = resize_image(sample.lr, lr_height, lr_width)
            hr = resize_image(sample.hr, self.hr_height, self.scale * lr_width)
        else:
            image = resize_to_height(sample.image, self.hr_height)
            plan = draw_plan(self.recipe, image.shape[:2], self.scale, self._get_sample_seed(index))
            lr, hr = make_pair(plan, image)
        return PairSample(_to_tensor(lr), _to_tensor(hr), sample.label)


def collate_recognition(samples: Sequence[RecognitionSample]) -> RecognitionBatch:
    """Pad and stack `samples`. Pass it to `DataLoader` as `collate_fn`."""
    return RecognitionBatch(
        images=_pad_and_stack([sample.image for sample in samples]),
        widths=torch.tensor([sample.image.shape[-1] for sample in samples]),
        texts=[sample.text for sample in samples],
        classes=torch.nn.utils.rnn.pad_sequence([sample.classes for sample in samples], batch_first=True),
        lengths=torch.tensor([len(sample.classes) for sample in samples]),
    )


def collate_pairs(samples: Sequence[PairSample]) -> PairBatch:
    """Pad and stack `samples`. Pass it to `DataLoader` as `collate_fn`."""
    hr = _pad_and_stack([sample.hr for sample in samples])
    widths = torch.tensor([sample.hr.shape[-1] for sample in samples])
    return PairBatch(
        lr=_pad_and_stack([sample.lr for sample in samples]),
        hr=hr,
        hr_mask=(torch.arange(hr.shape[-1]) < widths[:, None, None, None]).float(),
        texts=[sample.text for sample in samples],
    )


def _to_tensor(image: np.ndarray) -> Tensor:
    return torch.tensor(image).permute(2, 0, 1).contiguous() / 255


def _pad_and_stack(images: Sequence[Tensor]) -> Tensor:
    width = max(image.shape[-1] for image in images)
    return torch.stack([F.pad(image, (0, width - image.shape[-1]), "replicate") for image in images])


def _check_integer(name: str, value: object, minimum: int) -> None:
    if not isinstance(value, int | np.integer) or value < minimum:
        raise InputError(f"{name} must be an integer >= {minimum}, got {value!r}.")
