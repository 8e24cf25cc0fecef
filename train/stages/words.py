"""Training the word models: first a teacher recognizer on HR, then the SR network and its own recognizer."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.data.batches import DeviceBatch
from train.models.config import WORD_LR_SIZE, TattConfig
from train.models.layers import warp_affine
from train.models.words.aligner import Aligner
from train.models.words.model import WordModel, decode_characters
from train.models.words.recognizers import VisionLanguage, WordPrediction
from train.stages.losses import compute_kl_terms, compute_mixed_loss
from train.stages.stage import LossTerms, Objective, TrainingStage, ValidationResult
from train.stages.teacher import TeacherStage
from train.stages.validation import validate_restoration
from train.stages.word_losses import (
    compute_confusable_class_loss,
    compute_gradient_loss,
    compute_label_loss,
    compute_triplex_ssim,
    get_attention_targets,
    sample_deformations,
)

LOSS_SCALE = 100  # the published gradient clipping norm of 0.25 assumes this scale
LEMMA_RECOGNIZER_MULTIPLIER = 0.1  # of the learning rate, since it is only fine-tuned
# The published loss weights, relative to 1 for the pixel MSE.
TSSIM_WEIGHT = 0.1
GRADIENT_WEIGHT = 1e-4
LEMMA_CLASS_WEIGHT = 0.01
ATTENTION_WEIGHT = 10
LEGIBILITY_WEIGHT = 0.0005
LEMMA_TEXT_FOCUS_FACTOR = 0.5  # LEMMA's multiplier of TBSRN's attention and legibility weights


class WordTeacherStage(TeacherStage):
    """Trains a word recognizer on HR images."""

    def compute_losses(self, batch: DeviceBatch) -> LossTerms:
        return {"classes": compute_label_loss(self.teacher(batch.hr), batch)}

    def recognize(self, batch: DeviceBatch) -> tuple[Tensor, Tensor, Tensor]:
        characters = decode_characters(self.teacher(batch.hr))
        return batch.hr, characters.classes, characters.present


class WordRestorationStage(TrainingStage):
    """Each step trains the model's recognizer, if it has one, and then the SR network.

    Args:
        model: The model to train.
        teacher: The frozen HR recognizer, or None for TSRN.
        use_mixed_loss: Whether the recognizer trains on NCAP's mixed loss.
        has_pairs: Whether the data includes real LR/HR pairs, for which word models train an aligner.
    """

    model: WordModel

    def __init__(
        self, model: WordModel, teacher: nn.Module | None, use_mixed_loss: bool, has_pairs: bool
    ) -> None:
        super().__init__(model, teacher)
        self.use_mixed_loss = use_mixed_loss
        self.aligner = Aligner(WORD_LR_SIZE) if has_pairs and model.capabilities.unit == "words" else None
        self.is_tatt = isinstance(model.config, TattConfig)

    def get_objectives(self) -> list[Objective]:
        recognizer = self.model.recognizer
        sr_modules = [module for module in self.model.children() if module is not recognizer]
        if self.aligner is not None:
            sr_modules.append(self.aligner)
        sr_objective = Objective(self._compute_image_losses, [(module, 1) for module in sr_modules])
        if recognizer is None:
            return [sr_objective]
        multiplier = 1 if self.is_tatt else LEMMA_RECOGNIZER_MULTIPLIER
        return [Objective(self._compute_recognition_losses, [(recognizer, multiplier)]), sr_objective]

    def validate(self, batches: Iterable[DeviceBatch]) -> ValidationResult:
        return validate_restoration(self.model, self.model, batches)

    def _compute_recognition_losses(
        self, batch: DeviceBatch, *_: object
    ) -> tuple[LossTerms, tuple[WordPrediction, WordPrediction]]:
        assert self.model.recognizer is not None
        assert self.teacher is not None
        prediction = self.model.recognizer(batch.lr)
        teacher_prediction = self.teacher(batch.hr)
        if self.use_mixed_loss:
            mask = (
                torch.ones_like(prediction.character_mask)
                if self.is_tatt
                else get_attention_targets(batch)[1]
            )
            # The label loss is a sum over the heads, and the divergence a mean.
            head_count = len(prediction.stack_logits())
            label_loss = compute_label_loss(prediction, batch) / head_count
            loss = head_count * compute_mixed_loss(
                label_loss, prediction.stack_logits(), teacher_prediction.stack_logits(), mask
            )
        elif self.is_tatt:
            loss = F.l1_loss(prediction.logits.softmax(-1), teacher_prediction.logits.softmax(-1))
            loss = loss + compute_kl_terms(prediction.logits, teacher_prediction.logits).mean()
        else:
            loss = compute_label_loss(prediction, batch)
        weight = LOSS_SCALE * (1 if self.is_tatt else LEMMA_CLASS_WEIGHT)
        return {"classes": weight * loss}, (prediction.detach(), teacher_prediction)

    def _compute_image_losses(
        self, batch: DeviceBatch, _: Tensor, predictions: tuple[WordPrediction, WordPrediction] | None
    ) -> tuple[LossTerms, None]:
        prediction, teacher_prediction = predictions or (None, None)
        lr = batch.lr if self.aligner is None else self.aligner(batch.lr)
        target = self.model.append_mask_channel(batch.hr)
        image = self.model.restore(lr, prediction)
        terms = {}
        if self.is_tatt:
            deformations = sample_deformations(lr)
            deformed_output = warp_affine(image, deformations)
            target = warp_affine(target, deformations)
            image = self.model.restore(warp_affine(lr, deformations), prediction)
            terms["tssim"] = TSSIM_WEIGHT * (1 - compute_triplex_ssim(image, deformed_output, target))
        terms["pixels"] = F.mse_loss(image, target)
        if isinstance(self.teacher, VisionLanguage):
            factor = 1 if prediction is None else LEMMA_TEXT_FOCUS_FACTOR
            sr_prediction = self.teacher(image[:, :3])
            teacher_prediction = teacher_prediction or self.teacher(batch.hr)
            assert teacher_prediction.attention is not None
            attention_loss = F.l1_loss(sr_prediction.attention, teacher_prediction.attention)
            terms["attention"] = factor * ATTENTION_WEIGHT * attention_loss
            legibility_loss = compute_confusable_class_loss(
                sr_prediction.vision_logits, self.teacher.vision_classifier.weight, batch
            )
            terms["legibility"] = factor * LEGIBILITY_WEIGHT * legibility_loss
        else:
            terms["gradients"] = GRADIENT_WEIGHT * compute_gradient_loss(image, target)
        return {name: LOSS_SCALE * term for name, term in terms.items()}, None
