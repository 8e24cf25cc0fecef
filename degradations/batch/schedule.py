"""Merging the operations of many plans into few groups, each of which runs as one batched stage."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
from torch import Tensor

from degradations.operations import Blur, Filter, Operation, Resize
from degradations.plan import Size

# A group is padded to its largest image. An additional group costs about as much as this many pixels.
PIXELS_PER_LAUNCH = 2_000_000

# All filters are kernels, so they share groups.
_GROUP_TYPES = {
    operation_type: Blur if issubclass(operation_type, Filter) else operation_type
    for operation_type in get_args(Operation)
}


@dataclass(frozen=True)
class Group:
    """Images whose next operations have one type, and their N×2 sizes before those operations."""

    operation_type: type
    image_indices: np.ndarray
    operations: list[Any]
    sizes: np.ndarray
    channels: int

    @cached_property
    def extent(self) -> Size:
        """The maximum height and width of the images."""
        height, width = self.sizes.max(0).tolist()
        return height, width

    def stack_field(self, name: str) -> np.ndarray:
        """Return the field `name` of each operation as N×1×1×1 floats, to broadcast over images."""
        values = [getattr(operation, name) for operation in self.operations]
        return np.array(values, np.float32).reshape(-1, 1, 1, 1)


class Call:
    """A function to run on the device for a group. It receives NumPy arguments as tensors."""

    def __init__(self, function: Callable[..., Tensor], **arguments: Any) -> None:
        self.function = function
        self.arguments = arguments


def schedule_groups(
    operation_lists: Sequence[Sequence[Operation]], size: Size, channels: int
) -> Iterator[Group]:
    """Yield groups that take every image, all starting at `size`, through its operations in order."""
    sizes = np.tile(size, (len(operation_lists), 1))
    pending = [list(reversed(operation_list)) for operation_list in operation_lists]
    waiting: dict[type, list[int]] = defaultdict(list)
    priority: dict[type, int] = defaultdict(int)
    image_indices: Sequence[int] = range(len(operation_lists))
    while True:
        for image_index in image_indices:
            if remaining := pending[image_index]:
                operation_type = _GROUP_TYPES[type(remaining[-1])]
                waiting[operation_type].append(image_index)
                # Images with many operations left go first, so that they can share later groups.
                priority[operation_type] += 1 << 2 * len(remaining)
        if not waiting:
            return
        operation_type = max(priority, key=priority.__getitem__)
        del priority[operation_type]
        image_indices = waiting.pop(operation_type)
        operations: list[Any] = [pending[image_index].pop() for image_index in image_indices]
        indices = np.array(image_indices)
        input_sizes = output_sizes = sizes[indices]
        if operation_type is Resize:
            output_sizes = sizes[indices] = np.array([(resize.height, resize.width) for resize in operations])
        for part in _split_by_area(np.maximum(input_sizes, output_sizes).prod(1)):
            yield Group(
                operation_type,
                indices[part],
                [operations[i] for i in part.tolist()],
                input_sizes[part],
                channels,
            )


def _split_by_area(areas: np.ndarray) -> list[np.ndarray]:
    """Partition the indices of `areas` wherever that saves more padding than `PIXELS_PER_LAUNCH`."""
    if areas.max() * len(areas) < PIXELS_PER_LAUNCH:
        return [np.arange(len(areas))]
    parts: list[np.ndarray] = []
    order = np.argsort(areas, kind="stable")
    while True:
        savings = (areas[order[-1]] - areas[order]) * np.arange(1, len(order) + 1)
        smaller = int(savings.argmax()) + 1
        if savings[smaller - 1] < PIXELS_PER_LAUNCH:
            return [*parts, order]
        parts.append(order[smaller:])
        order = order[:smaller]
