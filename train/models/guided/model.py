"""The `guided` architecture: the recognizer and the generator, joined by reference glyphs."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from train.decoding import Transcription, decode_line
from train.guidance.conditioning import GlyphConditioning, build_conditioning, pad_rows
from train.guidance.glyphs import FIELD_SIZE, STYLES, GlyphTable
from train.models.alphabet import Alphabet
from train.models.config import GENERAL_HEAD, GuidedConfig
from train.models.guided.generator import Generator
from train.models.guided.recognizer import Recognizer
from train.models.model import Characters, Model, Restored

CANDIDATES_PER_STEP = 12  # the beam search gains nothing from less probable classes


class Candidates(NamedTuple):
    """Lines × CTC steps × `CANDIDATES_PER_STEP`, the most probable first."""

    probabilities: Tensor
    candidates: Tensor  # classes of the model's alphabet


class GeneratedImages(NamedTuple):
    """The part of a `GeneratorOutput` that inference uses."""

    sr: Tensor
    structure: Tensor  # the prior's ink, in 0–1
    boxes: Tensor
    verified_confidence: Tensor


class Guided(Model):
    """Recognizes a line, looks up its characters' glyphs in `train.guidance`, and generates the image."""

    config: GuidedConfig
    glyph_fields: Tensor
    glyph_boxes: Tensor

    def __init__(self, config: GuidedConfig, alphabet: Alphabet) -> None:
        super().__init__(config, alphabet)
        self.recognizer = Recognizer(config, alphabet)
        self.generator = Generator(config)
        glyph_count = len(config.stored_glyphs)
        fields = torch.zeros(glyph_count, len(STYLES), FIELD_SIZE, FIELD_SIZE, dtype=torch.uint8)
        self.register_buffer("glyph_fields", fields, persistent=glyph_count > 0)
        self.register_buffer("glyph_boxes", torch.zeros(glyph_count, 3), persistent=glyph_count > 0)

    def get_glyph_table(self) -> GlyphTable:
        """Return the reference glyphs, including those stored in the model."""
        fields, boxes = self.glyph_fields.cpu().numpy(), self.glyph_boxes.cpu().numpy()
        return GlyphTable.from_arrays(self.config.stored_glyphs, fields, boxes)

    def classify(self, features: Tensor, head_name: str) -> Candidates:
        """Return the most probable classes at each CTC step, from the trunk's `features`."""
        head = self.recognizer.get_head(head_name)
        probabilities, head_classes = head(features).softmax(-1).topk(CANDIDATES_PER_STEP)
        return Candidates(probabilities, head.model_classes[head_classes])

    def generate(self, lr: Tensor, conditioning: GlyphConditioning[Tensor], is_half: bool) -> GeneratedImages:
        """Run the generator. A character's confidence is capped by that of the verification head."""
        output = self.generator(lr, conditioning, is_half=is_half)
        structure = output.structure.sigmoid() * output.coverage
        confidence = conditioning.confidence.minimum(output.verification.sigmoid())
        return GeneratedImages(output.image, structure, output.boxes, confidence)

    def transcribe(self, lr: Tensor) -> list[Transcription]:
        """Recognize each line with the head that the router rates highest, without a language model."""
        features = self.recognizer.trunk(lr)
        head_names = [GENERAL_HEAD] * len(lr)
        if self.recognizer.router is not None:
            names = [self.config.find_head(script) for script in self.config.router_classes]
            rankings = self.recognizer.router(features).argsort(1, descending=True).tolist()
            head_names = [
                next(filter(None, (names[i] for i in ranking)), GENERAL_HEAD) for ranking in rankings
            ]
        transcriptions = []
        for line_features, head_name in zip(features.split(1), head_names, strict=True):
            probabilities, classes = (
                part[0].detach().cpu().numpy() for part in self.classify(line_features, head_name)
            )
            transcriptions.append(decode_line(probabilities, classes, self.alphabet))
        return transcriptions

    def forward(self, lr: Tensor, is_half: bool = False) -> Restored:
        transcriptions = self.transcribe(lr)
        conditioning = build_conditioning(transcriptions, self.alphabet, self.get_glyph_table())
        conditioning_tensors = move_conditioning(conditioning, lr.device)
        image, structure, boxes, confidence = self.generate(lr, conditioning_tensors, is_half)
        if is_half:
            image = F.interpolate(image, scale_factor=2, mode="bicubic")
        classes = to_padded_tensor([line.classes[:, 0] for line in transcriptions], lr.device)
        follows_space = to_padded_tensor([line.follows_space for line in transcriptions], lr.device)
        characters = Characters(conditioning_tensors.mask > 0, classes, confidence, boxes, follows_space)
        return Restored(image, characters, F.interpolate(structure, image.shape[2:], mode="bilinear"))


def move_conditioning(
    conditioning: GlyphConditioning[np.ndarray], device: torch.device
) -> GlyphConditioning[Tensor]:
    """Return `conditioning` as tensors on `device`."""
    return GlyphConditioning(*(torch.from_numpy(part).to(device) for part in conditioning))


def to_padded_tensor(rows: list[np.ndarray], device: torch.device) -> Tensor:
    """Return `pad_rows(rows)` as a tensor on `device`."""
    return torch.from_numpy(pad_rows(rows)).to(device)
