"""Deciding from a run's data which head and router classes a `guided` model gains, and initializing them."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from string import printable

import numpy as np
import torch
from msgspec.structs import replace

from degradations.common.errors import InputError
from synth.shards import PairSet, ShardSet
from train.config import TrainConfig
from train.data.glyph_extraction import extract_glyphs
from train.guidance.glyphs import get_nominal_box
from train.models.alphabet import Alphabet
from train.models.config import HR_HEIGHT, GuidedConfig
from train.models.guided.model import Guided
from train.models.model import Model
from train.models.scripts import HAN, NO_TEXT, UPSIDE_DOWN, count_scripts, find_main_script, get_script_name

logger = logging.getLogger(__name__)

ASCII_CHARACTERS = "".join(sorted(filter(str.isprintable, printable)))  # every head has these
# A head lacks too much of a dataset if more than this fraction of its characters have no class.
MAX_UNKNOWN_FRACTION = 0.005
MIN_ROUTER_LETTER_COUNT = 1000  # a rarer script is a stray quotation, and gets no router class


def count_characters(datasets: Iterable[ShardSet | PairSet]) -> Counter[str]:
    """Return how often each character occurs in the labels of `datasets`."""
    counts: Counter[str] = Counter()
    for dataset in datasets:
        counts.update(dataset.characters)
    return counts


def needs_new_head(model: Guided, character_counts: Mapping[str, int]) -> bool:
    """Return whether the data's main script has no head in `model`, or one that lacks many characters."""
    head_name = model.config.find_head(find_main_script(character_counts))
    if head_name is None:
        return True
    missing = model.recognizer.get_head(head_name).alphabet.find_missing(character_counts)
    return sum(map(character_counts.__getitem__, missing)) > MAX_UNKNOWN_FRACTION * sum(
        character_counts.values()
    )


def plan_script_training(
    config: TrainConfig, base: Model | None, datasets: Sequence[ShardSet | PairSet]
) -> TrainConfig:
    """Return `config`, whose `model` has gained the head or the router that the run trains.

    Raises:
        InputError: `base` is no `guided` model, or a dataset is unsuitable.
    """
    if not isinstance(base, Guided):
        raise InputError("The `head` and `router` stages need a trained `guided` model. Add --init bundled.")
    for dataset in datasets:
        _check_dataset(dataset, config)
    return replace(config, model=_extend_model_config(config, base, count_characters(datasets)))


def _check_dataset(dataset: ShardSet | PairSet, config: TrainConfig) -> None:
    """Raise `InputError` if the `head` or `router` stage of `config` cannot learn from `dataset`."""
    if isinstance(dataset, PairSet):
        raise InputError(
            f"{dataset.path} holds LR/HR pairs, without the character boxes that a script head needs. "
            "Use shards from `synthgen render`."
        )
    # Unlike an SR network, these stages accept JPEG images, and the router accepts shaped text.
    if dataset.height != HR_HEIGHT or dataset.damage or (config.head and not dataset.boxed_by_character):
        raise InputError(f"{dataset.path} {dataset.unfit_for_sr}")


def _extend_model_config(
    config: TrainConfig, base: Guided, character_counts: Mapping[str, int]
) -> GuidedConfig:
    """Return the configuration of `base`, with the head and the router classes that `config` trains."""
    model_config = base.config
    if config.head:
        script = find_main_script(character_counts)
        model_config = _add_head(base, script, character_counts)
        if model_config.router_classes and script not in model_config.router_classes:
            model_config = replace(model_config, router_classes=(*model_config.router_classes, script))
        if config.router and not model_config.router_classes:
            raise InputError(
                f"The model of --init has no router, so it could never choose a head for "
                f"{get_script_name(script)}. Use --init bundled."
            )
    elif config.router:
        counts = count_scripts(character_counts)
        scripts = sorted(script for script, count in counts.items() if count >= MIN_ROUTER_LETTER_COUNT)
        classes = base.config.router_classes or (NO_TEXT, UPSIDE_DOWN, *scripts)
        if missing := sorted(set(classes) - {NO_TEXT, UPSIDE_DOWN, *scripts}):
            raise InputError(
                f"The router of --init would forget {', '.join(map(get_script_name, missing))}, which the "
                "data lacks. Add such lines, or set `head` to train only one script's class."
            )
        model_config = replace(model_config, router_classes=classes)
    return model_config


@torch.no_grad()
def initialize_new_script(model: Guided, base: Guided, datasets: list[ShardSet]) -> None:
    """Initialize the router class and the stored glyphs for the main script of `datasets`."""
    script = find_main_script(count_characters(datasets))
    head = model.recognizer.get_head(script)
    logger.info(
        f"Training a head for {get_script_name(script)}, with {len(head.alphabet.characters):,} characters."
    )
    if model.recognizer.router is not None and script not in base.config.router_classes:
        model.recognizer.router.classifier.weight[-1] = 0
        model.recognizer.router.classifier.bias[-1] = 0
    first_index = len(base.config.stored_glyphs)
    if glyphs := extract_glyphs(datasets, model.config.stored_glyphs[first_index:]):
        model.glyph_fields[first_index:] = torch.from_numpy(np.stack([glyph.fields for glyph in glyphs]))
        model.glyph_boxes[first_index:] = torch.tensor([glyph.nominal_box for glyph in glyphs])


def _add_head(base: Guided, script: str, character_counts: Mapping[str, int]) -> GuidedConfig:
    config = base.config
    known = config.heads.get(script, ASCII_CHARACTERS)
    if script == HAN and script not in config.heads:  # it replaces the general head, so must know as much
        known = base.recognizer.get_head().alphabet.characters
    characters = Alphabet(known).extend(character_counts).characters
    without_glyph = [
        character
        for character in sorted(character_counts)
        if not character.isspace()
        and character not in config.stored_glyphs
        and not get_nominal_box(character)
    ]
    return replace(
        config,
        heads=config.heads | {script: characters},
        added_character_count=config.added_character_count + len(base.alphabet.find_missing(characters)),
        stored_glyphs=config.stored_glyphs + "".join(without_glyph),
    )
