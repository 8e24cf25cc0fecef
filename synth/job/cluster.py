"""Runs tasks on a Ray cluster."""

import logging
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from degradations.common.errors import InputError
from degradations.common.extras import report_missing_extra
from synth.job.task import AnyRenderer, ShardResult, ShardTask, run_task
from synth.shards import ShardError
from synth.shards.manifest import MANIFEST_FILE


@contextmanager
def connect_to_ray(address: str) -> Iterator[int]:
    """Connect to the cluster at `address`, unless this process is connected already. Yield its core count.

    Raises:
        InputError: Ray is not installed, or the connection fails.
    """
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    with report_missing_extra("--ray"):
        import ray
    was_connected = ray.is_initialized()
    if not was_connected:
        try:
            ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"Cannot connect to a Ray cluster at {address}: {error}") from error
    try:
        yield max(int(ray.cluster_resources().get("CPU", 1)), 1)
    finally:
        if not was_connected:
            ray.shutdown()


def run_on_ray(
    renderer: AnyRenderer, tasks: Sequence[ShardTask], update_progress: Callable[[int], object]
) -> Generator[ShardResult, None, None]:
    """Yield results in order of completion, and call `update_progress` with the sample count of each.

    Raises:
        ShardError: Ray lost a task, or a node cannot access the output directory.
    """
    import ray

    renderer_reference = ray.put(renderer)
    remote_function = ray.remote(_run_on_node)
    pending: list[Any] = [remote_function.remote(renderer_reference, task) for task in tasks]
    try:
        while pending:
            finished, pending = ray.wait(pending)
            result = ray.get(finished[0])
            update_progress(result.shard.count)
            yield result
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise ShardError(f"Ray lost a task ({error}). Repeat the command to complete the set.") from error
    finally:
        for reference in pending:
            ray.cancel(reference)


def _run_on_node(renderer: AnyRenderer, task: ShardTask) -> ShardResult:
    if not (task.directory / MANIFEST_FILE).exists():
        raise ShardError(
            f"A Ray node cannot access {task.directory}. Put --out on storage that all nodes share."
        )
    return run_task(renderer, task)
