"""The base class of steps, their ranges, and the builder that collects their operations."""

from collections.abc import Iterable, Sequence
from numbers import Real
from random import Random
from typing import Any, ClassVar

import msgspec

from degradations.common.errors import InputError
from degradations.operations import Method, Operation, Resize, to_snake_case
from degradations.plan import Size


class PerScale(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The range from `low` to `high + per_scale × scale`."""

    low: float
    high: float = 0
    per_scale: float


Range = float | tuple[float, float] | PerScale
FloatRange = float | tuple[float, float]
IntegerRange = int | tuple[int, int]
Limits = dict[str, tuple[float, float]]


class PlanBuilder:
    """Collects the operations that steps sample, and tracks the image size and scale between them.

    All sampling derives from `Random.random`, the only method whose stream Python guarantees across versions.
    """

    def __init__(self, generator: Random, size: Size, lr_size: Size, scale: float) -> None:
        self.random = generator.random
        self.size = size
        self.lr_size = lr_size
        self.scale = scale
        self.operations: list[Operation] = []

    def add_steps(self, steps: Iterable["Step"]) -> None:
        """Sample the operations of `steps`, in order."""
        for step in steps:
            step.sample(self)

    def add_resize(self, size: Size, method: Method) -> None:
        """Append a resize to `size`, unless the image already has that size."""
        if size != self.size:
            self.size = size
            self.operations.append(Resize(*size, method))

    def sample_float(self, setting: Range, max_value: float = 1e4) -> float:
        """Sample uniformly from `setting`, rounded to 3 decimals. `max_value` caps a `PerScale` range."""
        if isinstance(setting, tuple):
            low, high = setting
        elif isinstance(setting, PerScale):
            low = setting.low
            high = min(setting.high + setting.per_scale * self.scale, max_value)
        else:
            return setting
        value = ((low + (high - low) * self.random()) * 1000 + 0.5) // 1 / 1000
        return low if value < low else high if value > high else value

    def sample_integer(self, setting: IntegerRange, stride: int = 1) -> int:
        """Sample uniformly from every `stride`-th integer of the inclusive range `setting`."""
        if not isinstance(setting, tuple):
            return setting
        low, high = setting
        return low + stride * int(self.random() * ((high - low) // stride + 1))

    def sample_boolean(self, probability: float) -> bool:
        """Return True with `probability`."""
        return self.random() < probability

    def choose[Option](self, options: Sequence[Option]) -> Option:
        """Sample one of `options` uniformly."""
        return options[int(self.random() * len(options))]

    def sample_seed(self) -> int:
        """Sample the seed of an operation's noise."""
        return int(self.random() * 2**40)


class Step(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="step", tag=to_snake_case):
    """A distribution over operations. `limits` gives the inclusive bounds of each field."""

    limits: ClassVar[Limits] = {}

    def __post_init__(self) -> None:
        for name, (minimum, maximum) in self.limits.items():
            low, high = get_bounds(getattr(self, name))
            is_valid = minimum <= low <= high <= maximum
            self.require(name, is_valid, f"be in the range {minimum:g} to {maximum:g}, lower bound first")

    def require(self, name: str, is_valid: bool, rule: str) -> None:
        """Unless `is_valid`, raise an `InputError` saying that the field `name` must satisfy `rule`."""
        if not is_valid:
            step = to_snake_case(type(self).__name__)
            raise InputError(f"`{name}` of {step} is {getattr(self, name)!r}. It must {rule}")

    def sample(self, builder: PlanBuilder) -> None:
        """Sample operations and append them to `builder`."""
        raise NotImplementedError


def get_bounds(setting: Any) -> tuple[float, float]:
    """Return the bounds of the range `setting` at scale 1, or NaNs, which fail every check, if invalid."""
    match setting:
        case PerScale(low=low, high=high, per_scale=per_scale) if per_scale >= 0:
            return low, high + per_scale
        case (Real(), Real()):
            return setting[0], setting[1]
        case Real():
            return float(setting), float(setting)
    return float("nan"), float("nan")
