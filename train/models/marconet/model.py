"""MARCONet: the encoder, the structure prior and the SR network."""

import torch
from torch import Tensor, nn

from train.models.alphabet import UNKNOWN, Alphabet
from train.models.config import MarconetConfig
from train.models.layers import gather_rows
from train.models.marconet.encoder import Encoder, Encoding, find_characters, locate_cells, make_head
from train.models.marconet.prior import (
    CODE_DIM,
    FeatureCodes,
    FlatCodes,
    Glyphs,
    StyleGenerator,
    make_psp_head,
)
from train.models.marconet.regions import compute_frames, paste_regions
from train.models.marconet.sr import SrNetwork
from train.models.marconet.transforms import Guidance
from train.models.model import Characters, Model, Restored

CONFIDENT_PEAK = 0.5  # blur lowers the heatmap's peak to this even for an unambiguous character


class Marconet(Model):
    """The encoder recognizes the characters, and the generator's glyph features guide the SR network."""

    config: MarconetConfig
    usual_boxes: Tensor  # each class's mean box in the training data, for laying out other text

    def __init__(self, config: MarconetConfig, alphabet: Alphabet) -> None:
        super().__init__(config, alphabet)
        self.encoder = Encoder(config, alphabet.class_count)
        self.sr = SrNetwork(config, self.encoder.feature_width)
        self.register_buffer("usual_boxes", torch.full((alphabet.class_count, 4), 0.5))
        kind = config.prior.kind
        feature_width = self.encoder.feature_width
        if self.has_codebook:
            self.codebook = nn.Embedding(alphabet.class_count, CODE_DIM)
        elif kind == "features":
            self.feature_codes = FeatureCodes(feature_width)
        if kind == "codes":
            self.generator: nn.Module = FlatCodes(config.prior)
        elif kind != "none":
            self.generator = StyleGenerator(config.prior)
            uses_psp = config.encoder.style_by == "psp"
            width = config.prior.style_width
            self.style_head = make_psp_head(feature_width, width) if uses_psp else make_head(config, width)

    @property
    def has_codebook(self) -> bool:
        """Whether each class has a learned code."""
        return self.config.prior.kind in ("stylegan", "codes")

    @property
    def generates_structure(self) -> bool:
        """Whether the prior generates a structure mask per character."""
        return self.config.prior.kind == "stylegan"

    def forward(self, lr: Tensor, given: Characters | None = None, with_structure: bool = False) -> Restored:
        """Restore a batch of lines.

        Args:
            lr: N×3×H×W in [0, 1].
            given: Classes and x centers to use instead of the model's own predictions.
            with_structure: Whether to return the prior's text mask too.
        """
        encoding = self.encoder(lr)
        if given is None:
            cells, present = find_characters(encoding)
        else:
            cells = locate_cells(given.boxes[..., 0], encoding)
            present = given.present
        probabilities = self.encoder.classify(encoding, cells).softmax(-1)
        if given is not None:
            probabilities = apply_teacher_forcing(probabilities, given.classes, present)
        with_structure = with_structure and self.generates_structure
        guidance, structure = self.generate_guidance(encoding, cells, present, probabilities, with_structure)
        image, _ = self.sr(lr, encoding, guidance)
        if guidance is not None and structure is not None:
            structure = paste_regions(structure.sigmoid(), guidance.frames, present.float(), *image.shape[2:])

        top_probability, classes = probabilities.max(-1)
        confidence = top_probability * (classes != UNKNOWN)
        boxes = gather_rows(encoding.boxes, cells)
        if given is None:
            confidence = confidence * (encoding.heatmap.gather(1, cells).sigmoid() / CONFIDENT_PEAK).clamp(
                max=1
            )
        spaced = encoding.spaces.gather(1, cells) > 0 if given is None else given.spaced
        return Restored(image, Characters(present, classes, confidence, boxes, spaced), structure)

    def generate_guidance(
        self, encoding: Encoding, cells: Tensor, present: Tensor, probabilities: Tensor, with_structure: bool
    ) -> tuple[Guidance | None, Tensor | None]:
        """Generate the prior of each character.

        Args:
            encoding: The encoder's output.
            cells: The characters' cell indices, N×L.
            present: N×L, false over the padding.
            probabilities: Their class probabilities, N×L×K.
            with_structure: Whether to generate structure masks too.

        Returns:
            The SR network's guidance, and N·L structure logits. Either is None if it is not generated.
        """
        if self.config.prior.kind == "none":
            return None, None
        frames = compute_frames(gather_rows(encoding.boxes, cells).detach())
        prior_weights = present.float()
        if self.has_codebook:
            candidate_count = min(self.config.prior.candidates, self.alphabet.class_count)
            top_probabilities, classes = probabilities.topk(candidate_count)
            mixing_weights = top_probabilities / top_probabilities.sum(-1, keepdim=True)
            codes = (self.codebook(classes) * mixing_weights[..., None]).sum(2).flatten(0, 1)
            prior_weights = prior_weights * top_probabilities[..., 0] * (classes[..., 0] != UNKNOWN)
        else:
            codes = self.feature_codes(encoding.features, frames)
        styles = (
            None
            if self.config.prior.kind == "codes"
            else self.predict_styles(encoding, cells, present).flatten(0, 1)
        )
        glyphs: Glyphs = self.generator(codes, styles, with_structure)
        return Guidance(glyphs.features, frames, prior_weights), glyphs.structure

    def predict_styles(self, encoding: Encoding, cells: Tensor, present: Tensor) -> Tensor:
        """Return the N×L×D style vectors w of the characters at `cells`. Arguments are as in `guide`."""
        if self.config.encoder.style_by == "psp":
            return self.style_head(encoding.features)[:, None].expand(-1, cells.shape[1], -1)
        character_styles = gather_rows(
            self.style_head(encoding.tokens), cells // self.encoder.cells_per_token
        )
        line_style = (character_styles * present[..., None]).sum(1, keepdim=True) / present.sum(1).clamp(
            min=1
        )[:, None, None]
        return (
            line_style + character_styles
            if self.config.prior.style_per_character
            else line_style.expand_as(character_styles)
        )


def apply_teacher_forcing(probabilities: Tensor, classes: Tensor, where: Tensor) -> Tensor:
    """Return N×L×K `probabilities`, replaced by one-hot N×L `classes` where the mask `where` is true."""
    one_hot = torch.zeros_like(probabilities).scatter_(-1, classes[..., None], 1)
    return torch.where(where[..., None], one_hot, probabilities)
