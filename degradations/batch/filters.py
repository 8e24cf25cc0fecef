"""Blurring and sharpening, with a kernel for each image."""

import torch
from torch import Tensor
from torch.nn import functional

from degradations.batch.canvas import Selection, round_up
from degradations.batch.schedule import Call, Group
from degradations.kernels import make_gaussian_taps, make_kernels

TILE_SIZE = 16


def prepare_blur(group: Group) -> Call:
    """Build the kernels, for any type of `Filter`."""
    return Call(apply_filter, kernels=make_kernels(group.operations))


def apply_filter(selection: Selection, kernels: Tensor) -> Tensor:
    """Filter each image by its own kernel of the N×K×K `kernels`, with reflection padding."""
    height, width = selection.extent
    margin = kernels.shape[1] // 2
    tiled = round_up(selection.extent, TILE_SIZE)
    padded = selection.read_reflected(margin, (tiled[0] + 2 * margin, tiled[1] + 2 * margin))
    return correlate(padded, kernels)[..., :height, :width]


def prepare_sharpen(group: Group) -> Call:
    """Make the Gaussians of the unsharp masks."""
    taps = make_gaussian_taps([operation.sigma for operation in group.operations])
    return Call(
        sharpen_images,
        taps=taps,
        amount=group.stack_field("amount"),
        threshold=group.stack_field("threshold"),
    )


def sharpen_images(selection: Selection, taps: Tensor, amount: Tensor, threshold: Tensor) -> Tensor:
    """Add `amount` times the detail, where that reaches `threshold`."""

    def blur_images(images: Tensor) -> Tensor:
        return correlate(correlate(images, taps[:, :, None]), taps[:, None, :])

    height, width = selection.extent
    radius = taps.shape[1] // 2
    inner = ..., slice(radius, -radius), slice(radius, -radius)
    padded = selection.read_reflected(2 * radius, (height + 4 * radius, width + 4 * radius))
    detail = padded[inner] - blur_images(padded)
    images = padded[inner][inner]
    sharp = images.addcmul(amount, detail[inner]).clamp_(0, 255)
    return torch.lerp(images, sharp, blur_images((detail.abs() >= threshold).float()))


def correlate(images: Tensor, kernels: Tensor) -> Tensor:
    """Filter N×C×H×W images with N kernels, without padding (a valid correlation).

    Each tile of the result is one row of a batched matrix product. That is a GPU's fastest operation,
    and unlike convolutions and FFTs it needs no tuning or planning for sizes that change with every batch.
    """
    count, channels = images.shape[:2]
    kernel_height, kernel_width = kernels.shape[1:]
    height, width = images.shape[2] - kernel_height + 1, images.shape[3] - kernel_width + 1
    if height % TILE_SIZE or width % TILE_SIZE:
        images = functional.pad(images, (0, -width % TILE_SIZE, 0, -height % TILE_SIZE))
    patches = images.unfold(2, TILE_SIZE + kernel_height - 1, TILE_SIZE).unfold(
        3, TILE_SIZE + kernel_width - 1, TILE_SIZE
    )
    tile_rows, tile_columns = patches.shape[2:4]
    shifted = (
        functional.pad(kernels, (TILE_SIZE - 1,) * 4)
        .unfold(1, TILE_SIZE, 1)
        .unfold(2, TILE_SIZE, 1)
        .flip(3, 4)
    )
    tiles = torch.bmm(
        patches.reshape(count, channels * tile_rows * tile_columns, -1),
        shifted.reshape(count, -1, TILE_SIZE**2),
    )
    tiles = tiles.view(count, channels, tile_rows, tile_columns, TILE_SIZE, TILE_SIZE).transpose(3, 4)
    return tiles.reshape(count, channels, tile_rows * TILE_SIZE, tile_columns * TILE_SIZE)[
        ..., :height, :width
    ]
