"""MARCONet's encoder: predicts the position, class and style of each character of a line."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.models.config import MarconetConfig
from train.models.layers import (
    compute_sine_positions,
    gather_rows,
    make_resnet,
    run_recurrent,
    standardize_images,
)
from train.models.marconet.transformer import TransformerLayer

CELLS_PER_HEIGHT = 16  # a cell is 8 HR pixels wide, so that the letters of "ill" get peaks of their own
PEAK_THRESHOLD = 0.25
DUPLICATE_DISTANCE = 0.4  # peaks whose boxes are nearer than this fraction of their width are merged
# Output offsets and gain, so that an untrained network predicts typical boxes, and few centers and spaces.
INITIAL_LOG_SIZE = -0.6
MAX_LOG_SIZE = 1
SIZE_GAIN = 0.25
LOGIT_BIAS = -2


class Encoding(NamedTuple):
    """The encoder's output for N lines, each divided horizontally into T narrow cells."""

    features: Tensor  # the backbone's, at a quarter of the resolution
    tokens: Tensor
    cell_features: Tensor  # N×T×D: the classifier's input
    heatmap: Tensor  # N×T: the logit that a character is centered in the cell
    boxes: Tensor  # N×T×4
    spaces: Tensor  # N×T: the logit that a space precedes that character


def compute_cell_centers(heatmap: Tensor) -> Tensor:
    """Return the x coordinate of each cell of the N×T `heatmap`, in line heights."""
    return (torch.arange(heatmap.shape[1], device=heatmap.device) + 0.5) / CELLS_PER_HEIGHT


def locate_cells(centers: Tensor, encoding: Encoding) -> Tensor:
    """Return the index of the cell that contains each x coordinate in `centers`, given in line heights."""
    return (centers * CELLS_PER_HEIGHT).long().clamp(0, encoding.heatmap.shape[1] - 1)


def pack_pixels(images: Tensor, scale: int) -> Tensor:
    """Return LR `images` 32 pixels high: unchanged at `scale` 4, and pixel-unshuffled at `scale` 2."""
    return images if scale == 4 else F.pixel_unshuffle(images, 2)


def count_packed_channels(scale: int) -> int:
    """Return the channel count of `pack_pixels` at `scale`."""
    return 3 * (4 // scale) ** 2


class Encoder(nn.Module):
    """A convolutional backbone, a Transformer along the line, and heads for classes and positions."""

    def __init__(self, model: MarconetConfig, class_count: int) -> None:
        super().__init__()
        config = model.encoder
        self.scale = model.scale
        channels = count_packed_channels(model.scale)
        width = config.token_width
        if config.backbone == "residual":
            strides = [(1, 1), (2, 2), (2, 1)]
            stages = make_resnet(
                channels, config.widths, config.blocks, strides, first_kernel_size=3, stem_stride=2
            )
            self.backbone = nn.Sequential(*list(stages)[:-1])
            self.deeper = stages[-1]
            self.narrow: nn.Module = nn.Identity()
            self.feature_width = config.widths[-2]
            self.cells_per_token = 2
            patch = (4, 1)
        else:
            strides = [(2, 1), (1, 1), (2, 1), (1, 1), (1, 1)]
            self.backbone = make_resnet(channels, config.widths, config.blocks, strides, first_kernel_size=1)
            self.deeper = nn.Identity()
            self.narrow = nn.AvgPool2d((1, 4))
            self.feature_width = config.widths[-1]
            self.cells_per_token = 4
            patch = (8, 8)
        self.patches = nn.Conv2d(config.widths[-1], width, patch, patch)
        self.uses_sine_positions = config.positions == "sine"
        self.shared = nn.Sequential(*(TransformerLayer(config) for _ in range(config.shared_layers)))
        self.lstm = (
            nn.LSTM(width, width // 2, 2, batch_first=True, bidirectional=True)
            if config.classes_by == "crnn"
            else None
        )
        self.class_head = make_head(model, self.cells_per_token * width)
        self.position_head = make_head(model, self.cells_per_token * 6)
        self.glyph_norm = nn.LayerNorm(width)
        self.classifier = nn.Linear(width, class_count)

    def forward(self, images: Tensor) -> Encoding:
        features = self.backbone(pack_pixels(standardize_images(images)[0], self.scale))
        columns = self.patches(self.deeper(features)).flatten(2).transpose(1, 2)
        tokens = self.shared(
            columns + compute_sine_positions(columns) if self.uses_sine_positions else columns
        )
        class_tokens = tokens if self.lstm is None else columns + run_recurrent(self.lstm, columns)
        cell_features = self.glyph_norm(self._split_tokens_into_cells(self.class_head(class_tokens)))
        heatmap, space, x, y, width, height = (
            self._split_tokens_into_cells(self.position_head(tokens)).float().unbind(-1)
        )
        sizes = (
            (SIZE_GAIN * torch.stack([width, height], -1) + INITIAL_LOG_SIZE).clamp(max=MAX_LOG_SIZE).exp()
        )
        centers = torch.stack(
            [compute_cell_centers(heatmap) + x / CELLS_PER_HEIGHT, 0.5 + y / CELLS_PER_HEIGHT], -1
        )
        boxes = torch.cat([centers, sizes], -1)
        return Encoding(
            features=self.narrow(features),
            tokens=tokens,
            cell_features=cell_features,
            heatmap=heatmap + LOGIT_BIAS,
            boxes=boxes,
            spaces=space + LOGIT_BIAS,
        )

    def classify(self, encoding: Encoding, cells: Tensor) -> Tensor:
        """Return the N×L×K class logits at the N×L cell indices `cells`."""
        return self.classifier(gather_rows(encoding.cell_features, cells)).float()

    def _split_tokens_into_cells(self, outputs: Tensor) -> Tensor:
        return outputs.unflatten(-1, (self.cells_per_token, -1)).flatten(1, 2)


def make_head(model: MarconetConfig, outputs: int) -> nn.Module:
    """Return `head_layers` Transformer layers followed by a linear layer with `outputs` features."""
    config = model.encoder
    layers = (TransformerLayer(config) for _ in range(config.head_layers))
    return nn.Sequential(*layers, nn.LayerNorm(config.token_width), nn.Linear(config.token_width, outputs))


def find_characters(encoding: Encoding) -> tuple[Tensor, Tensor]:
    """Return the N×L cell indices of the heatmap's peaks, from left to right, and their N×L mask."""
    heatmap = encoding.heatmap.sigmoid()
    padded = F.pad(heatmap, (1, 1))
    peaks = heatmap * ((heatmap > padded[:, :-2]) & (heatmap >= padded[:, 2:]))
    scores, cells = peaks.topk(heatmap.shape[1] // 2)
    x, _, width, _ = gather_rows(encoding.boxes, cells).unbind(-1)
    # A wide blurred character can produce two peaks with the same box.
    is_near = (x[:, :, None] - x[:, None]).abs() < DUPLICATE_DISTANCE * torch.minimum(
        width[:, :, None], width[:, None]
    )
    is_duplicate = (is_near & (scores[:, None] > scores[:, :, None])).any(-1)
    character_mask = (scores > PEAK_THRESHOLD) & ~is_duplicate
    order = torch.where(character_mask, cells, cells + heatmap.shape[1]).argsort(1)
    cells = cells.gather(1, order)
    character_mask = character_mask.gather(1, order)
    # An exported graph keeps the padding, since its shapes cannot depend on the data.
    max_length = cells.shape[1] if torch.compiler.is_exporting() else max(1, int(character_mask.sum(1).max()))
    return cells[:, :max_length], character_mask[:, :max_length]
