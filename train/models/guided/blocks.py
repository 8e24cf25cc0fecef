"""Layers shared by the locator, the prior and the SR network."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

INITIAL_WEIGHT_SCALE = 0.1  # last layers start this small, so that an untrained network changes little


def scale_down_initial_weights(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    """Multiply the parameters of `layer` by `INITIAL_WEIGHT_SCALE` in place, and return it."""
    for parameter in layer.parameters():
        parameter.data *= INITIAL_WEIGHT_SCALE
    return layer


def to_channels_last(features: Tensor) -> Tensor:
    """Return N×C×H×W `features` in the memory format in which convolutions are fastest."""
    return features.contiguous(memory_format=torch.channels_last)


class Residual(nn.Module):
    """Two convolutions that start close to the identity."""

    def __init__(self, channels: int, kernel_size: tuple[int, int] = (3, 3)) -> None:
        super().__init__()
        padding = kernel_size[0] // 2, kernel_size[1] // 2
        self.first = nn.Conv2d(channels, channels, kernel_size, padding=padding)
        self.second = scale_down_initial_weights(nn.Conv2d(channels, channels, kernel_size, padding=padding))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(F.relu(self.first(features), inplace=True))


class LineStyle(nn.Module):
    """MARCONet's w: one vector for the whole line, which keeps the weight and darkness of its ink even."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.attention = nn.Conv2d(channels, 1, 1)
        self.modulation = nn.Sequential(
            nn.Conv2d(channels, channels, 1),
            nn.ReLU(),
            scale_down_initial_weights(nn.Conv2d(channels, 2 * channels, 1)),
        )

    def forward(self, features: Tensor) -> Tensor:
        weights = self.attention(features).sigmoid()  # down-weights columns without text
        style = F.adaptive_avg_pool2d(features * weights, 1) / (F.adaptive_avg_pool2d(weights, 1) + 1e-3)
        gain, bias = self.modulation(style).chunk(2, 1)
        return features * (1 + gain.tanh()) + bias


def make_upsampling_layer(input_channels: int, output_channels: int) -> nn.Module:
    """Return a sub-pixel convolution that doubles the height and the width."""
    return nn.Sequential(nn.Conv2d(input_channels, 4 * output_channels, 1), nn.PixelShuffle(2))
