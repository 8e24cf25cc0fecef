"""The structure prior: a StyleGAN without noise whose constant input is a character's code."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.models.config import PriorConfig
from train.models.layers import NEGATIVE_SLOPE, make_conv, make_leaky_relu, upsample_bilinear
from train.models.marconet.regions import crop_regions

CODE_DIM = 512
Z_DIM = 8
CROPPED_SIZE = 4


class Glyphs(NamedTuple):
    """A generator's output, with one row per character."""

    features: dict[int, Tensor]  # by resolution
    structure: Tensor | None  # logits of the text mask or, without a codebook, of RGB


class ModulatedConv(nn.Module):
    """StyleGAN2's convolution. Scaling before and after a plain one equals modulating its weights."""

    def __init__(self, in_channels: int, out_channels: int, style_width: int) -> None:
        super().__init__()
        self.affine = nn.Linear(style_width, in_channels)
        self.weight = nn.Parameter(torch.randn(out_channels, in_channels, 3, 3) / (9 * in_channels) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(out_channels, 1, 1))

    def forward(self, features: Tensor, styles: Tensor) -> Tensor:
        modulation = 1 + self.affine(styles)
        demodulation = (F.linear(modulation.square(), self.weight.square().sum((2, 3))) / 2 + 1e-8).rsqrt()
        features = F.conv2d(features * modulation[..., None, None].to(features.dtype), self.weight, padding=1)
        scaled = torch.addcmul(
            self.bias.to(features.dtype), features, demodulation[..., None, None].to(features.dtype)
        )
        return F.leaky_relu(scaled, NEGATIVE_SLOPE, inplace=True)


class StyledLevel(nn.Module):
    """Two modulated convolutions at one resolution."""

    def __init__(self, in_channels: int, width: int, style_width: int, upsamples: bool) -> None:
        super().__init__()
        self.upsamples = upsamples
        self.first = ModulatedConv(in_channels, width, style_width)
        self.second = ModulatedConv(width, width, style_width)

    def forward(self, features: Tensor, styles: Tensor) -> Tensor:
        return self.second(
            self.first(upsample_bilinear(features) if self.upsamples else features, styles), styles
        )


class ShuffledLevel(nn.Module):
    """Doubles the resolution by a pixel shuffle, at a small fraction of a styled level's cost."""

    def __init__(self, in_channels: int, width: int) -> None:
        super().__init__()
        self.expand = make_conv(in_channels, 4 * width, 1)

    def forward(self, features: Tensor, styles: Tensor) -> Tensor:
        return F.pixel_shuffle(F.leaky_relu(self.expand(features), NEGATIVE_SLOPE, inplace=True), 2)


class StyleGenerator(nn.Module):
    """Generates each code in its style w. The structure logits sum a skip connection from every level."""

    def __init__(self, config: PriorConfig) -> None:
        super().__init__()
        self.config = config
        in_channels = CODE_DIM // 64 if config.code_layout == "spatial" else CODE_DIM
        if config.code_layout == "tiled":
            # Without it, the 4×4 positions would differ only through the zero padding.
            self.position_embedding = nn.Parameter(torch.randn(1, CODE_DIM, 4, 4) / 2)
        self.levels = nn.ModuleList()
        for level, width in enumerate(config.widths):
            if level < config.styled_levels:
                self.levels.append(StyledLevel(in_channels, width, config.style_width, upsamples=level > 0))
            else:
                self.levels.append(ShuffledLevel(in_channels, width))
            in_channels = width
        self.skips = nn.ModuleList(
            make_conv(width, 3 if config.kind == "features" else 1, 1) for width in config.widths
        )

    def forward(self, codes: Tensor, styles: Tensor, with_structure: bool = True) -> Glyphs:
        if self.config.code_layout == "spatial":
            features = codes.unflatten(1, (8, 8, -1)).permute(0, 3, 1, 2)
        else:
            features = codes[..., None, None] + self.position_embedding
        priors: dict[int, Tensor] = {}
        structure = None
        for size, level, skip in zip(self.config.sizes, self.levels, self.skips, strict=True):
            if not with_structure and size > max(self.config.scales):
                break
            features = level(features, styles)
            if size in self.config.scales:
                priors[size] = features
            if with_structure:
                structure = skip(features).float() + (
                    0 if structure is None else upsample_bilinear(structure)
                )
        return Glyphs(priors, structure)


class FlatCodes(nn.Module):
    """The paper's ablation without StyleGAN: a character's code, tiled over its frame."""

    def __init__(self, config: PriorConfig) -> None:
        super().__init__()
        widths = dict(zip(config.sizes, config.widths, strict=True))
        self.maps = nn.ModuleDict({str(size): nn.Linear(CODE_DIM, widths[size]) for size in config.scales})

    def forward(self, codes: Tensor, styles: Tensor | None, with_structure: bool = True) -> Glyphs:
        flat = {int(size): layer(codes)[..., None, None] for size, layer in self.maps.items()}
        return Glyphs({size: code.expand(-1, -1, size, size) for size, code in flat.items()}, None)


class FeatureCodes(nn.Module):
    """The paper's ablation without a codebook: a code is computed from the character's LR features."""

    def __init__(self, feature_width: int) -> None:
        super().__init__()
        self.project = nn.Linear(feature_width * CROPPED_SIZE**2, CODE_DIM)

    def forward(self, features: Tensor, frames: Tensor) -> Tensor:
        return self.project(crop_regions(features, frames, CROPPED_SIZE).flatten(1))


def make_psp_head(feature_width: int, style_width: int) -> nn.Module:
    """Return pSp's style encoder: strided convolutions that reduce the backbone's 8 rows to one w."""
    layers = (
        nn.Sequential(make_conv(in_channels, style_width, stride=2), make_leaky_relu())
        for in_channels in (feature_width, style_width, style_width)
    )
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(style_width, style_width))


def make_mapping_network(width: int, layers: int = 8) -> nn.Module:
    """Return the network from z to w. It standardizes w, so an untrained encoder predicts the mean style."""
    network = nn.Sequential()
    for in_channels in [Z_DIM] + [width] * (layers - 1):
        linear = nn.Linear(in_channels, width, bias=False)
        nn.init.orthogonal_(linear.weight, nn.init.calculate_gain("leaky_relu", NEGATIVE_SLOPE))
        network.extend([linear, nn.LeakyReLU(NEGATIVE_SLOPE)])
    return network.append(nn.BatchNorm1d(width, affine=False))
