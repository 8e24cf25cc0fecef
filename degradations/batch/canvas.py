"""The working batch: one padded tensor, with each image at the top left of its slice."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from degradations.plan import Size


@dataclass(frozen=True)
class Selection:
    """A subset of the canvas's images (float32, 0-255). Padding beyond an image's size may be NaN."""

    canvas: Tensor
    image_indices: Tensor
    last_indices: Tensor  # N×2: each image's last row and column
    extent: Size

    def read(self) -> Tensor:
        """Return an N×C×H×W copy, of the size of the largest image."""
        return self.canvas[..., : self.extent[0], : self.extent[1]].index_select(0, self.image_indices)

    def read_replicated(self, extent: Size) -> Tensor:
        """Return a copy of size `extent`, padded by replicating each image's last row and column."""
        indices = torch.minimum(get_arange(max(extent), self.canvas.device), self.last_indices[..., None])
        return self._gather(indices, extent)

    def read_reflected(self, margin: int, extent: Size) -> Tensor:
        """Return a copy of size `extent` that starts `margin` outside each image, padded by reflection."""
        last_indices = self.last_indices[..., None]
        # Repeated reflection is a triangle wave, so margins may exceed the image.
        phase = (get_arange(max(extent), self.canvas.device) - margin) % (2 * last_indices).clamp_(min=1)
        return self._gather(last_indices - (last_indices - phase).abs_(), extent)

    def make_valid_mask(self) -> Tensor:
        """Return an N×1×H×W mask that is False on padding."""
        is_valid = get_arange(max(self.extent), self.canvas.device) <= self.last_indices[..., None]
        return is_valid[:, :1, : self.extent[0], None] & is_valid[:, 1:, None, : self.extent[1]]

    def write(self, images: Tensor) -> None:
        """Store N×C×H×W `images` in the canvas. Their size may differ from `extent`."""
        self.canvas[..., : images.shape[2], : images.shape[3]].index_copy_(0, self.image_indices, images)

    def _gather(self, indices: Tensor, extent: Size) -> Tensor:
        # Rows, then columns: on CUDA, indexing by several tensors would first expand each to full size.
        count, channels, height, _ = self.canvas.shape
        planes = get_arange(count * channels, indices.device).view(count, channels, 1)[self.image_indices]
        rows = indices[:, :1, : extent[0]].add(planes, alpha=height)
        gathered_rows = self.canvas.flatten(0, 2)[:, : self.extent[1]].index_select(0, rows.flatten())
        return gathered_rows.view(*rows.shape, -1).gather(
            3, indices[:, 1:, None, : extent[1]].expand(*rows.shape, -1)
        )


@functools.cache
def get_constant(factory: Callable[[], np.ndarray], device: torch.device) -> Tensor:
    """Return `factory()` as a tensor on `device`. It is computed and transferred only once."""
    return torch.tensor(factory(), device=device)


def get_arange(length: int, device: torch.device) -> Tensor:
    """Return `arange(length)` without launching a kernel."""
    return get_constant(_make_indices, device)[:length]


def mix_channels(matrices: Tensor, images: Tensor) -> Tensor:
    """Apply an N×D×C or D×C matrix to every pixel of N×C×H×W images."""
    mixed = torch.bmm(matrices.expand(len(images), -1, -1), images.flatten(2))
    return mixed.unflatten(2, images.shape[2:])


def round_up(extent: Size, multiple: int) -> Size:
    """Round both sides of `extent` up to a multiple of `multiple`."""
    return -(-extent[0] // multiple) * multiple, -(-extent[1] // multiple) * multiple


def _make_indices() -> np.ndarray:
    return np.arange(2**18)
