"""ESRGAN (Wang et al., 2018): residual-in-residual dense blocks, and its discriminator."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from train.models.alphabet import Alphabet
from train.models.config import EsrganConfig
from train.models.layers import (
    apply_spectral_norm,
    init_to_zero,
    make_conv,
    make_downsampling_layer,
    make_leaky_relu,
    standardize_images,
    upscale_bicubic,
)
from train.models.model import Model, Restored

RESIDUAL_SCALE = 0.2
DENSE_LAYERS, DENSE_BLOCKS = 4, 3


class DenseBlock(nn.Module):
    """Each layer's input is the concatenation of all earlier outputs."""

    def __init__(self, width: int, growth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(make_conv(width + index * growth, growth), make_leaky_relu())
            for index in range(DENSE_LAYERS)
        )
        self.fuse = make_conv(width + DENSE_LAYERS * growth, width)

    def forward(self, features: Tensor) -> Tensor:
        concatenated = features
        for layer in self.layers:
            concatenated = torch.cat([concatenated, layer(concatenated)], 1)
        return features + RESIDUAL_SCALE * self.fuse(concatenated)


class Rrdb(nn.Module):
    """A residual-in-residual dense block."""

    def __init__(self, width: int, growth: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(DenseBlock(width, growth) for _ in range(DENSE_BLOCKS)))

    def forward(self, features: Tensor) -> Tensor:
        return features + RESIDUAL_SCALE * self.blocks(features)


class Esrgan(Model):
    """The generator. It predicts a residual to the bicubic image."""

    def __init__(self, config: EsrganConfig, alphabet: Alphabet) -> None:
        super().__init__(config, alphabet)
        width = config.width
        self.stem = make_conv(3, width)
        self.trunk = nn.Sequential(
            *(Rrdb(width, config.growth) for _ in range(config.blocks)), make_conv(width, width)
        )
        self.upsampler = nn.Sequential()
        for _ in range(self.scale // 2):
            self.upsampler.extend([nn.Upsample(scale_factor=2), make_conv(width, width), make_leaky_relu()])
        self.upsampler.extend([make_conv(width, width), make_leaky_relu(), init_to_zero(make_conv(width, 3))])

    def forward(self, lr: Tensor) -> Restored:
        standardized, contrast = standardize_images(lr)
        features = self.stem(standardized)
        residual = self.upsampler(features + self.trunk(features))
        return Restored(upscale_bicubic(lr, self.scale) + contrast * residual, None)


class LineDiscriminator(nn.Module):
    """Downsamples a line to four rows, and returns a logit per square patch."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [3, width, 2 * width, 4 * width, 8 * width, 8 * width]
        self.body = nn.Sequential(
            *(make_downsampling_layer(*pair) for pair in pairwise(widths)), nn.Conv2d(widths[-1], 1, 4)
        )
        apply_spectral_norm(self)

    def forward(self, lines: Tensor) -> Tensor:
        return self.body(2 * lines - 1).float().flatten(1)
