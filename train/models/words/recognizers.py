"""The recognizers that provide the text priors of TATT and LEMMA. Both output 26 steps at any input size."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.models.alphabet import UNKNOWN
from train.models.config import AttentionRecognizerConfig
from train.models.layers import (
    compute_sine_positions,
    make_conv_norm,
    make_resnet,
    run_recurrent,
    standardize_images,
    to_grayscale,
)
from train.models.words.attention import AttentionLayer, to_feature_map, to_tokens

SEQUENCE_LENGTH = 26


class WordPrediction(NamedTuple):
    """A recognizer's output for N words and T steps. Only `VisionLanguage` sets the last two fields."""

    logits: Tensor
    features: Tensor  # the classifier's input
    character_mask: Tensor  # the steps that hold a character
    positions: Tensor  # the x coordinate of each step, from 0 at the left edge to 1 at the right
    vision_logits: Tensor | None = None
    attention: Tensor | None = None

    def stack_logits(self) -> Tensor:
        """Return the logits of each head, stacked, with the vision head first."""
        return torch.stack([logits for logits in (self.vision_logits, self.logits) if logits is not None])

    def detach(self) -> "WordPrediction":
        """Return a copy without gradients."""
        return WordPrediction._make(None if part is None else part.detach() for part in self)


class Crnn(nn.Module):
    """Convolutions and two bidirectional LSTMs, trained with CTC."""

    def __init__(self, width: int, class_count: int) -> None:
        super().__init__()
        narrow = nn.MaxPool2d(2, (2, 1), (0, 1))
        widths = [1, width // 8, width // 4, width // 2, width // 2, width, width]
        pools = [nn.MaxPool2d(2), nn.MaxPool2d(2), nn.Identity(), narrow, nn.Identity(), narrow]
        self.convolutions = nn.Sequential()
        for inputs, outputs, pool in zip(widths, widths[1:], pools, strict=False):
            self.convolutions.extend([make_conv_norm(inputs, outputs), nn.ReLU(inplace=True), pool])
        self.convolutions.extend([nn.Conv2d(width, width, 2, bias=False), nn.BatchNorm2d(width), nn.ReLU()])
        self.sequence = nn.LSTM(width, width // 2, 2, batch_first=True, bidirectional=True)
        self.classifier = nn.Linear(width, class_count)

    def forward(self, images: Tensor) -> WordPrediction:
        resized = F.interpolate(standardize_images(to_grayscale(images))[0], (32, 100), mode="bicubic")
        columns = to_tokens(self.convolutions(resized))
        # The shortcut shortens CTC's initial all-blank phase.
        features = columns + run_recurrent(self.sequence, columns)
        logits = self.classifier(features).float()
        best_classes = logits.argmax(-1)
        character_mask = (best_classes != UNKNOWN) & (best_classes != F.pad(best_classes, (1, 0))[:, :-1])
        positions = (
            (torch.arange(SEQUENCE_LENGTH, device=best_classes.device) + 0.5) / SEQUENCE_LENGTH
        ).expand_as(best_classes)
        return WordPrediction(logits, features, character_mask, positions)


class VisionLanguage(nn.Module):
    """ABINet's vision and language parts: one pass, no fusion. Class 0 ends the word."""

    def __init__(self, config: AttentionRecognizerConfig, class_count: int) -> None:
        super().__init__()
        width = config.recogniser_width
        widths = [max(8, width >> shift) for shift in (4, 3, 2, 1, 0)]
        strides = [(2, 2), (1, 1), (2, 2), (1, 1), (1, 1)]
        self.backbone = make_resnet(3, widths, config.recogniser_blocks, strides, first_kernel_size=1)
        self.vision = nn.ModuleList(AttentionLayer(width, 8, 4 * width) for _ in range(config.vision_layers))
        self.keys = _KeyUnet(width)
        self.queries = nn.Linear(width, width)
        self.vision_classifier = nn.Linear(width, class_count)
        self.embed = nn.Linear(class_count, width, bias=False)
        self.language = nn.ModuleList(
            AttentionLayer(width, 8, 4 * width) for _ in range(config.language_layers)
        )
        self.classifier = nn.Linear(width, class_count)

    def forward(self, images: Tensor) -> WordPrediction:
        features = self.backbone(F.interpolate(standardize_images(images)[0], (32, 128), mode="bicubic"))
        tokens = to_tokens(features)
        tokens = tokens + compute_sine_positions(tokens)
        for layer in self.vision:
            tokens = layer(tokens, tokens, tokens)
        keys = to_tokens(self.keys(to_feature_map(tokens, features)))
        steps = compute_sine_positions(tokens[:, :SEQUENCE_LENGTH])
        attention = (self.queries(steps) @ keys.transpose(1, 2) / keys.shape[-1] ** 0.5).softmax(-1)
        vision_logits = self.vision_classifier(attention @ tokens).float()

        embeddings = self.embed(vision_logits.softmax(-1).detach()) + steps
        off_diagonal = ~torch.eye(SEQUENCE_LENGTH, dtype=torch.bool, device=images.device)
        words = steps.expand_as(embeddings)
        for layer in self.language:
            words = layer(words, embeddings, embeddings, attention_mask=off_diagonal)

        character_mask = (vision_logits.argmax(-1) == UNKNOWN).cumsum(1) == 0
        maps = attention.unflatten(-1, features.shape[2:]).float()
        columns = (torch.arange(maps.shape[-1], device=maps.device) + 0.5) / maps.shape[-1]
        positions = (maps.sum(2) * columns).sum(-1)
        return WordPrediction(
            self.classifier(words).float(), words, character_mask, positions, vision_logits, maps
        )


class _KeyUnet(nn.Module):
    """Computes attention keys with a wide receptive field, so that a query can select the nth character."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = max(32, width // 8)
        layers = [(width, (1, 2)), (inner, (2, 2)), (inner, (2, 2)), (inner, (2, 2))]
        self.down_blocks = nn.ModuleList(
            make_conv_norm(inputs, inner, 3, stride) for inputs, stride in layers
        )
        self.up_blocks = nn.ModuleList(
            make_conv_norm(inner, outputs) for outputs in (inner, inner, inner, width)
        )

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for block in self.down_blocks:
            skips.append(features)
            features = block(features).relu()
        for block in self.up_blocks:
            skip = skips.pop()
            features = block(F.interpolate(features, skip.shape[2:])).relu() + skip
        return features
