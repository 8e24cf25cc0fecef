"""Atomic creation of a dataset's directory."""

from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path

from degradations.common.errors import InputError
from degradations.common.outputs import stage_directory
from synth.shards.manifest import MANIFEST_FILE


def stage_dataset(out: str | PathLike[str]) -> AbstractContextManager[Path]:
    """As `stage_directory`, but raise `InputError` if `out` is directly inside a shard set."""
    if (Path(out).resolve().parent / MANIFEST_FILE).exists():
        raise InputError(
            f"--out {out} is inside a shard set, where OCR trainers would read it as a shard. Choose another."
        )
    return stage_directory(out)
