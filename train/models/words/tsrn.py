"""TSRN's sequential residual block, which TATT extends and LEMMA reuses in part."""

import torch
from torch import Tensor, nn

from train.models.layers import make_conv, run_recurrent


def make_conv_pair(width: int) -> nn.Module:
    """Return the two convolutions, of `width` channels, at the start of every block."""
    return nn.Sequential(
        make_conv(width, width),
        nn.BatchNorm2d(width),
        nn.Mish(),
        make_conv(width, width),
        nn.BatchNorm2d(width),
    )


class AxialGru(nn.Module):
    """A bidirectional GRU along every column if `vertical`, else along every row."""

    def __init__(self, width: int, vertical: bool) -> None:
        super().__init__()
        self.vertical = vertical
        self.gru = nn.GRU(width, width // 2, batch_first=True, bidirectional=True)

    def forward(self, features: Tensor) -> Tensor:
        sequences = features.permute(0, 3, 2, 1) if self.vertical else features.permute(0, 2, 3, 1)
        outputs = run_recurrent(self.gru, sequences.flatten(0, 1)).reshape(sequences.shape)
        return outputs.permute(0, 3, 2, 1) if self.vertical else outputs.permute(0, 3, 1, 2)


class SequentialBlock(nn.Module):
    """With `guided`, it is TATT's TPGB."""

    def __init__(self, width: int, guided: bool) -> None:
        super().__init__()
        self.convolutions = make_conv_pair(width)
        in_channels = 2 * width if guided else width
        self.down = nn.Sequential(make_conv(in_channels, width, 1), AxialGru(width, vertical=True))
        self.along = nn.Sequential(make_conv(width, width, 1), AxialGru(width, vertical=False))

    def forward(self, features: Tensor, guidance: Tensor | None) -> Tensor:
        residual = self.convolutions(features)
        if guidance is not None:
            residual = torch.cat([residual, guidance.to(residual.dtype)], 1)
        return self.along(features + self.down(residual))
