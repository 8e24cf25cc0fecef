"""Training MARCONet end to end."""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.config import TrainConfig
from train.data.batches import DeviceBatch
from train.models.marconet.discriminators import CharacterDiscriminator
from train.models.marconet.encoder import Encoder
from train.models.marconet.model import Marconet, apply_teacher_forcing
from train.models.marconet.regions import compute_frames, crop_character_masks, crop_regions
from train.stages.encoder import compute_encoder_losses, downscale_to_lr, sample_center_cells
from train.stages.losses import (
    compute_character_mean,
    compute_column_means,
    compute_hinge_loss,
    compute_mixed_loss,
    compute_pixel_loss,
    compute_weighted_mean,
)
from train.stages.perceptual import PerceptualLoss
from train.stages.stage import LossTerms, Objective, TrainingStage, ValidationResult
from train.stages.validation import validate_restoration

# Teacher forcing never stops entirely, so that the model keeps following a transcription from the user.
FINAL_TEACHER_FORCING_PROBABILITY = 0.1
PRIOR_DROPOUT_PROBABILITY = 0.05  # so that undetected characters are still restored


class MarconetRestorationStage(TrainingStage):
    """Trains the encoder, the prior and the SR network jointly, and a discriminator if it has a weight."""

    model: Marconet
    teacher: Encoder | None

    def __init__(
        self, model: Marconet, teacher: Encoder | None, config: TrainConfig, perceptual: PerceptualLoss | None
    ) -> None:
        super().__init__(model, teacher if config.mixed_loss else None)
        assert config.losses is not None
        self.loss_config = config.losses
        self.perceptual = perceptual
        self.glyph_size = model.config.prior.sizes[-1]
        learning_rate = config.restoration.rate
        self.prior_multiplier = (config.restoration.prior_rate or learning_rate) / learning_rate
        if self.loss_config.adversarial:
            input_channels = 4 if self.loss_config.critic_sees_structure else 3
            self.discriminator = CharacterDiscriminator(input_channels, self.loss_config.critic_width)

    def get_objectives(self) -> list[Objective]:
        modules: list[tuple[nn.Module, float]] = [
            (module, self.prior_multiplier if name in ("codebook", "generator") else 1)
            for name, module in self.model.named_children()
        ]
        objectives = [Objective(self._compute_model_losses, modules)]
        if self.loss_config.adversarial:
            objectives.append(Objective(self._compute_discriminator_losses, [(self.discriminator, 1)]))
        return objectives

    def validate(self, batches: Iterable[DeviceBatch]) -> ValidationResult:
        return validate_restoration(self.model, partial(self.model, with_structure=True), batches)

    def _compute_model_losses(
        self, batch: DeviceBatch, curriculum: Tensor, _: None
    ) -> tuple[LossTerms, tuple[Tensor, Tensor] | None]:
        model = self.model
        weights = self.loss_config
        encoding = model.encoder(batch.lr)
        cells = sample_center_cells(encoding, batch)
        logits = model.encoder.classify(encoding, cells)
        terms = compute_encoder_losses(model.encoder, encoding, cells, logits, batch, weights)
        if self.teacher is not None:
            teacher_logits = self.teacher.classify(
                self.teacher(downscale_to_lr(batch.hr, model.scale)), cells
            )
            terms["classes"] = compute_mixed_loss(
                terms["classes"], logits, teacher_logits, weights.classes * batch.character_mask
            )

        is_teacher_forced = torch.rand_like(batch.boxes[:, :1, 0]) > curriculum * (
            1 - FINAL_TEACHER_FORCING_PROBABILITY
        )
        # Detached, so that only the class loss trains the confidences, which keeps them calibrated.
        probabilities = apply_teacher_forcing(logits.detach().softmax(-1), batch.classes, is_teacher_forced)
        guidance, structure = model.generate_guidance(
            encoding, cells, batch.character_mask, probabilities, with_structure=True
        )
        if guidance is not None:
            guidance = guidance._replace(
                weights=guidance.weights * (torch.rand_like(guidance.weights) > PRIOR_DROPOUT_PROBABILITY)
            )
        image, mask_logits = model.sr(batch.lr, encoding, guidance)

        # The weights assume pixel values in [-1, 1], which doubles the errors.
        terms["pixels"] = compute_pixel_loss(
            image - batch.hr, batch.valid_columns, 2 * weights.pixel_l1, 4 * weights.pixel_mse
        )
        mask_losses = F.binary_cross_entropy_with_logits(mask_logits, batch.structure, reduction="none")
        terms["ink"] = weights.ink * compute_weighted_mean(
            compute_column_means(mask_losses), batch.valid_columns
        )
        if self.perceptual is not None:
            terms["perceptual"] = weights.perceptual * self.perceptual(image, batch.hr, batch.valid_columns)
        frames = compute_frames(batch.boxes) if guidance is None else guidance.frames
        conditions = None
        if structure is not None and not model.generates_structure:  # without a codebook, it generates RGB
            appearance = structure.sigmoid() - crop_regions(batch.hr, frames, self.glyph_size)
            terms["appearance"] = weights.structure * compute_character_mean(
                appearance.abs(), batch.character_mask
            )
        elif structure is not None:
            target_structure = crop_character_masks(batch.structure, frames, batch.boxes, self.glyph_size)
            terms["structure"] = weights.structure * self._compute_structure_loss(
                structure, target_structure, batch.in_vocabulary
            )
            conditions = target_structure, structure.sigmoid()
        if not weights.adversarial:
            return terms, None

        real = crop_regions(batch.hr, frames, self.glyph_size)
        fake = crop_regions(image, frames, self.glyph_size)
        if conditions is not None and weights.critic_sees_structure:
            real = torch.cat([real, conditions[0]], 1)
            fake = torch.cat([fake, conditions[1]], 1)
        terms["adversarial"] = -weights.adversarial * compute_character_mean(
            self.discriminator(2 * fake - 1), batch.character_mask
        )
        return terms, (real, fake.detach())

    def _compute_structure_loss(self, logits: Tensor, target: Tensor, mask: Tensor) -> Tensor:
        if self.loss_config.structure_by == "cross-entropy":
            return compute_character_mean(
                F.binary_cross_entropy_with_logits(logits, target, reduction="none"), mask
            )
        error = 2 * (logits.sigmoid() - target)
        coarse = [compute_character_mean(F.avg_pool2d(error, size).abs(), mask) / 2 for size in (2, 4)]
        return compute_character_mean(error.abs(), mask) + coarse[0] + coarse[1]

    def _compute_discriminator_losses(
        self, batch: DeviceBatch, _: Tensor, crops: tuple[Tensor, Tensor]
    ) -> tuple[LossTerms, None]:
        logits = self.discriminator(2 * torch.cat(crops) - 1)
        return {"discriminator": compute_hinge_loss(logits, batch.character_mask)}, None
