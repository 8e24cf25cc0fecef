"""Sizes, dtypes, alignment and randomness, for every recipe."""

import random
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from degradations import RECIPE_NAMES, InputError, Plan, Recipe, apply_plan, degrade, draw_plan, make_pair
from degradations import operations as ops


@pytest.mark.parametrize("recipe", RECIPE_NAMES)
@pytest.mark.parametrize("size", [(128, 2047), (33, 7), (1, 1)])
def test_make_pair_returns_the_documented_sizes(recipe, size):
    image = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    for scale in 1, 2, 3, 4:
        lr, target = make_pair(draw_plan(recipe, size, scale, seed=scale), image)
        assert lr.shape == (max(size[0] // scale, 1), max(size[1] // scale, 1), 3)
        assert target.shape == (lr.shape[0] * scale, lr.shape[1] * scale, 3)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    recipe=st.sampled_from(RECIPE_NAMES),
    size=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    channels=st.sampled_from([(), (1,), (3,)]),
    dtype=st.sampled_from(["uint8", "uint16", "float16", "float32", "float64"]),
    scale=st.integers(1, 9) | st.floats(1, 9),
    seed=st.integers(),
)
def test_degrade_keeps_dtype_and_channels_and_replays(recipe, size, channels, dtype, scale, seed):
    white = np.iinfo(dtype).max if dtype.startswith("u") else 1
    image = (np.random.default_rng(0).random(size + channels) * white).astype(dtype)[::-1]
    before = image.copy()
    lr = degrade(image, recipe, scale, seed)
    assert (lr.dtype, lr.shape[2:]) == (image.dtype, channels)
    assert 0 <= lr.min() <= lr.max() <= white
    plan = Plan.from_json(draw_plan(recipe, size, scale, seed).to_json())
    assert np.array_equal(apply_plan(plan, image), lr)
    assert np.array_equal(image, before)


@pytest.mark.parametrize("recipe", ["realesrgan", "bsrgan-camera", "marconet", "ncap-severe", "capture"])
@pytest.mark.parametrize("size, scale", [((256, 256), 4), ((255, 383), 4), ((197, 251), 3), ((129, 175), 2)])
def test_apply_plan_is_aligned_to_a_tenth_of_a_pixel(recipe, size, scale):
    """A blob's center of mass, which noise and JPEG would only disturb, lands where the geometry says."""
    y, x = np.indices(size) + 0.5
    for seed in range(25):
        plan = draw_plan(recipe, size, scale, seed)
        geometric = tuple(o for o in plan.operations if isinstance(o, ops.Filter | ops.Resize))
        center = np.random.default_rng(seed).uniform(0.42, 0.58, 2) * size
        blob = np.exp(-((y - center[0]) ** 2 + (x - center[1]) ** 2) / (2 * (5.0 * scale) ** 2))
        lr = apply_plan(msgspec.structs.replace(plan, operations=geometric), 0.25 + blob / 2) - 0.25
        actual = ((np.indices(lr.shape) + 0.5) * lr).sum((1, 2)) / lr.sum()
        assert np.abs(actual - center / scale).max() < 0.1, plan


@pytest.mark.parametrize("recipe", ["realesrgan", "bsrgan-camera", "marconet", "capture"])
def test_degrade_is_aligned_on_average(recipe):
    y, x = np.indices((99, 131)) + 0.5
    blob = 0.25 + np.exp(-((y - 45) ** 2 + (x - 70) ** 2) / (2 * 9**2)) / 2
    lr = np.mean([degrade(np.dstack([blob] * 3), recipe, 4, seed) for seed in range(120)], axis=(0, 3))
    peak = (lr - 0.3).clip(0)
    actual = ((np.indices(lr.shape) + 0.5) * peak).sum((1, 2)) / peak.sum()
    assert np.abs(actual - (45 / 4, 70 / 4)).max() < 0.1


@pytest.mark.parametrize(
    "size, scale, lr_size, target_size",
    [
        ((96, 300), 1.5, (64, 200), (96, 300)),
        ((33, 77), 1.1, (30, 70), (33, 77)),
        ((50, 90), 2.7, (18, 33), (49, 89)),
    ],
)
def test_make_pair_at_a_fractional_scale_covers_the_same_region(size, scale, lr_size, target_size):
    ramp = (np.indices(size) + 0.5).sum(0) / 400
    lr, target = make_pair(draw_plan(Recipe([]), size, scale), ramp)
    assert (lr.shape, target.shape) == (lr_size, target_size)
    y, x = np.indices(lr_size) + 0.5
    expected = y * target_size[0] / lr_size[0] + x * target_size[1] / lr_size[1]
    assert np.abs(lr * 400 - expected).max() < 0.1 * scale * 2


def test_draw_plan_treats_an_integral_float_scale_as_an_integer():
    assert draw_plan("bsrgan", (64, 64), 4.0, 0).to_json() == draw_plan("bsrgan", (64, 64), 4, 0).to_json()


def test_degrade_gives_the_same_result_for_every_dtype(line):
    expected = degrade(line, "ncap-severe", seed=0).astype(int)
    assert np.abs(degrade(line / 255, "ncap-severe", seed=0) * 255 - expected).max() <= 0.501
    assert np.abs(degrade(line * np.uint16(257), "ncap-severe", seed=0) / 257 - expected).max() <= 0.51


def test_apply_plan_keeps_16_bits_unless_an_operation_quantizes():
    ramp = np.tile(np.arange(1000, 1064, dtype=np.uint16), (16, 1))
    assert np.array_equal(apply_plan(Plan(16, 64, 1, (ops.Blur(3, 1, 1),)), ramp)[:, 1:-1], ramp[:, 1:-1])


def test_make_pair_never_shares_memory_with_the_input(line):
    lr, target = make_pair(Plan(*line.shape[:2], 1, ()), line)
    assert np.array_equal(lr, line) and np.array_equal(target, line)
    assert not any(np.shares_memory(*pair) for pair in [(lr, line), (target, line), (lr, target)])


def test_target_operations_affect_only_make_pair(line):
    plan = draw_plan("marconet", line.shape[:2], seed=1)
    lr, target = make_pair(plan, line)
    assert not np.array_equal(target, line)
    assert np.array_equal(lr, apply_plan(plan, target))
    without = msgspec.structs.replace(plan, target_operations=())
    assert np.array_equal(apply_plan(plan, line), apply_plan(without, line))


def test_degrade_neither_reads_nor_changes_global_random_state(line):
    def get_random_states():
        return random.getstate(), np.random.get_bit_generator().state["state"]["key"].tobytes()

    before, first = get_random_states(), degrade(line, "bsrgan-camera", seed=3)
    assert get_random_states() == before
    random.random()
    assert np.array_equal(degrade(line, "bsrgan-camera", seed=3), first)


def test_jpeg_compresses_images_wider_than_the_libjpeg_limit():
    image = np.random.default_rng(0).integers(0, 256, (8, 65_536), np.uint8)
    lr = apply_plan(Plan(8, 65_536, 1, (ops.Jpeg(50),)), image)
    assert np.array_equal(lr[:, -64:], apply_plan(Plan(8, 64, 1, (ops.Jpeg(50),)), image[:, -64:]))


def test_degrade_raises_if_an_operation_fails(line, monkeypatch):
    monkeypatch.setattr("cv2.imdecode", lambda *_: None)
    with pytest.raises(RuntimeError, match="JPEG"):
        degrade(line)


@pytest.mark.parametrize(
    "image, message",
    [
        ("photo.png", "path photo.png.*read_image"),
        (Image.new("RGB", (8, 8)), "numpy.asarray"),
        (np.full((8, 8, 3), 200.0), "Divide values in 0-255 by 255"),
        (np.full((8, 8, 3), -1.0), "normalization"),
        (np.full((8, 8, 3), np.nan), "NaN"),
        (np.zeros((8, 8, 4), np.uint8), "alpha"),
        (np.zeros((3, 8, 8), np.uint8), "channels last"),
        (np.zeros((0, 8, 3), np.uint8), "not empty"),
        (np.zeros((8, 8), np.int64), "int64. Convert it"),
        (np.zeros((1, 70_000), np.uint8), "1 to 65,536 pixels"),
    ],
)
def test_degrade_rejects_invalid_images(image, message):
    with pytest.raises(InputError, match=message):
        degrade(image)


@pytest.mark.parametrize(
    "setting",
    [
        {"scale": 0},
        {"scale": "2"},
        {"scale": float("nan")},
        {"scale": float("inf")},
        {"seed": 0.5},
        {"seed": "1"},
        {"seed": []},
    ],
)
def test_degrade_rejects_invalid_scales_and_seeds(line, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        degrade(line, **setting)


def test_cli_imports_neither_torch_nor_scipy():
    code = "import sys, degradations.cli; print(sorted({'torch', 'scipy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
