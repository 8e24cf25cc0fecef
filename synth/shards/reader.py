"""Record-level reading of a shard set, for both lines and pages."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import ClassVar

from synth.shards import lmdb_store
from synth.shards.errors import ShardError
from synth.shards.manifest import Layout, find_size_mismatch, get_shard_path, read_manifest
from synth.shards.record import DIGEST_MODULUS, FIELDS, Record, compute_checksum

_REPAIR_HINT = "Restore it from a copy, or delete it and repeat the render command."


class ShardReader:
    """The base of `ShardSet` and `PageSet`. It holds no handle, so it is picklable and fork-safe.

    Args:
        path: The `--out` directory of `synthgen render`.

    Raises:
        ShardError: The set is unfinished, truncated, of a newer format or of the other layout.
    """

    layout: ClassVar[Layout]

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.manifest = read_manifest(self.path)
        if self.manifest.layout != self.layout:
            raise ShardError(
                f"{self.path} holds {self.manifest.layout}s; expected {self.layout}s. Give a set that was "
                f"rendered with --layout {self.layout}."
            )
        shards = self.manifest.shards
        if not self.manifest.complete:
            raise ShardError(
                f"{self.path} is unfinished: {sum(bool(shard.sha256) for shard in shards)} of {len(shards)} "
                "shards are written. Repeat the render command to complete it."
            )
        for shard_index, shard in enumerate(shards):
            if mismatch := find_size_mismatch(get_shard_path(self.path, shard_index), shard):
                raise ShardError(f"{mismatch}. {_REPAIR_HINT}")
        self._files = [get_shard_path(self.path.absolute(), index) for index in range(len(shards))]
        self._offsets = [0, *accumulate(shard.count for shard in shards)]

    @property
    def characters(self) -> dict[str, int]:
        """The count of each character other than whitespace."""
        return self.manifest.characters

    @property
    def fingerprint(self) -> str:
        """A content hash of the records, independent of the shard size and the path."""
        content = sum(shard.content for shard in self.manifest.shards) % DIGEST_MODULUS
        return hashlib.sha256(f"{len(self)} {content}".encode()).hexdigest()

    @property
    def damage(self) -> str | None:
        """The recipe that degraded the images, or None if they are clean."""
        return self.manifest.damage

    @property
    def ground_truth_rejection_reason(self) -> str | None:
        """Why the images cannot be HR ground truth, as a predicate to follow `path`; None if they can."""
        if self.damage:
            return f"is degraded by `{self.damage}`, so it is no ground truth. Render it without --degrade."
        if self.manifest.lossy:
            return "is stored as JPEG, so it is no ground truth. Render it with `image_format: png`."
        return None

    def __len__(self) -> int:
        return self._offsets[-1]

    def read_record(self, index: int) -> Record:
        """Return the stored values of sample `index`, verified but not decoded.

        Raises:
            IndexError: `index` is out of range. Negative indices count from the end.
            ShardError: The record fails its checksum.
        """
        index = range(len(self))[index]
        shard_index = bisect_right(self._offsets, index) - 1
        file = self._files[shard_index]
        record_number = index - self._offsets[shard_index] + 1
        values = lmdb_store.read_values(file, [lmdb_store.make_key(field, record_number) for field in FIELDS])
        record = {field: value for field, value in zip(FIELDS, values, strict=True) if value}
        if record.get("check") != compute_checksum(record, index):
            raise ShardError(f"{file} is altered: record {record_number} fails its checksum. {_REPAIR_HINT}")
        return record

    def close(self) -> None:
        """Close the files, so that `lmdb.open` can open them in this process. Reading reopens them."""
        lmdb_store.close_all()

    def _iter_field(self, field: str) -> Iterator[bytes]:
        for file, shard in zip(self._files, self.manifest.shards, strict=True):
            yield from lmdb_store.read_field(file, field, shard.count)
