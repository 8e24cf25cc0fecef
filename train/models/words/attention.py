"""The attention layer of the word models."""

from torch import Tensor, nn
from torch.nn import functional as F


class AttentionLayer(nn.Module):
    """Attention, then feed-forward; post-norm. Queries, keys and values may all differ."""

    def __init__(self, width: int, heads: int = 4, hidden: int | None = None) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.merge = (nn.Linear(width, width) for _ in range(4))
        self.feed = nn.Sequential(
            nn.Linear(width, hidden or width), nn.ReLU(), nn.Dropout(0.1), nn.Linear(hidden or width, width)
        )
        self.dropout = nn.Dropout(0.1)
        self.attended_norm, self.fed_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(
        self,
        tokens: Tensor,
        keys: Tensor,
        values: Tensor,
        positions: Tensor | float = 0,
        attention_mask: Tensor | None = None,
    ) -> Tensor:
        """The encoding `positions` is added to the queries only. `attention_mask` is true where allowed."""
        projected = self.query(tokens + positions), self.key(keys), self.value(values)
        query, key, value = (x.unflatten(-1, (self.heads, -1)).transpose(1, 2) for x in projected)
        attended = (
            F.scaled_dot_product_attention(query, key, value, attention_mask).transpose(1, 2).flatten(2)
        )
        tokens = self.attended_norm(tokens + self.dropout(self.merge(attended)))
        return self.fed_norm(tokens + self.dropout(self.feed(tokens)))


def to_tokens(features: Tensor) -> Tensor:
    """Reshape N×C×H×W `features` to N×HW×C."""
    return features.flatten(2).transpose(1, 2)


def to_feature_map(tokens: Tensor, like: Tensor) -> Tensor:
    """Invert `to_tokens`, with the height and width of the feature map `like`."""
    return tokens.transpose(1, 2).unflatten(2, like.shape[2:])
