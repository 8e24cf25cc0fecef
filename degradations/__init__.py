"""Realistic degradations for blind super-resolution: recipes sample plans, and executors apply them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from degradations.common.errors import InputError
from degradations.common.version import __version__

if TYPE_CHECKING:
    from degradations.opencv import apply_plan, degrade, make_pair
    from degradations.plan import Plan
    from degradations.recipes import RECIPE_NAMES, draw_plan, load_recipe
    from degradations.recipes.recipe import Recipe
    from degradations.transform import Degrade

_MODULE_BY_NAME = {
    **dict.fromkeys(("apply_plan", "degrade", "make_pair"), "opencv"),
    **dict.fromkeys(("RECIPE_NAMES", "Recipe", "draw_plan", "load_recipe"), "recipes"),
    "Degrade": "transform",
    "Plan": "plan",
}

__all__ = [
    "RECIPE_NAMES",
    "Degrade",
    "InputError",
    "Plan",
    "Recipe",
    "__version__",
    "apply_plan",
    "degrade",
    "draw_plan",
    "load_recipe",
    "make_pair",
]


def __getattr__(name: str) -> Any:
    """Import a name when it is first used, so that `degradations.common` loads without OpenCV."""
    if name in ("images", "operations", "steps"):
        return import_module(f"{__name__}.{name}")
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
