"""User-defined steps in a batch. They run on the host, so they synchronize with the device."""

import torch
from torch import Tensor

from degradations.batch.canvas import Selection
from degradations.batch.schedule import Call, Group
from degradations.custom import apply_custom_step
from degradations.operations import Custom


def prepare_custom(group: Group) -> Call:
    """Keep the operations and image sizes on the host."""
    return Call(apply_custom, operations=group.operations, sizes=group.sizes.tolist())


def apply_custom(selection: Selection, operations: list[Custom], sizes: list[list[int]]) -> Tensor:
    """Copy the images to the host, apply each operation's step, and copy them back."""
    images = selection.read().permute(0, 2, 3, 1).cpu().numpy()
    for padded_image, operation, (height, width) in zip(images, operations, sizes, strict=True):
        image = padded_image[:height, :width]
        image[:] = apply_custom_step(operation.step, operation.seed, image)
    return torch.from_numpy(images).permute(0, 3, 1, 2).to(selection.canvas.device)
