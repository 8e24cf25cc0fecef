"""Creating the model that a run starts from."""

from pathlib import Path
from typing import NamedTuple

from degradations.common.errors import InputError
from degradations.common.filesystem import hash_file
from synth.shards import PairSet
from train.common.word_crops import ASPECT_SAMPLE_COUNT, check_word_aspect_ratio
from train.models.metadata import ModelMetadata
from train.models.model import Model
from train.models.registry import build_model
from train.models.serialization import load_model
from train.stages.registry import get_training_spec
from train.stages.sequence import RunInputs


class InitialModel(NamedTuple):
    """The model of `--init`."""

    model: Model
    metadata: ModelMetadata
    path: Path
    file_hash: str  # SHA-256; a resumed run must have the same one

    @classmethod
    def load(cls, path: Path) -> "InitialModel":
        """Load the model file at `path`, or raise `InputError` as `load_model` does."""
        model, metadata = load_model(path)
        return cls(model, metadata, path, hash_file(path))


def create_initial_model(inputs: RunInputs) -> Model:
    """Return a model for the data's alphabet, with the weights of `inputs.base_model` if there is one.

    The rows of classes that the base model lacks keep their random initialization.

    Raises:
        InputError: The architecture cannot train on the data, or exceeds the parameter limit.
    """
    _check_pair_datasets(inputs)
    config = inputs.config.model
    base_model = inputs.base_model
    model = build_model(config, get_training_spec(config).build_alphabet(inputs))
    if base_model:
        weights = model.state_dict()
        for name, value in base_model.state_dict().items():
            weights[name][tuple(map(slice, value.shape))] = value
    return model


def _check_pair_datasets(inputs: RunInputs) -> None:
    config = inputs.config.model
    for source in inputs.sources:
        dataset = source.dataset
        if not isinstance(dataset, PairSet):
            continue
        if config.capabilities.needs_boxes:
            raise InputError(
                f"{dataset.path} holds LR/HR pairs, without the boxes and structure masks that architecture "
                f"{config.name} requires. Use shards from `synthgen render`, or another preset."
            )
        if config.capabilities.unit == "words":
            indices = range(0, len(dataset), len(dataset) // ASPECT_SAMPLE_COUNT + 1)
            check_word_aspect_ratio(dataset.path, [dataset[index].hr for index in indices])
