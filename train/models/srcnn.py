"""SRCNN (Dong et al., 2014): three convolutions on the bicubic upscaling."""

from torch import Tensor, nn

from train.models.alphabet import Alphabet
from train.models.config import SrcnnConfig
from train.models.layers import init_to_zero, make_conv, standardize_images, upscale_bicubic
from train.models.model import Model, Restored


class Srcnn(Model):
    """Predicts a residual to the bicubic image."""

    def __init__(self, config: SrcnnConfig, alphabet: Alphabet) -> None:
        super().__init__(config, alphabet)
        first_channels, second_channels = config.widths
        self.body = nn.Sequential(
            make_conv(3, first_channels, 9),
            nn.ReLU(),
            make_conv(first_channels, second_channels, 1),
            nn.ReLU(),
            init_to_zero(make_conv(second_channels, 3, 5)),
        )

    def forward(self, lr: Tensor) -> Restored:
        standardized, contrast = standardize_images(lr)
        residual = self.body(upscale_bicubic(standardized, self.scale))
        return Restored(upscale_bicubic(lr, self.scale) + contrast * residual, None)
