"""The metadata that safetensors and ONNX model files store beside the weights."""

from pathlib import Path

import msgspec
import numpy as np

from degradations.common.errors import InputError
from train.models.config import ModelConfig

FORMAT = 3  # 2 added the checksum and the line hashes; 3 renamed weight keys
METADATA_KEY = "marconet"
CHECKSUM_KEY = "checksum"
BUNDLED_DIRECTORY = Path(__file__).parents[1] / "bundled"
BUNDLED_WEIGHTS = BUNDLED_DIRECTORY / "model.safetensors"
BUNDLED_GRAPH = BUNDLED_DIRECTORY / "model.onnx"
# Content hashes are truncated to 32 bits: with a million training lines, 1 other line in 4,000 collides.
_HASH_DTYPE = np.dtype("<u4")


class DatasetRecord(msgspec.Struct, frozen=True):
    """A dataset that a model was trained on."""

    fingerprint: str
    line_count: int = msgspec.field(name="lines")
    holdout_count: int = msgspec.field(name="held_out")  # leading lines reserved for validation


class ModelMetadata(msgspec.Struct, frozen=True):
    """Everything in a model file except the weights."""

    format: int
    config: ModelConfig
    alphabet: str
    data: list[DatasetRecord]
    steps: int
    packed_line_hashes: bytes = msgspec.field(default=b"", name="line_marks")  # absent in format 1

    @property
    def line_hashes(self) -> np.ndarray:
        """The sorted, truncated content hashes of the training lines, as uint32."""
        return np.frombuffer(self.packed_line_hashes, _HASH_DTYPE)

    def to_json(self) -> str:
        """Return the string that is stored under `METADATA_KEY`."""
        return msgspec.json.encode(self).decode()

    def was_trained_on(self, fingerprint: str, content_hashes: np.ndarray) -> np.ndarray:
        """Return a Boolean for each of a dataset's first lines: whether the model was trained on it.

        Args:
            fingerprint: The dataset's fingerprint.
            content_hashes: The hashes of its first N lines, shape (N,).
        """
        line_count = len(content_hashes)
        holdout_count = min(
            (record.holdout_count for record in self.data if record.fingerprint == fingerprint),
            default=line_count,
        )
        has_known_hash = np.isin(content_hashes.astype(_HASH_DTYPE), self.line_hashes)
        return has_known_hash | (np.arange(line_count) >= holdout_count)

    def add_training_data(self, data: list[DatasetRecord], content_hashes: np.ndarray) -> "ModelMetadata":
        """Return a copy that also records the datasets `data` and their training lines' `content_hashes`."""
        line_hashes = np.union1d(self.line_hashes, content_hashes.astype(_HASH_DTYPE))
        return msgspec.structs.replace(
            self,
            format=FORMAT,
            data=list(dict.fromkeys([*self.data, *data])),
            packed_line_hashes=line_hashes.tobytes(),
        )


class _FormatHeader(msgspec.Struct):
    format: int


def require_file(path: Path) -> Path:
    """Return `path`, or raise `InputError` if it is not a file."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Pass the model.safetensors that train-marconet wrote.")
    return path


def parse_metadata(path: Path, header: dict[str, str]) -> ModelMetadata:
    """Decode a model file's metadata.

    Args:
        path: The file, for error messages.
        header: Its safetensors header or ONNX metadata properties.

    Raises:
        InputError: `header` lacks `METADATA_KEY`, or has a newer format.
        msgspec.DecodeError: The metadata is malformed.
    """
    if METADATA_KEY not in header:
        raise InputError(
            f"{path} holds a network, but not one that train-marconet or `marconet export` wrote: "
            f"it has no `{METADATA_KEY}` metadata."
        )
    version = msgspec.json.decode(header[METADATA_KEY], type=_FormatHeader).format
    if version > FORMAT:
        raise InputError(
            f"{path} has model format {version}, but this release reads formats up to {FORMAT}. "
            "Upgrade marconet-toolkit."
        )
    return msgspec.json.decode(header[METADATA_KEY], type=ModelMetadata)
