"""Regresses each character's box from its CTC spike, and the polarity of the ink."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.guidance.conditioning import GlyphConditioning
from train.guidance.glyphs import FIELD_SIZE, OUTLINE_LEVEL
from train.models.guided.blocks import Residual, scale_down_initial_weights, to_channels_last

CELLS_PER_HEIGHT = 8
THUMBNAIL_SIZE = 8  # a glyph is shown to the locator this many pixels square
MAX_SHIFT = 0.25  # line heights that a box moves for an output of 1
MAX_LOG_STRETCH = 2


def field_to_mask(fields: Tensor) -> Tensor:
    """Return the soft ink masks, in 0–1, of distance fields in 0–1."""
    return (16 * (fields - OUTLINE_LEVEL)).sigmoid()


class Locator(nn.Module):
    """A CNN along the line, with an embedding of each character's glyph added at its spike."""

    def __init__(self, channels: int = 128) -> None:
        super().__init__()
        self.columns = nn.Sequential(
            nn.Conv2d(3, 24, 4, 2, 1),
            nn.ReLU(inplace=True),
            Residual(24),
            nn.Conv2d(24, 48, 4, 2, 1),
            nn.ReLU(inplace=True),
            Residual(48),
            nn.Conv2d(48, channels, (CELLS_PER_HEIGHT, 1)),
        )
        self.glyph_embedding = nn.Sequential(
            nn.Linear(THUMBNAIL_SIZE**2 + 4, channels), nn.ReLU(), nn.Linear(channels, channels)
        )
        self.context = nn.Sequential(
            Residual(channels, (1, 5)), Residual(channels, (1, 3)), Residual(channels, (1, 3))
        )
        self.box = nn.Sequential(
            nn.Linear(2 * channels, channels), nn.ReLU(), scale_down_initial_weights(nn.Linear(channels, 4))
        )
        self.polarity = nn.Sequential(nn.ReLU(), nn.Conv2d(channels, 1, 1))

    def forward(self, lines: Tensor, conditioning: GlyphConditioning[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the boxes, as in `Characters`, and for each line a logit that its ink is positive."""
        columns = self.columns(to_channels_last(lines))
        positions = conditioning.positions * CELLS_PER_HEIGHT
        cells = positions.floor().clamp(0, columns.shape[3] - 1)
        center_y, sizes = conditioning.nominal_boxes.split([1, 2], -1)
        thumbnails = F.avg_pool2d(
            field_to_mask(conditioning.glyphs[:, :, 0]), FIELD_SIZE // THUMBNAIL_SIZE
        ).flatten(2)
        attributes = [
            2 * thumbnails - 0.6,
            4 * center_y - 2,
            sizes.log(),
            (positions - cells - 0.5)[..., None],
        ]  # near 0
        tokens = self.glyph_embedding(torch.cat(attributes, -1)) * conditioning.mask[..., None]
        at_cell = (cells[..., None] == torch.arange(columns.shape[3], device=lines.device)).to(tokens.dtype)
        columns = self.context(columns + (tokens.mT @ at_cell)[:, :, None])
        offsets = self.box(torch.cat([at_cell @ columns[:, :, 0].mT, tokens], -1)).float()
        centers = torch.cat([conditioning.positions[..., None], center_y], -1) + MAX_SHIFT * offsets[..., :2]
        stretch = (offsets[..., 2:] / 2).clamp(-MAX_LOG_STRETCH, MAX_LOG_STRETCH).exp()
        return torch.cat([centers, sizes * stretch], -1), self.polarity(columns).float().mean((1, 2, 3))
