"""The interface between the training loop and a stage."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from train.models.model import Model

LossTerms = dict[str, Tensor]


class Objective(NamedTuple):
    """One backward pass with its own optimizer, such as a generator's or a discriminator's.

    Attributes:
        compute_losses: Takes the batch, the curriculum (a scalar from 0 to 1), and the previous objective's
            outputs (None for the first). Returns the weighted loss terms and outputs for the next objective.
        modules: The modules that it trains, each with its multiplier of the stage's learning rate.
    """

    compute_losses: Callable[[Any, Tensor, Any], tuple[LossTerms, Any]]
    modules: list[tuple[nn.Module, float]]


class ValidationResult(NamedTuple):
    """The metrics on the validation lines, and an H×W×3 uint8 image of some of them."""

    metrics: dict[str, float]
    image_grid: np.ndarray
    error: float  # the quantity that the `plateau` schedule monitors; lower is better


class TrainingStage(nn.Module):
    """Owns every network that a stage uses, so that its state dict is complete for a checkpoint."""

    def __init__(self, model: Model, teacher: nn.Module | None) -> None:
        super().__init__()
        self.model = model
        self.teacher = teacher

    def get_objectives(self) -> list[Objective]:
        """Return the objectives of one training step, in execution order."""
        raise NotImplementedError

    def validate(self, batches: Iterable[Any]) -> ValidationResult:
        """Return the metrics on the validation `batches`."""
        raise NotImplementedError

    def finalize(self) -> None:
        """Transfer the stage's results to the model, after the last step."""

    def to_device(self, device: torch.device) -> Self:
        """Move the stage to `device` in channels-last format, and set training mode."""
        return self.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]

    def train(self, mode: bool = True) -> Self:
        """Set the trained modules to `mode`. Frozen modules, such as a teacher, stay in evaluation mode."""
        super().train(False)
        for objective in self.get_objectives():
            for module, _ in objective.modules:
                module.train(mode)
        return self
