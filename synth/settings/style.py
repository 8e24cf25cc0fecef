"""A style, `look` in YAML: the distributions of a line's geometry, background and ink."""

from collections.abc import Mapping
from random import Random
from typing import Annotated

from msgspec import Meta, Struct

from corpora.settings import Probability, Weight

HexColor = Annotated[str, Meta(pattern="^#[0-9a-fA-F]{6}$")]
Range = tuple[float, float]

_LIMITS: dict[str, Range] = {
    "height": (0.25, 1),
    "margin": (0, 4),
    "zoom": (1, 32),
    "stretch": (0.4, 2.5),
    "thickening": (0, 0.05),
    "spacing": (-0.08, 2),
    "slant": (-35, 35),
    "rotation": (-30, 30),
    "perspective": (-0.4, 0.4),
    "curve": (-1, 1),
    "wander": (0, 0.15),
    "dot_matrix": (12, 40),
    "outline": (1, 10),
    "shadow": (1, 10),
    "uneven_ink": (0, 0.6),
    "uneven_light": (0, 0.6),
    "grain": (0, 12),
    "rules": (1, 8),
    "stamp": (0, 0.8),
    "show_through": (0, 0.2),
    "specks": (0, 50),
}


class Effect(Struct, frozen=True, forbid_unknown_fields=True):
    """Applies with the probability `chance`, at a strength that is uniform in `range`."""

    chance: Probability
    range: Range

    def sample(self, rng: Random, default: float = 0) -> float:
        """Return the strength for one sample, or `default` if the effect does not apply."""
        return rng.uniform(*self.range) if rng.random() < self.chance else default


class Surfaces(Struct, frozen=True, forbid_unknown_fields=True):
    """The weights of the generated backgrounds."""

    photo: Weight = 0
    paper: Weight = 0
    board: Weight = 0


class Style(Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults are the `paper` style. docs/render-settings.md gives the unit of each field."""

    weight: Weight = 0.08

    regular: Probability = 0
    height: Range = (0.7, 1)
    margin: Range = (0.02, 0.3)
    tight: Probability = 0
    stretch: Effect = Effect(0, (0.6, 1.25))
    thickening: Effect = Effect(0, (0.004, 0.025))
    spacing: Effect = Effect(0, (-0.03, 0.3))
    slant: Effect = Effect(0, (-6, 16))
    rotation: Effect = Effect(0, (-6, 6))
    perspective: Effect = Effect(0, (-0.2, 0.2))
    curve: Effect = Effect(0, (-0.35, 0.35))
    wander: Effect = Effect(0, (0.005, 0.035))
    dot_matrix: Effect = Effect(0, (13, 24))

    surfaces: Surfaces = Surfaces(photo=1)
    zoom: Range = (4, 16)
    surface_colours: tuple[HexColor, ...] = ()
    ink_colours: tuple[HexColor, ...] = ()
    contrast: Annotated[float, Meta(ge=16, le=128)] = 40

    outline: Effect = Effect(0, (2, 6))
    shadow: Effect = Effect(0, (2, 6))
    gradient: Probability = 0
    uneven_ink: Effect = Effect(0, (0.15, 0.55))
    uneven_light: Effect = Effect(0, (0.08, 0.4))
    grain: Effect = Effect(0, (1, 4))
    rules: Effect = Effect(0, (1.5, 5))
    stamp: Effect = Effect(0, (0.3, 0.7))
    show_through: Effect = Effect(0, (0.03, 0.12))
    specks: Effect = Effect(0, (0.5, 4))
    neighbours: Probability = 0

    def __post_init__(self) -> None:
        check_ranges(self, _LIMITS)
        if not (self.surfaces.photo or self.surfaces.paper or self.surfaces.board):
            raise ValueError("At least one of `surfaces` must have a weight above 0")


def check_ranges(settings: Struct, limits: Mapping[str, Range]) -> None:
    """Raise `ValueError` unless each field named in `limits` has an ascending range within its limits."""
    for name, (minimum, maximum) in limits.items():
        setting = getattr(settings, name)
        low, high = setting.range if isinstance(setting, Effect) else setting
        if not minimum <= low <= high <= maximum:
            raise ValueError(f"`{name}` is [{low}, {high}]; expected {minimum} <= low <= high <= {maximum}")
