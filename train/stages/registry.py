"""How each architecture is trained. Its network class is in `train.models.registry`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from synth.shards import ShardSet
from train.common.ocr import get_known_characters
from train.data.codebook_initialization import initialize_codebook
from train.models.alphabet import UNKNOWN_CHARACTER, Alphabet, keep_letters_and_digits
from train.models.config import (
    EsrganConfig,
    GuidedConfig,
    LemmaConfig,
    MarconetConfig,
    ModelConfig,
    SrcnnConfig,
    TattConfig,
    TattLinesConfig,
    TbsrnConfig,
    TsrnConfig,
    TsrnLinesConfig,
)
from train.models.guided.model import Guided
from train.models.marconet.model import Marconet
from train.stages.script_planning import initialize_new_script
from train.stages.sequence import (
    RunInputs,
    StageFactories,
    get_guided_stages,
    get_marconet_stages,
    get_pixel_stages,
    get_word_stages,
)


class TrainingSpec(NamedTuple):
    """The architecture-specific parts of a training run.

    Attributes:
        get_stages: Returns the stage factories for a model and the run's inputs.
        build_alphabet: Returns the model's alphabet, which starts with that of the base model.
        initialize_weights: Sets the weights that are not random, once, before the first step.
    """

    get_stages: Callable[[Any, RunInputs], StageFactories]
    build_alphabet: Callable[[RunInputs], Alphabet] = lambda *_: Alphabet("")
    initialize_weights: Callable[[Any, RunInputs], None] = lambda *_: None


def _extend_base_alphabet(inputs: RunInputs, characters: str) -> Alphabet:
    return (inputs.base_model.alphabet if inputs.base_model else Alphabet("")).extend(characters)


def _build_full_alphabet(inputs: RunInputs) -> Alphabet:
    return _extend_base_alphabet(inputs, inputs.characters.replace(UNKNOWN_CHARACTER, ""))


def _build_alphanumeric_alphabet(inputs: RunInputs) -> Alphabet:
    return _extend_base_alphabet(inputs, keep_letters_and_digits(" ".join(inputs.characters)))


def _build_guided_alphabet(inputs: RunInputs) -> Alphabet:
    if inputs.base_model is None:
        return Alphabet(get_known_characters())
    assert isinstance(inputs.config.model, GuidedConfig)
    return _extend_base_alphabet(inputs, "".join(inputs.config.model.heads.values()))


def _initialize_marconet(model: Marconet, inputs: RunInputs) -> None:
    initialize_codebook(model, inputs.sources, inputs.base_model)


def _initialize_guided(model: Guided, inputs: RunInputs) -> None:
    from train.models.guided.pretrained import load_pretrained  # slow to import

    if inputs.base_model is None:
        load_pretrained(model.recognizer)
    elif inputs.config.head:
        assert isinstance(inputs.base_model, Guided)
        datasets = [source.dataset for source in inputs.sources if isinstance(source.dataset, ShardSet)]
        initialize_new_script(model, inputs.base_model, datasets)
    elif model.config != inputs.base_model.config and inputs.config.half_generator:
        for half, full in zip(*map(model.generator.get_networks, (True, False)), strict=True):
            half.load_state_dict(full.state_dict())


TRAINING_SPECS: dict[type, TrainingSpec] = {
    MarconetConfig: TrainingSpec(get_marconet_stages, _build_full_alphabet, _initialize_marconet),
    GuidedConfig: TrainingSpec(get_guided_stages, _build_guided_alphabet, _initialize_guided),
    SrcnnConfig: TrainingSpec(get_pixel_stages),
    EsrganConfig: TrainingSpec(get_pixel_stages),
    TsrnLinesConfig: TrainingSpec(get_word_stages, _build_full_alphabet),
    TattLinesConfig: TrainingSpec(get_word_stages, _build_full_alphabet),
    TbsrnConfig: TrainingSpec(get_word_stages, _build_full_alphabet),
    TsrnConfig: TrainingSpec(get_word_stages, _build_alphanumeric_alphabet),
    TattConfig: TrainingSpec(get_word_stages, _build_alphanumeric_alphabet),
    LemmaConfig: TrainingSpec(get_word_stages, _build_alphanumeric_alphabet),
}


def get_training_spec(config: ModelConfig) -> TrainingSpec:
    """Return the entry of `TRAINING_SPECS` for the architecture of `config`."""
    return TRAINING_SPECS[type(config)]
