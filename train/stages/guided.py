"""Training `guided`: fine-tuning its recognizer, and training its generator on simulated transcriptions."""

from collections.abc import Iterable
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from train.data.batches import DeviceBatch
from train.decoding import Transcription
from train.guidance.conditioning import GlyphConditioning, build_conditioning
from train.guidance.simulated_errors import ErrorSimulator
from train.models.guided.color import apply_band_pass
from train.models.guided.generator import GeneratorOutput
from train.models.guided.model import Guided, move_conditioning, to_padded_tensor
from train.models.guided.prior import PRIOR_SCALE
from train.models.guided.recognizer import Recognizer
from train.models.layers import gather_rows, standardize_images
from train.stages.head import compute_ctc_loss
from train.stages.losses import compute_mixed_loss, compute_pixel_loss, compute_weighted_mean
from train.stages.stage import LossTerms, Objective, TrainingStage, ValidationResult
from train.stages.validation import validate_recognition, validate_restoration

# The fraction of fine-tuning's weight change that is kept. With all of it, the recognizer loses much of its
# accuracy on real images.
WEIGHT_INTERPOLATION = 0.6
# The weights of the generator's losses, relative to the pixels' L1 loss.
MSE_WEIGHT = 0.5
BOX_WEIGHT = 3
STRUCTURE_WEIGHT = 0.5
POLARITY_WEIGHT = 0.1
VERIFICATION_WEIGHT = 0.1
CONTRAST_OFFSET = 0.1  # pixel errors are divided by a line's contrast plus this
BOX_BETA = 0.01  # line heights within which the box loss is quadratic
INITIAL_TEACHER_FORCING = 0.7  # so that the prior is useful before the locator is trained


class GuidedRecognizerStage(TrainingStage):
    """Fine-tunes one head's encoder on LR, and the trunk too if nothing else depends on it.

    Args:
        model: The model to fine-tune.
        head_name: The head of the data's script.
        use_mixed_loss: Whether to use NCAP's loss, whose teacher is the initial recognizer on HR.
    """

    model: Guided
    teacher: Recognizer
    head_classes: Tensor

    def __init__(self, model: Guided, head_name: str, use_mixed_loss: bool) -> None:
        super().__init__(model, deepcopy(model.recognizer))
        self.head_name = head_name
        self.use_mixed_loss = use_mixed_loss
        (self.space_class,) = model.alphabet.encode(" ")
        head_alphabet = model.recognizer.get_head(head_name).alphabet
        head_classes = torch.tensor([0, *head_alphabet.encode(model.alphabet.characters)])
        self.register_buffer("head_classes", head_classes, persistent=False)

    def get_objectives(self) -> list[Objective]:
        recognizer = self.model.recognizer
        modules: list[torch.nn.Module] = [recognizer.get_head(self.head_name).encoder]
        if len(recognizer.heads) == 1 and recognizer.router is None:
            modules.insert(0, recognizer.trunk)
        return [Objective(self._compute_losses, [(module, 1) for module in modules])]

    def validate(self, batches: Iterable[DeviceBatch]) -> ValidationResult:
        return validate_recognition(self.model.alphabet, self._recognize, batches)

    @torch.no_grad()
    def finalize(self) -> None:
        for tuned, initial in zip(self.model.recognizer.parameters(), self.teacher.parameters(), strict=True):
            tuned.lerp_(initial, 1 - WEIGHT_INTERPOLATION)

    def _compute_losses(self, batch: DeviceBatch, *_: object) -> tuple[LossTerms, None]:
        logits = self.model.recognizer(batch.lr, self.head_name)
        targets, lengths = self._insert_spaces(batch)
        is_encodable = ((self.head_classes[batch.classes] > 0) == batch.character_mask).all(1)
        loss = compute_ctc_loss(logits, self.head_classes[targets], lengths, batch.is_labeled & is_encodable)
        if self.use_mixed_loss:
            teacher_logits = self.teacher(F.avg_pool2d(batch.hr, 2), self.head_name)
            loss = compute_mixed_loss(loss, logits, teacher_logits, torch.ones_like(logits[..., 0]))
        return {"classes": loss}, None

    def _insert_spaces(self, batch: DeviceBatch) -> tuple[Tensor, Tensor]:
        """Return the labels with a class for each space between characters, and their lengths."""
        has_space = F.pad(batch.preceded_by_space[:, 1:], (1, 0)) & batch.character_mask
        mask = torch.stack([has_space, batch.character_mask], -1).flatten(1)
        classes = torch.stack([torch.full_like(batch.classes, self.space_class), batch.classes], -1).flatten(
            1
        )
        return classes.gather(1, (~mask).argsort(dim=1, stable=True)), mask.sum(1)

    def _recognize(self, batch: DeviceBatch) -> tuple[Tensor, Tensor, Tensor]:
        features = self.model.recognizer.trunk(batch.lr)
        classes = self.model.classify(features, self.head_name).candidates[..., 0]
        starts_run = classes != F.pad(classes[:, :-1], (1, 0))
        return batch.lr, classes, starts_run & (classes != 0) & (classes != self.space_class)


