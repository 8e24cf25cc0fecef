"""Loading recipes by name or from YAML, and sampling plans from them."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from degradations.common.errors import InputError
from degradations.common.settings import convert, read_yaml
from degradations.plan import Plan, Size
from degradations.recipes import documents, published
from degradations.recipes.capture import build_capture
from degradations.recipes.recipe import Recipe, Seed, apply_changes
from degradations.steps import AnyStep

RecipeSource = str | os.PathLike[str] | Recipe

_BUILDERS: dict[str, Callable[[], Recipe]] = {
    "realesrgan": published.build_realesrgan,
    "bsrgan": published.build_bsrgan,
    "bsrgan-camera": lambda: published.build_bsrgan(camera=True),
    "marconet": published.build_marconet,
    "ncap-light": lambda: published.build_ncap(severe=False, jpeg=False),
    "ncap-severe": lambda: published.build_ncap(severe=True, jpeg=False),
    "ncap-light-jpeg": lambda: published.build_ncap(severe=False, jpeg=True),
    "ncap-severe-jpeg": lambda: published.build_ncap(severe=True, jpeg=True),
    "capture": build_capture,
    "scan": documents.build_scan,
    "fax": documents.build_fax,
    "photocopy": documents.build_photocopy,
    "phone-photo": documents.build_phone_photo,
    "screen": documents.build_screen,
}
RECIPE_NAMES = tuple(_BUILDERS)


class _RecipeFile(msgspec.Struct, forbid_unknown_fields=True):
    base: str | None = None
    steps: tuple[AnyStep, ...] | None = None
    target: tuple[AnyStep, ...] | None = None
    change: dict[str, dict[str, Any]] = {}


def load_recipe(recipe: RecipeSource, encoding: str | None = None) -> Recipe:
    """Return a built-in recipe, or read one from a file.

    Args:
        recipe: One of `RECIPE_NAMES`, the path of a YAML file, or a `Recipe`, which is returned unchanged.
        encoding: The file's codec name, or None to detect it.

    Raises:
        InputError: If the name is unknown or the file is invalid.
    """
    if isinstance(recipe, Recipe):
        return recipe
    if recipe in RECIPE_NAMES:
        return _get_builtin_recipe(recipe)
    if not isinstance(recipe, str | os.PathLike) or not Path(recipe).exists() or Path(recipe).is_dir():
        raise InputError(
            f"There is no recipe or file `{recipe}`. Use a YAML file or one of {', '.join(RECIPE_NAMES)}."
        )
    return _read_recipe(Path(recipe), encoding)


def draw_plan(recipe: RecipeSource, size: Size, scale: float = 4, seed: Seed = None) -> Plan:
    """Sample a plan: the operations to apply to one image.

    Args:
        recipe: One of `RECIPE_NAMES`, a YAML file or a `Recipe`.
        size: The image's (height, width), each 1 to 65,536.
        scale: HR size over LR size, 1 to 64, and may be fractional.
        seed: An integer or a sequence of them, which determines the plan. None samples a new plan each time.

    Raises:
        InputError: If an argument is invalid, or the plan exceeds a limit.
    """
    return load_recipe(recipe).draw(size, scale, seed)


@functools.cache
def _get_builtin_recipe(name: str) -> Recipe:
    return _BUILDERS[name]()


def _read_recipe(path: Path, encoding: str | None) -> Recipe:
    file = convert(read_yaml(path, encoding), _RecipeFile, path)
    if (file.base is None) == (file.steps is None):
        raise InputError(f"{path} must have either `steps`, or a `base` recipe to change.")
    if file.base not in (None, *RECIPE_NAMES):
        raise InputError(f"{path}: `base` is {file.base}. It must be one of {', '.join(RECIPE_NAMES)}.")
    base = _get_builtin_recipe(file.base) if file.steps is None else Recipe(file.steps)
    return apply_changes(base.steps, base.target if file.target is None else file.target, file.change, path)
