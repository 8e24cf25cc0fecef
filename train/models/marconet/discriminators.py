"""The discriminators of the two adversarial stages."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from train.models.layers import (
    apply_spectral_norm,
    make_conv,
    make_downsampling_layer,
    make_leaky_relu,
    upsample_bilinear,
)


class CharacterDiscriminator(nn.Module):
    """A U-Net with a logit per pixel of a character crop, optionally stacked with its structure mask."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        widths = [width, 2 * width, 4 * width]
        self.stem = nn.Sequential(make_conv(channels, width), make_leaky_relu())
        self.down_blocks = nn.ModuleList(make_downsampling_layer(w, 2 * w) for w in widths)
        self.up_blocks = nn.ModuleList(
            nn.Sequential(make_conv(2 * w, w), make_leaky_relu()) for w in reversed(widths)
        )
        self.head = nn.Sequential(
            make_conv(width, width),
            make_leaky_relu(),
            make_conv(width, width),
            make_leaky_relu(),
            make_conv(width, 1),
        )
        apply_spectral_norm(self)

    def forward(self, crops: Tensor) -> Tensor:
        features = self.stem(crops)
        skips = []
        for block in self.down_blocks:
            skips.append(features)
            features = block(features)
        for block in self.up_blocks:
            features = block(upsample_bilinear(features)) + skips.pop()
        return self.head(features).float().flatten(1)


class GlyphDiscriminator(nn.Module):
    """A projection discriminator for structure masks, conditioned on the character class."""

    def __init__(self, size: int, width: int, class_count: int) -> None:
        super().__init__()
        widths = [1, *(width * min(2**level, 8) for level in range(size.bit_length() - 3))]
        self.body = nn.Sequential(
            *(make_downsampling_layer(inputs, outputs) for inputs, outputs in pairwise(widths)),
            nn.Conv2d(widths[-1], widths[-1], 4),
            make_leaky_relu(),
            nn.Flatten(),
        )
        apply_spectral_norm(self)
        self.any_class = spectral_norm(nn.Linear(widths[-1], 1))
        self.classes = nn.Embedding(class_count, widths[-1])
        nn.init.normal_(self.classes.weight, std=0.02)

    def forward(self, structures: Tensor, classes: Tensor) -> Tensor:
        features = self.body(2 * structures - 1)
        return (self.any_class(features) + (features * self.classes(classes)).sum(1, keepdim=True)).float()
