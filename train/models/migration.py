"""Mapping the weight keys of older model files and checkpoints to the current module names."""

import re
from collections.abc import Mapping

from torch import Tensor

from train.models.config import (
    EsrganConfig,
    GuidedConfig,
    MarconetConfig,
    ModelConfig,
    SrcnnConfig,
    WordConfig,
)

# Per architecture: old attribute name -> current name. An old name must never be reused in its architecture.
RENAMED_ATTRIBUTES: dict[type | tuple[type, ...], dict[str, str]] = {
    MarconetConfig: {
        "critic": "discriminator",
        "verdict": "head",
        "falling": "down_blocks",
        "rising": "up_blocks",
        "place_head": "position_head",
        "places": "position_embedding",
        "neighbours": "position_conv",
        **{f"fall{height}": f"down{height}" for height in (8, 16)},
        **{f"rise{height}": f"up{height}" for height in (8, 16, 32, 64)},
    },
    (SrcnnConfig, EsrganConfig): {"critic": "discriminator", "enlarge": "upsampler"},
    GuidedConfig: {
        "reader": "recognizer",
        "painter": "generator",
        "judge": "verification_head",
        "describe": "glyph_embedding",
        "change": "residual",
    },
    WordConfig: {
        "recogniser": "recognizer",
        "enlarge": "upsampler",
        "falling": "down_blocks",
        "rising": "up_blocks",
        "place_table": "position_table",
        "place_gru": "position_gru",
    },
}
# The recognizer of `guided` was one network. Its first 11 layers are now the trunk, and the rest a head.
TRUNK_LAYER_COUNT = 11
_UNSPLIT_RECOGNIZER_KEY = re.compile(
    r"\b(recognizer|teacher)\.(?:features\.(?:backbone\.(\d+)\.)?|(classifier\.))"
)


def migrate_weight_keys(weights: Mapping[str, Tensor], config: ModelConfig) -> dict[str, Tensor]:
    """Return `weights` under the current keys. Current keys pass through unchanged.

    Args:
        weights: The state dict of a model, or of a training stage that contains it.
        config: The model's configuration, which selects the renamed attributes.
    """
    renamed = next((names for kind, names in RENAMED_ATTRIBUTES.items() if isinstance(config, kind)), {})
    migrated = {}
    for key, value in weights.items():
        key = ".".join(renamed.get(attribute, attribute) for attribute in key.split("."))
        if isinstance(config, GuidedConfig):
            key = _UNSPLIT_RECOGNIZER_KEY.sub(_split_recognizer_key, key)
        migrated[key] = value
    return migrated


def _split_recognizer_key(match: re.Match[str]) -> str:
    network, layer, classifier = match.groups()
    if layer is None:
        return f"{network}.heads.general.{classifier or 'encoder.'}"
    if int(layer) < TRUNK_LAYER_COUNT:
        return f"{network}.trunk.{layer}."
    return f"{network}.heads.general.encoder.blocks.{int(layer) - TRUNK_LAYER_COUNT}."
