"""Recipes for printed pages. Their strengths suit text lines that are 24 to 64 px high at LR."""

from degradations.recipes.recipe import Recipe, Steps
from degradations.steps import (
    Binarize,
    BleedThrough,
    Blur,
    ColorJitter,
    Defocus,
    Dropout,
    Fold,
    GaussianNoise,
    InkSpread,
    Jpeg,
    Lighting,
    Maybe,
    Moire,
    Motion,
    OneOf,
    Resize,
    Sequence,
    Shadow,
    Sharpen,
    Stain,
    Streaks,
)

_TO_LR = Resize(of="lr", methods=("area",))
# A wide unsharp mask flattens shading before thresholding, as scanners do, and preserves thin strokes.
_FLATTEN_SHADING = Sharpen(sigma=(2, 4), amount=(2, 3), threshold=0)
_GRAIN = GaussianNoise((2, 8), grey=1)  # roughens the thresholded edges


def build_scan() -> Recipe:
    """A worn print on a flatbed scanner: color or grayscale, or bilevel with probability 1/3."""
    continuous_tone = (
        GaussianNoise((1, 6), grey=0.7),
        Maybe(0.5, (ColorJitter((0.9, 1.1), (0.9, 1.3), saturation=0),)),
        Maybe(0.3, (Sharpen(sigma=(0.6, 1.5), amount=(0.3, 1), threshold=0),)),
        Maybe(0.7, (Jpeg((35, 90)),)),
    )
    return Recipe(
        (
            *_build_print_defects(max_dropout=0.1),
            _TO_LR,
            OneOf((Sequence(continuous_tone), Sequence((_FLATTEN_SHADING, _GRAIN, Binarize()))), (2, 1)),
        )
    )


def build_fax() -> Recipe:
    """A worn print through a fax machine: bilevel, and in standard mode at half the vertical resolution."""
    fine, standard = (Resize(of="lr", aspect=aspect, methods=("area",)) for aspect in (1, 0.5))
    return Recipe(
        (
            *_build_print_defects(max_dropout=0.14),
            OneOf((fine, standard)),
            _FLATTEN_SHADING,
            _GRAIN,
            fine,
            Binarize(),
        )
    )


def build_photocopy() -> Recipe:
    """A handled original through a worn copier: gray, high in contrast, with toner streaks."""
    return Recipe(
        (
            _TO_LR,
            *_build_paper_defects(stain_probability=0.25),
            Maybe(0.7, (InkSpread((-0.2, 0.5)),)),
            Blur((0.4, 0.9), size=7),
            GaussianNoise((3, 9), grey=1),
            # The copier's tone curve turns the paper white, and the noise on edges into ragged toner.
            ColorJitter(brightness=(1, 1.08), contrast=(1.2, 1.7), saturation=0),
            Maybe(0.6, (Dropout((0.01, 0.06), size=(0.4, 0.9)),)),
            Maybe(0.85, (Streaks(),)),
        )
    )


def build_phone_photo() -> Recipe:
    """A handled page photographed under a lamp, often with the shadow of the phone."""
    return Recipe(
        (
            _TO_LR,
            *_build_paper_defects(stain_probability=0.15),
            Lighting((0.1, 0.35)),
            Maybe(0.6, (Shadow(opacity=(0.15, 0.45)),)),
            *_build_phone_camera(),
        )
    )


def build_screen() -> Recipe:
    """A photographed monitor: moiré, a backlight that dims toward the edges, and grayish blacks."""
    return Recipe(
        (_TO_LR, Moire((0.18, 0.35)), Lighting((0.05, 0.2), warmth=(-0.7, 0)), *_build_phone_camera())
    )


def _build_paper_defects(stain_probability: float) -> Steps:
    # A letter is folded in half, in thirds, or in quarters.
    in_thirds = Sequence(tuple(Fold(position=band, vertical=0) for band in ((0.31, 0.35), (0.65, 0.69))))
    in_quarters = Sequence(tuple(Fold(position=(0.47, 0.53), vertical=vertical) for vertical in (0, 1)))
    return (
        Maybe(0.4, (BleedThrough(),)),
        Maybe(stain_probability, (Stain(),)),
        Maybe(0.4, (OneOf((Fold(), in_thirds, in_quarters)),)),
    )


def _build_phone_camera() -> Steps:
    return (
        ColorJitter(brightness=(0.95, 1.1), contrast=(0.8, 1)),
        OneOf((Blur((0.3, 1), anisotropic=0.3, size=7), Defocus((0.7, 1.5)), Motion((1.5, 3.5))), (3, 1, 1)),
        GaussianNoise((1, 5), grey=0.6),
        Maybe(0.6, (Sharpen(sigma=(0.8, 1.6), amount=(0.3, 1), threshold=0),)),
        Jpeg((60, 95)),
    )


def _build_print_defects(max_dropout: float) -> Steps:
    """Return ink defects at twice the LR resolution, so that they scale with the LR size."""
    return (
        Resize(2, of="lr", methods=("area",)),
        Maybe(0.8, (InkSpread((-0.5, 0.8)),)),
        Maybe(0.6, (Dropout((0.02, max_dropout), size=(0.6, 1.6)),)),
        Blur((0.4, 1.2), anisotropic=0.3, size=9),
    )
