"""Steps that change the size."""

from typing import ClassVar, Literal

from degradations.operations import Method
from degradations.plan import MAX_UPSCALE_FACTOR, scale_size
from degradations.steps.base import Limits, PlanBuilder, Range, Step


class _ResamplingStep(Step, frozen=True, kw_only=True):
    methods: tuple[Method, ...] = ("area", "linear", "cubic")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("methods", len(self.methods) > 0, "contain at least one method")


class Resize(_ResamplingStep, frozen=True):
    """Resize to `factor / shrink` times the current size, or the LR size. `aspect` scales its height."""

    factor: Range = 1
    shrink: Range = 1
    of: Literal["current", "lr"] = "current"
    aspect: Range = 1
    limits: ClassVar[Limits] = {
        "factor": (0.001, MAX_UPSCALE_FACTOR),
        "shrink": (1, 1000),
        "aspect": (0.01, MAX_UPSCALE_FACTOR),
    }

    def sample(self, builder: PlanBuilder) -> None:
        factor = builder.sample_float(self.factor) / builder.sample_float(self.shrink)
        size = builder.size if self.of == "current" else builder.lr_size
        height = scale_size(size, factor * builder.sample_float(self.aspect))[0]
        builder.add_resize((height, scale_size(size, factor)[1]), builder.choose(self.methods))


class Halve(_ResamplingStep, frozen=True):
    """BSRGAN's first step: at scale 4, halve the image and continue at scale 2."""

    def sample(self, builder: PlanBuilder) -> None:
        if builder.scale == 4:
            builder.add_resize(scale_size(builder.size, 0.5), builder.choose(self.methods))
            builder.scale = 2
