"""The base of the stages that train a teacher recognizer on HR images."""

from collections.abc import Iterable

from torch import Tensor, nn

from train.data.batches import DeviceBatch
from train.models.model import Model
from train.stages.stage import LossTerms, Objective, TrainingStage, ValidationResult
from train.stages.validation import validate_recognition


class TeacherStage(TrainingStage):
    """Trains `teacher`, and finally copies its weights to `student`, the model's own recognizer, if given."""

    teacher: nn.Module

    def __init__(self, model: Model, teacher: nn.Module, student: nn.Module | None) -> None:
        super().__init__(model, teacher)
        self.students = [] if student is None else [student]  # a list keeps it out of the state dict

    def compute_losses(self, batch: DeviceBatch) -> LossTerms:
        """Return the teacher's losses against the labels of `batch`."""
        raise NotImplementedError

    def recognize(self, batch: DeviceBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Return the teacher's input images, its N×T predicted classes, and their N×T character mask."""
        raise NotImplementedError

    def get_objectives(self) -> list[Objective]:
        return [Objective(lambda batch, *_: (self.compute_losses(batch), None), [(self.teacher, 1)])]

    def validate(self, batches: Iterable[DeviceBatch]) -> ValidationResult:
        return validate_recognition(self.model.alphabet, self.recognize, batches)

    def finalize(self) -> None:
        for student in self.students:
            student.load_state_dict(self.teacher.state_dict())
