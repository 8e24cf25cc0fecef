"""Loss terms that several stages share. N is the batch size, L the label length, and K the class count."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from train.data.batches import DeviceBatch
from train.models.alphabet import UNKNOWN

DISTILLATION_WEIGHT = 0.5  # NCAP's alpha
DISTILLATION_TEMPERATURE = 3.0  # NCAP's tau


def compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Return the mean of `values` weighted by `weights`, which broadcast. Zero if all weights are zero."""
    weights = weights.expand_as(values)
    return (values * weights).sum() / weights.sum().clamp(min=1)


def compute_column_means(images: Tensor) -> Tensor:
    """Reduce N×C×H×W `images` to N×1×1×W, the shape of `DeviceBatch.valid_columns`."""
    return images.sum((1, 2), keepdim=True) / (images.shape[1] * images.shape[2])


def compute_pixel_loss(error: Tensor, valid_columns: Tensor, l1: float, mse: float) -> Tensor:
    """Return the mean of `l1` × |error| + `mse` × error² (N×C×H×W) over `valid_columns` (N×1×1×W)."""
    element_count = valid_columns.sum().clamp(min=1) * error.shape[1] * error.shape[2]
    return _PixelLoss.apply(error, valid_columns / element_count, l1, mse)


class _PixelLoss(torch.autograd.Function):
    """A fused loss. Autograd would allocate eight image-sized temporaries, which is memory-bound on a CPU."""

    @staticmethod
    def forward(context: Any, error: Tensor, weights: Tensor, l1: float, mse: float) -> Tensor:
        slope = error.sign().mul_(l1).add_(error, alpha=mse).mul_(weights)
        loss = (slope * error).sum()
        context.save_for_backward(slope.addcmul_(error, mse * weights))
        return loss

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return gradient * context.saved_tensors[0], None, None, None


def compute_character_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Return the mean of `values`, which have N·L rows, with each row weighted by the N×L `weights`."""
    return compute_weighted_mean(values.flatten(1).mean(1), weights.flatten())


def compute_class_loss(logits: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
    """Return the cross-entropy of N×L×K `logits` against N×L `classes`, averaged by N×L `weights`."""
    losses = F.cross_entropy(logits.flatten(0, 1), classes.flatten(), reduction="none")
    return compute_weighted_mean(losses, weights.flatten())


def compute_ctc_loss(log_probabilities: Tensor, batch: DeviceBatch, blank: int = UNKNOWN) -> Tensor:
    """Return the CTC loss of N×T×K `log_probabilities` per character, averaged over the labeled lines."""
    batch_size, step_count, _ = log_probabilities.shape
    line_losses = F.ctc_loss(
        log_probabilities.transpose(0, 1),
        batch.classes,
        torch.full((batch_size,), step_count),
        batch.lengths,
        blank,
        reduction="none",
        zero_infinity=True,
    )
    return compute_weighted_mean(line_losses / batch.character_mask.sum(1).clamp(min=1), batch.is_labeled)


def compute_kl_terms(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """Return the per-class terms of KL(teacher ‖ student). `F.kl_div` calls `exp`, slow on some CPUs."""
    return teacher_logits.softmax(-1) * (teacher_logits.log_softmax(-1) - logits.log_softmax(-1))


def compute_mixed_loss(label_loss: Tensor, logits: Tensor, teacher_logits: Tensor, weights: Tensor) -> Tensor:
    """Return NCAP's mixed loss: the label loss, interpolated with distillation from a teacher.

    Args:
        label_loss: The scalar loss against the labels.
        logits: The student's, ...×K.
        teacher_logits: The teacher's, of the same shape.
        weights: Multiplies each position's divergence. Positions of weight 0 are left out of the mean.
    """
    temperature = DISTILLATION_TEMPERATURE
    divergences = compute_kl_terms(logits / temperature, teacher_logits / temperature).sum(-1)
    distillation_loss = compute_weighted_mean(divergences * weights, weights > 0)
    return (1 - DISTILLATION_WEIGHT) * label_loss + DISTILLATION_WEIGHT * temperature**2 * distillation_loss


def compute_giou_loss(first: Tensor, second: Tensor) -> Tensor:
    """Return 1 − GIoU for ...×4 boxes (x0, y0, x1, y1). torchvision's version synchronizes with the host."""

    def compute_area(low: Tensor, high: Tensor) -> Tensor:
        width, height = (high - low).clamp(min=0).unbind(-1)
        return width * height

    first_low, first_high = first.chunk(2, -1)
    second_low, second_high = second.chunk(2, -1)
    intersection = compute_area(first_low.maximum(second_low), first_high.minimum(second_high))
    union = compute_area(first_low, first_high) + compute_area(second_low, second_high) - intersection
    loss = 2 - intersection / union
    return loss - union / compute_area(first_low.minimum(second_low), first_high.maximum(second_high))


def compute_hinge_loss(logits: Tensor, weights: Tensor) -> Tensor:
    """Return a discriminator's hinge loss. `logits` has N·L real rows, then N·L fake; `weights` is N×L."""
    real, fake = logits.chunk(2)
    return compute_character_mean(F.relu(1 - real) + F.relu(1 + fake), weights)
