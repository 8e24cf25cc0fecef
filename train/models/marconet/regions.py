"""RoIAlign and its reverse, for all characters of a batch at once.

Boxes and frames are N×L×4: center x, center y, width and height, in line heights. A frame is an enlarged box.
"""

import torch
from torch import Tensor

from train.models.layers import sample_bilinear

FRAME_SCALE = 1.2  # relative to the box, so that a slightly inaccurate box still contains its glyph
MIN_FRAME_SIZE = 0.25  # in line heights; otherwise a period would fill its frame
EXCLUDED_DISTANCE = 1e4  # larger than any distance between a column and a frame


def compute_frames(boxes: Tensor) -> Tensor:
    """Return the region of each character's prior. With it, w need not encode position or size."""
    return torch.cat([boxes[..., :2], (boxes[..., 2:] * FRAME_SCALE).clamp(min=MIN_FRAME_SIZE)], -1)


def to_corners(boxes: Tensor) -> Tensor:
    """Convert ...×4 `boxes` from center and size to x0, y0, x1, y1."""
    return torch.cat([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], -1)


def crop_regions(lines: Tensor, frames: Tensor, size: int) -> Tensor:
    """Return the (N·L)×C×size×size RoIAlign patches of the N×C×H×W `lines` at `frames`."""
    x, y = _sample_points(frames, size)
    height, width = lines.shape[2:]
    grid = torch.stack(torch.broadcast_tensors(x * (2 * height / width) - 1, y * 2 - 1), -1)
    patches = sample_bilinear(lines, grid.flatten(1, 2))
    by_character = patches.to(lines.dtype).permute(0, 2, 3, 1).reshape(-1, size, size, lines.shape[1])
    return by_character.permute(0, 3, 1, 2)


def crop_character_masks(structure: Tensor, frames: Tensor, boxes: Tensor, size: int) -> Tensor:
    """Return `crop_regions` of the N×1×H×W text mask `structure`, zeroed outside each character's box."""
    x, y = _sample_points(frames, size)
    tolerance = 1 / structure.shape[2]  # interpolation spreads the mask by up to a pixel
    left, top, right, bottom = to_corners(boxes)[..., None, None].unbind(2)
    is_inside_box = (
        (x > left - tolerance) & (x < right + tolerance) & (y > top - tolerance) & (y < bottom + tolerance)
    )
    return crop_regions(structure, frames, size) * is_inside_box.flatten(0, 1)[:, None]


def paste_regions(patches: Tensor, frames: Tensor, weights: Tensor, height: int, width: int) -> Tensor:
    """Return the reverse RoIAlign, zero outside the frames. Each column takes its nearest character.

    Args:
        patches: (N·L)×C×size×size.
        frames: N×L×4.
        weights: N×L multipliers. A patch of weight zero is never the nearest.
        height, width: The size of the N×C×height×width result.
    """
    batch_size, max_length = weights.shape
    channels, size = patches.shape[1:3]
    x = (torch.arange(width, device=frames.device) + 0.5) / height
    y = (torch.arange(height, device=frames.device) + 0.5) / height
    center_x, center_y, frame_width, frame_height = frames.nan_to_num(1)[..., None].unbind(2)
    # Frames are axis-aligned, so resampling is separable, and several times faster than `grid_sample`.
    patch_y, inside = _to_patch_coordinates((y - center_y) / frame_height, size)
    rows = (1 - (patch_y[..., None] - torch.arange(size, device=frames.device)).abs()).clamp(min=0)
    rows = rows * (inside * weights[..., None])[..., None]
    columns = patches.flatten(1, 2).mT.reshape(-1, size * channels, size) @ rows.flatten(0, 1).mT.to(
        patches.dtype
    )
    columns = columns.view(-1, channels * height)

    offsets = (x - center_x) / frame_width
    nearest = (offsets.abs() + EXCLUDED_DISTANCE * (weights[..., None] <= 0)).argmin(1, keepdim=True)
    patch_x, inside = _to_patch_coordinates(offsets.gather(1, nearest)[:, 0].flatten(), size)
    left = patch_x.floor().nan_to_num().clamp(max=size - 2)
    line_offsets = max_length * torch.arange(batch_size, device=frames.device)[:, None]
    indices = ((line_offsets + nearest[:, 0]) * size).flatten() + left.long()
    interpolation_weights = (torch.stack([left + 1 - patch_x, patch_x - left]) * inside)[..., None].to(
        columns.dtype
    )
    pasted = torch.addcmul(
        columns.index_select(0, indices) * interpolation_weights[0],
        columns.index_select(0, indices + 1),
        interpolation_weights[1],
    )
    pasted = pasted.view(batch_size, width, -1).mT.unflatten(1, (channels, height))
    return pasted.to(patches.dtype).contiguous(memory_format=torch.channels_last)


def _to_patch_coordinates(offsets: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Convert `offsets` from a frame's center, in frame sizes, to patch pixels and an inside mask."""
    return ((offsets + 0.5) * size - 0.5).clamp(0, size - 1), offsets.abs() <= 0.5


def _sample_points(frames: Tensor, size: int) -> tuple[Tensor, Tensor]:
    steps = (torch.arange(size, device=frames.device) + 0.5) / size - 0.5
    x, y, width, height = frames[..., None, None].unbind(2)
    return x + width * steps, y + height * steps[:, None]
