"""The classifier that names a line's script, so that the matching head recognizes it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

FEATURE_ROW_COUNT = 6
HIDDEN_CHANNELS = 96
EMBEDDING_SIZE = 128
REPLAY_SIZE = 64  # embeddings of each class; a new class is trained against these, without their images


class Router(nn.Module):
    """Maps the trunk's features to N×classes logits."""

    replay: Tensor  # classes × `REPLAY_SIZE` × `EMBEDDING_SIZE`

    def __init__(self, input_channels: int, class_count: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(input_channels)
        # The kernels span the features' rows, and then about 1.5 line heights.
        self.encoder = nn.Sequential(
            nn.Conv2d(input_channels, HIDDEN_CHANNELS, (2, 2), (2, 2)),
            nn.ReLU(),
            nn.Conv2d(HIDDEN_CHANNELS, 2 * HIDDEN_CHANNELS, 3, padding=(0, 1)),
            nn.ReLU(),
            nn.Conv2d(2 * HIDDEN_CHANNELS, HIDDEN_CHANNELS, (1, 5), padding=(0, 2)),
            nn.ReLU(),
        )
        self.projection = nn.Linear(2 * HIDDEN_CHANNELS, EMBEDDING_SIZE)
        self.classifier = nn.Linear(EMBEDDING_SIZE, class_count)
        self.register_buffer("replay", torch.zeros(class_count, REPLAY_SIZE, EMBEDDING_SIZE))

    def embed(self, features: Tensor) -> Tensor:
        """Return the N×`EMBEDDING_SIZE` input of the classifier."""
        features = F.interpolate(features, (FEATURE_ROW_COUNT, features.shape[3]), mode="bilinear")
        normalized = self.norm(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        columns = self.encoder(normalized)[:, :, 0]
        # The maximum finds the one letter that tells a script apart; the mean weighs the whole line.
        pooled = torch.cat([columns.amax(2), columns.mean(2)], 1)
        return F.layer_norm(self.projection(pooled).float(), (EMBEDDING_SIZE,))

    def forward(self, features: Tensor) -> Tensor:
        return self.classifier(self.embed(features)).float()
