"""Steps for the paper, lighting and devices of documents. None of them moves pixels.

Relative lengths are fractions of the image's mean side, sqrt(height × width).
"""

from typing import ClassVar

from degradations import operations
from degradations.operations import MAX_BLEED_SIGMA, MAX_FOLD_TILT, MAX_STREAK_COUNT, Color
from degradations.steps.base import FloatRange, IntegerRange, Limits, PlanBuilder, Range, Step

_FULL_CIRCLE = 0.0, 360.0
_UNIT_RANGE = 0.0, 1.0


class Shadow(Step, frozen=True):
    """The cast shadow of an object that enters from a random direction.

    It reaches over the fraction `coverage` of the image. `width` and `softness`, the half-width of its
    penumbra, are relative lengths.
    """

    opacity: FloatRange = (0.2, 0.55)
    coverage: FloatRange = (0.3, 0.7)
    width: FloatRange = (0.3, 1.6)
    softness: FloatRange = (0.025, 0.09)
    limits: ClassVar[Limits] = {
        "opacity": (0, 1),
        "coverage": (0, 1),
        "width": (0.01, 100),
        "softness": (0.005, 1),
    }

    def sample(self, builder: PlanBuilder) -> None:
        builder.operations.append(
            operations.Shadow(
                opacity=builder.sample_float(self.opacity),
                angle=builder.sample_float(_FULL_CIRCLE),
                coverage=builder.sample_float(self.coverage),
                width=builder.sample_float(self.width),
                softness=builder.sample_float(self.softness),
                seed=builder.sample_seed(),
            )
        )


class Lighting(Step, frozen=True):
    """Light from a lamp at a random position. The darkest point loses the fraction `strength`.

    A positive `warmth` tints the dark regions orange, and a negative one blue.
    """

    strength: FloatRange = (0.15, 0.45)
    warmth: FloatRange = (-0.15, 0.35)
    limits: ClassVar[Limits] = {"strength": (0, 1), "warmth": (-1, 1)}

    def sample(self, builder: PlanBuilder) -> None:
        builder.operations.append(
            operations.Lighting(
                strength=builder.sample_float(self.strength),
                warmth=builder.sample_float(self.warmth),
                x=builder.sample_float(_UNIT_RANGE),
                y=builder.sample_float(_UNIT_RANGE),
            )
        )


class Fold(Step, frozen=True):
    """A crease with shaded slopes, vertical with probability `vertical` and otherwise horizontal.

    `position` is a fraction of the image's width or height, and `tilt` is in degrees.
    """

    strength: FloatRange = (0.25, 0.6)
    position: FloatRange = (0.25, 0.75)
    tilt: FloatRange = (-1.5, 1.5)
    vertical: float = 0.4
    limits: ClassVar[Limits] = {
        "strength": (0, 1),
        "position": (0, 1),
        "tilt": (-MAX_FOLD_TILT, MAX_FOLD_TILT),
        "vertical": (0, 1),
    }

    def sample(self, builder: PlanBuilder) -> None:
        builder.operations.append(
            operations.Fold(
                strength=builder.sample_float(self.strength),
                position=builder.sample_float(self.position),
                tilt=builder.sample_float(self.tilt),
                vertical=builder.sample_boolean(self.vertical),
                seed=builder.sample_seed(),
            )
        )


class BleedThrough(Step, frozen=True):
    """Ink on the reverse side: the image's own, mirrored, shifted, and blurred by `sigma` pixels."""

    opacity: FloatRange = (0.08, 0.25)
    sigma: Range = (0.8, 2)
    limits: ClassVar[Limits] = {"opacity": (0, 1), "sigma": (0, MAX_BLEED_SIGMA)}

    def sample(self, builder: PlanBuilder) -> None:
        builder.operations.append(
            operations.BleedThrough(
                opacity=builder.sample_float(self.opacity),
                sigma=builder.sample_float(self.sigma, max_value=MAX_BLEED_SIGMA),
                # The two sides of a sheet share their side margins, but not their baselines.
                shift_x=builder.sample_float((-0.02, 0.02)),
                shift_y=builder.sample_float((-0.1, 0.1)),
            )
        )


class Stain(Step, frozen=True):
    """`count` dried drops at random positions. `radius` is a relative length.

    `color` is the RGB that white paper takes at full `opacity`. The default is coffee.
    """

    count: IntegerRange = (1, 3)
    radius: FloatRange = (0.03, 0.2)
    opacity: FloatRange = (0.35, 0.9)
    color: Color = (165, 115, 45)
    limits: ClassVar[Limits] = {"count": (0, 50), "radius": (0.001, 2), "opacity": (0, 1)}

    def sample(self, builder: PlanBuilder) -> None:
        for _ in range(builder.sample_integer(self.count)):
            builder.operations.append(
                operations.Stain(
                    opacity=builder.sample_float(self.opacity),
                    radius=builder.sample_float(self.radius),
                    x=builder.sample_float(_UNIT_RANGE),
                    y=builder.sample_float(_UNIT_RANGE),
                    color=self.color,
                    seed=builder.sample_seed(),
                )
            )


class Streaks(Step, frozen=True):
    """`count` toner streaks of about `width` pixels, and faint bands, from a copier's worn drum.

    They are vertical with probability `vertical`, and otherwise horizontal.
    """

    count: IntegerRange = (2, 9)
    width: FloatRange = (0.8, 2.5)
    opacity: FloatRange = (0.3, 0.8)
    vertical: float = 0.7
    limits: ClassVar[Limits] = {
        "count": (1, MAX_STREAK_COUNT),
        "width": (0.1, 100),
        "opacity": (0, 1),
        "vertical": (0, 1),
    }

    def sample(self, builder: PlanBuilder) -> None:
        builder.operations.append(
            operations.Streaks(
                opacity=builder.sample_float(self.opacity),
                count=builder.sample_integer(self.count),
                width=builder.sample_float(self.width),
                vertical=builder.sample_boolean(self.vertical),
                seed=builder.sample_seed(),
            )
        )


class Moire(Step, frozen=True):
    """The curved color fringes and the pixel grid of a photographed screen. `period` is in pixels."""

    strength: FloatRange = (0.12, 0.3)
    period: FloatRange = (8, 40)
    limits: ClassVar[Limits] = {"strength": (0, 0.6), "period": (2, 1000)}

    def sample(self, builder: PlanBuilder) -> None:
        builder.operations.append(
            operations.Moire(
                strength=builder.sample_float(self.strength),
                period=builder.sample_float(self.period),
                angle=builder.sample_float(_FULL_CIRCLE),
                seed=builder.sample_seed(),
            )
        )
