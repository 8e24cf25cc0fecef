"""Training the router: all of it, or only the class of one script."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from degradations.images.grids import make_image_grid
from train.common.tensors import to_uint8_images
from train.data.recognition import RecognitionBatch
from train.models.guided.model import Guided
from train.models.guided.router import EMBEDDING_SIZE, REPLAY_SIZE, Router
from train.models.scripts import NO_TEXT, UPSIDE_DOWN, classify_text
from train.stages.head import GRID_LINE_COUNT
from train.stages.stage import LossTerms, Objective, TrainingStage, ValidationResult

ROTATION_PROBABILITY = 0.15
IGNORED_LABEL = -100  # torch's default `ignore_index`
LABEL_SMOOTHING = 0.005  # bounds the logits, so that a page's prior can overrule one short line
# While one class is trained, the stored embeddings of the others are jittered by this much, and count this
# many times as much as the new lines, since a false alarm would harm a script that worked before.
REPLAY_DEVIATION = 0.3
REPLAY_WEIGHT = 8


class RouterStage(TrainingStage):
    """Trains the whole router to name each crop's script, or `NO_TEXT` or `UPSIDE_DOWN`."""

    model: Guided

    def __init__(self, model: Guided) -> None:
        super().__init__(model, None)
        self.class_indices = {name: index for index, name in enumerate(model.config.router_classes)}

    @property
    def router(self) -> Router:
        """The model's router."""
        assert self.model.recognizer.router is not None
        return self.model.recognizer.router

    def get_objectives(self) -> list[Objective]:
        return [Objective(self._compute_losses, [(self.router, 1)])]

    def validate(self, batches: Iterable[RecognitionBatch]) -> ValidationResult:
        is_correct = []
        images = []
        for batch in batches:
            logits = self._classify(self.router.embed(self.model.recognizer.trunk(batch.lr)))
            is_correct += (logits.argmax(1) == self._get_labels(batch)).tolist()
            images += list(to_uint8_images(batch.lr[:GRID_LINE_COUNT]))
        accuracy = float(np.mean(is_correct))
        grid = make_image_grid([[image] for image in images[:GRID_LINE_COUNT]])
        return ValidationResult({"routing_accuracy": accuracy}, grid, 1 - accuracy)

    def _classify(self, embeddings: Tensor) -> Tensor:
        return self.router.classifier(embeddings).float()

    def _get_labels(self, batch: RecognitionBatch) -> Tensor:
        labels = [self.class_indices.get(classify_text(text), IGNORED_LABEL) for text in batch.texts]
        return torch.tensor(labels, device=batch.lr.device)

    def _compute_losses(self, batch: RecognitionBatch, *_: object) -> tuple[LossTerms, None]:
        labels = self._get_labels(batch)
        is_rotated = torch.rand(len(labels), device=labels.device) < ROTATION_PROBABILITY
        lr = torch.where(is_rotated[:, None, None, None], _rotate_lines(batch), batch.lr)
        has_text = labels != self.class_indices[NO_TEXT]
        labels = torch.where(is_rotated & has_text, self.class_indices[UPSIDE_DOWN], labels)
        with torch.no_grad():
            features = self.model.recognizer.trunk(lr)
        embeddings = self.router.embed(features)
        self._store_embeddings(embeddings.detach(), labels)
        return {"script": self._compute_loss(embeddings, labels)}, None

    def _compute_loss(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        losses = F.cross_entropy(
            self._classify(embeddings), labels, reduction="none", label_smoothing=LABEL_SMOOTHING
        )
        return losses.mean()

    def _store_embeddings(self, embeddings: Tensor, labels: Tensor) -> None:
        """Overwrite random entries of the replay buffer, which thus ends with recent embeddings."""
        is_stored = (labels != IGNORED_LABEL) & embeddings.isfinite().all(1)
        indices = torch.randint(REPLAY_SIZE, labels.shape, device=labels.device)
        self.router.replay[labels[is_stored], indices[is_stored]] = embeddings[is_stored].float()


class RouterClassStage(RouterStage):
    """Trains only the classifier row of `script`, against the stored embeddings of the other classes."""

    def __init__(self, model: Guided, script: str) -> None:
        super().__init__(model)
        self.class_index = self.class_indices[script]
        self.row = nn.Linear(EMBEDDING_SIZE, 1)
        with torch.no_grad():
            self.row.weight.copy_(self.router.classifier.weight[self.class_index])
            self.row.bias.copy_(self.router.classifier.bias[self.class_index])

    def get_objectives(self) -> list[Objective]:
        return [Objective(self._compute_losses, [(self.row, 1)])]

    @torch.no_grad()
    def finalize(self) -> None:
        self.router.classifier.weight[self.class_index] = self.row.weight[0]
        self.router.classifier.bias[self.class_index] = self.row.bias[0]

    def _classify(self, embeddings: Tensor) -> Tensor:
        logits = super()._classify(embeddings)
        is_trained = torch.arange(logits.shape[1], device=logits.device) == self.class_index
        return torch.where(is_trained, self.row(embeddings).float(), logits)

    def _compute_loss(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        replay = self.router.replay.flatten(0, 1)
        replay_labels = torch.arange(len(replay), device=replay.device) // REPLAY_SIZE
        replay = F.layer_norm(replay + REPLAY_DEVIATION * torch.randn_like(replay), (EMBEDDING_SIZE,))
        replay_loss = super()._compute_loss(replay, replay_labels)
        return super()._compute_loss(embeddings, labels) + REPLAY_WEIGHT * replay_loss

    def _store_embeddings(self, embeddings: Tensor, labels: Tensor) -> None:
        super()._store_embeddings(embeddings, torch.where(labels == self.class_index, labels, IGNORED_LABEL))


def _rotate_lines(batch: RecognitionBatch) -> Tensor:
    """Rotate each line by 180 degrees within its own width, so that the padding stays on the right."""
    columns = torch.arange(batch.lr.shape[3], device=batch.lr.device)
    source_columns = (batch.widths[:, None, None, None] - 1 - columns).clamp(min=0)
    return batch.lr.flip(2).gather(3, source_columns.expand_as(batch.lr))
