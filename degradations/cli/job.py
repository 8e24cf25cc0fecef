"""Degrading many files on all cores."""

import hashlib
import os
import unicodedata
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from degradations.common.console import create_progress_bar
from degradations.common.errors import InputError
from degradations.common.outputs import OutputFile
from degradations.common.workers import open_process_pool
from degradations.images import encode_png, read_picture
from degradations.opencv import apply_plan, make_pair
from degradations.plan import Plan, Size
from degradations.recipes.recipe import Recipe

PLAN_SUFFIX = ".plan.json"


class DegradeTask(NamedTuple):
    """One input image and its output files."""

    source: Path
    relative_path: Path
    outputs: list[OutputFile]
    """In the order of `DegradeJob.list_output_paths`."""


@dataclass(frozen=True)
class DegradeJob:
    """The options of a run. A `relative_path` is the path of a result relative to `output_directory`."""

    recipe: Recipe
    scale: float
    seed: int
    output_directory: Path
    pairs: bool
    save_plans: bool
    replay: Path | None

    def list_output_paths(self, relative_path: Path) -> list[Path]:
        """Return the paths of the LR image, then of the ground truth and the plan if they are written."""
        subdirectories = ["lr", "hr"] if self.pairs else ["."]
        images = [self.output_directory / subdirectory / relative_path for subdirectory in subdirectories]
        plan_path = images[0].with_suffix(PLAN_SUFFIX)
        # An existing plan is rewritten, or it would be stale. `exists` raises if the name is too long.
        return [*images, plan_path] if self.save_plans or os.access(plan_path, os.F_OK) else images

    def get_plan(self, relative_path: Path, size: Size) -> Plan:
        """Load the image's plan from `replay` if that is set, and otherwise sample one for `size`."""
        if self.replay:
            files = [
                (directory / relative_path).with_suffix(PLAN_SUFFIX)
                for directory in (self.replay, self.replay / "lr")
            ]
            for file in filter(Path.is_file, files):
                return Plan.load(file)
            raise InputError(
                f"There is no plan {files[0]}. Set --replay to the --out of a run with --save-plans."
            )
        # Seeded by path instead of index, so that adding images does not change the others' results.
        digest = hashlib.sha256(os.fsencode(unicodedata.normalize("NFC", relative_path.as_posix()))).digest()
        return self.recipe.draw(size, self.scale, (self.seed, int.from_bytes(digest[:8])))

    def process_task(self, task: DegradeTask) -> str | None:
        """Write the outputs of `task` and return None, or return an error message for invalid input."""
        try:
            image, dpi, *_ = read_picture(task.source)
        except InputError as error:
            return str(error)
        try:
            plan = self.get_plan(task.relative_path, (image.shape[0], image.shape[1]))
            results = make_pair(plan, image) if self.pairs else [apply_plan(plan, image)]
        except InputError as error:
            return f"Cannot degrade {task.source}: {error}"
        contents = [
            *map(encode_png, results, [dpi and dpi / plan.scale, dpi]),
            f"{plan.to_json()}\n".encode(),
        ]
        for output, content in zip(task.outputs, contents, strict=False):  # the plan is optional
            output.write(content)
        return None


def run_job(job: DegradeJob, tasks: Sequence[DegradeTask], worker_count: int) -> dict[Path, str]:
    """Process `tasks` in up to `worker_count` processes, and return the error of each failed input."""
    with closing(_process_tasks(job, tasks, min(worker_count, len(tasks)))) as error_messages:
        progress = create_progress_bar(error_messages, total=len(tasks), unit="image", delay=1, leave=False)
        return {task.source: message for message, task in zip(progress, tasks, strict=True) if message}


def _process_tasks(
    job: DegradeJob, tasks: Sequence[DegradeTask], worker_count: int
) -> Generator[str | None, None, None]:
    if worker_count == 1:
        yield from map(job.process_task, tasks)
        return
    # Chunks spread the cost of messages; short ones keep all workers busy to the end.
    chunk_size = min(len(tasks) // (16 * worker_count) + 1, 8)
    with open_process_pool(worker_count) as pool:
        yield from pool.map(job.process_task, tasks, chunksize=chunk_size)
