"""The losses of MARCONet's encoder, and the stage that trains an encoder as a teacher."""

import torch
from torch import Tensor
from torch.nn import functional as F

from train.config import MarconetLossConfig
from train.data.batches import DeviceBatch
from train.models.config import HR_HEIGHT
from train.models.layers import gather_rows
from train.models.marconet.encoder import (
    CELLS_PER_HEIGHT,
    Encoder,
    Encoding,
    compute_cell_centers,
    find_characters,
    locate_cells,
)
from train.models.marconet.model import Marconet
from train.models.marconet.regions import to_corners
from train.stages.losses import compute_class_loss, compute_ctc_loss, compute_giou_loss, compute_weighted_mean
from train.stages.stage import LossTerms
from train.stages.teacher import TeacherStage

CELL_WIDTH = 1 / CELLS_PER_HEIGHT  # in line heights
# How far a predicted peak lies from the character's center: relative to its width, and at most.
JITTER_FRACTION = 1 / 6
MAX_JITTER = 1.5 * CELL_WIDTH
# The sigma of a character's Gaussian in the target heatmap. Those of narrow letters must not merge.
SIGMA_FRACTION = 1 / 7
SIGMA_RANGE = (0.7 * CELL_WIDTH, 1.4 * CELL_WIDTH)
SPACE_LOSS_WEIGHT = 0.5


def sample_center_cells(encoding: Encoding, batch: DeviceBatch) -> Tensor:
    """Return the N×L cell indices of the characters' centers, jittered as predicted peaks would be."""
    x, _, width, _ = batch.boxes.unbind(-1)
    jitter = (2 * torch.rand_like(x) - 1) * (JITTER_FRACTION * width).clamp(max=MAX_JITTER)
    return locate_cells(x + jitter, encoding)


def compute_encoder_losses(
    encoder: Encoder,
    encoding: Encoding,
    cells: Tensor,
    logits: Tensor,
    batch: DeviceBatch,
    config: MarconetLossConfig,
) -> LossTerms:
    """Return the weighted heatmap, class, box and space losses.

    Args:
        encoder: Its classifier is applied to every cell for the CTC loss.
        encoding: Its output for `batch`.
        cells: The N×L cells at which classes, boxes and spaces are supervised.
        logits: The N×L×K class logits at `cells`.
        batch: Provides the targets.
        config: The loss weights.
    """
    mask = batch.character_mask
    x, _, width, _ = batch.boxes[..., None].unbind(-2)
    sigma = (SIGMA_FRACTION * width).clamp(*SIGMA_RANGE)
    gaussians = (-(((compute_cell_centers(encoding.heatmap) - x) / sigma) ** 2) / 2).exp() * mask[..., None]
    space_losses = F.binary_cross_entropy_with_logits(
        encoding.spaces.gather(1, cells), batch.preceded_by_space.float(), reduction="none"
    )
    boxes = gather_rows(encoding.boxes, cells)
    box_losses = F.smooth_l1_loss(boxes * HR_HEIGHT, batch.boxes * HR_HEIGHT, reduction="none")
    if config.classes_by == "centres":
        class_loss = compute_class_loss(logits, batch.classes, mask)
    else:
        # The heatmap's negative class is the CTC blank, which ties each emitted character to a box.
        heatmap = encoding.heatmap[..., None]
        character_scores = encoder.classifier(encoding.cell_features).float().log_softmax(-1)
        character_scores = character_scores + F.logsigmoid(heatmap)
        log_probabilities = torch.cat([character_scores, F.logsigmoid(-heatmap)], -1)
        class_loss = compute_ctc_loss(log_probabilities, batch, blank=character_scores.shape[-1])
    terms = {
        "heat": config.heat * F.binary_cross_entropy_with_logits(encoding.heatmap, gaussians.amax(1)),
        "classes": config.classes * class_loss,
        "boxes": config.boxes * compute_weighted_mean(box_losses, mask[..., None]),
        "spaces": SPACE_LOSS_WEIGHT * compute_weighted_mean(space_losses, mask),
    }
    if config.giou:
        giou_losses = compute_giou_loss(to_corners(boxes), to_corners(batch.boxes))
        terms["giou"] = config.giou * compute_weighted_mean(giou_losses, mask)
    return terms


def downscale_to_lr(images: Tensor, scale: int) -> Tensor:
    """Average-pool HR `images` of one or three channels by `scale`, to three-channel encoder inputs."""
    return F.avg_pool2d(images, scale).expand(-1, 3, -1, -1)


class EncoderTeacherStage(TeacherStage):
    """Trains an encoder on clean lines.

    With `includes_structure`, every second input is a structure mask, so that it can supervise the prior.
    """

    teacher: Encoder

    def __init__(
        self,
        model: Marconet,
        teacher: Encoder,
        student: Encoder | None,
        loss_config: MarconetLossConfig,
        includes_structure: bool,
    ) -> None:
        super().__init__(model, teacher, student)
        self.loss_config = loss_config
        self.includes_structure = includes_structure

    def compute_losses(self, batch: DeviceBatch) -> LossTerms:
        encoding = self.teacher(self._make_inputs(batch))
        cells = sample_center_cells(encoding, batch)
        logits = self.teacher.classify(encoding, cells)
        return compute_encoder_losses(self.teacher, encoding, cells, logits, batch, self.loss_config)

    def recognize(self, batch: DeviceBatch) -> tuple[Tensor, Tensor, Tensor]:
        images = self._make_inputs(batch)
        encoding = self.teacher(images)
        cells, character_mask = find_characters(encoding)
        return images, self.teacher.classify(encoding, cells).argmax(-1), character_mask

    def _make_inputs(self, batch: DeviceBatch) -> Tensor:
        images = downscale_to_lr(batch.hr, self.model.scale)
        if not self.includes_structure:
            return images
        is_odd = torch.arange(len(images), device=images.device)[:, None, None, None] % 2 == 1
        return torch.where(is_odd, downscale_to_lr(batch.structure, self.model.scale), images)
