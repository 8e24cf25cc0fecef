"""LEMMA: location enhancement, multi-modal alignment and adaptive fusion."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.models.config import LemmaConfig
from train.models.layers import (
    compute_sine_positions,
    gather_rows,
    make_conv,
    make_conv_norm,
    make_ncap_adapter,
)
from train.models.words.attention import AttentionLayer, to_feature_map, to_tokens
from train.models.words.recognizers import WordPrediction
from train.models.words.tsrn import AxialGru, make_conv_pair

SELECTED_POSITION_COUNT = 500


class Guide(nn.Module):
    """Converts a prediction and its attention maps to the feature map that guides every block."""

    def __init__(self, config: LemmaConfig, class_count: int) -> None:
        super().__init__()
        width = config.width
        self.non_categorical = config.non_categorical
        self.expand = nn.Sequential(
            make_conv_norm(1, width // 2),
            nn.PReLU(),
            make_conv_norm(width // 2, width),
            nn.PReLU(),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
        )
        self.mix = make_conv(width, width)
        if config.non_categorical:
            self.embed = make_ncap_adapter(config.recogniser_width, width)
        else:
            self.embed = nn.Linear(class_count, width, bias=False)
        self.text_layers = nn.ModuleList(AttentionLayer(width) for _ in range(2))
        self.text_to_image = nn.ModuleList(AttentionLayer(width) for _ in range(3))
        self.image_to_text = nn.ModuleList(AttentionLayer(width) for _ in range(3))

    def forward(self, features: Tensor, prediction: WordPrediction) -> Tensor:
        assert prediction.attention is not None
        attention = F.interpolate(prediction.attention, features.shape[2:], mode="bilinear")
        location = (attention * prediction.character_mask[..., None, None]).amax(1, keepdim=True)
        emphasis = self.expand(location).flatten(2).softmax(-1).view_as(features)
        image = to_tokens(self.mix(emphasis * F.instance_norm(features)))
        positions = compute_sine_positions(image)
        image = image + positions
        # The small ramp breaks ties identically on every runtime.
        scores = location.flatten(1) - 1e-9 * torch.arange(image.shape[1], device=image.device)
        indices = scores.topk(SELECTED_POSITION_COUNT).indices
        selected = gather_rows(image, indices)

        text = self.embed(prediction.features if self.non_categorical else prediction.logits)
        text = text + attention.flatten(2) @ positions.to(attention.dtype)
        for layer in self.text_layers:
            text = layer(text, text, text)
        located = text
        for layer in self.text_to_image:
            located = layer(located, selected, selected)
        image = image * torch.zeros_like(scores).scatter(1, indices, 1)[..., None]
        for layer in self.image_to_text:
            image = layer(image, located, text)
        return to_feature_map(image, features)


class FusionBlock(nn.Module):
    """Gates the guidance into the features, then applies GRUs along both axes, as TSRN does."""

    def __init__(self, width: int, size: tuple[int, int]) -> None:
        super().__init__()
        self.convolutions = make_conv_pair(width)
        self.guidance_norm = nn.BatchNorm2d(width)
        self.for_gate, self.gated, self.passed = (_make_pointwise_block(2 * width, width) for _ in range(3))
        self.gate = nn.Sequential(
            nn.Conv2d(width, width, size, groups=width),
            make_conv(width, width // 4, 1),
            nn.ReLU(),
            make_conv(width // 4, width // 4, 1),
            nn.ReLU(),
            make_conv(width // 4, width, 1),
            nn.Sigmoid(),
        )
        self.after_gate = _make_pointwise_block(width, width)
        self.down = nn.Sequential(nn.BatchNorm2d(width), AxialGru(width, vertical=True))
        self.along = nn.Sequential(nn.BatchNorm2d(width), AxialGru(width, vertical=False))

    def forward(self, features: Tensor, guidance: Tensor) -> Tensor:
        concatenated = torch.cat([self.convolutions(features), self.guidance_norm(guidance)], 1)
        fused = self.after_gate(
            self.gate(self.for_gate(concatenated)) * self.gated(concatenated)
        ) + self.passed(concatenated)
        return self.along(features + self.down(fused))


def _make_pointwise_block(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(make_conv_norm(inputs, width, 1), nn.PReLU(), make_conv(width, width, 1))
