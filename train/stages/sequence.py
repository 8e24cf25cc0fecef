"""The sequence of training stages of each architecture. Stages whose result is unused are omitted."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import NamedTuple

from degradations.common.errors import InputError
from synth.shards import PairSet
from train.config import MarconetLossConfig, PixelLossConfig, StageConfig, TrainConfig
from train.data.sources import DataSource
from train.models.config import GENERAL_HEAD, TbsrnConfig
from train.models.guided.model import Guided
from train.models.marconet.model import Marconet
from train.models.model import Model
from train.models.scripts import find_main_script, get_script_name
from train.models.words.model import WordModel
from train.models.words.recognizers import VisionLanguage
from train.stages.encoder import EncoderTeacherStage
from train.stages.guided import GeneratorStage, GuidedRecognizerStage
from train.stages.head import HeadStage
from train.stages.marconet import MarconetRestorationStage
from train.stages.perceptual import PerceptualLoss
from train.stages.pixels import PixelStage
from train.stages.prior import PriorStage
from train.stages.router import RouterClassStage, RouterStage
from train.stages.script_planning import count_characters
from train.stages.stage import TrainingStage
from train.stages.words import WordRestorationStage, WordTeacherStage

# In execution order, keyed by the `TrainConfig` field that configures each stage.
StageFactories = dict[str, Callable[[], TrainingStage]]


class RunInputs(NamedTuple):
    """The inputs of a training run."""

    config: TrainConfig
    sources: Sequence[DataSource]
    base_model: Model | None  # the model of --init

    @property
    def characters(self) -> str:
        """The characters of all datasets, concatenated. One that several datasets contain is repeated."""
        return "".join(character for source in self.sources for character in source.dataset.characters)

    @property
    def pair_dataset_paths(self) -> list[Path]:
        """The paths of the datasets that hold LR/HR pairs."""
        return [source.dataset.path for source in self.sources if isinstance(source.dataset, PairSet)]


class PlannedStage(NamedTuple):
    """A stage of the run. Its networks are built only when it starts."""

    name: str
    config: StageConfig
    end_fraction: float  # the fraction of the run that is complete when the stage ends
    build: Callable[[], TrainingStage]


def plan_stages(config: TrainConfig, factories: StageFactories) -> list[PlannedStage]:
    """Assign each stage of `factories` its fraction of the run. The last gets the remainder, if any."""
    stages = []
    end_fraction = 0.0
    for index, (name, build) in enumerate(factories.items(), 1):
        stage_config = getattr(config, name)
        if end_fraction < 1:
            end_fraction = 1 if index == len(factories) else end_fraction + stage_config.share
            stages.append(PlannedStage(name, stage_config, end_fraction, build))
    return stages


def get_guided_stages(model: Guided, inputs: RunInputs) -> StageFactories:
    """Return the `head`, `router` or `half_generator` stages if set, else the recognizer's and generator's.

    Raises:
        InputError: The data includes LR/HR pairs and there is no base model.
    """
    config = inputs.config
    script = find_main_script(count_characters(source.dataset for source in inputs.sources))
    stages: StageFactories = {}
    if config.head:
        base = inputs.base_model
        assert isinstance(base, Guided)
        source_head = base.recognizer.get_head(base.config.find_head(script) or GENERAL_HEAD)
        stages["head"] = partial(HeadStage, model, script, source_head)
    if config.router:
        stages["router"] = (
            partial(RouterClassStage, model, script) if config.head else partial(RouterStage, model)
        )
    if stages:
        return stages
    has_pairs = bool(inputs.pair_dataset_paths)
    is_fine_tuning = inputs.base_model is not None
    if has_pairs and not is_fine_tuning:
        raise InputError(
            f"{inputs.pair_dataset_paths[0]} holds LR/HR pairs, without the boxes that train the locator. "
            "Start from a model with a trained locator: --init bundled."
        )
    create_generator_stage = partial(GeneratorStage, model, inputs.characters, has_pairs, is_fine_tuning)
    if config.half_generator:
        return {"half_generator": partial(create_generator_stage, is_half_only=True)}
    head_name = model.config.find_head(script)
    if head_name is None:
        raise InputError(
            f"The data is in {get_script_name(script)} script, for which the model has no head. "
            "Train one with --init bundled --preset head."
        )
    if config.recogniser:
        stages["recogniser"] = partial(GuidedRecognizerStage, model, head_name, config.mixed_loss)
    stages["restoration"] = create_generator_stage
    return stages


def get_marconet_stages(model: Marconet, inputs: RunInputs) -> StageFactories:
    """Return teacher training and prior pretraining, where they are needed, and end-to-end training."""
    config = inputs.config
    losses = config.losses
    assert losses is not None
    is_fine_tuning = inputs.base_model is not None
    pretrains_prior = config.prior is not None and not is_fine_tuning
    teacher = deepcopy(model.encoder)
    perceptual = _load_perceptual_loss(losses)
    stages: StageFactories = {}
    if pretrains_prior or config.mixed_loss:
        student = None if is_fine_tuning else model.encoder
        stages["recogniser"] = partial(EncoderTeacherStage, model, teacher, student, losses, pretrains_prior)
    if pretrains_prior:
        stages["prior"] = partial(PriorStage, model, teacher, losses.critic_width)
    stages["restoration"] = partial(MarconetRestorationStage, model, teacher, config, perceptual)
    return stages


def get_word_stages(model: WordModel, inputs: RunInputs) -> StageFactories:
    """Return teacher training, if the architecture uses a recognizer, and restoration training.

    Raises:
        InputError: The architecture uses a recognizer and the data has no labels.
    """
    teacher = deepcopy(model.recognizer)
    if isinstance(model.config, TbsrnConfig):  # its recognizer is used only in the loss
        teacher = VisionLanguage(model.config, model.alphabet.class_count)
    stages: StageFactories = {}
    if teacher is not None:
        if not inputs.characters:
            raise InputError(
                f"Architecture {model.config.name} trains a recognizer on labels, but the data has none. "
                "Add labels to the pairs, or add a shard dataset."
            )
        student = model.recognizer if inputs.base_model is None else None
        stages["recogniser"] = partial(WordTeacherStage, model, teacher, student)
    has_pairs = bool(inputs.pair_dataset_paths)
    stages["restoration"] = partial(WordRestorationStage, model, teacher, inputs.config.mixed_loss, has_pairs)
    return stages


def get_pixel_stages(model: Model, inputs: RunInputs) -> StageFactories:
    """Return L1 pretraining, if it is configured and there is no base model, and training on all losses."""
    losses = inputs.config.pixel_losses
    assert losses is not None
    stages: StageFactories = {}
    if inputs.config.pretraining and inputs.base_model is None:
        stages["pretraining"] = partial(PixelStage, model, PixelLossConfig(l1=1), None)
    stages["restoration"] = partial(PixelStage, model, losses, _load_perceptual_loss(losses))
    return stages


def _load_perceptual_loss(losses: MarconetLossConfig | PixelLossConfig) -> PerceptualLoss | None:
    """Load the VGG weights eagerly, so that a missing file fails before the first stage."""
    if not losses.perceptual:
        return None
    from train.models.vgg import load_vgg_features  # slow to import

    weights_path = Path(losses.perceptual_weights) if losses.perceptual_weights else None
    return PerceptualLoss(load_vgg_features(losses.perceptual_network, weights_path))
