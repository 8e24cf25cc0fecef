"""Layers and tensor functions that several networks share. Images are N×C×H×W."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

NEGATIVE_SLOPE = 0.2  # as in StyleGAN and ESRGAN
BICUBIC_TAPS = 5  # LR pixels per axis that bicubic upscaling reads
MIN_CONTRAST = 0.02  # so that standardization does not amplify the noise of a blank image


def make_conv(
    in_channels: int, out_channels: int, size: int = 3, stride: int | tuple[int, int] = 1
) -> nn.Conv2d:
    """Return a convolution of kernel `size`, padded so that only `stride` changes the resolution."""
    return nn.Conv2d(in_channels, out_channels, size, stride, padding=size // 2)


def make_conv_norm(
    in_channels: int, out_channels: int, size: int = 3, stride: int | tuple[int, int] = 1
) -> nn.Sequential:
    """Return `make_conv` without a bias, followed by BatchNorm."""
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, size, stride, padding=size // 2, bias=False),
        nn.BatchNorm2d(out_channels),
    )


def make_leaky_relu() -> nn.Module:
    """Return an in-place leaky ReLU."""
    return nn.LeakyReLU(NEGATIVE_SLOPE, inplace=True)


def make_downsampling_layer(in_channels: int, out_channels: int) -> nn.Module:
    """Return a discriminator layer that halves the resolution."""
    return nn.Sequential(nn.Conv2d(in_channels, out_channels, 4, 2, 1), make_leaky_relu())


def init_to_zero(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    """Set all parameters of `layer` to zero, and return it."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def apply_spectral_norm(network: nn.Module) -> None:
    """Apply spectral normalization to every convolution of `network`, in place."""
    for layer in list(network.modules()):
        if isinstance(layer, nn.Conv2d):
            spectral_norm(layer)


def upsample_bilinear(features: Tensor) -> Tensor:
    """Return `features` at twice the height and width, in the same dtype."""
    # Autocast returns float32, which would double the memory of the following layers.
    return F.interpolate(features, scale_factor=2, mode="bilinear").to(features.dtype)


def upscale_bicubic(images: Tensor, scale: int) -> Tensor:
    """Return `images` upscaled by `scale`, as OpenCV's bicubic interpolation does."""
    return F.interpolate(images.contiguous(), scale_factor=scale, mode="bicubic")


