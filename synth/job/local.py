"""Runs tasks on this machine's cores."""

import multiprocessing
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, wait
from typing import Any

from degradations.common.workers import WorkerKilledError, open_process_pool
from synth.job.task import AnyRenderer, ShardResult, ShardTask, run_task
from synth.shards import ShardError

_POLL_SECONDS = 0.2

_worker_state: "_WorkerState"


class _WorkerState:
    """What the workers share. The shared values have no locks, which a killed worker would never release."""

    def __init__(self, renderer: AnyRenderer, task_count: int) -> None:
        self.renderer = renderer
        self.sample_counts: Any = multiprocessing.RawArray("q", task_count)
        self.stop_flag: Any = multiprocessing.RawValue("b")


def run_locally(
    renderer: AnyRenderer,
    tasks: Sequence[ShardTask],
    worker_count: int,
    update_progress: Callable[[int], object],
) -> Generator[ShardResult, None, None]:
    """Yield results in order of completion, and call `update_progress` with the counts of new samples.

    Raises:
        ShardError: A worker was killed.
    """
    worker_count = min(worker_count, len(tasks))
    if worker_count <= 1:
        yield from (run_task(renderer, task, lambda: update_progress(1)) for task in tasks)
        return
    state = _WorkerState(renderer, len(tasks))
    try:
        with open_process_pool(worker_count, _set_worker_state, (state,)) as pool:
            yield from _collect_results(pool, state, tasks, update_progress)
    except WorkerKilledError as error:
        raise ShardError(
            f"{error} Finished shards are kept: repeat the command to complete the set."
        ) from error


def _collect_results(
    pool: Executor, state: _WorkerState, tasks: Sequence[ShardTask], update_progress: Callable[[int], object]
) -> Generator[ShardResult, None, None]:
    reported_count = 0
    try:
        pending = {pool.submit(_run_in_worker, index, task) for index, task in enumerate(tasks)}
        while pending:
            finished, pending = wait(pending, timeout=_POLL_SECONDS, return_when=FIRST_COMPLETED)
            sample_count = sum(state.sample_counts)
            update_progress(sample_count - reported_count)
            reported_count = sample_count
            # Successes come first, so that they are recorded before a failure is raised.
            for future in sorted(finished, key=lambda future: future.exception() is not None):
                yield future.result()
    finally:
        state.stop_flag.value = True


def _set_worker_state(state: _WorkerState) -> None:
    global _worker_state
    _worker_state = state


def _run_in_worker(task_index: int, task: ShardTask) -> ShardResult:
    def count_sample() -> None:
        if _worker_state.stop_flag.value:
            raise InterruptedError
        _worker_state.sample_counts[task_index] += 1

    return run_task(_worker_state.renderer, task, count_sample)
