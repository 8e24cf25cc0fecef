"""Running a dataset of whole batches in `DataLoader` worker processes."""

import pickle
import signal
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from torch.utils.data import DataLoader, Dataset

from degradations.common.workers import START_METHOD, initialize_worker, limit_opencv_threads
from train.common.signals import STOP_SIGNALS


def iterate_in_workers(
    dataset: Dataset, keys: Iterable[Any], worker_count: int, pin_memory: bool, use_pipes: bool
) -> Generator[Any, None, None]:
    """Yield `dataset[key]` for each key, in order. Closing the generator stops the workers.

    Workers ignore SIGTERM and SIGINT, so that the trainer can finish its step and save a checkpoint when a
    scheduler signals the whole job. They exit when the trainer process dies.

    Args:
        dataset: Maps a key to a batch.
        keys: May be infinite.
        worker_count: The number of processes; 0 loads in this process.
        pin_memory: Whether to copy tensors to page-locked memory, for a GPU.
        use_pipes: Whether to send batches through pipes instead of shared memory.
    """
    loader = DataLoader(
        dataset,
        batch_size=None,
        sampler=keys,
        num_workers=worker_count,
        collate_fn=pickle.dumps if use_pipes else _skip_collation,
        pin_memory=pin_memory,
        worker_init_fn=_initialize_worker,
        # Under forkserver, Python 3.14's default, the dataset is pickled for each worker, and SIGTERM to the
        # job kills the server process, after which torch reports every worker as dead.
        multiprocessing_context=START_METHOD if worker_count else None,
    )
    with limit_opencv_threads(), _block_stop_signals():
        batches = iter(loader)
    try:
        yield from map(pickle.loads, batches) if use_pipes else batches
    finally:
        if worker_count:  # they ignore the SIGTERM that multiprocessing sends to daemons at exit
            batches._shutdown_workers()  # type: ignore[attr-defined]


@contextmanager
def _block_stop_signals() -> Iterator[None]:
    """Workers inherit the signal mask, which protects them until `_initialize_worker` has run."""
    if sys.platform == "win32":
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _skip_collation(batch: object) -> object:
    return batch


def _initialize_worker(_worker_index: int) -> None:
    initialize_worker()
    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, signal.SIG_IGN)  # also discards one that is pending
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
