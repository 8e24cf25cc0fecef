"""The entry point of the render job."""

import logging
import shutil
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from statistics import mean

import cv2

from degradations.common.console import create_progress_bar
from degradations.common.errors import InputError
from synth.job.cluster import connect_to_ray, run_on_ray
from synth.job.local import run_locally
from synth.job.output import ManifestWriter, check_output_directory, lock_output_directory
from synth.job.task import JOB_SIZES, AnyRenderer, create_renderer
from synth.settings import Settings
from synth.shards import PageSet, ShardError, ShardSet, open_shards

_RECORD_OVERHEAD_BYTES = 4096  # about one LMDB page

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RenderResult:
    """The finished dataset, and what this run added to it."""

    shards: ShardSet | PageSet
    rendered: int
    """The number of samples that this run wrote."""
    notes: list[str]
    """The warnings about skipped or truncated inputs."""


def render(
    out: str | PathLike[str],
    count: int,
    settings: Settings | None = None,
    *,
    seed: int = 0,
    workers: int | None = None,
    shard_size: int | None = None,
    ray: str | None = None,
    progress: bool = False,
    say: Callable[[str], object] | None = None,
) -> RenderResult:
    """Create, resume or extend the dataset in `out` until it has `count` samples.

    Args:
        out: A new or empty directory, or a dataset of the same inputs and seed.
        count: The number of lines or pages, at least 1.
        settings: From `load_settings`; by default lines of the `mixed` preset.
        seed: The dataset's seed.
        workers: The number of local processes; by default one per core.
        shard_size: The samples per shard; by default chosen to balance the workers.
        ray: The address of a Ray cluster to use instead of local processes.
        progress: Whether to show a progress bar.
        say: A function, such as `print`, that receives the messages instead of `logging`. Implies `progress`.

    Raises:
        InputError: An argument or input is invalid, another run is writing `out`, or writing fails.
    """
    for name, value in (("count", count), ("workers", workers), ("shard_size", shard_size)):
        if value is not None and value < 1:
            raise InputError(f"`{name}` must be at least 1, got {value}.")
    if ray and workers:
        raise InputError("--workers counts local processes, so it cannot be combined with --ray. Omit one.")
    directory = Path(out)
    notes: dict[str, None] = {}  # an ordered set

    def report_notes(messages: list[str]) -> None:
        for message in messages:
            if message not in notes:
                notes[message] = None
                (say or logger.warning)(message)

    check_output_directory(directory)
    renderer = create_renderer(settings, seed)
    report_notes(renderer.notes)
    unit = f"{renderer.settings.layout}s"
    cluster = connect_to_ray(ray) if ray else nullcontext(workers or cv2.getNumberOfCPUs())
    with cluster as worker_count, lock_output_directory(directory):
        manifest_writer = ManifestWriter(directory, renderer)
        tasks = manifest_writer.plan_tasks(count, shard_size, worker_count)
        missing_count = sum(len(task.sample_indices) for task in tasks)
        if missing_count:
            size = format_size(_check_disk_space(directory, renderer, missing_count))
            (say or logger.info)(f"Rendering {missing_count:,} {unit} into {directory}: about {size}.")
        manifest_writer.save()
        with create_progress_bar(
            desc="Rendering",
            total=count,
            initial=count - missing_count,
            unit=f" {unit}",
            disable=not ((progress or say) and missing_count),
        ) as bar:
            if ray:
                results = run_on_ray(renderer, tasks, bar.update)
            else:
                results = run_locally(renderer, tasks, worker_count, bar.update)
            with closing(results):
                for result in results:
                    manifest_writer.record_result(result)
                    report_notes(result.notes)
    return RenderResult(open_shards(directory), missing_count, list(notes))


def format_size(byte_count: float) -> str:
    """Format `byte_count` in MB or GB."""
    return f"{byte_count / 1e9:,.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.1f} MB"


def _check_disk_space(directory: Path, renderer: AnyRenderer, count: int) -> float:
    """Return the estimated bytes of `count` samples, or raise `ShardError` if `directory` lacks them."""
    settings = renderer.settings
    indices = range(min(count, JOB_SIZES[settings.layout].estimate_size))
    records = (renderer.sample(index).to_record(index, settings.is_lossy) for index in indices)
    required_bytes = count * (
        mean(sum(map(len, record.values())) for record in records) + _RECORD_OVERHEAD_BYTES
    )
    free_bytes = shutil.disk_usage(directory).free
    if required_bytes > free_bytes:
        raise ShardError(
            f"{count:,} {settings.layout}s need about {format_size(required_bytes)}, but {directory} has "
            f"{format_size(free_bytes)} free. Free some space, lower --count or choose another --out."
        )
    return required_bytes
