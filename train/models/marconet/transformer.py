"""The encoder's Transformer layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.models.config import EncoderConfig


class TransformerLayer(nn.Module):
    """Pre-norm. With `positions: distance` it encodes only relative positions, so it accepts any width."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        width = config.token_width
        self.heads = config.heads
        is_relative = config.positions == "distance"
        self.position_conv = nn.Conv1d(width, width, 9, padding=4, groups=width) if is_relative else None
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        if self.position_conv is not None:
            tokens = tokens + self.position_conv(tokens.transpose(1, 2)).transpose(1, 2)
        query, key, value = self.project(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        bias = None if self.position_conv is None else self._compute_distance_bias(query)
        attended = F.scaled_dot_product_attention(query, key, value, bias)
        tokens = tokens + self.merge(attended.transpose(1, 2).flatten(2))
        return tokens + self.feed(tokens)

    def _compute_distance_bias(self, query: Tensor) -> Tensor:
        positions = torch.arange(query.shape[2], device=query.device)
        slopes = 2 ** torch.linspace(-1, -5, self.heads, device=query.device)
        return (-slopes[None, :, None, None] * (positions[:, None] - positions).abs()).to(query.dtype)
