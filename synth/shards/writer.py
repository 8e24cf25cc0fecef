"""Atomic writing of one shard."""

from collections.abc import Iterable
from pathlib import Path

from degradations.common.filesystem import hash_file
from degradations.common.outputs import write_atomically
from synth.shards.lmdb_store import COUNT_KEY, make_key, open_writer
from synth.shards.manifest import Shard, get_shard_path
from synth.shards.record import DIGEST_MODULUS, Record, compute_digest


def write_shard(directory: Path, shard_index: int, records: Iterable[Record]) -> Shard:
    """Write `records` as a shard of the set in `directory`, idempotently. Return its manifest entry."""
    shard = Shard(count=0)
    file = get_shard_path(directory, shard_index)
    # The shard's directory is created last, because OCR trainers treat every subdirectory as a dataset.
    with (
        write_atomically(file, temporary_directory=directory) as temporary,
        open_writer(Path(temporary.name)) as put,
    ):
        for record in records:
            shard.count += 1
            shard.content = (shard.content + compute_digest(record)) % DIGEST_MODULUS
            for field, value in record.items():
                put(make_key(field, shard.count), value)
        put(COUNT_KEY, b"%d" % shard.count)
    shard.size = file.stat().st_size
    shard.sha256 = hash_file(file)
    return shard
