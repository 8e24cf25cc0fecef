"""The base class of user-defined steps."""

from abc import ABC, abstractmethod

import numpy as np

from degradations.common.errors import InputError

_MAX_OVERSHOOT = 16  # noise or a gain can exceed 1, but values beyond this are on the 0-255 scale


class CustomStep(ABC):
    """A user-defined step: subclass it, implement `apply`, and put an instance anywhere in a `Recipe`.

    Recipes and plans that contain one can be pickled, but not saved as YAML or JSON.
    """

    @abstractmethod
    def apply(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the degraded image.

        Args:
            image: H×W×3 (RGB) or H×W×1, float32 in 0-1. It is a copy, and may be modified.
            rng: Seeded by the plan. Use no other source of randomness, or the plan will not replay.

        Returns:
            A float array of the same shape. It is clipped to 0-1.
        """

    def __repr__(self) -> str:
        return type(self).__name__


def apply_custom_step(step: CustomStep, seed: int, levels: np.ndarray) -> np.ndarray:
    """Apply `step` to H×W×C `levels` in 0-255, and return float32 levels.

    Raises:
        InputError: If the result of `step.apply` has another shape, or is not floats on the 0-1 scale.
    """
    image = levels.clip(0, 255).astype(np.float32, copy=False) / 255
    result = step.apply(image, np.random.default_rng(seed))
    method_name = f"{type(step).__name__}.apply"
    if not isinstance(result, np.ndarray) or result.shape != levels.shape or result.dtype.kind != "f":
        actual = f"{result.dtype} {result.shape}" if isinstance(result, np.ndarray) else type(result).__name__
        raise InputError(f"{method_name} returned {actual}. Expected a float array of shape {levels.shape}.")
    if np.isnan(result).any():
        raise InputError(f"{method_name} returned NaN. Expected values in 0-1.")
    if result.max() > _MAX_OVERSHOOT:
        raise InputError(f"{method_name} returned values up to {result.max():g}. Divide them by 255.")
    return np.multiply(result.clip(0, 1), 255, dtype=np.float32, order="C")
