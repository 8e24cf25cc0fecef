"""Training SRCNN and ESRGAN, which need no labels."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional as F

from train.config import PixelLossConfig
from train.data.batches import DeviceBatch
from train.models.esrgan import LineDiscriminator
from train.models.model import Model
from train.stages.losses import compute_pixel_loss
from train.stages.perceptual import PerceptualLoss
from train.stages.stage import LossTerms, Objective, TrainingStage, ValidationResult
from train.stages.validation import validate_restoration


class PixelStage(TrainingStage):
    """Trains on L1 and MSE and, if `loss_config` weights them, on perceptual and adversarial losses."""

    def __init__(self, model: Model, loss_config: PixelLossConfig, perceptual: PerceptualLoss | None) -> None:
        super().__init__(model, None)
        self.loss_config = loss_config
        self.perceptual = perceptual
        if loss_config.adversarial:
            self.discriminator = LineDiscriminator(loss_config.critic_width)

    def get_objectives(self) -> list[Objective]:
        objectives = [Objective(self._compute_model_losses, [(self.model, 1)])]
        if self.loss_config.adversarial:
            objectives.append(Objective(self._compute_discriminator_losses, [(self.discriminator, 1)]))
        return objectives

    def validate(self, batches: Iterable[DeviceBatch]) -> ValidationResult:
        return validate_restoration(self.model, self.model, batches)

    def _compute_model_losses(self, batch: DeviceBatch, *_: object) -> tuple[LossTerms, Tensor]:
        config = self.loss_config
        image = self.model(batch.lr).image
        terms = {"pixels": compute_pixel_loss(image - batch.hr, batch.valid_columns, config.l1, config.mse)}
        if self.perceptual is not None:
            terms["perceptual"] = config.perceptual * self.perceptual(image, batch.hr, batch.valid_columns)
        if config.adversarial:
            terms["adversarial"] = config.adversarial * self._compute_relativistic_loss(image, batch.hr)
        return terms, image.detach()

    def _compute_discriminator_losses(
        self, batch: DeviceBatch, _: Tensor, image: Tensor
    ) -> tuple[LossTerms, None]:
        return {"discriminator": self._compute_relativistic_loss(batch.hr, image)}, None

    def _compute_relativistic_loss(self, positives: Tensor, negatives: Tensor) -> Tensor:
        """Return the relativistic average GAN loss, which is low if `positives` outscore `negatives`."""
        high, low = self.discriminator(torch.cat([positives, negatives])).chunk(2)
        return (F.softplus(low.mean() - high).mean() + F.softplus(low - high.mean()).mean()) / 2
