"""The steps that recipes consist of. Each samples operations for a plan.

A setting is a number, a `(low, high)` range that is sampled uniformly, or a `PerScale` range.
"""

from degradations.custom import CustomStep
from degradations.steps.base import PerScale, Step
from degradations.steps.blur import Blur, Defocus, Motion, Sharpen, Sinc
from degradations.steps.compose import AnyStep, AtScale, BelowLr, Maybe, OneOf, Sequence, Shuffle
from degradations.steps.documents import BleedThrough, Fold, Lighting, Moire, Shadow, Stain, Streaks
from degradations.steps.ink import Binarize, Dropout, InkSpread
from degradations.steps.pixels import ColorJitter, GaussianNoise, Jpeg, PoissonNoise, SensorNoise
from degradations.steps.resize import Halve, Resize

__all__ = [
    "AnyStep",
    "AtScale",
    "BelowLr",
    "Binarize",
    "BleedThrough",
    "Blur",
    "ColorJitter",
    "CustomStep",
    "Defocus",
    "Dropout",
    "Fold",
    "GaussianNoise",
    "Halve",
    "InkSpread",
    "Jpeg",
    "Lighting",
    "Maybe",
    "Moire",
    "Motion",
    "OneOf",
    "PerScale",
    "PoissonNoise",
    "Resize",
    "SensorNoise",
    "Sequence",
    "Shadow",
    "Sharpen",
    "Shuffle",
    "Sinc",
    "Stain",
    "Step",
    "Streaks",
]
