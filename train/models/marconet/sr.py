"""The SR network: a U-Net, then the prior transform at two scales."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.models.config import MarconetConfig
from train.models.layers import (
    ResBlock,
    UnshuffledBicubic,
    apply_spectral_norm,
    init_to_zero,
    make_conv,
    make_leaky_relu,
    make_ncap_adapter,
    shuffle_to_planar,
    standardize_images,
    upsample_bilinear,
)
from train.models.marconet.encoder import Encoding, count_packed_channels, pack_pixels
from train.models.marconet.transforms import CharacterTransform, Guidance, LineTransform


class SrNetwork(nn.Module):
    """Predicts a residual to the bicubic image, in units of the input's contrast."""

    def __init__(self, model: MarconetConfig, feature_width: int) -> None:
        super().__init__()
        config = model.sr
        self.scale = model.scale
        down32, down16, down8 = config.falling  # channels at heights 32, 16 and 8
        up16, up32, up64 = config.rising

        def make_blocks(width: int) -> nn.Sequential:
            return nn.Sequential(*(ResBlock(width) for _ in range(config.blocks)))

        self.stem = nn.Sequential(make_conv(count_packed_channels(model.scale), down32), make_leaky_relu())
        self.down16 = nn.Sequential(
            make_conv(down32, down16, stride=2), make_leaky_relu(), make_blocks(down16)
        )
        self.down8 = make_conv(down16, down8, stride=2)
        self.from_backbone = make_conv(feature_width, down8, 1)
        self.adapter = make_ncap_adapter(model.encoder.token_width, down8) if model.non_categorical else None
        self.up8 = nn.Sequential(make_blocks(down8), make_blocks(down8), make_conv(down8, up16, 1))
        self.up16 = nn.Sequential(make_blocks(up16), make_conv(up16, up32, 1))
        self.up32 = nn.Sequential(
            make_blocks(up32), make_conv(up32, 4 * up64), make_leaky_relu(), nn.PixelShuffle(2)
        )
        self.up64 = make_blocks(up64)
        self.skip16 = nn.Identity() if down16 == up16 else make_conv(down16, up16, 1)
        self.skip32 = nn.Identity() if down32 == up32 else make_conv(down32, up32, 1)
        self.last_shuffle = 1 if config.tail_width else 2
        if tail := config.tail_width:
            self.up64.extend(
                [make_conv(up64, 4 * tail), make_leaky_relu(), nn.PixelShuffle(2), ResBlock(tail)]
            )

        transform = LineTransform if config.transform == "line" else CharacterTransform
        prior_widths = dict(zip(model.prior.sizes, model.prior.widths, strict=True))
        self.transforms = nn.ModuleDict()
        for size, width in ((32, up32), (64, up64)):
            if model.prior.kind != "none" and size in model.prior.scales:
                self.transforms[str(size)] = transform(width, prior_widths[size], size)
        if config.spectral_norm:
            apply_spectral_norm(self)
        # RGB and the text mask. Zero weights make an untrained model bicubic, but have no spectral norm.
        self.output = init_to_zero(make_conv(tail or up64, 4 * self.last_shuffle**2))
        self.bicubic = UnshuffledBicubic(model.scale)

    def forward(self, lr: Tensor, encoding: Encoding, guidance: Guidance | None) -> tuple[Tensor, Tensor]:
        """Return the restored N×3×H×W lines and the N×1×H×W logits of their text masks."""
        standardized, contrast = standardize_images(lr)
        features32 = self.stem(pack_pixels(standardized, self.scale))
        features16 = self.down16(features32)
        features8 = self.down8(features16)
        features8 = features8 + self.from_backbone(encoding.features)
        if self.adapter is not None:
            features8 = features8 + F.avg_pool2d(
                self.adapter(encoding.cell_features).transpose(1, 2)[:, :, None], (1, 2)
            )
        features = upsample_bilinear(self.up8(features8)) + self.skip16(features16)
        features = upsample_bilinear(self.up16(features)) + self.skip32(features32)
        for size, block in (("32", self.up32), ("64", self.up64)):
            if size in self.transforms:
                features = self.transforms[size](features, guidance)
            features = block(features)
        outputs = self.output(features).float().split([3 * self.last_shuffle**2, self.last_shuffle**2], 1)
        residual, mask_logits = (shuffle_to_planar(part, self.last_shuffle) for part in outputs)
        return torch.addcmul(shuffle_to_planar(self.bicubic(lr), self.scale), residual, contrast), mask_logits
