"""The run directory: checkpoints, the resolved configuration and the model file."""

import logging
import reprlib
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import torch

from degradations.common.errors import InputError
from degradations.common.outputs import lock_directory, write_atomically
from train.config import TrainConfig
from train.models.migration import migrate_weight_keys

logger = logging.getLogger(__name__)

FORMAT = 2
KEPT_CHECKPOINT_COUNT = 2
# A resumed run may change these settings, since they do not affect the samples or the losses.
MUTABLE_KEYS = {"steps", "minutes", "checkpoint_minutes", "validate_every", "compile", "batch", "accumulate"}
_FORMAT_1_PROGRESS_KEYS = {
    "stage": "stage_index",
    "stage_start": "stage_start_fraction",
    "draws": "sample_count",
    "seconds": "elapsed_seconds",
    "least_error": "best_error",
    "stale_validations": "plateau_length",
    "halvings": "halving_count",
}


class CheckpointManager:
    """Reads and writes the run directory `path`. Only rank 0 uses it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.model_path = path / "model.safetensors"
        self.config_path = path / "config.yaml"
        self.checkpoint_directory = path / "checkpoints"

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the directory's lock.

        Raises:
            InputError: Another run holds it, or a new run would overwrite an existing model or config.
        """
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--out must be a directory, but {self.path} is a file.")
        if not self._list_checkpoints():
            for path in self.model_path, self.config_path:
                if path.exists():
                    raise InputError(
                        f"{path} exists, with no checkpoint to resume from. Choose another --out."
                    )
        lock = lock_directory(self.path / ".lock")
        try:
            yield
        finally:
            lock.release()

    def save(self, state: dict[str, Any], config: TrainConfig, step: int) -> None:
        """Write `state` as the checkpoint of `step`, and `config`, atomically. Delete older checkpoints.

        Raises:
            OSError: A write failed.
        """
        with write_atomically(self.checkpoint_directory / f"step-{step:09d}.pt") as file:
            try:
                torch.save({"format": FORMAT, "config": msgspec.to_builtins(config), **state}, file)
            except RuntimeError as error:  # how torch reports a failed write
                raise OSError(
                    f"Cannot write a checkpoint in {self.checkpoint_directory}. Is the disk full?"
                ) from error
        for path in self._list_checkpoints()[KEPT_CHECKPOINT_COUNT:]:
            path.unlink()
        with write_atomically(self.config_path) as file:
            file.write(msgspec.yaml.encode(config))

    def load_latest(self, config: TrainConfig, fingerprints: dict[str, Any]) -> dict[str, Any] | None:
        """Return the newest intact checkpoint in the current format, or None if there are no checkpoints.

        Args:
            config: The configuration of this run.
            fingerprints: The hashes of its datasets, initial model and degradation recipes.

        Raises:
            InputError: All checkpoints are corrupt, or the newest intact one has a newer format or belongs
                to a run with another `config` or other `fingerprints`.
        """
        paths = self._list_checkpoints()
        for path in paths:
            state = read_checkpoint(path)
            if state is None:
                logger.warning(f"Skipping the corrupt checkpoint {path}.")
                continue
            if state["format"] > FORMAT:
                raise InputError(
                    f"{path} has checkpoint format {state['format']}, but this release reads formats up to "
                    f"{FORMAT}. Upgrade marconet-toolkit."
                )
            state = migrate_checkpoint(state, fingerprints)
            saved = state["config"] | state["fingerprints"]
            if differences := _find_differences(saved, msgspec.to_builtins(config) | fingerprints):
                raise InputError(
                    f"{self.path} holds a run that differs in {'; '.join(differences)}. Repeat its command "
                    "to resume it, or choose another --out (with --init to start from its model)."
                )
            return state
        if paths:
            raise InputError(
                f"Every checkpoint in {self.checkpoint_directory} is corrupt. Choose another --out."
            )
        return None

    def _list_checkpoints(self) -> list[Path]:
        """Return the checkpoint paths, newest first."""
        return sorted(self.checkpoint_directory.glob("step-*.pt"), reverse=True)


def read_checkpoint(path: Path) -> dict[str, Any] | None:
    """Return the checkpoint at `path` as stored, or None if it is corrupt. No code from it is executed."""
    try:
        with zipfile.ZipFile(path) as archive:  # torch does not verify the CRCs that it writes
            if archive.testzip():
                return None
        state = torch.load(path, "cpu", weights_only=True)
    except Exception:  # corruption can raise any exception type
        return None
    return state if isinstance(state, dict) and "format" in state else None


def migrate_checkpoint(state: dict[str, Any], fingerprints: dict[str, Any]) -> dict[str, Any]:
    """Return the checkpoint `state` in the current format.

    Args:
        state: A checkpoint of any format up to `FORMAT`.
        fingerprints: Those of the resuming run, which replace any that the checkpoint did not record.
    """
    state = dict(state)
    if state["format"] == 1:
        # The earliest checkpoints lack the recipes' hashes and the learning rates.
        state["fingerprints"] = fingerprints | state.pop("inputs")
        state["optimizers"] = [
            {"adam": saved["adam"], "muon": saved["muon"], "learning_rates": saved.get("rates")}
            for saved in state.pop("optimisers")
        ]
        state["progress"] = {
            _FORMAT_1_PROGRESS_KEYS.get(key, key): value for key, value in state["progress"].items()
        }
    config = msgspec.convert(state["config"], TrainConfig)  # adds the defaults of newer settings
    return state | {
        "format": FORMAT,
        "config": msgspec.to_builtins(config),
        "networks": migrate_weight_keys(state["networks"], config.model),
    }


def _find_differences(saved: Any, current: Any, key_path: str = "") -> list[str]:
    """Describe each leaf that differs between two nested dicts, except for `MUTABLE_KEYS`."""
    if not (isinstance(saved, dict) and isinstance(current, dict)):
        if saved == current:
            return []
        return [f"`{key_path.lstrip('.')}` (saved: {reprlib.repr(saved)}, now: {reprlib.repr(current)})"]
    return [
        difference
        for key in sorted((saved.keys() | current.keys()) - MUTABLE_KEYS)
        for difference in _find_differences(saved.get(key), current.get(key), f"{key_path}.{key}")
    ]
