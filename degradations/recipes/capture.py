"""The recipe for small text in scans and photographs."""

from degradations.recipes.recipe import Recipe
from degradations.steps import (
    BelowLr,
    Blur,
    Defocus,
    GaussianNoise,
    Jpeg,
    Maybe,
    Motion,
    OneOf,
    Resize,
    Sharpen,
)


def build_capture() -> Recipe:
    """A camera or scanner whose resolution is below LR, followed by upscaling to LR.

    At scale 4, a 128-px line is captured 7 to 20 px high, or with probability 0.2, 20 to 32 px.
    """
    lens = OneOf((Blur((0.2, 1.8), anisotropic=0.3, size=13), Defocus((0.7, 3)), Motion((1.5, 6))), (3, 1, 1))
    device = (
        # Lens blur is applied at twice the sensor's resolution, so that it scales with the captured size.
        Resize(2, of="lr", methods=("area",)),
        lens,
        Resize(of="lr"),
        Maybe(0.8, (GaussianNoise((0.5, 6), grey=0.5),)),
        Maybe(0.25, (Sharpen(sigma=(0.6, 1.5), amount=(0.3, 1.5), threshold=0),)),
        Maybe(0.5, (Jpeg((45, 98)),)),
    )
    return Recipe(
        (
            OneOf((BelowLr((0.22, 0.625), device), BelowLr((0.625, 1), device)), (0.8, 0.2)),
            Resize(of="lr", methods=("cubic", "cubic", "linear", "lanczos")),
        )
    )
