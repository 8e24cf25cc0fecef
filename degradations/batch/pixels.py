"""Noise and color jitter, with parameters for each image."""

import numpy as np
import torch
from torch import Tensor

from degradations import camera, noise
from degradations.batch.canvas import Selection, get_arange, get_constant, mix_channels
from degradations.batch.filters import correlate
from degradations.batch.schedule import Call, Group
from degradations.color import get_luma_weights, make_jitter_matrices, make_noise_matrices


def prepare_gaussian_noise(group: Group) -> Call:
    """Compute each image's noise offsets and channel mixing matrix."""
    matrices = make_noise_matrices(group.operations, group.channels)
    return Call(
        add_gaussian_noise,
        offsets=_compute_group_offsets(group),
        matrices=matrices,
        mean=group.stack_field("mean"),
    )


def add_gaussian_noise(selection: Selection, offsets: Tensor, matrices: Tensor, mean: Tensor) -> Tensor:
    """Add `mean`, and normal noise through `matrices`."""
    images = selection.read().add_(mean)
    images.view(*matrices.shape[:2], -1).baddbmm_(
        matrices, make_normal_field(offsets, images.shape[3]).flatten(2)
    )
    return images.clamp_(0, 255)


def prepare_poisson_noise(group: Group) -> Call:
    """Compute each image's noise offsets, and the matrix that selects luma or separate channels."""
    signals = np.where(
        group.stack_field("grey")[:, 0], get_luma_weights(group.channels), np.eye(group.channels)
    )
    return Call(
        add_poisson_noise,
        offsets=_compute_group_offsets(group),
        signals=signals,
        strength=group.stack_field("strength"),
    )


def add_poisson_noise(selection: Selection, offsets: Tensor, signals: Tensor, strength: Tensor) -> Tensor:
    """Add `strength` times Real-ESRGAN's photon noise."""
    images = selection.read_replicated(selection.extent)
    device = offsets.device
    values = mix_channels(signals, images).clamp_(0, 255).round_().byte()
    distinct_count = images.new_zeros(len(images), 256).scatter_(1, values.flatten(1).long(), 1).sum(1)
    # Minus 0.5, so that rounding cannot push an exact power of two over.
    level_exponent = (distinct_count - 0.5).log2_().ceil_().clamp_(min=0).int().view(-1, 1, 1, 1)
    indices = _make_uniform_field(offsets, images.shape[3]).bitwise_right_shift_(8)
    indices.add_(values, alpha=2**8).add_(level_exponent, alpha=2**16)
    return images.addcmul_(
        _lookup_values(get_constant(_make_poisson_tables, device), indices), strength
    ).clamp_(0, 255)


def prepare_sensor_noise(group: Group) -> Call:
    """Compute each image's noise offsets and camera matrices."""
    to_raw, from_raw = camera.make_camera_matrices(group.operations, group.channels)
    seeds = [operation.seed for operation in group.operations]
    return Call(
        add_sensor_noise,
        offsets=noise.compute_row_offsets(seeds, 1, group.extent[0] + 2 * camera.MARGIN),
        to_raw=to_raw,
        from_raw=from_raw,
        shot=group.stack_field("shot"),
        read=group.stack_field("read"),
        bayer=camera.BAYER,
        kernels=camera.DEMOSAIC_KERNELS,
        kernel_indices=camera.DEMOSAIC_KERNEL_INDICES,
    )


def add_sensor_noise(
    selection: Selection,
    offsets: Tensor,
    to_raw: Tensor,
    from_raw: Tensor,
    shot: Tensor,
    read: Tensor,
    bayer: Tensor,
    kernels: Tensor,
    kernel_indices: Tensor,
) -> Tensor:
    """Convert each image to a raw Bayer mosaic, add shot and read noise, and convert it back."""
    height, width = (side + 2 * camera.MARGIN for side in selection.extent)
    linear = camera.to_linear(selection.read_reflected(camera.MARGIN, (height, width)), torch)
    raw = _pick_by_cell(mix_channels(to_raw, linear), bayer[..., None])
    raw.addcmul_(read.addcmul(shot, raw).sqrt_(), make_normal_field(offsets, width))
    estimates = correlate(raw[:, 0].expand(len(kernels), -1, -1, -1), kernels).transpose(0, 1)
    return camera.to_levels(mix_channels(from_raw, _pick_by_cell(estimates, kernel_indices)))


def prepare_color_jitter(group: Group) -> Call:
    """Turn the three factors into one matrix and an offset."""
    matrices, mean_weights = make_jitter_matrices(group.operations, group.channels)
    return Call(
        apply_color_jitter, matrices=matrices, sum_weights=mean_weights / group.sizes.prod(1)[:, None]
    )


def apply_color_jitter(selection: Selection, matrices: Tensor, sum_weights: Tensor) -> Tensor:
    """Apply `matrices`, and add each image's channel sums weighted by `sum_weights`."""
    images = selection.read()
    sums = images.where(selection.make_valid_mask(), 0).sum((2, 3))
    offset = (sums * sum_weights).sum(1).view(-1, 1, 1, 1)
    return mix_channels(matrices, images).add_(offset).clamp_(0, 255)


def _pick_by_cell(planes: Tensor, cell: Tensor) -> Tensor:
    """Take each output channel from the plane that a repeating 2×2×C cell names."""
    count, _, height, width = planes.shape
    parity = get_arange(max(height, width), planes.device) % 2
    return planes.gather(
        1, cell[parity[:height, None], parity[:width]].permute(2, 0, 1).expand(count, -1, -1, -1)
    )


def _compute_group_offsets(group: Group) -> np.ndarray:
    offsets = noise.compute_row_offsets(
        [operation.seed for operation in group.operations], group.channels, group.extent[0]
    )
    return np.where(group.stack_field("grey")[:, 0], offsets[:, :, :1], offsets)


def _make_uniform_field(offsets: Tensor, width: int) -> Tensor:
    first, second = get_constant(_make_int32_pool, offsets.device).unfold(0, width, 1)[offsets]
    return first.bitwise_xor_(second)


def make_normal_field(offsets: Tensor, width: int) -> Tensor:
    """Return N×C×H×`width` standard normal samples, from the `offsets` of `noise.compute_row_offsets`."""
    return _lookup_values(
        get_constant(noise.get_normal_table, offsets.device), _make_uniform_field(offsets, width)
    )


def _lookup_values(table: Tensor, indices: Tensor) -> Tensor:
    return table.index_select(0, indices.flatten()).view(indices.shape)


def _make_int32_pool() -> np.ndarray:
    return noise.get_pool().astype(np.int32)


def _make_poisson_tables() -> np.ndarray:
    return np.ravel([noise.get_poisson_table(power) for power in range(noise.LEVEL_EXPONENT_COUNT)])
