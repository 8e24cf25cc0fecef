"""The rules by which cases are generated and texts are compared."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from degradations.common.errors import InputError
from train.models.alphabet import keep_letters_and_digits
from train.models.metadata import ModelMetadata

DEFAULT_SCALE = 4
TEXTZOOM_SCALE = 2
PAGE_SCALE = 2  # pages of the default 150 dpi become scans of 75 dpi


class EvaluationProtocol(NamedTuple):
    """The settings that all methods of one evaluation share."""

    unit: Literal["word", "line", "page"]  # what a sample is; words follow TextZoom's protocol
    recipe: str  # with `scale`, generates LR from the HR of shards
    scale: int
    limit: int | None  # samples per dataset
    models: Sequence[ModelMetadata]  # their training samples are excluded

    def normalize_text(self, text: str) -> str:
        """Return the characters of a transcription or label that are compared."""
        return re.sub("[^0-9a-z]", "", text.lower()) if self.unit == "word" else keep_letters_and_digits(text)


def select_protocol(
    models: Sequence[ModelMetadata],
    name: str | None,
    recipe: str | None,
    scale: int | None,
    limit: int | None,
    has_pages: bool,
) -> EvaluationProtocol:
    """Build the protocol, inferring each setting that is None from the models.

    Args:
        models: The metadata of the evaluated models; may be empty.
        name: `lines` or `textzoom`.
        recipe: The name or YAML file of a degradation recipe.
        scale: The ratio of HR to LR size, at least 1.
        limit: The maximum number of samples per dataset, at least 1.
        has_pages: Whether the samples are whole pages.

    Raises:
        InputError: A setting is invalid, or is None and the models disagree on it.
    """
    if name not in (None, "lines", "textzoom"):
        raise InputError(f"--protocol is {name}, expected lines or textzoom.")
    for option, value in ("--scale", scale), ("--limit", limit):
        if value is not None and value < 1:
            raise InputError(f"{option} is {value}, expected at least 1.")
    if has_pages:
        if name == "textzoom":
            raise InputError(
                "--protocol is textzoom, which applies to words, but the data has pages. Omit it."
            )
        return EvaluationProtocol("page", recipe or "scan", scale or PAGE_SCALE, limit, models)

    units = {model.config.capabilities.unit for model in models}
    scales = {model.config.capabilities.scale for model in models}
    if not name and len(units) > 1:
        raise InputError("The models mix word and line models. Set --protocol to lines or textzoom.")

    if name == "textzoom" or (not name and units == {"words"}):
        if scale not in (None, TEXTZOOM_SCALE):
            raise InputError(f"--scale is {scale}, but TextZoom's protocol uses {TEXTZOOM_SCALE}. Omit it.")
        return EvaluationProtocol("word", recipe or "capture", TEXTZOOM_SCALE, limit, models)
    if not scale and len(scales) > 1:
        raise InputError(f"The models have the scales {sorted(scales)}. Set --scale for their shared inputs.")
    scale = scale or max(scales, default=DEFAULT_SCALE)
    return EvaluationProtocol("line", recipe or "marconet", scale, limit, models)
