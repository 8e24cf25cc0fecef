"""The CTC recognizer of `guided`: PP-OCRv6 small (PaddlePaddle, Apache-2.0), split into a trunk and heads.

Layers are declared in execution order, by which `pretrained` matches them to the published weights.
BatchNorm is folded into the convolutions.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.models.alphabet import Alphabet
from train.models.config import GENERAL_HEAD, GuidedConfig
from train.models.guided.router import Router

INPUT_HEIGHT = 48
LR_HEIGHT = 32
# Each stage's channels, and for each of its blocks whether it has squeeze-and-excitation.
Stages = tuple[tuple[int, tuple[bool, ...]], ...]
TRUNK_STAGES: Stages = ((96, (True, False, False)), (192, (False, True, False, True, False, True, False)))
HEAD_STAGES: Stages = ((384, (False, True, False)),)
TRUNK_CHANNELS = TRUNK_STAGES[-1][0]
STEM_CHANNELS = 48
TOKEN_CHANNELS = 120
ATTENTION_HEAD_COUNT = 8


class Stem(nn.Module):
    """Downsamples both sides by 4."""

    def __init__(self, output_channels: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(3, STEM_CHANNELS, 3, 2, 1)
        self.narrow = nn.Conv2d(STEM_CHANNELS, STEM_CHANNELS // 2, 2)
        self.widen = nn.Conv2d(STEM_CHANNELS // 2, STEM_CHANNELS, 2)
        self.merge = nn.Conv2d(2 * STEM_CHANNELS, STEM_CHANNELS, 3, 2, 1)
        self.last = nn.Conv2d(STEM_CHANNELS, output_channels, 1)

    def forward(self, images: Tensor) -> Tensor:
        padding = (0, 1, 0, 1)  # keeps the size under a 2×2 kernel
        features = F.pad(F.relu(self.first(images), inplace=True), padding)
        branch = F.pad(F.relu(self.narrow(features), inplace=True), padding)
        branch = F.relu(self.widen(branch), inplace=True)
        merged = self.merge(torch.cat([F.max_pool2d(features, 2, 1), branch], 1))
        return F.relu(self.last(F.relu(merged, inplace=True)), inplace=True)


class SqueezeExcitation(nn.Module):
    """Gates each channel by the spatial means of all channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.Conv2d(channels, channels // 4, 1),
            nn.ReLU(),
            nn.Conv2d(channels // 4, channels, 1),
            nn.Hardsigmoid(),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features * self.gate(F.adaptive_avg_pool2d(features, 1))


class Block(nn.Module):
    """A depthwise convolution and a pointwise MLP. A block that adds channels also halves the height."""

    def __init__(self, input_channels: int, output_channels: int, has_excitation: bool) -> None:
        super().__init__()
        self.is_residual = input_channels == output_channels
        stride = (1 if self.is_residual else 2, 1)
        self.depthwise = nn.Conv2d(input_channels, input_channels, 3, stride, 1, groups=input_channels)
        self.excitation = SqueezeExcitation(input_channels) if has_excitation else nn.Identity()
        self.mlp = nn.Sequential(
            nn.Conv2d(input_channels, 2 * input_channels, 1),
            nn.GELU(),
            nn.Conv2d(2 * input_channels, output_channels, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        features = self.excitation(self.depthwise(features))
        return features + self.mlp(features) if self.is_residual else self.mlp(features)


class AttentionBlock(nn.Module):
    """A pre-norm Transformer layer."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(TOKEN_CHANNELS)
        self.qkv = nn.Linear(TOKEN_CHANNELS, 3 * TOKEN_CHANNELS)
        self.project = nn.Linear(TOKEN_CHANNELS, TOKEN_CHANNELS)
        self.mlp = nn.Sequential(
            nn.LayerNorm(TOKEN_CHANNELS),
            nn.Linear(TOKEN_CHANNELS, 2 * TOKEN_CHANNELS),
            nn.SiLU(),
            nn.Linear(2 * TOKEN_CHANNELS, TOKEN_CHANNELS),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        projections = self.qkv(self.norm(tokens)).unflatten(2, (3, ATTENTION_HEAD_COUNT, -1))
        queries, keys, values = projections.permute(2, 0, 3, 1, 4)
        scale = (TOKEN_CHANNELS // ATTENTION_HEAD_COUNT) ** -0.5
        attended = (queries @ keys.mT * scale).softmax(-1) @ values
        tokens = tokens + self.project(attended.transpose(1, 2).flatten(2))
        return tokens + self.mlp(tokens)


def _build_blocks(input_channels: int, stages: Stages) -> list[nn.Module]:
    blocks: list[nn.Module] = []
    for channels, excitations in stages:
        for has_excitation in excitations:
            blocks.append(Block(input_channels, channels, has_excitation))
            input_channels = channels
    return blocks


class Trunk(nn.Sequential):
    """Maps N×3×H×W RGB lines in 0–1 to the features that the heads and the router share.

    The features are N×`TRUNK_CHANNELS`×6×(12 W/H). Lines of `FLAT_LR_HEIGHT` give 4 rows instead of 6.
    """

    def __init__(self) -> None:
        channels = TRUNK_STAGES[0][0]
        super().__init__(Stem(channels), *_build_blocks(channels, TRUNK_STAGES))

    def forward(self, lines: Tensor) -> Tensor:
        height, width = lines.shape[2:]
        line_height = max(LR_HEIGHT, height)  # before flattening
        size = height * INPUT_HEIGHT // line_height, width * INPUT_HEIGHT // line_height
        # PaddleOCR's input is BGR in [-1, 1].
        images = F.interpolate(2 * lines.flip(1) - 1, size, mode="bilinear")
        return super().forward(images.contiguous(memory_format=torch.channels_last))


class HeadEncoder(nn.Module):
    """Maps the trunk's features to N×steps×`TOKEN_CHANNELS` tokens, with 6 steps per line height."""

    def __init__(self) -> None:
        super().__init__()
        channels = HEAD_STAGES[-1][0]
        self.blocks = nn.Sequential(*_build_blocks(TRUNK_CHANNELS, HEAD_STAGES))
        self.shortcut = nn.Conv2d(channels, TOKEN_CHANNELS, 1)
        self.reduce = nn.Conv2d(channels, TOKEN_CHANNELS, 1)
        self.local = nn.Conv2d(TOKEN_CHANNELS, TOKEN_CHANNELS, (1, 7), padding=(0, 3), groups=TOKEN_CHANNELS)
        self.context = nn.Sequential(
            AttentionBlock(), AttentionBlock(), nn.LayerNorm(TOKEN_CHANNELS, eps=1e-6)
        )

    def forward(self, features: Tensor) -> Tensor:
        columns = F.avg_pool2d(self.blocks(features).mean(2, keepdim=True), (1, 2))
        reduced = F.silu(self.reduce(columns))
        tokens = (reduced + F.silu(self.local(reduced)))[:, :, 0].mT
        return self.context(tokens) + F.silu(self.shortcut(columns))[:, :, 0].mT


class Head(nn.Module):
    """Maps the trunk's features to N×steps×classes CTC logits over its own alphabet. Class 0 is the blank."""

    model_classes: Tensor  # for each of its classes, that of the model's alphabet

    def __init__(self, alphabet: Alphabet, model_alphabet: Alphabet) -> None:
        super().__init__()
        self.alphabet = alphabet
        model_classes = torch.tensor([0, *model_alphabet.encode(alphabet.characters)])
        self.register_buffer("model_classes", model_classes, persistent=False)
        self.encoder = HeadEncoder()
        self.classifier = nn.Linear(TOKEN_CHANNELS, alphabet.class_count)

    def forward(self, features: Tensor) -> Tensor:
        tokens = self.encoder(features)
        # Flattened to a matrix, so that ONNX uses the classifier's weights without transposing them.
        return self.classifier(tokens.flatten(0, 1)).unflatten(0, tokens.shape[:2]).float()


class Recognizer(nn.Module):
    """The trunk, the general head, a head for each script of `config.heads`, and the router if any."""

    def __init__(self, config: GuidedConfig, alphabet: Alphabet) -> None:
        super().__init__()
        self.trunk = Trunk()
        general_characters = alphabet.characters[: len(alphabet.characters) - config.added_character_count]
        head_characters = {GENERAL_HEAD: general_characters} | config.heads
        self.heads = nn.ModuleDict(
            {name: Head(Alphabet(characters), alphabet) for name, characters in head_characters.items()}
        )
        self.router = Router(TRUNK_CHANNELS, len(config.router_classes)) if config.router_classes else None

    def get_head(self, name: str = GENERAL_HEAD) -> Head:
        """Return the head called `name`: `GENERAL_HEAD` or an ISO 15924 script code."""
        head = self.heads[name]
        assert isinstance(head, Head)
        return head

    def forward(self, lines: Tensor, head_name: str = GENERAL_HEAD) -> Tensor:
        """Return one head's logits for N×3×H×W RGB lines in 0–1."""
        return self.get_head(head_name)(self.trunk(lines))