class GeneratorStage(TrainingStage):
    """Trains the generator on labels with simulated errors, so that any head or a user's text can guide it.

    Args:
        model: The model to train.
        characters: The characters of the data, among which errors are simulated.
        has_pairs: Whether the data includes LR/HR pairs. They have no boxes, so the locator is then frozen,
            and the recognizer transcribes their HR images.
        is_fine_tuning: Whether the locator is trained already.
        is_half_only: Whether to train only the half-resolution networks. Otherwise they are trained with the
            others, so that a fine-tuned model draws small print in the same way.
    """

    model: Guided

    def __init__(
        self,
        model: Guided,
        characters: str,
        has_pairs: bool,
        is_fine_tuning: bool,
        is_half_only: bool = False,
    ) -> None:
        super().__init__(model, None)
        self.trains_locator = not (has_pairs or is_half_only)
        self.half_flags = [is_half_only]  # the `is_half` of each resolution that is trained
        if model.config.has_half_generator and not is_half_only:
            self.half_flags.append(True)
        self.initial_teacher_forcing = 0 if is_fine_tuning else INITIAL_TEACHER_FORCING
        self.error_simulator = ErrorSimulator(characters, model.alphabet)
        self.glyph_table = model.get_glyph_table()

    def get_objectives(self) -> list[Objective]:
        generator = self.model.generator
        modules: list[torch.nn.Module] = [generator.locator] if self.trains_locator else []
        for is_half in self.half_flags:
            modules += generator.get_networks(is_half)
        return [Objective(self._compute_losses, [(module, 1) for module in modules])]

    def validate(self, batches: Iterable[DeviceBatch]) -> ValidationResult:
        return validate_restoration(self.model, partial(self.model, is_half=self.half_flags[0]), batches)

    def _compute_losses(self, batch: DeviceBatch, curriculum: Tensor, _: None) -> tuple[LossTerms, None]:
        device = batch.lr.device
        transcriptions, kept_indices = self._get_transcriptions(batch)
        conditioning = move_conditioning(
            build_conditioning(transcriptions, self.model.alphabet, self.glyph_table), device
        )
        indices = to_padded_tensor(kept_indices, device)
        boxes = gather_rows(batch.boxes, indices)
        first_candidates = to_padded_tensor([line.classes[:, 0] for line in transcriptions], device)
        is_correct = first_candidates == batch.classes.gather(1, indices)
        forcing_weight = self.initial_teacher_forcing * (1 - curriculum) * batch.has_boxes[:, None, None]
        losses: LossTerms = {}
        for is_half in self.half_flags:
            output = self.model.generator(batch.lr, conditioning, (boxes, forcing_weight), is_half)
            terms = _compute_generator_losses(output, batch, conditioning, boxes, is_correct)
            losses |= {f"half_{name}" if is_half else name: term for name, term in terms.items()}
        return losses, None

    def _get_transcriptions(self, batch: DeviceBatch) -> tuple[list[Transcription], list[np.ndarray]]:
        """Return each line's transcription, and for each of its characters the index in the label."""
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        classes = batch.classes.cpu().numpy()
        boxes = batch.boxes.cpu().numpy()
        transcriptions = []
        kept_indices = []
        for row, (length, has_boxes) in enumerate(
            zip(batch.lengths.tolist(), batch.has_boxes.tolist(), strict=True)
        ):
            if has_boxes:
                transcription, indices = self.error_simulator.simulate(
                    classes[row, :length], boxes[row, :length], rng
                )
            else:
                with torch.no_grad():
                    (transcription,) = self.model.transcribe(F.avg_pool2d(batch.hr[row : row + 1], 2))
                indices = np.zeros(len(transcription.positions), int)
            transcriptions.append(transcription)
            kept_indices.append(indices)
        return transcriptions, kept_indices


def _compute_generator_losses(
    output: GeneratorOutput,
    batch: DeviceBatch,
    conditioning: GlyphConditioning[Tensor],
    boxes: Tensor,
    is_correct: Tensor,
) -> LossTerms:
    """Compare `output` with `batch` at its own resolution. `boxes` and `is_correct` follow `conditioning`."""
    reduction = batch.hr.shape[2] // output.image.shape[2]
    hr = F.avg_pool2d(batch.hr, reduction)
    pixel_error = (output.image - hr) / (standardize_images(batch.lr)[1] + CONTRAST_OFFSET)
    box_error = F.smooth_l1_loss(output.boxes, boxes, reduction="none", beta=BOX_BETA)
    structure = F.avg_pool2d(batch.structure, batch.hr.shape[2] // output.structure.shape[2])
    strokes = apply_band_pass(F.avg_pool2d(structure, PRIOR_SCALE))
    is_positive = (strokes * apply_band_pass(output.initial_channel)).sum((1, 2, 3)) > 0
    has_boxes = batch.has_boxes[:, None]
    structure_mask = output.coverage * has_boxes[..., None, None]
    verified_mask = (conditioning.confidence > 0) & has_boxes
    return {
        "pixels": compute_pixel_loss(pixel_error, batch.valid_columns[..., ::reduction], 1, MSE_WEIGHT),
        "boxes": BOX_WEIGHT * compute_weighted_mean(box_error, (conditioning.mask * has_boxes)[..., None]),
        "structure": STRUCTURE_WEIGHT * _compute_bce(output.structure, structure, structure_mask),
        "polarity": POLARITY_WEIGHT * _compute_bce(output.polarity, is_positive, batch.has_boxes),
        "verification": VERIFICATION_WEIGHT * _compute_bce(output.verification, is_correct, verified_mask),
    }


def _compute_bce(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    losses = F.binary_cross_entropy_with_logits(logits, targets.float(), reduction="none")
    return compute_weighted_mean(losses, weights)
