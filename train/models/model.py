"""The interface that restoration, evaluation and export require of every model."""

from typing import NamedTuple

from torch import Tensor, nn

from train.models.alphabet import Alphabet
from train.models.config import ModelConfig


class Characters(NamedTuple):
    """The recognized characters of N lines, from left to right, padded to N×L."""

    present: Tensor  # false over the padding
    classes: Tensor
    confidence: Tensor
    boxes: Tensor  # N×L×4: center x, center y, width and height, in line heights
    spaced: Tensor  # whether a space precedes the character


class Restored(NamedTuple):
    """A model's output for a batch. The image is nominally in [0, 1], but not clamped."""

    image: Tensor
    characters: Characters | None  # None from a model without a recognizer
    structure: Tensor | None = None  # the prior's text mask, aligned with `image`


class Model(nn.Module):
    """`forward` maps N×3×H×W images in [0, 1], of a size that `capabilities` allows, to `Restored`."""

    config: ModelConfig

    def __init__(self, config: ModelConfig, alphabet: Alphabet) -> None:
        super().__init__()
        self.config = config
        self.alphabet = alphabet
        self.capabilities = config.capabilities
        self.scale = self.capabilities.scale
