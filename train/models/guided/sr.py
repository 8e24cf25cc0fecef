"""The SR network: a U-Net at LR's size that predicts the residual over bicubic upscaling."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.models.guided.blocks import (
    LineStyle,
    Residual,
    make_upsampling_layer,
    scale_down_initial_weights,
    to_channels_last,
)
from train.models.guided.color import CanonicalColor
from train.models.guided.prior import PRIOR_SCALE
from train.models.layers import UnshuffledBicubic, make_conv

SCALE = 4
PRIOR_GAIN = 3  # brings the prior's ink to the magnitude of the image's


class SrNetwork(nn.Module):
    """Works in canonical color. Only its residual is transformed back to RGB."""

    def __init__(self, channels: tuple[int, int, int], prior_channels: int) -> None:
        super().__init__()
        top, middle, bottom = channels
        self.stem = make_conv(3 + PRIOR_SCALE**2 + 1, top)
        self.down = nn.Conv2d(top, middle, 2, 2)
        self.from_prior = nn.Conv2d(prior_channels, middle, 1)
        self.middle = Residual(middle)
        self.bottom = nn.Sequential(
            nn.Conv2d(middle, bottom, 2, 2),
            Residual(bottom),
            LineStyle(bottom),
            make_upsampling_layer(bottom, middle),
        )
        self.up = nn.Sequential(Residual(middle), make_upsampling_layer(middle, top))
        self.tail = nn.Sequential(Residual(top), make_conv(top, 3 * SCALE**2), nn.ReLU(inplace=True))
        self.residual = scale_down_initial_weights(nn.Conv2d(3 * SCALE**2, 3 * SCALE**2, 1))
        self.bicubic = UnshuffledBicubic(SCALE)

    def forward(
        self, lr: Tensor, color: CanonicalColor, structure: Tensor, confidence: Tensor, prior_features: Tensor
    ) -> Tensor:
        """`structure` and `confidence` are at `PRIOR_SCALE` times the size of `lr`."""
        prior = [
            PRIOR_GAIN * F.pixel_unshuffle(structure, PRIOR_SCALE),
            F.avg_pool2d(confidence, PRIOR_SCALE),
        ]
        top = self.stem(to_channels_last(torch.cat([color.lines, *prior], 1)))
        middle = self.middle(self.down(F.relu(top)) + self.from_prior(prior_features))
        features = self.tail(top + self.up(middle + self.bottom(middle)))
        residual = self.residual(features).float().contiguous()
        with torch.autocast(lr.device.type, enabled=False):  # bfloat16 holds only 256 levels near white
            residual = (color.to_rgb @ residual.view(residual.shape[0], 3, -1)).view_as(residual)
        return F.pixel_shuffle(residual + self.bicubic(lr), SCALE)
