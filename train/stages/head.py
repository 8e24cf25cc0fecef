"""Training the head of one script on the frozen trunk."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor
from torch.nn import functional as F

from degradations.images.grids import make_image_grid
from train.common.metrics import compute_character_accuracy
from train.common.tensors import to_uint8_images
from train.data.recognition import RecognitionBatch
from train.decoding import calibrate_posteriors, decode_line
from train.models.alphabet import remove_spaces
from train.models.guided.model import CANDIDATES_PER_STEP, Guided, to_padded_tensor
from train.models.guided.recognizer import Head
from train.stages.stage import LossTerms, Objective, TrainingStage, ValidationResult

# New classes need larger steps than the pretrained encoder. This multiplies the relative learning rate.
CLASSIFIER_MULTIPLIER = 4
# A new letter's row starts as this multiple of its base letter's, or else near the mean row.
BASE_LETTER_SCALE = 0.8
NEW_ROW_DEVIATION = 0.02
# The logits are divided by the lowest of these temperatures at which at most `MAX_CONFIDENT_ERROR_RATE` of
# the validation characters with at least `HIGH_CONFIDENCE` are wrong.
TEMPERATURES = (1.0, 1.1, 1.2, 1.35, 1.5)
HIGH_CONFIDENCE = 0.9
MAX_CONFIDENT_ERROR_RATE = 0.003
GRID_LINE_COUNT = 8


class _Prediction(NamedTuple):
    text: str  # without spaces
    confidences: np.ndarray


class HeadStage(TrainingStage):
    """Trains the head `head_name` with the CTC loss, and then calibrates it by temperature scaling.

    The head is initialized from `source_head` here, also on resume, because the optimizer's relative learning
    rates derive from the initial weights.
    """

    model: Guided

    def __init__(self, model: Guided, head_name: str, source_head: Head) -> None:
        super().__init__(model, None)
        self.head_name = head_name
        _initialize_head(self.head, source_head)
        self.temperature = 1.0

    @property
    def head(self) -> Head:
        """The head that is trained."""
        return self.model.recognizer.get_head(self.head_name)

    def get_objectives(self) -> list[Objective]:
        modules = [(self.head.encoder, 1.0), (self.head.classifier, CLASSIFIER_MULTIPLIER)]
        return [Objective(self._compute_losses, modules)]

    def validate(self, batches: Iterable[RecognitionBatch]) -> ValidationResult:
        labels = []
        logits = []
        images = []
        for batch in batches:
            labels += [remove_spaces(text)[0] for text in batch.texts]
            logits += list(self.model.recognizer(batch.lr, self.head_name))
            images += list(to_uint8_images(batch.lr[:GRID_LINE_COUNT]))
        for temperature in TEMPERATURES:
            predictions = [self._decode(line_logits, temperature) for line_logits in logits]
            if (error_rate := _compute_confident_error_rate(predictions, labels)) <= MAX_CONFIDENT_ERROR_RATE:
                break
        self.temperature = temperature
        texts = [prediction.text for prediction in predictions]
        accuracy = float(np.mean(list(map(compute_character_accuracy, texts, labels))))
        metrics = {"accuracy": accuracy, "temperature": self.temperature, "confident_error_rate": error_rate}
        return ValidationResult(
            metrics, make_image_grid([[image] for image in images[:GRID_LINE_COUNT]]), 1 - accuracy
        )

    @torch.no_grad()
    def finalize(self) -> None:
        for parameter in self.head.classifier.parameters():
            parameter.div_(self.temperature)

    def _compute_losses(self, batch: RecognitionBatch, *_: object) -> tuple[LossTerms, None]:
        with torch.no_grad():
            features = self.model.recognizer.trunk(batch.lr)
        rows = [np.array(self.head.alphabet.encode(text), np.int64) for text in batch.texts]
        is_encodable = torch.tensor([bool(row.all()) for row in rows], device=features.device)
        lengths = torch.tensor(list(map(len, rows)))
        loss = compute_ctc_loss(
            self.head(features), to_padded_tensor(rows, features.device), lengths, is_encodable
        )
        return {"classes": loss}, None

    def _decode(self, logits: Tensor, temperature: float) -> _Prediction:
        top = (logits / temperature).softmax(1).topk(CANDIDATES_PER_STEP)
        transcription = decode_line(top.values.cpu().numpy(), top.indices.cpu().numpy(), self.head.alphabet)
        text = self.head.alphabet.decode(transcription.classes[:, 0])
        return _Prediction(text, calibrate_posteriors(transcription.probabilities[:, 0]))


def compute_ctc_loss(logits: Tensor, targets: Tensor, lengths: Tensor, mask: Tensor) -> Tensor:
    """Return the mean CTC loss per target character.

    Args:
        logits: N×steps×classes.
        targets: N×length classes, padded.
        lengths: The length of each target.
        mask: Whether each line counts.
    """
    step_counts = torch.full_like(lengths, logits.shape[1])
    log_probabilities = logits.log_softmax(-1).transpose(0, 1)
    losses = F.ctc_loss(
        log_probabilities, targets, step_counts, lengths, reduction="none", zero_infinity=True
    )
    return (losses * mask).sum() / (lengths.to(mask.device) * mask).sum().clamp(min=1)


@torch.no_grad()
def _initialize_head(head: Head, source: Head) -> None:
    """Copy the encoder of `source` into `head`, and the classifier rows of the characters that it knows."""
    head.encoder.load_state_dict(source.encoder.state_dict())
    source_rows = torch.column_stack([source.classifier.weight, source.classifier.bias])
    rows = source_rows[1:].mean(0) + NEW_ROW_DEVIATION * torch.randn(
        head.alphabet.class_count, source_rows.shape[1]
    )
    rows[0] = source_rows[0]
    for index, character in enumerate(head.alphabet.characters, 1):
        own_class, base_class = source.alphabet.encode(
            [character, unicodedata.normalize("NFD", character)[0]]
        )
        if own_class:
            rows[index] = source_rows[own_class]
        elif base_class:
            rows[index] = BASE_LETTER_SCALE * source_rows[base_class]
    head.classifier.weight.copy_(rows[:, :-1])
    head.classifier.bias.copy_(rows[:, -1])


def _compute_confident_error_rate(predictions: Sequence[_Prediction], labels: Sequence[str]) -> float:
    """Return the fraction of the characters with at least `HIGH_CONFIDENCE` that are wrong."""
    confident_count = 0
    error_count = 0
    for prediction, label in zip(predictions, labels, strict=True):
        is_confident = prediction.confidences >= HIGH_CONFIDENCE
        edits = Levenshtein.editops(prediction.text, label)
        confident_count += int(is_confident.sum())
        error_count += int(is_confident[[edit.src_pos for edit in edits if edit.tag != "insert"]].sum())
    return error_count / max(confident_count, 1)
