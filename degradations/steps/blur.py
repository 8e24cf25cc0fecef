"""Steps that blur or sharpen. Lengths are in pixels of the image as it is at that step."""

import math
from typing import ClassVar

from degradations import operations
from degradations.operations import MAX_KERNEL_SIZE, MAX_SHARPEN_SIGMA, Shape
from degradations.steps.base import FloatRange, IntegerRange, Limits, PlanBuilder, Range, Step, get_bounds

_MAX_RADIUS = MAX_KERNEL_SIZE // 2 - 1


class _KernelStep(Step, frozen=True, kw_only=True):
    size: IntegerRange = (7, 21)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("size", all(end % 2 == 1 for end in get_bounds(self.size)), "be odd, to keep alignment")


class Blur(_KernelStep, frozen=True):
    """A bell-shaped blur.

    With probability `anisotropic` it has two sigmas and a random rotation. `as_variance` samples sigma
    squared from the range instead. `beta` is the exponent of the generalized and plateau shapes; if its range
    includes 1, half of the samples come from each side of 1.
    """

    sigma: Range = (0.2, 3)
    anisotropic: float = 0
    as_variance: bool = False
    shape: Shape = "gaussian"
    beta: FloatRange = 1
    limits: ClassVar[Limits] = {
        "size": (1, MAX_KERNEL_SIZE),
        "sigma": (0, 1000),
        "anisotropic": (0, 1),
        "beta": (0.1, 10),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        is_valid = self.shape != "gaussian" or self.beta == 1
        self.require("beta", is_valid, "be 1 unless `shape` is generalized or plateau")

    def sample(self, builder: PlanBuilder) -> None:
        size = builder.sample_integer(self.size, stride=2)
        sigma_x = sigma_y = self._sample_sigma(builder)
        angle = 0.0
        beta = 1.0
        if builder.sample_boolean(self.anisotropic):
            sigma_y = self._sample_sigma(builder)
            angle = builder.sample_float((0.0, 180.0))
        if self.shape != "gaussian":
            low, high = get_bounds(self.beta)
            beta = builder.sample_float(
                builder.choose([(low, 1.0), (1.0, high)]) if low <= 1 <= high else self.beta
            )
        builder.operations.append(operations.Blur(size, sigma_x, sigma_y, angle, self.shape, beta))

    def _sample_sigma(self, builder: PlanBuilder) -> float:
        value = builder.sample_float(self.sigma)
        return round(math.sqrt(value), 3) if self.as_variance else value


class Sinc(_KernelStep, frozen=True):
    """A circular low-pass filter, which leaves ringing. `cutoff` is in radians per pixel."""

    cutoff: Range = (1.047, 3.142)
    limits: ClassVar[Limits] = {"size": (1, MAX_KERNEL_SIZE), "cutoff": (0.01, 3.142)}

    def sample(self, builder: PlanBuilder) -> None:
        size = builder.sample_integer(self.size, stride=2)
        builder.operations.append(operations.Sinc(size, builder.sample_float(self.cutoff, max_value=3.142)))


class Defocus(Step, frozen=True):
    """Defocus blur: a disc kernel of `radius` pixels."""

    radius: Range = (1, 4)
    limits: ClassVar[Limits] = {"radius": (0, _MAX_RADIUS)}

    def sample(self, builder: PlanBuilder) -> None:
        builder.operations.append(
            operations.Defocus(builder.sample_float(self.radius, max_value=_MAX_RADIUS))
        )


class Motion(Step, frozen=True):
    """Linear motion blur of `length` pixels, at `angle` degrees clockwise."""

    length: Range = (2, 10)
    angle: Range = (0, 180)
    limits: ClassVar[Limits] = {"length": (0, 2 * _MAX_RADIUS), "angle": (-360, 360)}

    def sample(self, builder: PlanBuilder) -> None:
        length = builder.sample_float(self.length, max_value=2 * _MAX_RADIUS)
        builder.operations.append(operations.Motion(length, builder.sample_float(self.angle)))


class Sharpen(Step, frozen=True):
    """An unsharp mask. The defaults are those with which Real-ESRGAN sharpens its ground truth."""

    sigma: Range = 8
    amount: Range = 0.5
    threshold: Range = 10
    limits: ClassVar[Limits] = {"sigma": (0, MAX_SHARPEN_SIGMA), "amount": (0, 10), "threshold": (0, 255)}

    def sample(self, builder: PlanBuilder) -> None:
        sigma = builder.sample_float(self.sigma, max_value=MAX_SHARPEN_SIGMA)
        builder.operations.append(
            operations.Sharpen(sigma, builder.sample_float(self.amount), builder.sample_float(self.threshold))
        )
