"""The host side of the batch executor: plans become a list of stages and one buffer of parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, get_args

import numpy as np
import torch
from torch import Tensor

from degradations import operations as ops
from degradations.batch import custom, documents, filters, ink, jpeg, pixels, resize
from degradations.batch.schedule import Call, Group, schedule_groups
from degradations.common.errors import InputError
from degradations.plan import Plan, Size

_PREPARE_FUNCTIONS: dict[type, Callable[[Group], Call]] = {
    ops.Blur: filters.prepare_blur,
    ops.Sharpen: filters.prepare_sharpen,
    ops.Resize: resize.prepare_resize,
    ops.GaussianNoise: pixels.prepare_gaussian_noise,
    ops.PoissonNoise: pixels.prepare_poisson_noise,
    ops.SensorNoise: pixels.prepare_sensor_noise,
    ops.Jpeg: jpeg.prepare_jpeg,
    ops.ColorJitter: pixels.prepare_color_jitter,
    ops.InkSpread: ink.prepare_ink_spread,
    ops.Dropout: ink.prepare_dropout,
    ops.Binarize: ink.prepare_binarize,
    **dict.fromkeys(get_args(ops.Shading), documents.prepare_shading),
    **dict.fromkeys(get_args(ops.Pattern), documents.prepare_pattern),
    ops.BleedThrough: documents.prepare_bleed_through,
    ops.Custom: custom.prepare_custom,
}


class BufferView(NamedTuple):
    """The location and layout of an array in the parameter buffer."""

    start: int
    shape: tuple[int, ...]
    strides: list[int]
    is_integer: bool


class Stage(NamedTuple):
    """A function to run on some of the images, with its arrays as views of the buffer."""

    function: Callable[..., Tensor]
    arguments: dict[str, Any]
    image_indices: BufferView
    last_indices: BufferView
    extent: Size


@dataclass(frozen=True)
class PackedPlans:
    """Plans ready for the device. They pickle, and a `DataLoader` with `pin_memory=True` pins them."""

    first_plan: Plan
    count: int
    channels: int
    canvas_size: Size
    target_stages: list[Stage]
    stages: list[Stage]
    buffer: Tensor

    def pin_memory(self) -> "PackedPlans":
        """Return a copy with the buffer in pinned memory. A `DataLoader` calls this."""
        return replace(self, buffer=self.buffer.pin_memory())


def pack_plans(plans: Sequence[Plan], channels: int = 3) -> PackedPlans:
    """Do the part of `apply_plans` that needs no images, so that it can run in a data loader's worker.

    Args:
        plans: One plan for each image, all of one size and scale.
        channels: Number of channels of the images, 3 or 1.

    Raises:
        InputError: If `plans` is empty, or their sizes or scales differ.
    """
    if isinstance(plans, Plan) or not plans or not all(isinstance(plan, Plan) for plan in plans):
        raise InputError("Expected a list with one plan for each image. Create them with draw_plan.")
    if len(shapes := {(plan.height, plan.width, plan.scale) for plan in plans}) > 1:
        raise InputError(
            f"A batch's plans must share their height, width and scale, but these have {sorted(shapes)}."
        )
    arrays: list[np.ndarray] = []
    size = plans[0].target_size
    extents = [size]
    length = 0

    def store_array(value: Any) -> Any:
        nonlocal length
        if not isinstance(value, np.ndarray):
            return value
        array = np.ascontiguousarray(value, np.float32)  # exact for our integers, which are all below 2**24
        strides = [stride // array.itemsize for stride in array.strides]
        view = BufferView(length, array.shape, strides, value.dtype.kind == "i")
        arrays.append(array.ravel())
        length += array.size
        return view

    def pack_stages(operation_lists: list[tuple[ops.Operation, ...]]) -> list[Stage]:
        stages = []
        for group in schedule_groups(operation_lists, size, channels):
            call = _PREPARE_FUNCTIONS[group.operation_type](group)
            arguments = {name: store_array(value) for name, value in call.arguments.items()}
            image_indices = store_array(group.image_indices)
            last_indices = store_array(group.sizes - 1)
            stages.append(Stage(call.function, arguments, image_indices, last_indices, group.extent))
            extents.append(group.extent)
        return stages

    target_stages = pack_stages([plan.target_operations for plan in plans])
    stages = pack_stages([plan.operations for plan in plans])
    height, width = np.max(extents, axis=0).tolist()
    buffer = torch.from_numpy(np.concatenate([np.empty(0, np.float32), *arrays]))
    return PackedPlans(
        first_plan=plans[0],
        count=len(plans),
        channels=channels,
        canvas_size=(height, width),
        target_stages=target_stages,
        stages=stages,
        buffer=buffer,
    )
