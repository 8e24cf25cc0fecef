"""The torch executor against the OpenCV one, and what it asks of a device."""

import pickle
from collections import Counter

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from degradations import RECIPE_NAMES, InputError, Plan, Recipe, apply_plan, draw_plan, make_pair, steps
from degradations import operations as ops
from degradations.batch import apply_plans, make_pairs, pack_plans

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ANY_RESIZE = steps.Resize((0.1, 1.6), methods=("area", "linear", "cubic", "lanczos"))


@pytest.fixture(autouse=True)
def fill_empty_tensors_with_nan(monkeypatch):
    """Padding that leaks into a result then shows."""
    new_empty = torch.Tensor.new_empty
    monkeypatch.setattr(torch.Tensor, "new_empty", lambda *a, **k: new_empty(*a, **k).fill_(torch.nan))


def to_tensors(images):
    return torch.tensor(np.stack(images), device=DEVICE).permute(0, 3, 1, 2)


def to_arrays(batch):
    return batch.permute(0, 2, 3, 1).cpu().numpy()


def compute_errors(recipe, image, count, scale=1):
    """Return how far apart the executors' LR images and targets are, in levels. Every image differs."""
    images = [np.roll(image, 5 * index, axis=1).astype(np.float32) / 255 for index in range(count)]
    plans = [draw_plan(recipe, image.shape[:2], scale, seed) for seed in range(count)]
    expected = zip(*map(make_pair, plans, images), strict=True)
    actual = make_pairs(plans, to_tensors(images))
    return [np.abs(to_arrays(batch) - singles) * 255 for batch, singles in zip(actual, expected, strict=True)]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    "step, mean, max_error",
    [
        (steps.Blur(anisotropic=0.5, shape="generalized", beta=(0.5, 4)), 0.03, 0.5),
        (steps.OneOf([steps.Sinc(), steps.Defocus(), steps.Motion()]), 0.03, 0.5),
        (steps.OneOf([steps.Sharpen(), steps.Sharpen((0.5, 2), 1.5, threshold=0)]), 0.002, 0.1),
        (ANY_RESIZE, 0.002, 0.1),
        (steps.GaussianNoise(grey=0.5, mean=(0, 3)), 0.002, 0.1),
        (steps.GaussianNoise(correlated=True), 0.002, 0.1),
        (steps.SensorNoise(), 0.002, 0.2),
        (steps.ColorJitter(), 0.002, 0.1),
        (steps.InkSpread((-3, 3)), 0.002, 0.1),
        (steps.Dropout((0, 0.5), (0, 4)), 0.002, 0.1),
        (steps.Binarize((0.1, 0.9)), 0.01, 256),
        (steps.OneOf([steps.Shadow(), steps.Lighting(), steps.Fold(), steps.Stain()]), 0.002, 0.1),
        (steps.OneOf([steps.Streaks(), steps.Moire()]), 0.002, 0.1),
        (steps.BleedThrough(), 0.002, 0.1),
        # These round, so a value on the edge may fall either way.
        (steps.PoissonNoise(grey=0.5), 0.005, 8),
        (steps.Jpeg(), 0.5, 30),
    ],
    ids=lambda value: type(value).__name__,
)
def test_make_pairs_matches_opencv_for_each_step_on_mixed_sizes(line, step, mean, max_error, channels):
    recipe = Recipe([steps.Maybe(0.7, [steps.Resize((0.3, 1.3))]), step])
    errors, _ = compute_errors(recipe, line[9:76, :131, :channels], count=10)
    assert errors.mean() < mean and errors.max() < max_error


@pytest.mark.parametrize("recipe", RECIPE_NAMES)
def test_make_pairs_matches_opencv_for_each_recipe(line, recipe):
    """Each JPEG turns the small differences before it into larger ones."""
    lr_errors, target_errors = compute_errors(recipe, line[:95, :203], count=8, scale=4)
    assert lr_errors.mean() < 2 and target_errors.max() < 0.01


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 1.5, 2, 2.7, 4, 5]), st.sampled_from([1, 3])
)
def test_make_pairs_matches_opencv_at_any_size(height, width, scale, channels):
    mix = [
        ANY_RESIZE,
        steps.Blur(anisotropic=1),
        steps.GaussianNoise(),
        steps.SensorNoise(),
        steps.ColorJitter(),
        steps.InkSpread((-3, 3)),
        steps.Dropout(),
        steps.OneOf([steps.Shadow(), steps.Lighting(), steps.Fold(), steps.Stain()]),
        steps.OneOf([steps.Streaks(), steps.Moire(), steps.BleedThrough()]),
    ]
    image = np.random.default_rng(0).integers(64, 192, (height, width, channels))
    errors = compute_errors(Recipe([steps.Shuffle(mix)], [steps.Sharpen(1, threshold=0)]), image, 3, scale)
    assert errors[0].max() < 1 and errors[1].max() < 0.01


@pytest.mark.parametrize("size", [(96, 320), (90, 202), (33, 47)])
def test_apply_plans_jpeg_is_close_to_libjpeg(line, size):
    grain = np.random.default_rng(0).integers(-8, 9, (*size, 3))
    image = (line[: size[0], : size[1]] + grain).clip(0, 255).astype(np.uint8)
    plans = [Plan(*size, 1, (ops.Jpeg(quality),)) for quality in (1, 10, 30, 50, 75, 95, 100)]
    for plan, actual in zip(
        plans, to_arrays(apply_plans(plans, to_tensors([image] * len(plans)))), strict=True
    ):
        assert cv2.PSNR(actual, apply_plan(plan, image)) > 45, plan


