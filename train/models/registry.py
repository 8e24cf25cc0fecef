"""The network class of each architecture. It imports no training code."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from degradations.common.errors import InputError
from train.models.alphabet import Alphabet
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
from train.models.esrgan import Esrgan
from train.models.guided.model import Guided
from train.models.marconet.model import Marconet
from train.models.model import Model
from train.models.srcnn import Srcnn
from train.models.words.model import WordModel

MAX_PARAMETER_COUNT = 300_000_000  # over three times the `paper` preset

NETWORKS: dict[type, Callable[[Any, Alphabet], Model]] = {
    MarconetConfig: Marconet,
    GuidedConfig: Guided,
    SrcnnConfig: Srcnn,
    EsrganConfig: Esrgan,
    TsrnConfig: WordModel,
    TattConfig: WordModel,
    LemmaConfig: WordModel,
    TsrnLinesConfig: WordModel,
    TattLinesConfig: WordModel,
    TbsrnConfig: WordModel,
}


class ParameterLimitError(InputError):
    """A configuration describes a network with more parameters than allowed."""


def build_model(
    config: ModelConfig, alphabet: Alphabet, max_parameter_count: int = MAX_PARAMETER_COUNT
) -> Model:
    """Return a randomly initialized network.

    Args:
        config: The architecture and its sizes.
        alphabet: The characters that the network classifies.
        max_parameter_count: Construction stops at the first layer that exceeds this total, before the
            layer's memory is initialized.

    Raises:
        ParameterLimitError: The network has more than `max_parameter_count` parameters.
    """
    sizes: dict[Tensor, int] = {}

    def count_parameter(_module: nn.Module, _name: str, parameter: nn.Parameter) -> None:
        sizes[parameter] = parameter.numel()
        if sum(sizes.values()) > max_parameter_count:
            raise ParameterLimitError(
                f"`model` exceeds the limit of {max_parameter_count / 1e6:g} million parameters. "
                "Reduce its widths or block counts."
            )

    with nn.modules.module.register_module_parameter_registration_hook(count_parameter):
        return NETWORKS[type(config)](config, alphabet)
