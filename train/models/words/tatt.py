"""TATT's interpreter: converts a prediction to the feature map that guides every block."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.models.config import TattConfig
from train.models.layers import compute_sine_positions, make_ncap_adapter, run_recurrent
from train.models.words.attention import AttentionLayer, to_feature_map, to_tokens
from train.models.words.recognizers import WordPrediction


class Interpreter(nn.Module):
    """Each pixel attends to the prediction's steps."""

    def __init__(self, config: TattConfig, class_count: int, size: tuple[int, int]) -> None:
        super().__init__()
        width = config.width
        rows, columns = size
        self.non_categorical = config.non_categorical
        if config.non_categorical:
            self.embed = make_ncap_adapter(config.recogniser_width, width)
        else:
            self.embed = nn.Sequential(nn.Linear(class_count, width), nn.PReLU())
        self.encoder = AttentionLayer(width)
        self.decoders = nn.ModuleList(AttentionLayer(width) for _ in range(2))
        self.norm = nn.LayerNorm(width)
        self.position_table = nn.Parameter(torch.randn(1, columns, rows * width))
        self.position_gru = nn.GRU(rows * width, rows * width // 2, batch_first=True, bidirectional=True)

    def forward(self, features: Tensor, prediction: WordPrediction) -> Tensor:
        text = 2 * self.embed(prediction.features if self.non_categorical else prediction.logits.softmax(-1))
        text_positions = compute_sine_positions(text)
        text = self.encoder(text, text + text_positions, text, positions=text_positions)
        # The GRU runs along the columns, once for the whole batch, so images are independent.
        positions = run_recurrent(self.position_gru, self.position_table).unflatten(
            2, (-1, features.shape[1])
        )
        # On lines the table keeps a word's size, as its GRU grows with the square of the rows.
        positions = to_tokens(
            F.interpolate(positions.permute(0, 3, 2, 1), features.shape[2:], mode="bilinear")
        )
        tokens = to_tokens(features)
        outputs = []
        for decoder in self.decoders:
            tokens = decoder(tokens, text + text_positions, text, positions=positions)
            outputs.append(self.norm(tokens))
        return to_feature_map(torch.stack(outputs).mean(0), features)
