"""The datasets of a run, their validation split, and the order in which training lines are read."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from degradations.common.errors import InputError
from synth.shards import PairSet, ShardSet, is_pair_set
from train.models.metadata import DatasetRecord, ModelMetadata

MAX_LINE_COUNT = 16_000_000  # a model file stores a hash of each, and safetensors limits headers to 100 MB
MAX_HOLDOUT_FRACTION = 0.1


class DataSource(NamedTuple):
    """A dataset, split by content hash so that no source trains on any source's validation lines."""

    dataset: ShardSet | PairSet
    probability: float  # that a training sample comes from this dataset
    holdout_count: int  # the leading lines are held out, so extending a dataset moves none into training
    validation_indices: np.ndarray  # the held-out lines that the base model was not trained on
    training_indices: np.ndarray
    training_hashes: np.ndarray  # the content hashes of `training_indices`

    @property
    def record(self) -> DatasetRecord:
        """The entry for this dataset in a model's metadata."""
        return DatasetRecord(self.dataset.fingerprint, len(self.dataset), self.holdout_count)

    def get_training_index(self, sample_index: int, seed: int) -> int:
        """Return the dataset index of the run's sample `sample_index`. Each epoch is a new permutation."""
        line_count = len(self.training_indices)
        epoch, position = divmod(sample_index, line_count)
        return int(self.training_indices[_get_permutation(line_count, seed, epoch)[position]])


def open_dataset(path: Path) -> ShardSet | PairSet:
    """Open the shards or LR/HR pairs at `path`."""
    return PairSet(path) if is_pair_set(path) else ShardSet(path)


def require_sr_datasets(datasets: Sequence[ShardSet | PairSet]) -> None:
    """Raise `InputError`, with the reason, if one of `datasets` is unsuitable for SR training."""
    for dataset in datasets:
        if isinstance(dataset, ShardSet) and dataset.unfit_for_sr:
            raise InputError(f"{dataset.path} {dataset.unfit_for_sr}")


def open_sources(
    paths: Sequence[Path],
    weights: Sequence[float] | None,
    validation_line_count: int,
    base_metadata: ModelMetadata | None = None,
) -> list[DataSource]:
    """Open the datasets at `paths` for SR training, and return their `split_datasets`.

    Raises:
        InputError: A dataset is unsuitable for SR training, or `split_datasets` raises.
    """
    datasets = [open_dataset(path) for path in paths]
    require_sr_datasets(datasets)
    return split_datasets(datasets, weights, validation_line_count, base_metadata)


def split_datasets(
    datasets: Sequence[ShardSet | PairSet],
    weights: Sequence[float] | None,
    validation_line_count: int,
    base_metadata: ModelMetadata | None = None,
) -> list[DataSource]:
    """Split each dataset of a run into training and validation lines.

    Args:
        datasets: Shards or LR/HR pairs.
        weights: A positive sampling weight per dataset. None weights each dataset by its size.
        validation_line_count: Lines to hold out in total, up to `MAX_HOLDOUT_FRACTION` of each dataset.
        base_metadata: The metadata of the `--init` model, whose training lines are not used for validation.

    Raises:
        InputError: The datasets exceed `MAX_LINE_COUNT`, or no training or validation lines remain.
    """
    line_count = sum(map(len, datasets))
    if line_count > MAX_LINE_COUNT:
        raise InputError(
            f"The datasets have {line_count:,} lines, over the limit of {MAX_LINE_COUNT:,}. Use fewer."
        )
    weights = weights or [len(dataset) for dataset in datasets]
    probabilities = [weight / sum(weights) for weight in weights]
    holdout_counts = [
        max(1, min(round(validation_line_count * probability), int(len(dataset) * MAX_HOLDOUT_FRACTION)))
        for dataset, probability in zip(datasets, probabilities, strict=True)
    ]
    dataset_hashes = [dataset.identities() for dataset in datasets]
    holdout_hashes = np.concatenate(
        [hashes[:count] for hashes, count in zip(dataset_hashes, holdout_counts, strict=True)]
    )
    sources = []
    for dataset, probability, holdout_count, hashes in zip(
        datasets, probabilities, holdout_counts, dataset_hashes, strict=True
    ):
        training_indices = np.flatnonzero(~np.isin(hashes, holdout_hashes))
        if not len(training_indices):
            raise InputError(
                f"{dataset.path} has no training lines: all {len(dataset)} are held out for validation. "
                "A dataset needs at least 2 distinct lines."
            )
        is_leaked = np.zeros(holdout_count, bool)
        if base_metadata:
            for holdout in hashes[:holdout_count], dataset.content_hashes(holdout_count):
                is_leaked |= base_metadata.was_trained_on(dataset.fingerprint, holdout)
        sources.append(
            DataSource(
                dataset=dataset,
                probability=probability,
                holdout_count=holdout_count,
                validation_indices=np.flatnonzero(~is_leaked),
                training_indices=training_indices,
                training_hashes=hashes[training_indices],
            )
        )
    if not any(len(source.validation_indices) for source in sources):
        raise InputError(
            f"The model of --init was trained on the first lines of {datasets[0].path}, so no validation "
            "lines remain. Use or add a dataset rendered with another --seed."
        )
    return sources


@lru_cache(maxsize=64)
def _get_permutation(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, count, epoch]).permutation(np.arange(count, dtype=np.uint32))
