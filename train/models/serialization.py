"""Saving and loading a model as one safetensors file: weights, metadata and a checksum."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
import safetensors
import safetensors.torch
import torch
from isal import isal_zlib
from torch import Tensor

from degradations.common.errors import InputError
from degradations.common.outputs import write_atomically
from train.models.alphabet import Alphabet
from train.models.metadata import (
    CHECKSUM_KEY,
    FORMAT,
    METADATA_KEY,
    ModelMetadata,
    parse_metadata,
    require_file,
)
from train.models.migration import migrate_weight_keys
from train.models.model import Model
from train.models.registry import ParameterLimitError, build_model


def save_model(model: Model, path: Path, metadata: ModelMetadata) -> None:
    """Write `model` and `metadata` to `path` atomically, in the current format.

    Floating-point tensors of two or more dimensions are stored in float16, which halves the file.
    """
    weights = {
        name: (value.half() if value.ndim > 1 and value.is_floating_point() else value)
        .detach()
        .cpu()
        .contiguous()
        for name, value in model.state_dict().items()
    }
    metadata_json = msgspec.structs.replace(metadata, format=FORMAT).to_json()
    weights[CHECKSUM_KEY] = torch.tensor(_compute_checksum(metadata_json, weights))
    with write_atomically(path) as file:
        file.write(safetensors.torch.save(weights, {METADATA_KEY: metadata_json}))


def load_model(path: Path) -> tuple[Model, ModelMetadata]:
    """Load a model file of the current or an older format. No code from the file is executed.

    Returns:
        The model, on the CPU and in evaluation mode, and its metadata.

    Raises:
        InputError: `path` is missing, corrupt, not a model file, or of a newer format.
    """
    try:
        with safetensors.safe_open(require_file(path), "pt") as file:
            header = file.metadata() or {}
            metadata = parse_metadata(path, header)
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (safetensors.SafetensorError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is corrupt or is not a model file ({error}). Copy it again.") from error
    checksum = weights.pop(CHECKSUM_KEY, None)  # absent in format 1
    stored_count = sum(value.numel() for value in weights.values())
    try:
        model = build_model(metadata.config, Alphabet(metadata.alphabet), max_parameter_count=stored_count)
        model.load_state_dict(migrate_weight_keys(weights, metadata.config))
    except (ParameterLimitError, RuntimeError) as error:
        raise InputError(
            f"{path} is corrupt: its weights do not match its configuration. Copy it again."
        ) from error
    if not all(value.isfinite().all() for value in weights.values()):
        raise InputError(f"{path} is corrupt: some weights are not finite. Copy it again.")
    if checksum is not None and checksum.tolist() != _compute_checksum(header[METADATA_KEY], weights):
        raise InputError(f"{path} is corrupt: its checksum does not match. Copy it again.")
    return model.eval(), metadata


def _compute_checksum(metadata_json: str, weights: Mapping[str, Tensor]) -> int:
    """Return the CRC-32 of the metadata and the tensors, in the order of their stored keys."""
    checksum = isal_zlib.crc32(metadata_json.encode())
    for name in sorted(weights):
        checksum = isal_zlib.crc32(weights[name].flatten().view(torch.uint8).numpy(), checksum)
    return checksum