def test_apply_plans_result_is_independent_of_other_images(line, monkeypatch):
    monkeypatch.setattr("degradations.batch.schedule.PIXELS_PER_LAUNCH", 20_000)
    plans = [draw_plan(name, (64, 200), seed=seed) for name in ("marconet", "capture") for seed in range(6)]
    images = to_tensors([line[:64, :200]] * len(plans)) / 255
    alone = torch.cat([apply_plans([plan], images[:1]) for plan in plans])
    assert (apply_plans(plans, images) - alone).abs().mean() * 255 < 0.2


@pytest.fixture
def plans_and_images(line):
    plans = [draw_plan("marconet", (48, 96), seed=seed) for seed in range(4)]
    return plans, to_tensors([line[24:72, :96]] * 4) / 255


def test_packed_plans_pickle_and_replay(plans_and_images):
    plans, images = plans_and_images
    before, packed = images.clone(), pickle.loads(pickle.dumps(pack_plans(plans)))
    assert torch.equal(apply_plans(packed, images), apply_plans(plans, images))
    assert torch.equal(make_pairs(packed, images)[0], make_pairs(plans, images)[0])
    assert torch.equal(images, before)


def test_apply_plans_ignores_autocast_and_gradients(plans_and_images):
    plans, images = plans_and_images
    expected = apply_plans(plans, images)
    with torch.autocast(DEVICE, torch.bfloat16):
        lr = apply_plans(plans, images.clone().requires_grad_())
    assert torch.equal(lr, expected) and not lr.requires_grad


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64, torch.uint8])
def test_make_pairs_keeps_the_dtype(plans_and_images, dtype):
    plans, white = [draw_plan("ncap-light", (48, 96), seed=0)] * 4, 255 if dtype == torch.uint8 else 1
    lr, target = make_pairs(plans, ((plans_and_images[1] * 255).round() / (255 / white)).to(dtype))
    assert lr.dtype == target.dtype == dtype
    assert (lr.float() / white - apply_plans(plans, plans_and_images[1])).abs().max() < 1 / 255


def test_apply_plans_without_operations_copies_the_images(plans_and_images):
    assert torch.allclose(apply_plans([Plan(48, 96, 1, ())] * 4, plans_and_images[1]), plans_and_images[1])


class LaunchRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.launches, self.given_host_tensors = Counter(), []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.launches[function.__name__] += not function.is_view
        if any(tensor.is_cpu for tensor in torch.utils._pytree.tree_leaves(args) if torch.is_tensor(tensor)):
            self.given_host_tensors.append(function.__name__)
        return function(*args, **(kwargs or {}))


def record_launches(recipes, count):
    """Run on the meta device, which has no data: anything that would wait for a GPU raises there."""
    plans = [draw_plan(recipes[seed % len(recipes)], (128, 1024), seed=seed) for seed in range(count)]
    packed, images = pack_plans(plans), torch.empty(count, 3, 128, 1024, device="meta")
    make_pairs(packed, images)  # sends the constant tables
    with LaunchRecorder() as recorder:
        lr, target = make_pairs(packed, images)
    assert lr.is_meta and lr.shape == (count, 3, 32, 256) and target.shape == images.shape
    return recorder


def test_make_pairs_transfers_once_and_never_synchronizes():
    assert record_launches(RECIPE_NAMES, 45).given_host_tensors == ["_to_copy.default"]


def test_make_pairs_launch_count_grows_sublinearly():
    assert record_launches(["realesrgan"], 64).launches.total() < 750
    assert record_launches(["realesrgan"], 640).launches.total() < 2000


@pytest.mark.parametrize(
    "corrupt_arguments, message",
    [
        (lambda plans, images: (plans, images.cpu() * 255), "Divide values in 0-255"),
        (lambda plans, images: (plans, images.permute(0, 2, 3, 1)), "N×3×H×W"),
        (lambda plans, images: (plans, images.long()), "floats in 0-1 or uint8"),
        (lambda plans, images: (plans, to_arrays(images)), "Expected a tensor"),
        (lambda plans, images: (plans[:3], images), "one plan for each image"),
        (lambda plans, images: (plans[0], images), "one plan for each image"),
        (lambda plans, images: (pack_plans(plans), images[:, :1]), "set `channels` in pack_plans"),
        (lambda plans, images: (plans, images[..., :90]), "48×96 image.*48×90"),
        (lambda plans, images: ([*plans[:3], draw_plan("bsrgan", (48, 96), 2)], images), "must share"),
    ],
)
def test_apply_plans_rejects_invalid_batches(plans_and_images, corrupt_arguments, message):
    with pytest.raises(InputError, match=message):
        apply_plans(*corrupt_arguments(*plans_and_images))


def test_apply_plans_returns_nan_for_unchecked_invalid_images(plans_and_images, monkeypatch):
    monkeypatch.setattr("degradations.batch.executor.check_float_range", lambda low, high: None)
    plans, images = plans_and_images
    images[1] *= 255
    images[2, 0, 0, 0] = torch.nan
    assert apply_plans(plans, images).isnan().float().mean((1, 2, 3)).tolist() == [0, 1, 1, 0]
