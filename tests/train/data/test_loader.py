from contextlib import closing
from itertools import islice

import numpy as np
import pytest
import torch
from msgspec.structs import replace

from degradations import InputError
from train.config import CropConfig, DegradationConfig
from train.data.loader import BatchLoader
from train.data.sources import open_sources
from train.engine.initial_model import create_initial_model
from train.presets import PRESETS
from train.stages.sequence import RunInputs

CPU = torch.device("cpu")


def create_loader(paths, weights=None, on_gpu=False, **changes):
    sources = open_sources(paths, weights, 4)
    config = replace(PRESETS["tiny"], **changes)
    return BatchLoader(sources, config, create_initial_model(RunInputs(config, sources, None)), on_gpu)


def test_get_training_index_covers_each_training_line_once_per_epoch(few_lines):
    (source,) = open_sources([few_lines], None, 4)
    first, second = (
        [source.get_training_index(sample_index, 0) for sample_index in range(start, start + 36)]
        for start in (0, 36)
    )
    assert sorted(first) == sorted(second) == list(range(4, 40))
    assert first != second


def test_iterate_batches_is_independent_of_workers_and_degrades_each_sample_differently(few_lines):
    loader = create_loader([few_lines])
    with (
        closing(loader.iterate_batches(0, 36, 36, worker_count=0)) as in_process,
        closing(loader.iterate_batches(0, 36, 36, worker_count=2)) as in_workers,
    ):
        epochs = list(zip(islice(in_process, 2), islice(in_workers, 2), strict=True))
    assert all(torch.equal(local_batch.lr, worker_batch.lr) for local_batch, worker_batch in epochs)
    assert len({image.numpy().tobytes() for batch, _ in epochs for image in batch.lr}) == 72


def test_batch_loader_samples_datasets_by_weight(few_lines, render):
    loader = create_loader([few_lines, render("xyz", 20)], [1, 3])
    batch = loader[range(300)]
    fraction = np.mean(
        [bool(set(loader.alphabet.decode(row.tolist())) & set("xyz")) for row in batch.classes]
    )
    assert fraction == pytest.approx(0.72, abs=0.08)


def test_batch_loader_degrades_alike_on_the_device_and_in_workers(few_lines):
    by_workers, on_device = (
        create_loader([few_lines], on_gpu=flag)[range(16)].to(CPU) for flag in (False, True)
    )
    assert on_device.classes.shape == (16, 8)
    assert (by_workers.hr - on_device.hr).abs().mean() < 0.005
    blocks = [torch.nn.functional.avg_pool2d(batch.lr, 4) for batch in (by_workers, on_device)]
    assert (blocks[0] - blocks[1]).abs().mean() < 0.02


def test_batch_loader_selects_recipes_by_text_width(render, tmp_path):
    (tmp_path / "none.yaml").write_text("steps: [{step: resize, of: lr, methods: [area]}]")
    degradations = (
        DegradationConfig(str(tmp_path / "none.yaml"), text="wide"),
        DegradationConfig("ncap-severe", text="narrow"),
    )
    for alphabet, is_clean in (("中大国", True), ("abc", False)):
        loader = create_loader([render(alphabet, 8)], degradations=degradations, crops=CropConfig(1, 8, 0, 0))
        batch = loader[range(8)].to(CPU)
        valid_columns = batch.valid_columns[..., 3::4]  # the LR columns that hold no padding
        error = (
            ((batch.lr - torch.nn.functional.avg_pool2d(batch.hr, 4)) * valid_columns).abs().amax((1, 2, 3))
        )
        assert (error < 0.01).tolist() == [is_clean] * 8


def test_open_sources_excludes_validation_lines_from_every_dataset(render):
    short, long = (render("0123456789", count) for count in (20, 60))
    sources = open_sources([short, long], None, 8)
    assert [source.validation_indices.tolist() for source in sources] == [[0, 1], [0, 1, 2, 3, 4, 5]]
    assert [source.training_indices.min() for source in sources] == [6, 6]


@pytest.mark.parametrize(
    ("options", "message"), [(["--height", 48], "48 px high"), (["--degrade", "capture"], "degraded by")]
)
def test_open_sources_rejects_ocr_datasets(render, options, message):
    with pytest.raises(InputError, match=message):
        open_sources([render("01", 4, *options)], None, 1)
