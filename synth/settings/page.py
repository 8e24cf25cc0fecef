"""The `page` section of the render settings."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import astuple

from corpora.settings import Weight
from synth.settings.style import Effect, HexColor, Range, check_ranges

_POINTS_PER_INCH = 72
_MILLIMETERS_PER_INCH = 25.4
_MIN_FONT_PIXELS = 12  # below this, glyphs binarize to blobs
_MIN_SIDE_EMS = 20  # margins and a two-column table
_MAX_PIXELS = 40_000_000  # A4 at 600 dpi has 35 million
_LIMITS: dict[str, Range] = {
    "font_size": (4, 36),
    "line_spacing": (1.2, 3),
    "columns": (1, 4),
    "rotation": (-15, 15),
    "perspective": (0, 0.15),
    "curl": (0, 0.08),
}

Millimeters = Annotated[float, Meta(ge=50, le=420)]


class TemplateWeights(Struct, frozen=True, forbid_unknown_fields=True):
    """The relative frequency of each page template."""

    article: Weight = 4
    report: Weight = 2
    form: Weight = 2
    receipt: Weight = 2


class PageSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The distributions of `--layout page`. docs/pages.md gives the unit of each field."""

    templates: TemplateWeights = TemplateWeights()
    size: tuple[Millimeters, Millimeters] = (210, 297)
    dpi: Annotated[int, Meta(ge=50, le=600)] = 150
    font_size: Range = (9, 12)
    line_spacing: Range = (1.3, 1.7)
    columns: tuple[int, int] = (1, 3)
    numbers: bool | None = None
    """Whether fields hold generated amounts, dates and codes. By default only on pages of bundled text."""

    rotation: Effect = Effect(0, (-3, 3))
    perspective: Effect = Effect(0, (0.03, 0.1))
    curl: Effect = Effect(0, (0.02, 0.06))

    surface_colours: tuple[HexColor, ...] = ()
    ink_colours: tuple[HexColor, ...] = ()
    contrast: Annotated[float, Meta(ge=32, le=200)] = 130

    def __post_init__(self) -> None:
        check_ranges(self, _LIMITS)
        if not any(astuple(self.templates)):
            raise ValueError("At least one of `templates` must have a weight above 0")
        min_em, max_em = self.font_pixels
        width, height = self.pixel_size
        if min_em < _MIN_FONT_PIXELS:
            raise ValueError(
                f"`font_size` {self.font_size[0]:g} at `dpi` {self.dpi} is {min_em:.1f} px; expected at "
                f"least {_MIN_FONT_PIXELS} px. Raise either"
            )
        if min(width, height) < _MIN_SIDE_EMS * max_em:
            raise ValueError(
                f"`size` has a side of {min(width, height) / max_em:.1f} ems at `font_size` "
                f"{self.font_size[1]:g}; expected at least {_MIN_SIDE_EMS}. Raise `size` or lower `font_size`"
            )
        if width * height > _MAX_PIXELS:
            raise ValueError(
                f"`size` at `dpi` {self.dpi} is {width * height:,} pixels; the limit is {_MAX_PIXELS:,}. "
                "Lower either"
            )

    @property
    def pixel_size(self) -> tuple[int, int]:
        """`size` in pixels: width and height."""
        width, height = (round(side * self.dpi / _MILLIMETERS_PER_INCH) for side in self.size)
        return width, height

    @property
    def font_pixels(self) -> Range:
        """`font_size` in pixels."""
        low, high = (points * self.dpi / _POINTS_PER_INCH for points in self.font_size)
        return low, high
