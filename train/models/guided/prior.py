"""The structure prior: reference glyphs, warped and thickened to fit the image."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.guidance.conditioning import GlyphConditioning
from train.guidance.glyphs import FIELD_MARGIN_FACTOR, FIELD_RANGE, OUTLINE_LEVEL, STYLES
from train.models.guided.blocks import (
    LineStyle,
    Residual,
    make_upsampling_layer,
    scale_down_initial_weights,
    to_channels_last,
)
from train.models.guided.locator import field_to_mask
from train.models.layers import make_conv, sample_bilinear
from train.models.marconet.regions import paste_regions

PRIOR_SCALE = 2  # the prior's size over LR's
FLOW_SCALE = 2  # pixels of the prior for an output of 1
LOG_SHARPNESS, LOG_SHARPNESS_RANGE = 2.5, (-3, 2)  # where it starts, and how far it may move


class GlyphLayout(NamedTuple):
    """The unwarped glyphs in their boxes, at `PRIOR_SCALE` times LR's size."""

    fields: Tensor
    confidence: Tensor


def layout_glyphs(conditioning: GlyphConditioning[Tensor], boxes: Tensor, lr_size: torch.Size) -> GlyphLayout:
    """Paste each character that has a glyph into its box, on a canvas for LR images of `lr_size`."""
    frames = torch.cat([boxes[..., :2], boxes[..., 2:] * FIELD_MARGIN_FACTOR], -1)
    confidence = conditioning.confidence[..., None, None, None].expand_as(conditioning.glyphs[:, :, :1])
    patches = torch.cat([conditioning.glyphs, confidence], 2).flatten(0, 1)
    pasted = paste_regions(
        patches,
        frames,
        (conditioning.confidence > 0).float(),
        PRIOR_SCALE * lr_size[0],
        PRIOR_SCALE * lr_size[1],
    )
    return GlyphLayout(pasted[:, :-1].contiguous(), pasted[:, -1:].contiguous())


class Prior(nn.Module):
    """Predicts for each pixel a flow, a thickness, a sharpness and a mix of the styles."""

    def __init__(self, channels: int, deep_channels: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3 + 2 * len(STYLES) + 1, channels, 4, 2, 1), Residual(channels))
        self.deep = nn.Sequential(
            nn.Conv2d(channels, deep_channels, 2, 2),
            Residual(deep_channels),
            LineStyle(deep_channels),
            Residual(deep_channels),
            make_upsampling_layer(deep_channels, channels),
        )
        self.merge = Residual(channels)
        self.shape = scale_down_initial_weights(make_conv(channels, 4 + len(STYLES)))
        self.verification_head = nn.Sequential(
            nn.Linear(channels + 1, channels), nn.ReLU(), nn.Linear(channels, 1)
        )

    def forward(self, lines: Tensor, layout: GlyphLayout) -> tuple[Tensor, Tensor]:
        """Return the ink logits, at the size of `layout`, and features at half LR's size."""
        glyph_planes = torch.cat([2 * layout.fields, 2 * field_to_mask(layout.fields), layout.confidence], 1)
        features = self.stem(to_channels_last(torch.cat([lines, F.avg_pool2d(glyph_planes, PRIOR_SCALE)], 1)))
        features = self.merge(features + self.deep(features))

        shape = self.shape(features).float().contiguous()
        shape = torch.cat(
            [shape[:, :3], shape[:, 3:4].clamp(*LOG_SHARPNESS_RANGE), shape[:, 4:].softmax(1)], 1
        )
        shape = F.interpolate(shape, scale_factor=2 * PRIOR_SCALE, mode="bilinear")
        flow_x, flow_y, thickness, sharpness, mix = shape.split([1, 1, 1, 1, len(STYLES)], 1)
        height, width = layout.fields.shape[2:]
        x = torch.arange(width, device=lines.device) + 0.5 + FLOW_SCALE * flow_x[:, 0]
        y = torch.arange(height, device=lines.device)[:, None] + 0.5 + FLOW_SCALE * flow_y[:, 0]
        mixed = (layout.fields * mix).sum(1, keepdim=True)  # before the warp, which is slow for each channel
        warped = sample_bilinear(mixed, torch.stack([2 * x / width - 1, 2 * y / height - 1], -1))
        depth = warped - OUTLINE_LEVEL + thickness / FIELD_RANGE
        return depth * (sharpness + LOG_SHARPNESS).exp(), features

    def verify_characters(self, features: Tensor, boxes: Tensor, confidence: Tensor) -> Tensor:
        """Return, for each character, a logit that the image shows its first candidate."""
        x = (torch.arange(features.shape[3], device=boxes.device) + 0.5) / features.shape[2]
        inside = ((x - boxes[..., :1]).abs() < boxes[..., 2:3] / 2 + 1 / features.shape[2]).to(features.dtype)
        pooled = inside @ F.relu(features).mean(2).mT / inside.sum(2, keepdim=True).clamp(min=1)
        return self.verification_head(torch.cat([pooled, 4 * confidence[..., None] - 3], -1))[..., 0].float()
