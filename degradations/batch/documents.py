"""Shading, patterns and bleed-through, with parameters for each image."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from degradations.batch.canvas import Selection, get_arange, mix_channels
from degradations.batch.filters import correlate
from degradations.batch.ink import estimate_paper_colors
from degradations.batch.schedule import Call, Group
from degradations.color import get_luma_weights, mix_to_channels
from degradations.kernels import make_gaussian_taps
from degradations.patterns import make_gain_pattern
from degradations.shading import make_attenuation_map


def prepare_shading(group: Group) -> Call:
    """Compute each image's attenuation map."""
    maps = list(map(make_attenuation_map, group.operations, map(tuple, group.sizes.tolist())))
    absorptions = np.array([attenuation.absorption for attenuation in maps])
    return Call(
        apply_shading,
        densities=_stack_with_padding([attenuation.density for attenuation in maps]),
        absorptions=mix_to_channels(absorptions, group.channels)[..., None, None],
        boxes=np.array([attenuation.box for attenuation in maps], np.float32),
        grid_sizes=np.array([attenuation.density.shape for attenuation in maps], np.float32),
    )


def apply_shading(
    selection: Selection, densities: Tensor, absorptions: Tensor, boxes: Tensor, grid_sizes: Tensor
) -> Tensor:
    """Upsample each density grid into its box, by one matrix for each axis, and attenuate the images."""

    def make_bilinear_matrices(axis: int) -> Tensor:
        start = boxes[:, axis, None]
        length = boxes[:, 2 + axis, None]
        cell_count = grid_sizes[:, axis, None]
        fractions = (get_arange(selection.extent[axis], boxes.device) + 0.5 - start) / length
        positions = torch.minimum(fractions * cell_count - 0.5, cell_count - 1).clamp_(min=0)
        distances = (positions[..., None] - get_arange(densities.shape[1 + axis], boxes.device)).abs_()
        is_in_box = (fractions > 0) & (fractions < 1)
        return (1 - distances).clamp_(min=0).mul_(is_in_box[..., None])

    density = make_bilinear_matrices(0) @ (densities @ make_bilinear_matrices(1).mT)
    return selection.read().mul_(1 - absorptions * density[:, None]).clamp_(0, 255)


def prepare_pattern(group: Group) -> Call:
    """Compute each image's gain factors."""
    patterns = list(map(make_gain_pattern, group.operations, map(tuple, group.sizes.tolist())))
    column_factors = _stack_with_padding([pattern.column_factors for pattern in patterns])
    return Call(
        apply_pattern,
        row_factors=_stack_with_padding([pattern.row_factors for pattern in patterns]),
        column_factors=mix_to_channels(column_factors, group.channels).transpose(0, 3, 1, 2),
    )


def apply_pattern(selection: Selection, row_factors: Tensor, column_factors: Tensor) -> Tensor:
    """Multiply each image by the product of its N×H×K `row_factors` and N×C×K×W `column_factors`."""
    return selection.read().mul_(row_factors[:, None] @ column_factors).clamp_(0, 255)


def prepare_bleed_through(group: Group) -> Call:
    """Compute each image's blur taps, and the source row and column of each pixel of its reverse side."""
    fractions = np.array([(operation.shift_y, operation.shift_x) for operation in group.operations])
    shift_y, shift_x = (fractions * group.sizes).astype(int).T[..., None]
    heights, widths = group.sizes.T[..., None]
    return Call(
        apply_bleed_through,
        weights=get_luma_weights(group.channels)[None],
        taps=make_gaussian_taps([operation.sigma for operation in group.operations]),
        opacity=group.stack_field("opacity"),
        rows=((np.arange(group.extent[0]) - shift_y) % heights)[:, None, :, None],
        columns=(widths - 1 - (np.arange(group.extent[1]) - shift_x) % widths)[:, None, None, :],
    )


def apply_bleed_through(
    selection: Selection, weights: Tensor, taps: Tensor, opacity: Tensor, rows: Tensor, columns: Tensor
) -> Tensor:
    """Darken each image by a blurred, mirrored and shifted copy of its own ink."""
    height, width = selection.extent
    radius = taps.shape[1] // 2
    luma = mix_channels(weights, selection.read_reflected(radius, (height + 2 * radius, width + 2 * radius)))
    luma = correlate(correlate(luma, taps[:, :, None]), taps[:, None, :])
    luma = luma.gather(2, rows.expand_as(luma)).gather(3, columns.expand_as(luma))
    images = selection.read()
    paper_luma = mix_channels(weights, estimate_paper_colors(selection, images)).clamp_(min=1)
    return images.mul_(1 - opacity * (1 - luma / paper_luma).clamp_(min=0)).clamp_(0, 255)


def _stack_with_padding(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Stack arrays of different shapes, padded with zeros at the end of each axis."""
    stacked = np.zeros((len(arrays), *np.max([array.shape for array in arrays], axis=0)), np.float32)
    for destination, array in zip(stacked, arrays, strict=True):
        destination[tuple(map(slice, array.shape))] = array
    return stacked
