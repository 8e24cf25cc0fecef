"""The network skeleton that TSRN, TBSRN, TATT and LEMMA share, for words or for lines."""

import torch
from torch import Tensor, nn

from train.models.alphabet import Alphabet
from train.models.config import (
    WORD_ASPECT_RATIO,
    WORD_LR_SIZE,
    LemmaConfig,
    TattConfig,
    TbsrnConfig,
    TsrnConfig,
)
from train.models.layers import init_to_zero, make_conv, standardize_images, to_grayscale, upscale_bicubic
from train.models.model import Characters, Model, Restored
from train.models.words.lemma import FusionBlock, Guide
from train.models.words.recognizers import Crnn, VisionLanguage, WordPrediction
from train.models.words.tatt import Interpreter
from train.models.words.tbsrn import TransformerBlock
from train.models.words.tsrn import SequentialBlock

MAX_RESIDUAL = 8  # added to the bicubic image, in the input's standard deviations


class WordModel(Model):
    """A stem, blocks that a recognizer may guide, and pixel shuffles."""

    config: TsrnConfig | TbsrnConfig | TattConfig | LemmaConfig

    def __init__(
        self, config: TsrnConfig | TbsrnConfig | TattConfig | LemmaConfig, alphabet: Alphabet
    ) -> None:
        super().__init__(config, alphabet)
        width = config.width
        channels = 4 if config.mask_channel else 3
        self.recognizer: nn.Module | None = None
        self.guide: nn.Module | None = None
        if isinstance(config, TattConfig):
            self.recognizer = Crnn(config.recogniser_width, alphabet.class_count)
            self.guide = Interpreter(config, alphabet.class_count, WORD_LR_SIZE)
        elif isinstance(config, LemmaConfig):
            self.recognizer = VisionLanguage(config, alphabet.class_count)
            self.guide = Guide(config, alphabet.class_count)
        self.stem = nn.Sequential(make_conv(channels, width, 9), nn.PReLU())
        self.blocks = nn.ModuleList(self._make_block() for _ in range(config.blocks))
        self.gather = nn.Sequential(make_conv(width, width), nn.BatchNorm2d(width))
        self.upsampler = nn.Sequential()
        for _ in range(self.scale // 2):
            self.upsampler.extend([make_conv(width, 4 * width), nn.PixelShuffle(2), nn.Mish()])
        self.upsampler.append(init_to_zero(make_conv(width, channels, 9)))

    def _make_block(self) -> nn.Module:
        if isinstance(self.config, LemmaConfig):
            return FusionBlock(self.config.width, WORD_LR_SIZE)
        if isinstance(self.config, TbsrnConfig):
            return TransformerBlock(self.config.width)
        return SequentialBlock(self.config.width, guided=self.guide is not None)

    def forward(self, lr: Tensor) -> Restored:
        prediction = None if self.recognizer is None else self.recognizer(lr)
        return Restored(
            self.restore(lr, prediction)[:, :3], None if prediction is None else decode_characters(prediction)
        )

    def restore(self, lr: Tensor, prediction: WordPrediction | None) -> Tensor:
        """Return the SR image of `lr`, guided by `prediction`, with the mask channel if the model has one."""
        standardized, contrast = standardize_images(lr)
        features = stem = self.stem(self.append_mask_channel(standardized))
        guidance = None if self.guide is None else self.guide(stem, prediction)
        for block in self.blocks:
            features = block(features, guidance)
        residual = self.upsampler(self.gather(features) + stem)
        return upscale_bicubic(
            self.append_mask_channel(lr), self.scale
        ) + MAX_RESIDUAL * contrast * torch.tanh(residual / MAX_RESIDUAL)

    def append_mask_channel(self, images: Tensor) -> Tensor:
        """Append TSRN's fourth channel, if the model has it: 1 where a pixel is darker than the mean."""
        if not self.config.mask_channel:
            return images
        brightness = to_grayscale(images)
        return torch.cat([images, (brightness <= brightness.mean((2, 3), keepdim=True)).to(images.dtype)], 1)


def decode_characters(prediction: WordPrediction) -> Characters:
    """Decode `prediction` greedily. The boxes are approximate: of equal width, at the attended positions."""
    confidence, classes = prediction.stack_logits()[0].softmax(-1).max(-1)
    ones = torch.ones_like(confidence)
    widths = WORD_ASPECT_RATIO * ones / prediction.character_mask.sum(1, keepdim=True).clamp(min=1)
    boxes = torch.stack([WORD_ASPECT_RATIO * prediction.positions, ones / 2, widths, ones], -1)
    return Characters(
        prediction.character_mask, classes, confidence, boxes, torch.zeros_like(prediction.character_mask)
    )
