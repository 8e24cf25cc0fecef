"""Resizing, with sizes and a method for each image."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from degradations.batch.canvas import Selection, get_arange, get_constant
from degradations.batch.schedule import Call, Group
from degradations.plan import Size

# For each method: its row in the table of curves, and how many pixels the curve spans.
_CURVES = {"area": (0, 0), "linear": (0, 0), "cubic": (1, 4), "lanczos": (2, 8)}
_CURVE_RADIUS = 4
_SAMPLES_PER_PIXEL = 2**15
_CURVE_SAMPLES = _CURVE_RADIUS * _SAMPLES_PER_PIXEL + 1


def prepare_resize(group: Group) -> Call:
    """Describe each resampling kernel as a box (area, and linear at width 1) or a curve (cubic, Lanczos)."""
    settings = np.array(
        [(o.height, o.width, o.method == "area", *_CURVES[o.method]) for o in group.operations]
    )
    sizes = settings[:, :2]
    is_area, curve, span = settings.T[2:, :, None, None, None]
    ratios = (group.sizes / sizes)[..., None, None]
    boxes = np.where(is_area, ratios, 1)
    tap_count = max(math.ceil(boxes.max()) + 1, int(span.max()))
    return Call(
        resize_images,
        extent=tuple(sizes.max(0).tolist()),
        ratios=ratios,
        origins=(ratios + 1 - tap_count) / 2,
        tap_offsets=np.arange(tap_count) + (1 - tap_count / 2),
        box_radii=(boxes + 1) / 2,
        box_peaks=np.minimum(boxes, 1) * (curve == 0),
        curve_starts=curve * _CURVE_SAMPLES + 0.5,
    )


def resize_images(
    selection: Selection,
    extent: Size,
    ratios: Tensor,
    origins: Tensor,
    tap_offsets: Tensor,
    box_radii: Tensor,
    box_peaks: Tensor,
    curve_starts: Tensor,
) -> Tensor:
    """Resample rows and then columns, by the weights that `prepare_resize` describes."""
    # Both axes are computed at once, as image × axis × new pixel × tap.
    device = ratios.device
    positions = origins.addcmul(get_arange(max(extent), device)[:, None], ratios)
    first = positions.floor()
    distances = (tap_offsets - positions.sub_(first)).abs_()
    weights = torch.minimum(box_radii - distances, box_peaks).clamp_(min=0)
    samples = curve_starts.add(distances.clamp_(max=_CURVE_RADIUS), alpha=_SAMPLES_PER_PIXEL).long()
    weights += get_constant(_make_curve_table, device)[samples]
    weights /= weights.sum(3, keepdim=True)
    sources = (first.long() + get_arange(len(tap_offsets), device)).clamp_(min=0)
    sources = torch.minimum(sources, selection.last_indices[..., None, None])

    lines = selection.read().transpose(1, 2)
    for axis, length in enumerate(extent):
        lines = _blend_lines(lines, sources[:, axis, :length], weights[:, axis, :length]).transpose(1, 3)
    return lines.transpose(1, 2)


def _blend_lines(lines: Tensor, sources: Tensor, weights: Tensor) -> Tensor:
    """Return weighted sums along axis 1. An embedding bag gathers, weighs and adds in a single pass."""
    count, length = lines.shape[:2]
    rows = sources.add(get_arange(count, lines.device).view(-1, 1, 1), alpha=length).flatten(0, 1)
    table = lines.reshape(count * length, -1)
    sums = functional.embedding_bag(rows, table, mode="sum", per_sample_weights=weights.flatten(0, 1))
    return sums.view(count, -1, *lines.shape[2:])


def _make_curve_table() -> np.ndarray:
    """Return three kernels by distance: zero, Keys' cubic (a = -0.75, as in OpenCV) and Lanczos."""
    d = np.linspace(0, _CURVE_RADIUS, _CURVE_SAMPLES)
    cubic = (d - 1) * np.where(d < 1, 1.25 * d**2 - d - 1, -0.75 * np.maximum(2 - d, 0) ** 2)
    return np.concatenate([0 * d, cubic, np.sinc(d) * np.sinc(d / 4)], dtype=np.float32)
