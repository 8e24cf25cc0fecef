"""The perceptual loss."""

import torch
from torch import Tensor, nn

from train.stages.losses import compute_column_means, compute_weighted_mean

BLOCK_COUNT = 4


class PerceptualLoss(nn.Module):
    """The L1 distance between VGG `features` at the end of each of the first four blocks."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, features: nn.Sequential) -> None:
        super().__init__()
        pool_indices = [index for index, layer in enumerate(features) if isinstance(layer, nn.MaxPool2d)][
            :BLOCK_COUNT
        ]
        self.blocks = nn.ModuleList(
            features[start:end] for start, end in zip([0, *pool_indices], pool_indices, strict=False)
        )
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406])[:, None, None])
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225])[:, None, None])

    def forward(self, images: Tensor, targets: Tensor, valid_columns: Tensor) -> Tensor:
        """Return the loss for N×3×H×W `images` and `targets` in [0, 1], over the N×1×1×W `valid_columns`."""
        images, targets = ((x - self.mean) / self.deviation for x in (images, targets))
        terms = []
        for level, block in enumerate(self.blocks):
            images = block(images)
            targets = block(targets)
            difference = compute_column_means((images - targets).abs())
            terms.append(compute_weighted_mean(difference, valid_columns[..., :: 2**level]))
        return torch.stack(terms).sum()
