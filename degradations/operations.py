"""The operations that a plan lists: deterministic, plain data. Levels range from 0 to 255."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from degradations.custom import CustomStep

MAX_KERNEL_SIZE = 101
MAX_SHARPEN_SIGMA = 16
MAX_SPREAD = 8
MAX_BLOTCH_SIZE = 4
MAX_BLEED_SIGMA = 16
MAX_FOLD_TILT = 5
MAX_STREAK_COUNT = 64
MAX_WORKING_SIDE = 131_072

Side = Annotated[int, Meta(ge=1, le=MAX_WORKING_SIDE)]
KernelSize = Annotated[int, Meta(ge=1, le=MAX_KERNEL_SIZE)]
Amount = Annotated[float, Meta(ge=0, le=1e4)]
Positive = Annotated[float, Meta(ge=1e-3, le=1e4)]
Entry = Annotated[float, Meta(ge=-1e4, le=1e4)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
SignedFraction = Annotated[float, Meta(ge=-1, le=1)]
Level = Annotated[int, Meta(ge=0, le=255)]
Color = tuple[Level, Level, Level]
NoiseSeed = Annotated[int, Meta(ge=0, lt=2**53)]
Row = tuple[Entry, Entry, Entry]
Matrix = tuple[Row, Row, Row]
Method = Literal["area", "linear", "cubic", "lanczos"]
Shape = Literal["gaussian", "generalized", "plateau"]


def to_snake_case(name: str) -> str:
    """Return the class name `name` as plans and recipes spell it, such as `gaussian_noise`."""
    return "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name).lstrip("_")


class _Operation(
    msgspec.Struct,
    frozen=True,
    gc=False,
    forbid_unknown_fields=True,
    tag_field="op",
    tag=to_snake_case,
):
    def __str__(self) -> str:
        values = ((field, getattr(self, field.name)) for field in msgspec.structs.fields(self))
        assignments = (f"{field.name}={value}" for field, value in values if value != field.default)
        return " ".join([to_snake_case(type(self).__name__), *assignments])


class Blur(_Operation, frozen=True):
    """A `size`×`size` bell-shaped kernel. `angle` is in degrees, clockwise from the x axis."""

    size: KernelSize
    sigma_x: Amount
    sigma_y: Amount
    angle: Entry = 0
    shape: Shape = "gaussian"
    beta: Annotated[float, Meta(ge=0.1, le=10)] = 1


class Sinc(_Operation, frozen=True):
    """A circular low-pass filter, which rings; `cutoff` is in radians per pixel."""

    size: KernelSize
    cutoff: Annotated[float, Meta(gt=0, le=3.142)]


class Defocus(_Operation, frozen=True):
    """A disc kernel of `radius` pixels, with an antialiased edge."""

    radius: Annotated[float, Meta(ge=0, le=MAX_KERNEL_SIZE // 2 - 1)]


class Motion(_Operation, frozen=True):
    """A line kernel, `length` pixels long and one wide. `angle` is in degrees, clockwise."""

    length: Annotated[float, Meta(ge=0, le=MAX_KERNEL_SIZE - 3)]
    angle: Entry


class Resize(_Operation, frozen=True):
    """Resampling to `height`×`width` pixels."""

    height: Side
    width: Side
    method: Method


class GaussianNoise(_Operation, frozen=True):
    """Normal noise. `mixing` maps three independent samples to R, G and B, in units of `sigma`."""

    sigma: Amount
    seed: NoiseSeed
    grey: bool = False
    mean: Entry = 0
    mixing: Matrix | None = None


class PoissonNoise(_Operation, frozen=True):
    """Photon noise times `strength`. If `grey`, the noise of the luma is added to all channels."""

    strength: Amount
    seed: NoiseSeed
    grey: bool = False


class SensorNoise(_Operation, frozen=True):
    """Noise of variance `shot` × signal + `read` on the raw mosaic, whose signal lies in 0-1."""

    shot: Amount
    read: Amount
    red_gain: Positive
    blue_gain: Positive
    crosstalk: Annotated[float, Meta(ge=0, le=0.6)]
    seed: NoiseSeed


class Jpeg(_Operation, frozen=True):
    """Baseline JPEG with 4:2:0 chroma."""

    quality: Annotated[int, Meta(ge=1, le=100)]


class ColorJitter(_Operation, frozen=True):
    """Three factors, each the identity at 1."""

    brightness: Amount
    contrast: Amount
    saturation: Amount


class Sharpen(_Operation, frozen=True):
    """An unsharp mask, faded out where detail is below `threshold`."""

    sigma: Annotated[float, Meta(ge=0, le=MAX_SHARPEN_SIGMA)]
    amount: Amount
    threshold: Amount


class InkSpread(_Operation, frozen=True):
    """Dark regions dilate by `radius` pixels, or erode if it is negative."""

    radius: Annotated[float, Meta(ge=-MAX_SPREAD, le=MAX_SPREAD)]


class Dropout(_Operation, frozen=True):
    """Paper-colored blotches over the fraction `share` of the image, from noise blurred by sigma `size`."""

    share: Annotated[float, Meta(ge=0, le=0.9)]
    size: Annotated[float, Meta(ge=0, le=MAX_BLOTCH_SIZE)]
    seed: NoiseSeed


class Binarize(_Operation, frozen=True):
    """Thresholding at `level`, from the mean luma of the dark class (0) to that of the light class (1)."""

    level: Fraction


class Shadow(_Operation, frozen=True):
    """A cast shadow that advances in the direction `angle`, in degrees clockwise. See `steps.Shadow`."""

    opacity: Fraction
    angle: Entry
    coverage: Fraction
    width: Positive
    softness: Positive
    seed: NoiseSeed


class Lighting(_Operation, frozen=True):
    """Light from a lamp above (`x`, `y`), in fractions of the width and height. See `steps.Lighting`."""

    strength: Fraction
    warmth: SignedFraction
    x: Fraction
    y: Fraction


class Fold(_Operation, frozen=True):
    """A crease with shaded slopes. See `steps.Fold`."""

    strength: Fraction
    position: Fraction
    tilt: Annotated[float, Meta(ge=-MAX_FOLD_TILT, le=MAX_FOLD_TILT)]
    vertical: bool
    seed: NoiseSeed


class Stain(_Operation, frozen=True):
    """A dried drop centered at (`x`, `y`), in fractions of the width and height. See `steps.Stain`."""

    opacity: Fraction
    radius: Positive
    x: Fraction
    y: Fraction
    color: Color
    seed: NoiseSeed


class BleedThrough(_Operation, frozen=True):
    """The image's own ink, blurred, mirrored, and shifted cyclically by fractions of the width and height."""

    opacity: Fraction
    sigma: Annotated[float, Meta(ge=0, le=MAX_BLEED_SIGMA)]
    shift_x: SignedFraction
    shift_y: SignedFraction


class Streaks(_Operation, frozen=True):
    """A copier's toner streaks. See `steps.Streaks`."""

    opacity: Fraction
    count: Annotated[int, Meta(ge=1, le=MAX_STREAK_COUNT)]
    width: Positive
    vertical: bool
    seed: NoiseSeed


class Moire(_Operation, frozen=True):
    """A screen's fringes, which repeat every `period` pixels in the direction `angle`, in degrees."""

    strength: Fraction
    period: Positive
    angle: Entry
    seed: NoiseSeed


class Custom(_Operation, frozen=True, gc=True):
    """A user-defined `step`, with the seed of its generator. It is the only operation that is not data."""

    step: CustomStep
    seed: NoiseSeed


Filter = Blur | Sinc | Defocus | Motion
Noise = GaussianNoise | PoissonNoise | SensorNoise
Ink = InkSpread | Dropout | Binarize | BleedThrough
Shading = Shadow | Lighting | Fold | Stain
Pattern = Streaks | Moire
Operation = Filter | Resize | Noise | Jpeg | ColorJitter | Sharpen | Ink | Shading | Pattern | Custom
