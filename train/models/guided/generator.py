"""The generator of `guided`: from an LR line and the glyphs of its transcription to the SR image."""

from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.guidance.conditioning import GlyphConditioning
from train.models.config import GuidedConfig
from train.models.guided.color import ColorStatistics, apply_band_pass
from train.models.guided.locator import Locator, field_to_mask
from train.models.guided.prior import PRIOR_SCALE, Prior, layout_glyphs
from train.models.guided.sr import SrNetwork

# The weight of the correlation between glyphs and image, relative to the locator's polarity logit.
GLYPH_CORRELATION_WEIGHT = 60


class GeneratorOutput(NamedTuple):
    """All the generator's predictions. Training has a loss for each."""

    image: Tensor
    boxes: Tensor
    verification: Tensor  # logits that the image shows each character
    structure: Tensor  # logits, at `PRIOR_SCALE` times LR's size
    coverage: Tensor  # 1 inside the glyphs' frames, at that size
    polarity: Tensor  # a logit that ink is positive in `initial_channel`
    initial_channel: Tensor  # the first canonical channel, before its sign is decided


class Generator(nn.Module):
    """The locator, the prior and the SR network.

    Small print has no detail for most of their pixels. So the last two may have a second set of weights,
    which works at half the resolution and a quarter of the cost.
    """

    def __init__(self, config: GuidedConfig) -> None:
        super().__init__()
        self.locator = Locator()
        self.prior = Prior(*config.prior_widths)
        self.sr = SrNetwork(config.sr_widths, config.prior_widths[0])
        if config.has_half_generator:
            self.half_prior = deepcopy(self.prior)
            self.half_sr = deepcopy(self.sr)

    def get_networks(self, is_half: bool) -> tuple[Prior, SrNetwork]:
        """Return the prior and the SR network of the half or the full resolution."""
        return (self.half_prior, self.half_sr) if is_half else (self.prior, self.sr)

    def forward(
        self,
        lr: Tensor,
        conditioning: GlyphConditioning[Tensor],
        teacher_forcing: tuple[Tensor, Tensor] | None = None,
        is_half: bool = False,
    ) -> GeneratorOutput:
        """Generate the SR images of N×3×H×W lines in 0–1.

        Args:
            lr: The lines.
            conditioning: Their characters' glyphs.
            teacher_forcing: The ground-truth boxes, and the weight in 0–1 by which they replace the
                predicted ones while the locator is learning.
            is_half: Whether to halve the size of every output image.
        """
        with torch.autocast(lr.device.type, enabled=False):
            statistics = ColorStatistics(lr)
            initial_axis = statistics.find_principal_axis()
            color = statistics.to_canonical(initial_axis)
        initial_channel = color.lines[:, :1]
        boxes, polarity = self.locator(color.lines, conditioning)
        if is_half:
            lr = F.avg_pool2d(lr, 2)
            initial_channel = F.avg_pool2d(initial_channel, 2)
            with torch.autocast(lr.device.type, enabled=False):
                statistics = ColorStatistics(lr)
        layout_boxes = boxes.detach()
        if teacher_forcing is not None:
            layout_boxes = layout_boxes.lerp(*teacher_forcing)
        layout = layout_glyphs(conditioning, layout_boxes, lr.shape[2:])
        glyph_mask = F.avg_pool2d(field_to_mask(layout.fields[:, :1]), PRIOR_SCALE)
        glyph_strokes = apply_band_pass(glyph_mask).float()
        correlation = (glyph_strokes * apply_band_pass(initial_channel)).mean((1, 2, 3))
        polarity = polarity + GLYPH_CORRELATION_WEIGHT * correlation
        with torch.autocast(lr.device.type, enabled=False):
            initial_axis = torch.where(polarity[:, None] < 0, -initial_axis, initial_axis)
            color = statistics.to_canonical(statistics.find_ink_axis(glyph_strokes, initial_axis))

        prior, sr = self.get_networks(is_half)
        structure, features = prior(color.lines, layout)
        coverage = (layout.confidence > 0).float()
        return GeneratorOutput(
            image=sr(lr, color, structure.sigmoid() * coverage, layout.confidence, features),
            boxes=boxes,
            verification=prior.verify_characters(features, layout_boxes, conditioning.confidence),
            structure=structure,
            coverage=coverage,
            polarity=polarity,
            initial_channel=initial_channel,
        )
