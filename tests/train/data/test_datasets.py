import sys

import cv2
import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.utils.data import DataLoader

from degradations import InputError
from synth.shards import PairSet, ShardSet
from train.data.datasets import PairDataset, RecognitionDataset, collate_pairs, collate_recognition


def assert_same_batches(actual, expected):
    for actual_batch, expected_batch in zip(actual, expected, strict=True):
        assert type(actual_batch) is type(expected_batch)
        for value, expected_value in zip(actual_batch, expected_batch, strict=True):
            assert value.equal(expected_value) if torch.is_tensor(value) else value == expected_value


def test_recognition_dataset_returns_the_resized_rgb_line_and_its_classes(few_lines):
    dataset = RecognitionDataset(str(few_lines), height=48)
    for sample, stored in zip(dataset, ShardSet(few_lines), strict=True):
        width = round(stored.image.shape[1] * 48 / 128)
        expected = cv2.resize(stored.image, (width, 48), interpolation=cv2.INTER_AREA) / 255
        np.testing.assert_allclose(sample.image.permute(1, 2, 0), expected, atol=1e-6)
        assert sample.text == stored.label
        assert dataset.alphabet.decode(sample.classes.tolist()) == stored.label


def test_recognition_dataset_omits_characters_outside_the_given_alphabet(few_lines):
    dataset = RecognitionDataset(few_lines, characters="0123456789")
    for sample in dataset:
        assert dataset.alphabet.decode(sample.classes.tolist()) == "".join(filter(str.isdigit, sample.text))


@pytest.mark.parametrize("height", [24, 32, 50, 160])
def test_collate_recognition_pads_images_and_gives_valid_ctc_targets(few_lines, height):
    dataset = RecognitionDataset(few_lines, height=height, recipe="capture")
    samples = [dataset[index] for index in range(-3, 3)]
    batch = collate_recognition(samples)
    assert batch.images.shape == (6, 3, height, batch.widths.max())
    for image, width, sample in zip(batch.images, batch.widths, samples, strict=True):
        assert image[..., :width].equal(sample.image)
        assert (image[..., width:] == sample.image[..., -1:]).all()
    # A path that alternates between each target class and the blank has a CTC loss of zero.
    path = torch.stack([batch.classes, torch.zeros_like(batch.classes)], -1).flatten(1)
    log_probabilities = (50.0 * F.one_hot(path, dataset.alphabet.class_count)).log_softmax(-1).transpose(0, 1)
    assert F.ctc_loss(log_probabilities, batch.classes, 2 * batch.lengths, batch.lengths) < 1e-6


@pytest.mark.parametrize(("scale", "hr_height"), [(4, 128), (2, 64), (3, 96)])
@pytest.mark.parametrize("is_stored", [False, True])
def test_collate_pairs_keeps_lr_and_hr_aligned(few_lines, pairs, scale, hr_height, is_stored, tmp_path):
    recipe = tmp_path / "area.yaml"
    recipe.write_text("steps: [{step: resize, of: lr, methods: [area]}]")
    dataset = PairDataset(pairs if is_stored else few_lines, scale=scale, hr_height=hr_height, recipe=recipe)
    samples = [dataset[index] for index in range(5)]
    batch = collate_pairs(samples)
    assert batch.hr.shape == (5, 3, hr_height, scale * batch.lr.shape[-1])
    assert batch.hr_mask.sum((1, 2, 3)).tolist() == [sample.hr.shape[-1] for sample in samples]
    error = (F.avg_pool2d(batch.hr, scale) - batch.lr) * batch.hr_mask[..., ::scale]
    if is_stored:
        assert batch.texts == [PairSet(pairs)[index].label for index in range(5)]
        stored_mean = PairSet(pairs)[0].lr.mean((0, 1)) / 255
        np.testing.assert_allclose(samples[0].lr.mean((1, 2)), stored_mean, atol=0.005)
    else:
        assert error.abs().max() < 0.01


def test_set_epoch_and_seed_change_the_degradations(few_lines):
    dataset = PairDataset(few_lines)
    first = dataset[0].lr
    assert dataset[0].lr.equal(first)
    assert not PairDataset(few_lines, seed=1)[0].lr.equal(first)
    dataset.set_epoch(1)
    assert not dataset[0].lr.equal(first)


@pytest.mark.parametrize("start_method", ["fork", "forkserver", "spawn"])
@pytest.mark.parametrize(
    ("dataset_type", "collate"), [(RecognitionDataset, collate_recognition), (PairDataset, collate_pairs)]
)
def test_data_loader_gives_the_same_batches_in_persistent_workers(
    few_lines, dataset_type, collate, start_method
):
    if start_method != "spawn" and sys.platform != "linux":
        pytest.skip("needs Linux")
    dataset = dataset_type(few_lines, recipe="capture")
    options = {"batch_size": 3, "sampler": range(6), "collate_fn": collate}
    loader = DataLoader(
        dataset,
        num_workers=2 if start_method == "fork" else 1,
        multiprocessing_context=start_method,
        persistent_workers=True,
        timeout=120,
        **options,
    )
    for epoch in range(2):
        dataset.set_epoch(epoch)
        expected = list(DataLoader(dataset, **options))  # opens the shards before the workers start
        assert_same_batches(loader, expected)


@pytest.mark.parametrize(
    ("dataset_type", "options", "message"),
    [
        (RecognitionDataset, {"height": 0}, "height must be an integer >= 1, got 0"),
        (RecognitionDataset, {"seed": -1}, "seed must be an integer >= 0"),
        (RecognitionDataset, {"recipe": "unknown"}, "unknown"),
        (PairDataset, {"scale": 2.5}, "scale must be an integer"),
        (PairDataset, {"scale": 3}, "hr_height must be a multiple of scale"),
    ],
)
def test_datasets_reject_invalid_arguments(few_lines, dataset_type, options, message):
    with pytest.raises(InputError, match=message):
        dataset_type(few_lines, **options)


def test_pair_dataset_rejects_degraded_ground_truth(render):
    with pytest.raises(InputError, match="without --degrade"):
        PairDataset(render("01", 2, "--degrade", "capture"))
