"""A plan: every operation on one image, as plain data."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from degradations.common.errors import InputError
from degradations.common.settings import convert
from degradations.operations import MAX_WORKING_SIDE, Blur, Custom, Operation, Resize, Sinc

MAX_SIDE = MAX_WORKING_SIDE // 2
MAX_SCALE = 64
MAX_OPERATIONS = 200
MAX_UPSCALE_FACTOR = 4
MAX_JSON_BYTES = 256 * 1024

Size = tuple[int, int]
Operations = Annotated[tuple[Operation, ...], Meta(max_length=MAX_OPERATIONS)]


def compute_lr_size(size: Size, scale: float) -> Size:
    """Return `size` divided by `scale` and rounded down, with at least one pixel on each side.

    Raises:
        InputError: If `scale` is not in 1 to `MAX_SCALE`, or a side is not in 1 to `MAX_SIDE`.
    """
    if not 1 <= scale <= MAX_SCALE:
        raise InputError(f"scale is {scale}. It must be a number from 1 to {MAX_SCALE}.")
    if not 1 <= min(size) <= max(size) <= MAX_SIDE:
        raise InputError(f"The image is {size[0]}×{size[1]}. Each side must be 1 to {MAX_SIDE:,} pixels.")
    return scale_size(size, 1 / scale)


def compute_target_size(lr_size: Size, scale: float) -> Size:
    """Return the size of the HR region that an LR image of `lr_size` covers, to the nearest pixel."""
    return round(lr_size[0] * scale), round(lr_size[1] * scale)


def scale_size(size: Size, factor: float) -> Size:
    """Return `size` times `factor` and rounded down, with at least one pixel on each side."""
    # The epsilon keeps 49 × (1 / 49) from rounding down to 0.
    return int(size[0] * factor + 1e-6) or 1, int(size[1] * factor + 1e-6) or 1


class Plan(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The operations that degrade one image.

    Attributes:
        height: Height of the HR image in pixels.
        width: Its width.
        scale: HR size over LR size, 1 to 64.
        operations: Produce the LR image, and must end at `lr_size`.
        target_operations: Modify the ground truth before `operations`, in `make_pair`. They cannot resize.
        version: Version of the JSON format.
    """

    height: int
    width: int
    scale: int | float
    operations: Operations
    target_operations: Operations = ()
    version: Annotated[int, Meta(ge=1, le=1)] = 1

    def __post_init__(self) -> None:
        lr_size = self.lr_size
        size = compute_target_size(lr_size, self.scale)
        # The lower bound lets tiny images be resized to a fixed number of pixels.
        max_pixels = MAX_UPSCALE_FACTOR**2 * max(size[0] * size[1], 64 * 64)
        if Resize in map(type, self.target_operations):
            raise InputError("The target cannot be resized. Move the resize to `operations`.")
        for operation in self.target_operations + self.operations:
            if isinstance(operation, Resize):
                size = operation.height, operation.width
                if size[0] * size[1] > max_pixels or max(size) > MAX_WORKING_SIDE:
                    raise InputError(
                        f"`{operation}` is over the limit of {MAX_UPSCALE_FACTOR} times the image's size, "
                        f"or {MAX_WORKING_SIDE:,} pixels a side. Use a smaller factor."
                    )
            elif isinstance(operation, (Blur, Sinc)) and operation.size % 2 == 0:
                raise InputError(f"`{operation}` would shift the image. Use an odd size.")
        if size != lr_size:
            raise InputError(f"The operations end at size {size}. Add a resize to {lr_size}, the LR size.")

    @property
    def lr_size(self) -> Size:
        """The height and width of the LR image."""
        return compute_lr_size((self.height, self.width), self.scale)

    @property
    def target_size(self) -> Size:
        """The height and width of the ground truth: `scale` times `lr_size`, to the nearest pixel."""
        return compute_target_size(self.lr_size, self.scale)

    def check_size(self, size: Size) -> None:
        """Raise `InputError` unless `size`, a (height, width), is the plan's size or its `target_size`."""
        if size != (self.height, self.width) and size != self.target_size:
            raise InputError(
                f"The plan is for a {self.height}×{self.width} image (height×width), but this one is "
                f"{size[0]}×{size[1]}. Sample a plan for that size."
            )

    def __str__(self) -> str:
        title = "{}×{} to {}×{} (scale {})".format(self.height, self.width, *self.lr_size, self.scale)
        target = [f"  target: {operation}" for operation in self.target_operations]
        return "\n".join([title, *target, *(f"  {operation}" for operation in self.operations)])

    def to_json(self) -> str:
        """Return JSON from which `from_json` gives an equal plan.

        Raises:
            InputError: If the plan contains a `CustomStep`.
        """
        if Custom in map(type, self.target_operations + self.operations):
            raise InputError("A plan with a CustomStep cannot be saved as JSON. Keep its seed, or pickle it.")
        return msgspec.json.format(msgspec.json.encode(self).decode())

    @classmethod
    def from_json(cls, text: str | bytes, source: object = "The text") -> "Plan":
        """Parse the output of `to_json`.

        Raises:
            InputError: Naming `source`, if `text` is not a valid plan or exceeds `MAX_JSON_BYTES`.
        """
        if len(text) > MAX_JSON_BYTES:
            raise InputError(f"{source} is over the limit of {MAX_JSON_BYTES // 1024} kB for a plan.")
        try:
            data = json.loads(text, object_pairs_hook=_reject_duplicate_keys)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{source} is not valid JSON: {error}") from error
        return convert(data, cls, f"{source} is not a valid plan")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Plan":
        """Read a plan from the JSON file at `path`, as `from_json` does."""
        with Path(path).open("rb") as file:
            return cls.from_json(file.read(MAX_JSON_BYTES + 1), path)


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"`{key}` is set twice")
    return dict(pairs)
