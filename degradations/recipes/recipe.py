"""A recipe: the steps from which plans are sampled."""

import operator
import secrets
from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Any

import msgspec
import numpy as np
import yaml

from degradations.common.errors import InputError
from degradations.common.settings import convert
from degradations.plan import MAX_OPERATIONS, Plan, Size, compute_lr_size, compute_target_size
from degradations.steps import AnyStep, CustomStep, PerScale, Step
from degradations.steps.base import PlanBuilder
from degradations.steps.compose import Custom

Seed = int | Sequence[int] | None
Steps = tuple[AnyStep, ...]


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A distribution over plans.

    Attributes:
        steps: Produce the LR image. If they end at another size, an area resize follows.
        target: Modify the ground truth, for `make_pair`. They cannot resize.
    """

    steps: Steps
    target: Steps = ()

    def __post_init__(self) -> None:
        # msgspec checks types only on conversion, so steps built in Python take one round trip.
        for name in self.__struct_fields__:
            steps = convert(_to_builtins(getattr(self, name)), Steps, f"The recipe's {name}")
            msgspec.structs.force_setattr(self, name, steps)
        if any(step["step"] in ("resize", "halve") for step in _iter_steps(_to_builtins(self.target))):
            raise InputError("The `target` cannot be resized. Move that step to `steps`")

    def draw(self, size: Size, scale: float, seed: Seed) -> Plan:
        """Sample a plan. Arguments and errors are as for `draw_plan`."""
        seed = secrets.randbits(128) if seed is None else seed
        try:
            height, width = map(operator.index, size)
            scale = int(scale) if scale % 1 == 0 else float(scale)
            first_seed, *other_seeds = map(operator.index, seed if np.iterable(seed) else [seed])
            generator = Random(",".join(map(str, [first_seed, *other_seeds])))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Got size {size!r}, scale {scale!r} and seed {seed!r}. Expected (height, width) for size, "
                "a number for scale, and an integer, a sequence of integers or None for seed."
            ) from error
        lr_size = compute_lr_size((height, width), scale)
        target_size = compute_target_size(lr_size, scale)
        builder = PlanBuilder(generator, target_size, lr_size, scale)
        builder.add_steps(self.steps)
        builder.add_resize(lr_size, "area")
        # The target is sampled last, so that adding steps to it does not change the other operations.
        target_builder = PlanBuilder(generator, target_size, lr_size, scale)
        target_builder.add_steps(self.target)
        if max(len(builder.operations), len(target_builder.operations)) > MAX_OPERATIONS:
            raise InputError(f"The recipe is over the limit of {MAX_OPERATIONS} operations for one image.")
        return Plan(height, width, scale, tuple(builder.operations), tuple(target_builder.operations))

    def change(self, **changes: Mapping[str, Any]) -> "Recipe":
        """Return a copy with new settings for every step of each name, as in `jpeg={"quality": (60, 95)}`.

        Raises:
            InputError: If the recipe has no step of a name, or a setting is invalid.
        """
        return apply_changes(self.steps, self.target, changes, "The change")

    def with_target(self, *steps: AnyStep) -> "Recipe":
        """Return a copy whose `target` is `steps`."""
        return Recipe(self.steps, steps)

    def to_yaml(self) -> str:
        """Return every step and setting as YAML for `load_recipe`. Dataset fingerprints hash this text.

        Raises:
            InputError: If the recipe contains a `CustomStep`.
        """
        data = {name: _to_builtins(getattr(self, name)) for name in self.__struct_fields__}
        if any(step["step"] == "custom" for step in _iter_steps(data["steps"] + data["target"])):
            raise InputError(
                "A recipe with a CustomStep cannot be saved as YAML. Build it in Python instead."
            )
        if not self.target:
            del data["target"]
        return yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=110)


def apply_changes(steps: Steps, target: Steps, changes: Mapping[str, Any], source: object) -> Recipe:
    """Return `Recipe(steps, target)` with `changes` as for `Recipe.change`. Errors name `source`."""
    data = _to_builtins({"steps": steps, "target": target})
    all_steps = list(_iter_steps(data["steps"] + data["target"]))
    step_names = {step["step"] for step in all_steps}
    for step_name, settings in changes.items():
        if step_name not in step_names:
            raise InputError(
                f"{source}: the recipe has no `{step_name}` step. It has {', '.join(sorted(step_names))}."
            )
        if not isinstance(settings, Mapping):
            raise InputError(
                f"{source}: `{step_name}` is {settings!r}. It must be a mapping of settings to values."
            )
        for step in all_steps:
            if step["step"] == step_name:
                step.update(_to_builtins(settings))
    return convert(data, Recipe, source)


def _iter_steps(steps: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for step in steps:
        yield step
        yield from _iter_steps(step.get("steps", []) + step.get("ordered", []))


def _to_builtins(value: object) -> Any:
    """Return a deep copy of `value` as dicts, lists and Python numbers. A `CustomStep` is kept as it is."""
    match value:
        case CustomStep():
            return {"step": "custom", "instance": value}
        case Custom():
            return _to_builtins(value.instance)
        case Step():
            return {"step": value.__struct_config__.tag, **_to_builtins(msgspec.structs.asdict(value))}
        case PerScale():
            return _to_builtins(msgspec.structs.asdict(value))
        case Mapping():
            return {key: _to_builtins(item) for key, item in value.items()}
        case np.generic() | np.ndarray():
            return value.tolist()
        case tuple() | list():
            return list(map(_to_builtins, value))
        case str() | int() | float():
            return value
    raise InputError(f"A recipe contains only steps, CustomStep instances and numbers, got {value!r}.")
