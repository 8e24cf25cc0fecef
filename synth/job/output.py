"""The output directory: locking it, planning its shards and recording the finished ones."""

import math
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from degradations.common.outputs import TEMPORARY_SUFFIX, lock_directory
from synth.job.task import JOB_SIZES, AnyRenderer, ShardResult, ShardTask
from synth.shards import ShardError
from synth.shards.manifest import (
    MANIFEST_FILE,
    Manifest,
    Shard,
    find_size_mismatch,
    get_shard_path,
    read_manifest,
)

_LOCK_FILE = ".lock"
_TEMPORARY_PATTERN = f".{'[0-9a-f]' * 32}{TEMPORARY_SUFFIX}"
_IGNORED_PATTERNS = (_LOCK_FILE, _TEMPORARY_PATTERN, ".DS_Store", "lost+found")
_MAX_SHARD_COUNT = 100_000


class ManifestWriter:
    """Maintains the manifest of the dataset that `renderer` is writing into `directory`.

    Raises:
        ShardError: `directory` holds a dataset of other inputs or another seed.
    """

    def __init__(self, directory: Path, renderer: AnyRenderer) -> None:
        self._directory = directory
        self._characters = renderer.characters
        settings = renderer.settings
        config = settings.to_dict()
        self._manifest = Manifest(
            layout=settings.layout,
            seed=renderer.seed,
            config=config,
            inputs=renderer.fingerprints,
            height=settings.height if settings.layout == "line" else 0,
            damage=config["degrade"],
            lossy=settings.is_lossy,
        )
        if (directory / MANIFEST_FILE).exists():
            existing = read_manifest(directory)
            self._check_same_dataset(existing)
            self._manifest = existing

    def plan_tasks(self, count: int, shard_size: int | None, worker_count: int) -> list[ShardTask]:
        """Add shards until the set has `count` samples. Return a task for each unwritten or truncated one."""
        shards = self._manifest.shards
        while shards and not shards[-1].sha256:  # planned by an earlier run, possibly for another count
            shards.pop()
            # That run may have written the shard without recording it, and OCR trainers would read it.
            shutil.rmtree(get_shard_path(self._directory, len(shards)).parent, ignore_errors=True)
        planned_count = sum(shard.count for shard in shards)
        if planned_count > count:
            raise ShardError(
                f"{self._directory} already has {planned_count:,} {self._manifest.layout}s, more than "
                f"--count {count}. Raise the count or choose another --out."
            )
        shard_size = shard_size or self._choose_shard_size(count - planned_count, worker_count)
        if len(shards) + (count - planned_count) // shard_size > _MAX_SHARD_COUNT:
            raise ShardError(
                f"--count {count} at --shard-size {shard_size} exceeds the limit of "
                f"{_MAX_SHARD_COUNT:,} shards. Raise --shard-size."
            )
        shards += [Shard(min(shard_size, count - start)) for start in range(planned_count, count, shard_size)]
        tasks = []
        start = 0
        for shard_index, shard in enumerate(shards):
            if not shard.sha256 or find_size_mismatch(get_shard_path(self._directory, shard_index), shard):
                tasks.append(
                    ShardTask(self._directory.absolute(), shard_index, range(start, start + shard.count))
                )
            start += shard.count
        return tasks

    def record_result(self, result: ShardResult) -> None:
        """Add a finished shard to the manifest, and save it."""
        manifest = self._manifest
        statistics = result.statistics
        if not manifest.shards[result.shard_index].sha256:  # a rewritten shard is already counted
            manifest.characters = _merge_counts(manifest.characters, statistics.characters)
            manifest.fonts = _merge_counts(manifest.fonts, statistics.fonts)
            manifest.looks = _merge_counts(manifest.looks, statistics.styles)
            manifest.layouts = _merge_counts(manifest.layouts, statistics.layouts)
            manifest.longest_label = max(manifest.longest_label, statistics.max_label_length)
        manifest.shards[result.shard_index] = result.shard
        self.save()

    def save(self) -> None:
        """Write the manifest in its current state."""
        manifest = self._manifest
        manifest.complete = all(shard.sha256 for shard in manifest.shards)
        manifest.unseen = "".join(sorted(self._characters - manifest.characters.keys()))
        manifest.save(self._directory)

    def _check_same_dataset(self, existing: Manifest) -> None:
        differences = [
            name for name, value in self._manifest.inputs.items() if existing.inputs.get(name) != value
        ]
        if existing.seed != self._manifest.seed:
            differences.append("seed")
        if differences:
            raise ShardError(
                f"{self._directory} holds another dataset, which differs in its {' and '.join(differences)}. "
                "Choose another --out."
            )

    def _choose_shard_size(self, sample_count: int, worker_count: int) -> int:
        """Give every worker the same number of shards, so that none is idle at the end."""
        sizes = JOB_SIZES[self._manifest.layout]
        shards_per_worker = math.ceil(sample_count / (worker_count * sizes.max_shard_size)) or 1
        return max(sizes.min_shard_size, math.ceil(sample_count / (worker_count * shards_per_worker)))


def check_output_directory(directory: Path) -> None:
    """Raise `ShardError` unless `directory` is new, empty or a shard set."""
    if (directory / MANIFEST_FILE).exists():
        read_manifest(directory)
    elif directory.exists() and not _is_empty_directory(directory):
        raise ShardError(f"{directory} holds other files. Choose a new or empty directory for --out.")


@contextmanager
def lock_output_directory(directory: Path) -> Iterator[None]:
    """Lock `directory` against other runs, and delete temporary shard files on entry and exit."""
    lock = lock_directory(directory / _LOCK_FILE)
    try:
        _remove_temporary_files(directory)
        yield
    finally:
        _remove_temporary_files(directory)
        lock.release()


def _is_empty_directory(path: Path) -> bool:
    return path.is_dir() and all(any(map(entry.match, _IGNORED_PATTERNS)) for entry in path.iterdir())


def _remove_temporary_files(directory: Path) -> None:
    for file in directory.glob(_TEMPORARY_PATTERN):
        file.unlink(missing_ok=True)


def _merge_counts(total: dict[str, int], addition: Counter[str]) -> dict[str, int]:
    return dict(sorted((Counter(total) + addition).items()))
