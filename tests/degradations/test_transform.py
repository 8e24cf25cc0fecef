"""`Degrade` returns what it is given, with a new plan for each call and worker."""

import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

from degradations import Degrade, InputError, Recipe, degrade, steps
from degradations.common.workers import START_METHOD

HALVE = Recipe([steps.ColorJitter(0.5, 1, 1)])
FLAT = np.full((8, 12, 3), (200, 100, 40), np.uint8)


@pytest.mark.parametrize("mode, result", [("RGB", "RGB"), ("RGBA", "RGB"), ("L", "L"), ("1", "L")])
def test_degrade_accepts_pil_images(mode, result):
    image = Image.fromarray(FLAT).convert(mode)
    actual = Degrade(HALVE)(image)
    assert (
        actual.mode == result and np.abs(np.asarray(actual) - np.asarray(image.convert(result)) / 2).max() < 1
    )


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.bfloat16])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_degrade_keeps_tensor_class_and_dtype(dtype, batch):
    image = v2.functional.to_dtype(v2.functional.to_image(FLAT), dtype, scale=True)
    actual = Degrade(HALVE, scale=2)(tv_tensors.Image(image.expand(*batch, -1, -1, -1)))
    assert (type(actual), actual.dtype, actual.shape) == (tv_tensors.Image, dtype, (*batch, 3, 4, 6))
    assert torch.allclose(actual.float(), image[:, :4, :6].float() / 2, atol=0.004)


def test_degrade_keeps_tensors_on_their_device():
    actual = Degrade("fax", scale=2, seed=0)(torch.empty(2, 3, 16, 32, device="meta"))
    assert actual.is_meta and actual.shape == (2, 3, 8, 16)


def test_degrade_changes_only_the_image_of_a_sample():
    halve, half = Degrade(HALVE), (FLAT // 2).tolist()
    for image, mask in halve(FLAT, FLAT), halve((FLAT, FLAT)):
        assert image.tolist() == half and mask is FLAT
    rows = halve({"image": [FLAT, FLAT], "text": ["a", "b"]})
    assert np.array(rows["image"]).tolist() == [half, half] and rows["text"] == ["a", "b"]
    assert halve(FLAT, shape=FLAT.shape).tolist() == half


@pytest.mark.parametrize("transform_image", [degrade, Degrade(), Degrade(seed=0)])
def test_degrade_differs_at_each_call(line, transform_image):
    assert len({transform_image(line[:32, :64]).tobytes() for _ in range(4)}) == 4


def test_degrade_copies_with_a_seed_agree_only_on_equal_images():
    noisy = pickle.dumps(Degrade(Recipe([steps.GaussianNoise(5)]), seed=3))
    first, again, other = (pickle.loads(noisy)(image) - image for image in (FLAT, FLAT, FLAT + 1))
    assert np.array_equal(first, again) and (first == other).mean() < 0.2


@pytest.mark.parametrize("seed", [None, 0])
def test_degrade_differs_across_workers_and_epochs_and_repeats_with_a_seed(seed):
    def two_epochs():
        transform = v2.Compose([v2.ToImage(), Degrade("ncap-severe", seed=seed)])
        options = {
            "num_workers": 2,
            "multiprocessing_context": START_METHOD,
            "generator": torch.Generator().manual_seed(0),
        }
        loader = torch.utils.data.DataLoader([FLAT] * 4, None, collate_fn=transform, **options)
        return [image.numpy().tobytes() for _ in range(2) for image in loader]

    first = two_epochs()
    assert len(set(first)) == 8 and (first == two_epochs()) == (seed is not None)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: Degrade(scale=0), "scale is 0"),
        (lambda: Degrade()({"img": FLAT}), "no `image`.*img"),
        (lambda: Degrade()(torch.tensor(FLAT)), "must be C×H×W"),
        (lambda: Degrade()(torch.full((3, 8, 8), -2.0)), "undo any normalization"),
    ],
)
def test_degrade_rejects_invalid_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
