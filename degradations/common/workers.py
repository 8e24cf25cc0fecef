"""The process pool that all commands share, and the guards that its workers need."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, Literal

import cv2

from degradations.common.errors import InputError

StartMethod = Literal["fork", "spawn"]

# Python's default varies with its version. Forked workers start at once, share the parent's corpora and fonts
# without pickling, and need no `__main__` guard in the caller's script. Only Linux forks safely.
START_METHOD: StartMethod = "fork" if sys.platform == "linux" else "spawn"


class WorkerKilledError(InputError):
    """A worker process ended without a result, usually because the system ran out of memory."""


@contextmanager
def open_process_pool(
    worker_count: int,
    initializer: Callable[..., object] | None = None,
    initargs: tuple[Any, ...] = (),
    start_method: StartMethod = START_METHOD,
) -> Iterator[ProcessPoolExecutor]:
    """Yield a pool whose workers have run `initialize_worker`. On exit, pending tasks are canceled.

    Args:
        worker_count: Number of processes, at least 1.
        initializer: Called as `initializer(*initargs)` once in each worker.
        initargs: Arguments of `initializer`. They must be picklable, for systems that cannot fork.
        start_method: Pass "spawn" if this process already runs native threads other than OpenCV's, such as
            those of an ONNX Runtime session.

    Raises:
        WorkerKilledError: If a worker ends abruptly.
    """
    context = multiprocessing.get_context(start_method)
    with limit_opencv_threads():
        pool = ProcessPoolExecutor(worker_count, context, _run_initializers, (initializer, initargs))
        try:
            yield pool
        except BrokenProcessPool as error:
            raise WorkerKilledError(
                f"A worker was killed, probably for lack of memory. Set --workers below {worker_count}."
            ) from error
        finally:
            pool.shutdown(cancel_futures=True)


def initialize_worker() -> None:
    """Limit OpenCV to one thread in this worker process, and call `bind_to_parent`."""
    cv2.setNumThreads(1)
    bind_to_parent()


def bind_to_parent() -> None:
    """Make this worker process ignore SIGINT, which its parent handles, and exit when its parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


@contextmanager
def limit_opencv_threads() -> Iterator[None]:
    """Limit OpenCV to one thread. Fork inside this: a child that inherits OpenCV's thread pool deadlocks."""
    thread_count = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(thread_count)


def map_with_prefetch[Task, Result](
    pool: Executor, function: Callable[[Task], Result], tasks: Iterable[Task], prefetch_count: int
) -> Iterator[Result]:
    """Yield `function(task)` in order, as `pool.map` does, with at most `prefetch_count` tasks ahead."""
    pending: deque[Future[Result]] = deque()
    for task in tasks:
        pending.append(pool.submit(function, task))
        if len(pending) > prefetch_count:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _run_initializers(initializer: Callable[..., object] | None, initargs: tuple[Any, ...]) -> None:
    initialize_worker()
    if initializer:
        initializer(*initargs)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
