"""Steps that compose other steps."""

from __future__ import annotations

from typing import ClassVar

from degradations import operations
from degradations.custom import CustomStep
from degradations.plan import MAX_SCALE, Size, scale_size
from degradations.steps.base import FloatRange, Limits, PlanBuilder, Step, get_bounds
from degradations.steps.blur import Blur, Defocus, Motion, Sharpen, Sinc
from degradations.steps.documents import BleedThrough, Fold, Lighting, Moire, Shadow, Stain, Streaks
from degradations.steps.ink import Binarize, Dropout, InkSpread
from degradations.steps.pixels import ColorJitter, GaussianNoise, Jpeg, PoissonNoise, SensorNoise
from degradations.steps.resize import Halve, Resize


class Sequence(Step, frozen=True):
    """All `steps`, in order. An empty sequence is the identity."""

    steps: tuple[AnyStep, ...] = ()

    def sample(self, builder: PlanBuilder) -> None:
        builder.add_steps(self.steps)


class Maybe(Step, frozen=True):
    """All `steps` in order with probability `chance`, and otherwise none."""

    chance: float
    steps: tuple[AnyStep, ...]
    limits: ClassVar[Limits] = {"chance": (0, 1)}

    def sample(self, builder: PlanBuilder) -> None:
        if builder.sample_boolean(self.chance):
            builder.add_steps(self.steps)


class OneOf(Step, frozen=True):
    """One of `steps`, sampled uniformly or in proportion to `weights`."""

    steps: tuple[AnyStep, ...]
    weights: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        self.require("steps", len(self.steps) > 0, "contain at least one step")
        if weights := self.weights:
            is_valid = (
                len(weights) == len(self.steps) and min(weights) >= 0 and 0 < sum(weights) < float("inf")
            )
            self.require("weights", is_valid, f"be {len(self.steps)} numbers, none negative and not all zero")

    def sample(self, builder: PlanBuilder) -> None:
        if not self.weights:
            builder.choose(self.steps).sample(builder)
            return
        threshold = builder.random() * sum(self.weights)
        index = 0
        cumulative_weight = self.weights[0]
        while cumulative_weight <= threshold and index + 1 < len(self.steps):
            index += 1
            cumulative_weight += self.weights[index]
        self.steps[index].sample(builder)


class Shuffle(Step, frozen=True):
    """All `steps` in random order, interleaved with those of `ordered`, which keep their order."""

    steps: tuple[AnyStep, ...]
    ordered: tuple[AnyStep, ...] = ()

    def sample(self, builder: PlanBuilder) -> None:
        order = list(self.ordered)
        for step in self.steps:
            order.insert(builder.sample_integer((0, len(order))), step)
        builder.add_steps(order)


class AtScale(Step, frozen=True):
    """All `steps`, with the scale sampled uniformly from `scales` and the LR size set to match."""

    scales: tuple[int | float, ...]
    steps: tuple[AnyStep, ...]

    def __post_init__(self) -> None:
        is_valid = len(self.scales) > 0 and all(1 <= scale <= MAX_SCALE for scale in self.scales)
        self.require("scales", is_valid, f"be numbers from 1 to {MAX_SCALE}")

    def sample(self, builder: PlanBuilder) -> None:
        scale = builder.choose(self.scales)
        _sample_at_scale(builder, self.steps, scale_size(builder.size, 1 / scale), scale)


class BelowLr(Step, frozen=True):
    """All `steps`, with the LR size multiplied by `factor`, as for a sensor coarser than LR.

    If that would make the shorter side less than `min_side` pixels, the range is scaled up, at most to 1.
    """

    factor: FloatRange
    steps: tuple[AnyStep, ...]
    min_side: int = 7
    limits: ClassVar[Limits] = {"factor": (0.01, 1), "min_side": (1, 10_000)}

    def sample(self, builder: PlanBuilder) -> None:
        low, high = get_bounds(self.factor)
        side = min(builder.lr_size)
        min_side_ratio = max(self.min_side / (low * side), 1)
        # A whole number of pixels on the shorter side, so that both sides shrink alike.
        low_side, high_side = (round(min(bound * min_side_ratio, 1) * side) for bound in (low, high))
        factor = builder.sample_integer((low_side, high_side)) / side
        _sample_at_scale(builder, self.steps, scale_size(builder.lr_size, factor), builder.scale / factor)


class Custom(Step, frozen=True):
    """The wrapper in which a `Recipe` keeps each `CustomStep`."""

    instance: CustomStep

    def sample(self, builder: PlanBuilder) -> None:
        builder.operations.append(operations.Custom(self.instance, builder.sample_seed()))


def _sample_at_scale(builder: PlanBuilder, steps: tuple[AnyStep, ...], lr_size: Size, scale: float) -> None:
    outer_state = builder.lr_size, builder.scale
    builder.lr_size, builder.scale = lr_size, scale
    builder.add_steps(steps)
    builder.lr_size, builder.scale = outer_state


AnyStep = (
    (Sequence | Maybe | OneOf | Shuffle | AtScale | BelowLr)
    | (Blur | Sinc | Defocus | Motion | Sharpen | Resize | Halve)
    | (GaussianNoise | PoissonNoise | SensorNoise | Jpeg | ColorJitter)
    | (InkSpread | Dropout | Binarize)
    | (Shadow | Lighting | Fold | BleedThrough | Stain | Streaks | Moire)
    | Custom
)
