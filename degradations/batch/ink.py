"""Ink spread, dropout and binarizing, with parameters for each image."""

import numpy as np
import torch
from torch import Tensor

from degradations import ink, noise
from degradations.batch.canvas import Selection, mix_channels
from degradations.batch.filters import correlate
from degradations.batch.pixels import make_normal_field
from degradations.batch.schedule import Call, Group
from degradations.color import get_luma_weights


def prepare_ink_spread(group: Group) -> Call:
    """Split each radius into one-pixel iterations."""
    weights = ink.make_spread_weights([operation.radius for operation in group.operations])
    signs = np.where(group.stack_field("radius") > 0, 1.0, -1.0)
    return Call(apply_ink_spread, weights=weights.T[..., None, None, None], signs=signs)


def apply_ink_spread(selection: Selection, weights: Tensor, signs: Tensor) -> Tensor:
    """Apply minimum filters, to the negated image for a negative radius. Reflection changes no minimum."""
    iterations = len(weights)
    height, width = selection.extent
    images = selection.read_reflected(iterations, (height + 2 * iterations, width + 2 * iterations)) * signs
    for iteration, weight in enumerate(weights):
        row_minima = images.unfold(3, 3, 1).amin(4)
        column_minima = (row_minima if iteration % 2 else images[..., 1:-1]).unfold(2, 3, 1).amin(4)
        images = torch.lerp(
            images[..., 1:-1, 1:-1], torch.minimum(row_minima[..., 1:-1, :], column_minima), weight
        )
    return images * signs


def prepare_dropout(group: Group) -> Call:
    """Compute each image's noise offsets and blotch filter."""
    taps, biases = ink.make_blotch_filters(group.operations)
    seeds = [operation.seed for operation in group.operations]
    offsets = noise.compute_row_offsets(seeds, 1, group.extent[0] + 2 * ink.BLOTCH_MARGIN)
    return Call(apply_dropout, offsets=offsets, taps=taps, biases=biases.reshape(-1, 1, 1, 1))


def apply_dropout(selection: Selection, offsets: Tensor, taps: Tensor, biases: Tensor) -> Tensor:
    """Blend blotches of its median color into each image."""
    images = selection.read()
    height, width = selection.extent
    field = make_normal_field(offsets, width + 2 * ink.BLOTCH_MARGIN)
    unused_margin = ink.BLOTCH_MARGIN - taps.shape[1] // 2
    mask = correlate(
        correlate(field[..., unused_margin:, unused_margin:], taps[:, :, None]), taps[:, None, :]
    )
    paper = estimate_paper_colors(selection, images)
    return torch.lerp(images, paper, (mask[..., :height, :width] + biases).clamp_(0, 1))


def estimate_paper_colors(selection: Selection, images: Tensor) -> Tensor:
    """Return the N×C×1×1 channel medians of `images`, which are `selection.read()`."""
    masked = images.where(selection.make_valid_mask(), torch.nan)
    sample = masked[..., :: ink.PAPER_STRIDE, :: ink.PAPER_STRIDE]
    sorted_samples = sample.flatten(2).sort().values  # NaNs come last
    median_index = (sorted_samples.isfinite().sum(2, keepdim=True) - 1).clamp_(min=0) // 2
    return sorted_samples.gather(2, median_index)[..., None]


def prepare_binarize(group: Group) -> Call:
    """Collect the threshold levels."""
    return Call(
        binarize_images, weights=get_luma_weights(group.channels)[None], level=group.stack_field("level")
    )


def binarize_images(selection: Selection, weights: Tensor, level: Tensor) -> Tensor:
    """Threshold each image's luma at `level` between the means of its dark and light classes."""

    def compute_masked_mean(mask: Tensor) -> Tensor:
        return luma.where(mask, 0).sum((2, 3), keepdim=True) / mask.sum((2, 3), keepdim=True).clamp_(min=1)

    images = selection.read_replicated(selection.extent)
    is_valid = selection.make_valid_mask()
    luma = mix_channels(weights, images)
    dark, light = luma.amin((2, 3), keepdim=True), luma.amax((2, 3), keepdim=True)
    for _ in range(ink.THRESHOLD_ITERATIONS):
        is_light = luma > (dark + light) / 2
        dark, light = compute_masked_mean(is_valid & ~is_light), compute_masked_mean(is_valid & is_light)
    threshold = torch.lerp(dark, light, level).where(light - dark > ink.MIN_CONTRAST, ink.MID_GRAY)
    return ((luma > threshold) * 255.0).expand_as(images)
