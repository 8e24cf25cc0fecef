"""LMDB access that is safe against truncated files, repeated opening, threads and forks."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import lmdb

from synth.shards.errors import ShardError

DATA_FILE = "data.mdb"
COUNT_KEY = b"num-samples"

_MAX_OPEN_FILES = 192
_ITEMS_PER_TRANSACTION = 256
_INITIAL_MAP_SIZE = 1 << 24  # small, because without sparse files the whole map takes disk space
_COMPATIBLE_FORMAT = 0  # of the two formats that lmdb writes, the one that other tools read

# LMDB cannot open a file twice in one process and its handles are not picklable, so readers share this LRU
# cache, which is keyed by device and inode.
_open_files: OrderedDict[tuple[int, int], lmdb.Environment] = OrderedDict()
_lock = threading.Lock()


def make_key(field: str, record_number: int) -> bytes:
    """Return the key of `field` in the record with the one-based `record_number`."""
    return b"%s-%09d" % (field.encode(), record_number)


def read_values(file: Path, keys: Iterable[bytes]) -> list[bytes | None]:
    """Return the value of each of `keys`, or None where it is absent.

    Raises:
        ShardError: `file` is missing, truncated or corrupt.
    """
    try:
        with _lock, _get_environment(file).begin() as transaction:
            return list(map(transaction.get, keys))
    except FileNotFoundError as error:
        raise ShardError(f"{file} is missing. Restore it from a copy.") from error
    except lmdb.Error as error:
        raise ShardError(
            f"{file} is corrupt or is not an LMDB file ({error}). Restore it from a copy."
        ) from error


def read_field(file: Path, field: str, record_count: int) -> Iterator[bytes]:
    """Yield `field` of the first `record_count` records, without reading the other fields."""
    pattern = field.encode() + b"-%09d"
    for start in range(1, record_count + 1, _ITEMS_PER_TRANSACTION):
        stop = min(start + _ITEMS_PER_TRANSACTION, record_count + 1)
        keys = [pattern % record_number for record_number in range(start, stop)]
        for key, value in zip(keys, read_values(file, keys), strict=True):
            if value is None:
                raise ShardError(f"{file} is corrupt: {key.decode()} is missing. Restore it from a copy.")
            yield value


@contextmanager
def open_writer(file: Path) -> Iterator[Callable[[bytes, bytes], None]]:
    """Create `file`, and yield a function `put(key, value)`. On any error the file is deleted."""
    batch: list[tuple[bytes, bytes]] = []

    def store_value(key: bytes, value: bytes) -> None:
        batch.append((key, value))
        if len(batch) == _ITEMS_PER_TRANSACTION:
            _write_batch(environment, batch)
            batch.clear()

    try:
        with lmdb.open(
            bytes(file),
            map_size=_INITIAL_MAP_SIZE,
            subdir=False,
            lock=False,
            sync=False,
            lib_version=_COMPATIBLE_FORMAT,
        ) as environment:
            yield store_value
            _write_batch(environment, batch)
            environment.sync(True)
    except BaseException as error:
        file.unlink(missing_ok=True)
        if isinstance(error, lmdb.Error):
            raise ShardError(
                f"Cannot write {file} ({error}). If the disk is full, free space and repeat the command."
            ) from error
        raise


def close_all() -> None:
    """Close this process's handles. Readers reopen them on demand."""
    with _lock:
        while _open_files:
            _open_files.popitem()[1].close()


def _write_batch(environment: lmdb.Environment, batch: list[tuple[bytes, bytes]]) -> None:
    while True:
        try:
            with environment.begin(write=True) as transaction:
                transaction.cursor().putmulti(batch)
            return
        except lmdb.MapFullError:
            environment.set_mapsize(environment.info()["map_size"] * 2)


def _get_environment(file: Path) -> lmdb.Environment:
    status = file.stat()
    file_id = status.st_dev, status.st_ino
    if file_id not in _open_files:
        if len(_open_files) >= _MAX_OPEN_FILES:
            _open_files.popitem(last=False)[1].close()
        _open_files[file_id] = _open_environment(file, status.st_size)
    _open_files.move_to_end(file_id)
    return _open_files[file_id]


def _open_environment(file: Path, size: int) -> lmdb.Environment:
    """Check `size` too: a truncated file opens normally, and raises SIGBUS when a missing page is read."""
    environment = lmdb.open(bytes(file), subdir=False, readonly=True, lock=False)
    expected_size = (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]
    if size < expected_size:
        environment.close()
        raise ShardError(f"{file} is truncated: {size:,} of {expected_size:,} bytes. Copy it again.")
    return environment


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=close_all)