class UnshuffledBicubic(nn.Module):
    """`upscale_bicubic` as a convolution, before the pixel shuffle. It is several times faster on a CPU."""

    kernel: Tensor

    def __init__(self, scale: int) -> None:
        super().__init__()
        impulses = torch.eye(BICUBIC_TAPS**2).view(-1, 1, BICUBIC_TAPS, BICUBIC_TAPS)
        center = BICUBIC_TAPS // 2
        responses = F.pixel_unshuffle(upscale_bicubic(impulses, scale), scale)[..., center, center]
        kernel = responses.T.reshape(-1, 1, BICUBIC_TAPS, BICUBIC_TAPS).repeat(3, 1, 1, 1)
        self.register_buffer("kernel", kernel, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):  # bfloat16 holds only 256 levels near white
            padded = F.pad(images, [BICUBIC_TAPS // 2] * 4, "replicate")
            return F.conv2d(padded.contiguous(), self.kernel, groups=3)


def shuffle_to_planar(features: Tensor, factor: int) -> Tensor:
    """Pixel-shuffle `features` by `factor` into NCHW memory order, which is fastest for few channels."""
    cells = features.unflatten(1, (-1, factor, factor)).permute(0, 1, 4, 2, 5, 3)
    return cells.contiguous().flatten(4).flatten(2, 3)


def sample_bilinear(images: Tensor, grid: Tensor) -> Tensor:
    """Sample `images` at `grid`, as `grid_sample` does with border padding, in float32 for precision."""
    # A NaN in the grid would crash torch's backward pass before the step could be skipped.
    return F.grid_sample(images.float(), grid.nan_to_num(), padding_mode="border", align_corners=False)


def warp_affine(images: Tensor, matrices: Tensor) -> Tensor:
    """Warp `images` by N×2×3 affine `matrices`, in the coordinates of `affine_grid`."""
    with torch.autocast(images.device.type, enabled=False):
        return sample_bilinear(images, F.affine_grid(matrices, list(images.shape), align_corners=False))


def run_recurrent(layer: nn.RNNBase, sequences: Tensor) -> Tensor:
    """Return the outputs of `layer` in float32. Under autocast cuDNN uses float16, which would underflow."""
    with torch.autocast(sequences.device.type, enabled=False):
        return layer(sequences.float())[0]


def to_grayscale(images: Tensor) -> Tensor:
    """Return the BT.601 luma of RGB `images`, N×1×H×W."""
    return 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:3]


def standardize_images(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return `images` with zero mean per channel and about unit variance, and the N×1×1×1 divisor."""
    centered = images - images.mean((2, 3), keepdim=True)
    contrast = (centered.square().mean((1, 2, 3), keepdim=True) + MIN_CONTRAST**2).sqrt()
    return centered / contrast, contrast


def compute_sine_positions(tokens: Tensor) -> Tensor:
    """Return the T×D sinusoidal position encoding for N×T×D `tokens`."""
    length, width = tokens.shape[1:]
    frequencies = 10_000 ** -(torch.arange(0, width, 2, device=tokens.device) / width)
    angles = torch.arange(length, device=tokens.device)[:, None] * frequencies
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1).to(tokens.dtype)


def gather_rows(values: Tensor, indices: Tensor) -> Tensor:
    """Return the N×L×D rows of N×T×D `values` at the N×L `indices`."""
    return values.gather(1, indices[..., None].expand(-1, -1, values.shape[-1]))


def make_ncap_adapter(in_channels: int, out_channels: int) -> nn.Module:
    """Return NCAP's adapter, from a recognizer's penultimate features to an SR network."""
    return nn.Sequential(
        nn.Linear(in_channels, in_channels // 2),
        nn.PReLU(),
        nn.Linear(in_channels // 2, out_channels),
        nn.PReLU(),
    )


class ResBlock(nn.Module):
    """Two convolutions and a shortcut, without normalization."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(make_conv(width, width), make_leaky_relu(), make_conv(width, width))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


class NormBlock(nn.Module):
    """A BatchNorm residual block. In ResNet-45 it starts with a 1×1 convolution."""

    def __init__(self, in_channels: int, width: int, stride: tuple[int, int], first_kernel_size: int) -> None:
        super().__init__()
        strides = (stride, (1, 1)) if first_kernel_size == 3 else ((1, 1), stride)
        self.body = nn.Sequential(
            make_conv_norm(in_channels, width, first_kernel_size, strides[0]),
            nn.ReLU(inplace=True),
            make_conv_norm(width, width, 3, strides[1]),
        )
        changes_shape = in_channels != width or stride != (1, 1)
        self.shortcut = make_conv_norm(in_channels, width, 1) if changes_shape else nn.Identity()
        # Separate from the shortcut: oneDNN corrupts memory in a strided 1×1 convolution of few channels.
        self.subsample = nn.Identity() if stride == (1, 1) else nn.AvgPool2d(1, stride)

    def forward(self, features: Tensor) -> Tensor:
        return F.relu(self.body(features) + self.shortcut(self.subsample(features)), inplace=True)


def make_resnet(
    channels: int,
    widths: Sequence[int],
    blocks: Sequence[int],
    strides: Sequence[tuple[int, int]],
    first_kernel_size: int,
    stem_stride: int = 1,
) -> nn.Sequential:
    """Return a ResNet whose children are the stem and then the stages.

    Args:
        channels: Input channels.
        widths: Output channels per stage.
        blocks: Residual blocks per stage.
        strides: The (y, x) stride per stage.
        first_kernel_size: Of each block's first convolution: 3, or 1 for ResNet-45.
        stem_stride: The stride of the stem.
    """
    network = nn.Sequential(
        nn.Sequential(make_conv_norm(channels, widths[0], 3, stem_stride), nn.ReLU(inplace=True))
    )
    for in_channels, width, count, stride in zip([widths[0], *widths], widths, blocks, strides, strict=False):
        remaining_blocks = (NormBlock(width, width, (1, 1), first_kernel_size) for _ in range(count - 1))
        network.append(
            nn.Sequential(NormBlock(in_channels, width, stride, first_kernel_size), *remaining_blocks)
        )
    return network
