"""The unit of work, one shard, which is the same on a local core and on a cluster."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from degradations.common.workers import limit_opencv_threads
from synth.pages import PageRenderer
from synth.renderer import Renderer
from synth.settings import Layout, Settings
from synth.shards import Page, Sample
from synth.shards.manifest import Shard
from synth.shards.record import Record
from synth.shards.writer import write_shard

AnyRenderer = Renderer | PageRenderer


class JobSizes(NamedTuple):
    """The sample counts that suit a layout."""

    batch_size: int
    min_shard_size: int
    max_shard_size: int
    estimate_size: int
    """The samples rendered to estimate the disk usage."""


# A batch of 32 lines is a tenth faster than single lines. A full shard takes a few seconds and about 150 MB.
JOB_SIZES: dict[Layout, JobSizes] = {
    "line": JobSizes(batch_size=32, min_shard_size=50, max_shard_size=2000, estimate_size=40),
    "page": JobSizes(batch_size=1, min_shard_size=4, max_shard_size=100, estimate_size=3),
}


@dataclass(frozen=True)
class ShardTask:
    """A shard of the dataset in `directory`, and the indices of the samples that it is to hold."""

    directory: Path
    shard_index: int
    sample_indices: range


@dataclass
class ShardStatistics:
    """One shard's contribution to the counts of the manifest."""

    characters: Counter[str] = field(default_factory=Counter)
    fonts: Counter[str] = field(default_factory=Counter)
    styles: Counter[str] = field(default_factory=Counter)
    layouts: Counter[str] = field(default_factory=Counter)
    max_label_length: int = 0

    def add_sample(self, sample: Sample | Page) -> None:
        """Count a line, or a page and its lines."""
        if isinstance(sample, Page):
            self.styles[sample.meta["template"]] += 1
            for line in sample.lines:
                self._add_line(line.text, line.font, line.direction, len(line.boxes))
        else:
            self.styles[sample.meta["look"]] += 1
            self._add_line(sample.label, sample.meta["font"], sample.direction, len(sample.boxes))

    def _add_line(self, label: str, font: str, direction: str, cluster_count: int) -> None:
        self.max_label_length = max(self.max_label_length, len(label))
        self.characters.update("".join(label.split()))
        self.fonts[font] += 1
        if direction != "left-to-right":
            self.layouts[direction] += 1
        if cluster_count != len(label):
            self.layouts["clustered"] += 1


@dataclass(frozen=True)
class ShardResult:
    """A written shard, and the warnings of the renderer that wrote it."""

    shard_index: int
    shard: Shard
    statistics: ShardStatistics
    notes: list[str]


def create_renderer(settings: Settings | None, seed: int) -> AnyRenderer:
    """Return the renderer for `settings.layout`."""
    return (
        PageRenderer(settings, seed) if settings and settings.layout == "page" else Renderer(settings, seed)
    )


def run_task(
    renderer: AnyRenderer, task: ShardTask, on_sample: Callable[[], object] = lambda: None
) -> ShardResult:
    """Render and write a shard on one thread, calling `on_sample` after each sample."""
    statistics = ShardStatistics()
    settings = renderer.settings

    def generate_records() -> Iterator[Record]:
        for indices in batched(task.sample_indices, JOB_SIZES[settings.layout].batch_size):
            samples: list[Sample | Page] = [*renderer.samples(indices)]
            for sample in samples:
                statistics.add_sample(sample)
                on_sample()
            yield from [
                sample.to_record(index, settings.is_lossy)
                for sample, index in zip(samples, indices, strict=True)
            ]

    with limit_opencv_threads():  # Ray does not limit OpenCV's threads
        shard = write_shard(task.directory, task.shard_index, generate_records())
    return ShardResult(task.shard_index, shard, statistics, renderer.notes)
