"""Steps that add noise, compress or change colors. Levels are on the 0-255 scale."""

import math
from typing import ClassVar

import cv2
import numpy as np

from degradations import operations
from degradations.steps.base import (
    FloatRange,
    IntegerRange,
    Limits,
    PerScale,
    PlanBuilder,
    Range,
    Step,
    get_bounds,
)


class GaussianNoise(Step, frozen=True):
    """Noise that is the same in all channels with probability `grey`, and otherwise independent.

    `whole` samples integer sigmas. `correlated` gives the channels BSRGAN's random covariance, with
    eigenvalues up to sigma squared.
    """

    sigma: Range = (1, 30)
    grey: float = 0
    mean: Range = 0
    whole: bool = False
    correlated: bool = False
    limits: ClassVar[Limits] = {"sigma": (0, 255), "grey": (0, 1), "mean": (-255, 255)}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.whole:
            is_integral = not isinstance(self.sigma, PerScale) and all(
                end % 1 == 0 for end in get_bounds(self.sigma)
            )
            self.require("sigma", is_integral, "be integers when `whole` is set")

    def sample(self, builder: PlanBuilder) -> None:
        if self.whole:
            low, high = get_bounds(self.sigma)
            sigma = float(builder.sample_integer((int(low), int(high))))
        else:
            sigma = builder.sample_float(self.sigma)
        grey = builder.sample_boolean(self.grey)
        mean = builder.sample_float(self.mean)
        mixing = _sample_mixing_matrix(builder) if self.correlated and not grey else None
        builder.operations.append(operations.GaussianNoise(sigma, builder.sample_seed(), grey, mean, mixing))


class PoissonNoise(Step, frozen=True):
    """Real-ESRGAN's photon noise, times `strength`; from the luma alone with probability `grey`."""

    strength: Range = (0.05, 3)
    grey: float = 0
    limits: ClassVar[Limits] = {"strength": (0, 100), "grey": (0, 1)}

    def sample(self, builder: PlanBuilder) -> None:
        strength = builder.sample_float(self.strength)
        grey = builder.sample_boolean(self.grey)
        builder.operations.append(operations.PoissonNoise(strength, builder.sample_seed(), grey))


class SensorNoise(Step, frozen=True):
    """Shot and read noise on a camera's raw mosaic. `shot` is sampled log-uniformly.

    The defaults, and the law that ties read noise to shot noise, are from Brooks et al. (2019).
    """

    shot: FloatRange = (0.0001, 0.012)
    red_gain: Range = (1.9, 2.4)
    blue_gain: Range = (1.5, 1.9)
    crosstalk: Range = (0.2, 0.45)
    limits: ClassVar[Limits] = {
        "shot": (1e-8, 1),
        "red_gain": (0.1, 10),
        "blue_gain": (0.1, 10),
        "crosstalk": (0, 0.6),
    }

    def sample(self, builder: PlanBuilder) -> None:
        low, high = get_bounds(self.shot)
        shot = low * (high / low) ** builder.random()
        normal_sample = math.sqrt(-2 * math.log(1 - builder.random())) * math.cos(math.tau * builder.random())
        read = math.exp(2.18 * math.log(shot) + 1.2 + 0.26 * normal_sample)
        builder.operations.append(
            operations.SensorNoise(
                shot=float(f"{shot:.3g}"),
                read=float(f"{read:.3g}"),
                red_gain=builder.sample_float(self.red_gain),
                blue_gain=builder.sample_float(self.blue_gain),
                crosstalk=builder.sample_float(self.crosstalk, max_value=0.6),
                seed=builder.sample_seed(),
            )
        )


class Jpeg(Step, frozen=True):
    """Baseline JPEG with 4:2:0 chroma."""

    quality: IntegerRange = (30, 95)
    limits: ClassVar[Limits] = {"quality": (1, 100)}

    def sample(self, builder: PlanBuilder) -> None:
        builder.operations.append(operations.Jpeg(builder.sample_integer(self.quality)))


class ColorJitter(Step, frozen=True):
    """Factors on brightness, contrast and saturation."""

    brightness: Range = (0.9, 1.1)
    contrast: Range = (0.9, 1.1)
    saturation: Range = (0.9, 1.1)
    limits: ClassVar[Limits] = {"brightness": (0, 10), "contrast": (0, 10), "saturation": (0, 10)}

    def sample(self, builder: PlanBuilder) -> None:
        factors = map(builder.sample_float, (self.brightness, self.contrast, self.saturation))
        builder.operations.append(operations.ColorJitter(*factors))


def _sample_mixing_matrix(builder: PlanBuilder) -> operations.Matrix:
    samples = np.array([builder.random() for _ in range(12)]).reshape(4, 3)
    _, basis, _ = cv2.SVDecomp(samples[:3])
    basis *= np.sign(basis[0])  # a decomposition's signs are arbitrary, and must not reach the plan
    covariance = np.abs(basis.T * samples[3] @ basis)
    # Taking absolute values can leave a negative eigenvalue; its magnitude is used, as NumPy's sampler does.
    variances, axes, _ = cv2.SVDecomp(covariance)
    red, green, blue = map(tuple, (axes * np.sqrt(variances.T) @ axes.T).round(3).tolist())
    return red, green, blue
