"""The structure prior transform: the priors scale and shift the line's features."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from train.models.layers import ResBlock, make_conv, make_leaky_relu
from train.models.marconet.regions import crop_regions, paste_regions


class Guidance(NamedTuple):
    """The characters' priors, and their frames."""

    priors: dict[int, Tensor]  # by resolution
    frames: Tensor
    weights: Tensor  # N×L: the confidence that scales each prior


class LineTransform(nn.Module):
    """Pastes the priors first, so that the convolutions' cost does not grow with the number of characters."""

    def __init__(self, width: int, prior_width: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.fuse = nn.Sequential(make_conv(width + prior_width, width, 1), make_leaky_relu())
        if size == 32:
            self.fuse.extend([make_conv(width, width), make_leaky_relu()])
        self.scale = make_conv(width, width, 1)
        self.shift = make_conv(width, width, 1)

    def forward(self, features: Tensor, guidance: Guidance) -> Tensor:
        priors = paste_regions(
            guidance.priors[self.size], guidance.frames, guidance.weights, *features.shape[2:]
        )
        fused = self.fuse(torch.cat([features, priors.to(features.dtype)], 1))
        return torch.addcmul(features + self.shift(fused), features, self.scale(fused))


class CharacterTransform(nn.Module):
    """The paper's transform: RoIAlign, AdaIN, a spatial feature transform, reverse RoIAlign."""

    def __init__(self, width: int, prior_width: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.match = make_conv(prior_width, width, 1)
        self.fuse = nn.Sequential(make_conv(2 * width, width, 1), ResBlock(width))
        self.scale = nn.Sequential(make_conv(width, width), make_leaky_relu(), make_conv(width, width))
        self.shift = nn.Sequential(make_conv(width, width), make_leaky_relu(), make_conv(width, width))

    def forward(self, features: Tensor, guidance: Guidance) -> Tensor:
        characters = crop_regions(features, guidance.frames, self.size)
        priors = adain(self.match(guidance.priors[self.size]), characters)
        fused = self.fuse(torch.cat([characters, priors], 1))
        residual = torch.addcmul(self.shift(fused), characters, self.scale(fused))
        return features + paste_regions(residual, guidance.frames, guidance.weights, *features.shape[2:])


def adain(content: Tensor, style: Tensor) -> Tensor:
    """Return N×C×H×W `content` with the per-channel mean and standard deviation of `style`."""
    content_variance, content_mean = torch.var_mean(content, (2, 3), keepdim=True)
    style_variance, style_mean = torch.var_mean(style, (2, 3), keepdim=True)
    gain = ((style_variance + 1e-3) / (content_variance + 1e-3)).sqrt().to(content.dtype)
    return torch.addcmul(style_mean - content_mean * gain, content, gain)
