"""The loss terms of TSRN, TBSRN, TATT and LEMMA."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from train.data.batches import DeviceBatch
from train.models.words.recognizers import SEQUENCE_LENGTH, WordPrediction
from train.stages.losses import compute_class_loss, compute_ctc_loss

# The limits of TATT's deformations.
MAX_ROTATION = math.radians(5)
MAX_STRETCH = 0.1


def get_attention_targets(batch: DeviceBatch) -> tuple[Tensor, Tensor]:
    """Return an attention recognizer's N×T target classes, and a mask of the characters and the end token."""
    padding = (0, SEQUENCE_LENGTH - batch.classes.shape[1])
    steps = torch.arange(SEQUENCE_LENGTH, device=batch.classes.device)
    mask = (steps <= batch.character_mask.sum(1, keepdim=True)) & batch.is_labeled[:, None]
    return F.pad(batch.classes, padding), mask


def compute_label_loss(prediction: WordPrediction, batch: DeviceBatch) -> Tensor:
    """Return the CTC loss of a CRNN's `prediction`, or the sum of an attention recognizer's two losses."""
    if prediction.vision_logits is None:
        return compute_ctc_loss(prediction.logits.log_softmax(-1), batch)
    return compute_class_loss(prediction.vision_logits, *get_attention_targets(batch)) + compute_class_loss(
        prediction.logits, *get_attention_targets(batch)
    )


def compute_gradient_loss(images: Tensor, targets: Tensor) -> Tensor:
    """Return TSRN's gradient profile loss: L1 between the gradient magnitudes of two N×C×H×W batches."""

    def compute_magnitude(pixels: Tensor) -> Tensor:
        padded = F.pad(pixels[:, :3], (1, 1, 1, 1))
        dx = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
        dy = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
        return ((dx / 2) ** 2 + (dy / 2) ** 2 + 1e-6).sqrt()

    return F.l1_loss(compute_magnitude(images), compute_magnitude(targets))


def compute_triplex_ssim(first: Tensor, second: Tensor, third: Tensor) -> Tensor:
    """Return TATT's TSSIM of three N×C×H×W batches in [0, 1]. It is 1 if all three are equal."""
    window = (-((torch.arange(11, device=first.device) - 5) ** 2) / (2 * 1.5**2)).exp()
    window = window / window.sum()

    def compute_local_mean(images: Tensor) -> Tensor:
        planes = images.flatten(0, -3)[None]
        kernel = window.expand(images.shape[:-2].numel(), 1, 1, -1)
        planes = F.conv2d(planes, kernel, padding=(0, 5), groups=len(kernel))
        return F.conv2d(planes, kernel.mT, padding=(5, 0), groups=len(kernel)).reshape(images.shape)

    with torch.autocast(first.device.type, enabled=False):  # variances vanish in bfloat16
        images = torch.stack([first, second, third]).float()
        means = compute_local_mean(images)
        cross_products = (means * means.roll(1, 0)).sum(0)
        squares = means.square().sum(0)
        covariances = compute_local_mean((images * images.roll(1, 0)).sum(0)) - cross_products
        variances = compute_local_mean(images.square().sum(0)) - squares
        luminance = (cross_products + 1e-4) / (squares + 1e-4)
        return (luminance * (covariances + 9e-4) / (variances + 9e-4)).mean()


def sample_deformations(images: Tensor) -> Tensor:
    """Return an N×2×3 affine matrix for each of `images`: a small rotation and change of aspect ratio."""
    angle, stretch = (2 * torch.rand(2, len(images), device=images.device) - 1).unbind()
    cos = (MAX_ROTATION * angle).cos()
    sin = (MAX_ROTATION * angle).sin()
    zero = torch.zeros_like(angle)
    aspect = images.shape[2] / images.shape[3] * (1 + MAX_STRETCH * stretch)
    return torch.stack([cos, sin * aspect, zero, -sin / aspect, cos, zero], 1).unflatten(1, (2, 3))


def compute_confusable_class_loss(logits: Tensor, classifier: Tensor, batch: DeviceBatch) -> Tensor:
    """Return a cross-entropy that penalizes confusable classes more.

    Args:
        logits: N×T×K.
        classifier: The K×D classifier weights. A class's cosine similarity to the target raises its logit.
        batch: Provides the labels.
    """
    classes, mask = get_attention_targets(batch)
    rows = F.normalize(classifier)
    similarities = (rows[classes] @ rows.T).scatter(-1, classes[..., None], 0)
    return compute_class_loss(logits + similarities, classes, mask)
