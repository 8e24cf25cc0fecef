"""Steps for ink defects of printing, copying and faxing. Lengths are in pixels at that step."""

from typing import ClassVar

from degradations import operations
from degradations.operations import MAX_BLOTCH_SIZE, MAX_SPREAD
from degradations.steps.base import Limits, PlanBuilder, Range, Step


class InkSpread(Step, frozen=True):
    """Dark regions dilate by `radius` pixels, or erode if it is negative."""

    radius: Range = (-0.5, 1)
    limits: ClassVar[Limits] = {"radius": (-MAX_SPREAD, MAX_SPREAD)}

    def sample(self, builder: PlanBuilder) -> None:
        builder.operations.append(
            operations.InkSpread(builder.sample_float(self.radius, max_value=MAX_SPREAD))
        )


class Dropout(Step, frozen=True):
    """Blotches of missing ink over the fraction `share` of the image. `size` is their sigma."""

    share: Range = (0.01, 0.1)
    size: Range = (0.5, 1.5)
    limits: ClassVar[Limits] = {"share": (0, 0.9), "size": (0, MAX_BLOTCH_SIZE)}

    def sample(self, builder: PlanBuilder) -> None:
        share = builder.sample_float(self.share, max_value=0.9)
        size = builder.sample_float(self.size, max_value=MAX_BLOTCH_SIZE)
        builder.operations.append(operations.Dropout(share, size, builder.sample_seed()))


class Binarize(Step, frozen=True):
    """Thresholding at `level`, from the mean luma of the dark class (0) to that of the light class (1)."""

    level: Range = (0.4, 0.6)
    limits: ClassVar[Limits] = {"level": (0, 1)}

    def sample(self, builder: PlanBuilder) -> None:
        builder.operations.append(operations.Binarize(builder.sample_float(self.level, max_value=1)))
