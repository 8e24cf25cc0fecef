"""Pretraining the structure prior, with adversarial, recognition and reconstruction losses."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional as F

from degradations.images.grids import make_image_grid
from train.common.tensors import to_uint8_images
from train.data.batches import DeviceBatch
from train.models.layers import warp_affine
from train.models.marconet.discriminators import GlyphDiscriminator
from train.models.marconet.encoder import Encoder, locate_cells
from train.models.marconet.model import Marconet
from train.models.marconet.prior import Z_DIM, make_mapping_network
from train.models.marconet.regions import compute_frames, crop_character_masks, paste_regions
from train.stages.encoder import downscale_to_lr
from train.stages.losses import (
    compute_character_mean,
    compute_class_loss,
    compute_hinge_loss,
    compute_weighted_mean,
)
from train.stages.stage import LossTerms, Objective, TrainingStage, ValidationResult

AFFINE_JITTER = 0.04  # relative to a glyph's size
# Learning rate multipliers.
MAPPING_MULTIPLIER = 0.05  # a deep mapping network is unstable at the generator's learning rate
DISCRIMINATOR_MULTIPLIER = 2  # the two time-scale update rule
# Loss weights, relative to 1 for the adversarial loss. That of reconstruction falls with the curriculum.
RECOGNITION_WEIGHT = 0.3
INITIAL_RECONSTRUCTION_WEIGHT = 30
FINAL_RECONSTRUCTION_WEIGHT = 5
MEDIAN_STROKE_WEIGHT = 0.04
LOG_STROKE_WEIGHT_STD = 0.4
GRID_STYLE_COUNT = 8
GRID_CHARACTER_COUNT = 16


class PriorStage(TrainingStage):
    """Trains the codebook and StyleGAN against a discriminator and a frozen teacher recognizer."""

    model: Marconet
    teacher: Encoder

    def __init__(self, model: Marconet, teacher: Encoder, discriminator_channels: int) -> None:
        super().__init__(model, teacher)
        self.glyph_size = model.config.prior.sizes[-1]
        self.mapping = make_mapping_network(model.config.prior.style_width)
        self.discriminator = GlyphDiscriminator(
            self.glyph_size, discriminator_channels, model.alphabet.class_count
        )

    def get_objectives(self) -> list[Objective]:
        modules = [(self.model.codebook, 1), (self.model.generator, 1), (self.mapping, MAPPING_MULTIPLIER)]
        return [
            Objective(self._compute_generator_losses, modules),
            Objective(self._compute_discriminator_losses, [(self.discriminator, DISCRIMINATOR_MULTIPLIER)]),
        ]

    def _compute_generator_losses(
        self, batch: DeviceBatch, curriculum: Tensor, _: None
    ) -> tuple[LossTerms, Tensor]:
        mask = batch.in_vocabulary
        real = crop_character_masks(
            batch.structure, compute_frames(batch.boxes), batch.boxes, self.glyph_size
        )
        logits = self._generate_in_random_styles(batch)
        fake = logits.sigmoid()
        discriminator_logits = self.discriminator(_apply_affine_jitter(fake), batch.classes.flatten())
        recognition_loss = compute_class_loss(self._recognize_glyphs(fake, batch), batch.classes, mask)
        # It anchors glyphs to their mean shapes, which the adversarial loss learns slowly and forgets easily.
        pixel_losses = F.binary_cross_entropy_with_logits(logits, real, reduction="none")
        reconstruction_loss = compute_character_mean(pixel_losses, mask)
        reconstruction_weight = INITIAL_RECONSTRUCTION_WEIGHT + curriculum * (
            FINAL_RECONSTRUCTION_WEIGHT - INITIAL_RECONSTRUCTION_WEIGHT
        )
        terms = {
            "adversarial": -compute_character_mean(discriminator_logits, mask),
            "recognition": RECOGNITION_WEIGHT * recognition_loss,
            "reconstruction": reconstruction_weight * reconstruction_loss,
        }
        return terms, torch.cat([real, fake.detach()])

    def _compute_discriminator_losses(
        self, batch: DeviceBatch, _: Tensor, glyphs: Tensor
    ) -> tuple[LossTerms, None]:
        logits = self.discriminator(_apply_affine_jitter(glyphs), batch.classes.flatten().repeat(2))
        return {"discriminator": compute_hinge_loss(logits, batch.in_vocabulary)}, None

    def _generate(self, classes: Tensor, z: Tensor) -> Tensor:
        return self.model.generator(self.model.codebook(classes), self.mapping(z)).structure

    def _generate_in_random_styles(self, batch: DeviceBatch) -> Tensor:
        """z is noise except for its first entry, the line's stroke weight, which prevents mode collapse."""
        noise = torch.randn(*batch.classes.shape, Z_DIM - 1, device=batch.classes.device)
        z = torch.cat([_estimate_stroke_weights(batch)[:, None, None].expand_as(noise[..., :1]), noise], -1)
        # One padding row, because the mapping network's BatchNorm fails on a batch of one glyph.
        return self._generate(F.pad(batch.classes.flatten(), (0, 1)), F.pad(z.flatten(0, 1), (0, 0, 0, 1)))[
            :-1
        ]

    def _recognize_glyphs(self, glyphs: Tensor, batch: DeviceBatch) -> Tensor:
        """Paste `glyphs` at the batch's boxes, and return the teacher's N×L×K logits for them."""
        frames = compute_frames(batch.boxes)
        lines = paste_regions(glyphs, frames, batch.in_vocabulary.float(), *batch.structure.shape[2:])
        encoding = self.teacher(downscale_to_lr(lines, self.model.scale))
        return self.teacher.classify(encoding, locate_cells(batch.boxes[..., 0], encoding))

    def validate(self, batches: Iterable[DeviceBatch]) -> ValidationResult:
        accuracies = []
        batch_classes = []
        for batch in batches:
            glyphs = self._generate_in_random_styles(batch).sigmoid()
            is_correct = self._recognize_glyphs(glyphs, batch).argmax(-1) == batch.classes
            accuracies.append(compute_weighted_mean(is_correct.float(), batch.in_vocabulary))
            batch_classes.append(batch.classes.flatten())
        grid = self._generate_style_grid(torch.cat(batch_classes).unique())
        # The fraction of the variance in stroke coverage, within a character, that the style w explains.
        coverage = grid.flatten(2).mean(2)
        coverage = coverage - coverage.mean(0)
        explained_variance = coverage.mean(1).square().mean() / coverage.square().mean().clamp(min=1e-12)
        accuracy = float(torch.stack(accuracies).mean())
        return ValidationResult(
            metrics={"accuracy": accuracy, "weight_from_w": float(explained_variance)},
            image_grid=make_image_grid([list(to_uint8_images(row)) for row in grid]),
            error=1 - accuracy,
        )

    def _generate_style_grid(self, classes: Tensor) -> Tensor:
        """Return glyphs in [0, 1], with a row per style and a column for each of a subset of `classes`."""
        indices = torch.linspace(1, len(classes), GRID_CHARACTER_COUNT).long().clamp(max=len(classes) - 1)
        classes = classes[indices.unique()]
        styles = torch.randn(GRID_STYLE_COUNT, Z_DIM, generator=torch.Generator().manual_seed(0))
        styles[:, 0] = torch.linspace(-1.5, 1.5, GRID_STYLE_COUNT)
        rows = [self._generate(classes, z.to(classes.device).expand(len(classes), -1)) for z in styles]
        return torch.stack(rows).sigmoid()


def _estimate_stroke_weights(batch: DeviceBatch) -> Tensor:
    """Return each line's text area ÷ (perimeter × text height), scaled to be about standard normal."""
    mask = batch.structure[:, 0]
    perimeter = mask.diff(dim=1).abs().sum((1, 2)) + mask.diff(dim=2).abs().sum((1, 2))
    text_height = (batch.boxes[..., 3] * batch.character_mask).amax(1) * mask.shape[1]
    weights = mask.sum((1, 2)) / (perimeter * text_height).clamp(min=1)
    return ((weights / MEDIAN_STROKE_WEIGHT).log() / LOG_STROKE_WEIGHT_STD).clamp(-3, 3)


def _apply_affine_jitter(glyphs: Tensor) -> Tensor:
    """Apply it to generated glyphs too, or the discriminator identifies them by their sharper edges."""
    jitter = AFFINE_JITTER * (2 * torch.rand(len(glyphs), 2, 3, device=glyphs.device) - 1)
    return warp_affine(glyphs, torch.eye(2, 3, device=glyphs.device) + jitter)
