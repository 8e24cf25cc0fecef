"""The executor for one image, on NumPy and OpenCV."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import get_args

import numpy as np

from degradations import operations as ops
from degradations.common.lockstep import Stages, run_in_lockstep
from degradations.images.contract import check_image
from degradations.opencv import documents, filters, ink, pixels
from degradations.opencv.levels import from_working_format, to_working_format
from degradations.plan import Plan
from degradations.recipes import RecipeSource, draw_plan
from degradations.recipes.recipe import Seed

# Freeing one large block makes glibc keep freed memory of up to that size. Otherwise it returns each step's
# image to the system, and faulting the next one in can take a tenth of the time.
np.empty(24 << 20, np.uint8)

# None of these modifies its input image.
_IMPLEMENTATIONS: dict[type, Callable[..., np.ndarray]] = {
    **dict.fromkeys(get_args(ops.Filter), filters.apply_filter),
    ops.Sharpen: filters.sharpen_image,
    ops.Resize: filters.apply_resize,
    ops.GaussianNoise: pixels.add_gaussian_noise,
    ops.PoissonNoise: pixels.add_poisson_noise,
    ops.SensorNoise: pixels.add_sensor_noise,
    ops.Jpeg: pixels.compress_jpeg,
    ops.ColorJitter: pixels.apply_color_jitter,
    ops.InkSpread: ink.apply_ink_spread,
    ops.Dropout: ink.apply_dropout,
    ops.Binarize: ink.binarize_image,
    **dict.fromkeys(get_args(ops.Shading), documents.apply_shading),
    **dict.fromkeys(get_args(ops.Pattern), documents.apply_pattern),
    ops.BleedThrough: documents.apply_bleed_through,
    ops.Custom: pixels.apply_custom,
}


def degrade(
    image: np.ndarray, recipe: RecipeSource = "realesrgan", scale: float = 4, seed: Seed = None
) -> np.ndarray:
    """Sample a plan from `recipe` and apply it to `image`.

    Args:
        image: RGB (H×W×3) or grayscale (H×W, H×W×1), as uint8, uint16, or floats in 0-1. It is not modified.
        recipe: One of `RECIPE_NAMES`, a YAML file or a `Recipe`.
        scale: HR size over LR size, 1 to 64, and may be fractional.
        seed: An integer or a sequence of them, such as `(epoch, index)`. None samples a new plan each time.

    Returns:
        The LR image, `H // scale` by `W // scale`, with the dtype and channels of `image`.

    Raises:
        InputError: If an argument is invalid.
    """
    height, width = check_image(image).shape[:2]
    return apply_plan(draw_plan(recipe, (height, width), scale, seed), image)


def apply_plan(plan: Plan, image: np.ndarray) -> np.ndarray:
    """Apply `plan.operations` to `image`. Only `make_pair` applies `plan.target_operations`.

    Args:
        plan: A plan for the height and width of `image`.
        image: As for `degrade`.

    Returns:
        The LR image, of `plan.lr_size`, with the dtype and channels of `image`.

    Raises:
        InputError: If `image` is invalid or has another size.
    """
    return _apply_operations(plan.operations, _crop_to_target_size(plan, image))


def apply_plan_in_stages(plan: Plan, image: np.ndarray) -> Stages[np.ndarray]:
    """Return `apply_plan` as a job for `run_in_lockstep`, with one stage for each operation."""
    return _apply_in_stages(plan.operations, _crop_to_target_size(plan, image))


def make_pair(plan: Plan, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Apply `plan.target_operations` to `image`, then `plan.operations` to that result.

    Arguments and errors are as for `apply_plan`.

    Returns:
        The LR image, and its ground truth of `plan.target_size`.
    """
    image = _crop_to_target_size(plan, image)
    target = _apply_operations(plan.target_operations, image) if plan.target_operations else image.copy()
    return _apply_operations(plan.operations, target), target


def _crop_to_target_size(plan: Plan, image: np.ndarray) -> np.ndarray:
    """Return the region of `image` that the LR image covers."""
    plan.check_size(check_image(image).shape[:2])
    height, width = plan.target_size
    image = image[:height, :width]
    if image.shape[:2] == (height, width):
        return image
    padding = [(0, height - image.shape[0]), (0, width - image.shape[1]), (0, 0)]
    return np.pad(image, padding[: image.ndim], "edge")  # a side is shorter than one LR pixel


def _apply_operations(operations: Sequence[ops.Operation], image: np.ndarray) -> np.ndarray:
    return run_in_lockstep([_apply_in_stages(operations, image)])[0]


def _apply_in_stages(operations: Sequence[ops.Operation], image: np.ndarray) -> Stages[np.ndarray]:
    levels = to_working_format(image)
    for operation, next_operation in zip_longest(operations, operations[1:]):
        yield
        implementation = _IMPLEMENTATIONS[type(operation)]
        if isinstance(operation, ops.GaussianNoise | ops.PoissonNoise) and isinstance(
            next_operation, ops.Jpeg
        ):
            levels = implementation(
                levels, operation, np.uint8
            )  # JPEG would round it anyway, in three more passes
        else:
            levels = implementation(levels, operation)
    return from_working_format(levels, like=image)
