"""TBSRN's block (Chen et al., 2021): TSRN's convolutions, then self-attention over all pixels."""

import torch
from torch import Tensor, nn

from train.models.layers import compute_sine_positions
from train.models.words.attention import AttentionLayer, to_feature_map, to_tokens
from train.models.words.tsrn import make_conv_pair


class TransformerBlock(nn.Module):
    """A residual block with self-attention. It ignores guidance."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolutions = make_conv_pair(width)
        self.attention = AttentionLayer(2 * width)
        self.narrow = nn.Linear(2 * width, width)

    def forward(self, features: Tensor, _: None) -> Tensor:
        residual = self.convolutions(features)
        tokens = to_tokens(residual)
        tokens = torch.cat([tokens, _compute_2d_positions(residual).expand_as(tokens)], -1)
        return features + to_feature_map(self.narrow(self.attention(tokens, tokens, tokens)), features)


def _compute_2d_positions(features: Tensor) -> Tensor:
    """Return a sinusoidal encoding per pixel: half the channels for its row, half for its column."""
    _, width, rows, columns = features.shape
    by_row, by_column = (
        compute_sine_positions(features.new_empty(1, count, width // 2)) for count in (rows, columns)
    )
    return torch.cat([by_row.repeat_interleave(columns, 0), by_column.repeat(rows, 1)], -1)
