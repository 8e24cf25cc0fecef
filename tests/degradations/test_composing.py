"""Users' own recipes, in Python and YAML."""

import pickle
from collections import Counter

import numpy as np
import pytest

from degradations import RECIPE_NAMES, InputError, Recipe, draw_plan, load_recipe
from degradations import operations as ops
from degradations.steps import (
    AtScale,
    Blur,
    GaussianNoise,
    Jpeg,
    Maybe,
    OneOf,
    PerScale,
    Resize,
    Sequence,
    Sharpen,
    Shuffle,
)

A, B, C = Jpeg(1), Jpeg(2), Jpeg(3)
YAML = """\
# Scans
steps:
  - step: blur
    sigma: [0.5, 2]
  - step: maybe
    chance: 5e-1
    steps: [{step: jpeg, quality: 60}]
"""


def measure_order_frequencies(step):
    recipe = Recipe([step])
    plans = (draw_plan(recipe, (8, 8), 1, seed) for seed in range(3000))
    counts = Counter("".join(str(jpeg.quality) for jpeg in plan.operations) for plan in plans)
    return {order: count / 3000 for order, count in counts.items()}


@pytest.mark.parametrize(
    "step, expected",
    [
        (Sequence([A, B, C]), {"123": 1}),
        (Maybe(0.3, [A, B]), {"12": 0.3, "": 0.7}),
        (OneOf([A, B]), {"1": 0.5, "2": 0.5}),
        (OneOf([A, B, C], weights=[3, 0, 1]), {"1": 0.75, "3": 0.25}),
        (Shuffle([A, B, C]), dict.fromkeys(["123", "132", "213", "231", "312", "321"], 1 / 6)),
        (Shuffle([A], ordered=[B, C]), dict.fromkeys(["123", "213", "231"], 1 / 3)),
    ],
)
def test_composite_steps_have_the_expected_probabilities(step, expected):
    assert measure_order_frequencies(step) == pytest.approx(expected, abs=0.03)


def test_at_scale_restores_the_outer_scale():
    to_lr = Resize(of="lr", methods=["cubic"])
    plan = draw_plan(Recipe([AtScale([2], [to_lr]), to_lr]), (40, 80))
    assert plan.operations == (ops.Resize(20, 40, "cubic"), ops.Resize(10, 20, "cubic"))


def test_recipe_without_a_resize_ends_at_lr_size():
    assert draw_plan(Recipe([A]), (41, 80)).operations == (ops.Jpeg(1), ops.Resize(10, 20, "area"))


def test_change_applies_to_every_step_of_that_name():
    recipe = load_recipe("marconet").change(jpeg={"quality": 77})
    drawn = [o for seed in range(50) for o in draw_plan(recipe, (64, 64), seed=seed).operations]
    assert {operation.quality for operation in drawn if isinstance(operation, ops.Jpeg)} == {77}


def test_with_target_leaves_other_operations_unchanged():
    plan = draw_plan(load_recipe("realesrgan").with_target(Sharpen()), (64, 64), seed=0)
    assert plan.target_operations == (ops.Sharpen(8, 0.5, 10),)
    assert plan.operations == draw_plan("realesrgan", (64, 64), seed=0).operations


def test_recipe_accepts_numpy_numbers():
    assert Recipe([Jpeg(np.int64(50)), Blur((np.float32(1), 2))]) == Recipe([Jpeg(50), Blur((1, 2))])


@pytest.mark.parametrize("name", RECIPE_NAMES)
def test_recipe_round_trips_through_yaml_and_pickle(name, tmp_path):
    recipe = load_recipe(name)
    (tmp_path / "recipe.yaml").write_text(recipe.to_yaml())
    assert load_recipe(tmp_path / "recipe.yaml") == recipe == pickle.loads(pickle.dumps(recipe))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_load_recipe_accepts_boms_and_crlf(tmp_path, encoding):
    (tmp_path / "扫描.yml").write_text(YAML, encoding, newline="\r\n")
    assert load_recipe(str(tmp_path / "扫描.yml")) == Recipe([Blur((0.5, 2)), Maybe(0.5, [Jpeg(60)])])


def test_load_recipe_applies_changes_to_a_base(tmp_path):
    (tmp_path / "r.yaml").write_text(
        "base: bsrgan\nchange: {jpeg: {quality: [60, 95]}}\ntarget: [step: sharpen]"
    )
    expected = load_recipe("bsrgan").change(jpeg={"quality": (60, 95)}).with_target(Sharpen())
    assert load_recipe(tmp_path / "r.yaml") == expected


ALIAS_BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(35))


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "either `steps`, or a `base`"),
        ("base: bsrgan\nsteps: []", "either `steps`, or a `base`"),
        ("base: esrgan", "must be one of realesrgan"),
        ("steps: [step: blurr]", "'blurr'.*steps.0.*Choose from .*blur, "),
        ("steps: [{step: blur, sigmas: 2}]", "unknown field `sigmas`.*Choose from sigma, "),
        ("steps: [{step: blur, shape: round}]", "'round'.*Choose from gaussian, generalized, plateau"),
        ("steps: [{step: blur, size: 8}]", "`size` of blur is 8. It must be odd"),
        ("steps: [{step: blur, sigma: [3, 1]}]", "lower bound first"),
        ("steps: [{step: blur, sigma: .nan}]", "`sigma` of blur is nan"),
        ("steps: [{step: blur, beta: 2}]", "unless `shape`"),
        ("steps: [{step: jpeg, quality: 101}]", "1 to 100"),
        ("steps: [{step: maybe, chance: 50, steps: []}]", "0 to 1"),
        ("steps: [{step: one_of, steps: [step: jpeg], weights: [1, 2]}]", "`weights` of one_of"),
        ("steps: [{step: jpeg, quality: 5, quality: 6}]", "`quality` is set twice"),
        ("base: bsrgan\nchange: {sinc: {size: 9}}", "no `sinc` step"),
        ("base: bsrgan\nchange: {jpeg: {quality: 0}}", "1 to 100"),
        (
            "steps: [step: jpeg]\ntarget: [{step: maybe, chance: 0.01, steps: [step: resize]}]",
            "cannot be resized",
        ),
        ("steps: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("steps: [{step: jpeg, quality: 2026-13-45}]", "not valid YAML"),
        ("steps: [", "not valid YAML"),
        pytest.param(ALIAS_BOMB, "over the limit", id="aliases"),
        pytest.param("[" * 5000, "limit of 40 levels", id="depth"),
        pytest.param("#" * 300_000, "over the limit of 256 kB", id="length"),
    ],
)
def test_load_recipe_rejects_invalid_yaml(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=f"bad.yaml.*{message}"):
        load_recipe(tmp_path / "bad.yaml")


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: load_recipe("esrgan"), "one of realesrgan, bsrgan"),
        (lambda: Recipe([Resize(methods=["nearest"])]), "'nearest'"),
        (lambda: Recipe([print]), "only steps"),
        (lambda: Blur("wide"), "`sigma` of blur is 'wide'"),
        (lambda: GaussianNoise(PerScale(low=1, per_scale=2), whole=True), "be integers"),
        (lambda: load_recipe("bsrgan").change(jpeg=50), "`jpeg`.*mapping"),
        (lambda: draw_plan(Recipe([Resize(4)] * 3), (64, 64)), "over the limit"),
        (lambda: draw_plan(Recipe([A] * 201), (64, 64)), "limit of 200 operations"),
    ],
)
def test_recipe_rejects_invalid_python_arguments(build, message):
    with pytest.raises(InputError, match=message):
        build()
