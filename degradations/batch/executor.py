"""The device side of the batch executor: one transfer, then every stage, with no synchronization."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from degradations.batch.canvas import Selection
from degradations.batch.packing import BufferView, PackedPlans, Stage, pack_plans
from degradations.common.errors import InputError
from degradations.images.contract import FLOAT_TOLERANCE, check_float_range
from degradations.plan import Plan, Size

Plans = Sequence[Plan] | PackedPlans


@torch.no_grad()
def apply_plans(plans: Plans, images: Tensor) -> Tensor:
    """Apply each plan's `operations` to its image.

    Args:
        plans: N plans of one size and scale, or the result of `pack_plans`.
        images: N×3×H×W (RGB) or N×1×H×W, as uint8 or floats in 0-1. They are not modified.

    Returns:
        The LR images, on the device and in the dtype of `images`.

    Raises:
        InputError: If `images` is invalid or does not match `plans`. On an accelerator, a float image outside
            0-1 gives a result of NaNs instead.
    """
    executor = _BatchExecutor(plans, images)
    return executor.run_stages(executor.packed.stages, executor.packed.first_plan.lr_size)


@torch.no_grad()
def make_pairs(plans: Plans, images: Tensor) -> tuple[Tensor, Tensor]:
    """Apply each plan's `target_operations` to its image, then its `operations` to that result.

    Returns:
        The LR images and their ground truth. Arguments and errors are as for `apply_plans`.
    """
    executor = _BatchExecutor(plans, images)
    target = executor.run_stages(executor.packed.target_stages, executor.packed.first_plan.target_size)
    return executor.run_stages(executor.packed.stages, executor.packed.first_plan.lr_size), target


class _BatchExecutor:
    def __init__(self, plans: Plans, images: Tensor) -> None:
        self.packed = _validate_and_pack(plans, images)
        self.dtype = images.dtype
        buffer = self.packed.buffer.pin_memory() if images.is_cuda else self.packed.buffer
        self.floats = buffer.to(images.device, non_blocking=True)
        self.integers = self.floats.long()
        self.canvas = self._fill_canvas(images)
        self.divisor = self._compute_divisor(images)

    def run_stages(self, stages: list[Stage], size: Size) -> Tensor:
        """Apply `stages` to the canvas, and return a copy of its images, which then have `size`."""
        device = self.canvas.device.type
        can_autocast = torch.amp.is_autocast_available(device)
        with torch.autocast(device, enabled=False) if can_autocast else nullcontext():
            for stage in stages:
                selection = Selection(
                    self.canvas,
                    self._load_argument(stage.image_indices),
                    self._load_argument(stage.last_indices),
                    stage.extent,
                )
                arguments = {name: self._load_argument(value) for name, value in stage.arguments.items()}
                selection.write(stage.function(selection, **arguments))
        levels = self.canvas[..., : size[0], : size[1]].clamp(0, 255)
        return (levels.round_() if self.dtype == torch.uint8 else levels.div_(self.divisor)).to(self.dtype)

    def _load_argument(self, value: Any) -> Any:
        if not isinstance(value, BufferView):
            return value
        return (self.integers if value.is_integer else self.floats).as_strided(
            value.shape, value.strides, value.start
        )

    def _fill_canvas(self, images: Tensor) -> Tensor:
        height, width = self.packed.first_plan.target_size
        levels = images[..., :height, :width].float()
        if levels.shape[2:] != (height, width):  # a side is shorter than one LR pixel
            levels = functional.pad(
                levels, (0, width - levels.shape[3], 0, height - levels.shape[2]), "replicate"
            )
        canvas = levels.new_empty(*images.shape[:2], *self.packed.canvas_size)
        factor = 255 if images.is_floating_point() else 1
        torch.mul(levels, factor, out=canvas[..., :height, :width]).clamp_(0, 255)
        return canvas

    @staticmethod
    def _compute_divisor(images: Tensor) -> Tensor | int:
        """Return 255 per image, or NaN if it is outside 0-1: raising would need a synchronization."""
        if not images.is_floating_point():
            return 1
        low, high = images.flatten(1).aminmax(dim=1)
        if images.is_cpu:
            check_float_range(float(low.min()), float(high.max()))
        is_in_range = (low >= -FLOAT_TOLERANCE) & (high <= 1 + FLOAT_TOLERANCE)
        return torch.where(is_in_range, 255, torch.nan).view(-1, 1, 1, 1)


def _validate_and_pack(plans: Plans, images: Tensor) -> PackedPlans:
    if not isinstance(images, Tensor):
        raise InputError(f"Expected a tensor, got {type(images).__name__}. Pass arrays to apply_plan.")
    has_valid_dtype = images.is_floating_point() or images.dtype == torch.uint8
    if images.ndim != 4 or images.shape[1] not in (1, 3) or not has_valid_dtype:
        raise InputError(
            f"The batch is {images.dtype} of shape {tuple(images.shape)}. "
            "It must be N×3×H×W (RGB) or N×1×H×W, of floats in 0-1 or uint8."
        )
    packed = plans if isinstance(plans, PackedPlans) else pack_plans(plans, images.shape[1])
    if (packed.count, packed.channels) != images.shape[:2]:
        raise InputError(
            f"Got {packed.count} plans for {packed.channels} channels, but {len(images)} images of "
            f"{images.shape[1]}. Pass one plan for each image, and set `channels` in pack_plans."
        )
    packed.first_plan.check_size((images.shape[2], images.shape[3]))
    return packed
