"""User-defined steps."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from degradations import InputError, Recipe, apply_plan, degrade, draw_plan, load_recipe, make_pair, steps
from degradations.batch import apply_plans, pack_plans


@dataclass
class Dim(steps.CustomStep):
    min_factor: float = 0.5

    def apply(self, image, rng):
        image *= rng.uniform(self.min_factor, 0.9)
        return image


@dataclass
class Apply(steps.CustomStep):
    function: object

    def apply(self, image, rng):
        return self.function(image)


@pytest.mark.parametrize("channels", [slice(3), slice(1), 0])
def test_custom_step_receives_a_float_copy_with_a_channel_axis(line, channels):
    def invert(image):
        assert image.dtype == np.float32 and image.ndim == 3
        return np.subtract(1, image, out=image)

    image = line[..., channels]
    assert np.array_equal(degrade(image, Recipe([Apply(invert)]), 1), 255 - image)


def test_custom_step_is_seeded_by_the_plan_and_pickles(line):
    recipe = pickle.loads(pickle.dumps(Recipe([steps.OneOf([Dim()])])))
    plan = draw_plan(recipe, line.shape[:2], 2, seed=0)
    assert "custom step=Dim(min_factor=0.5)" in str(plan)
    assert np.array_equal(apply_plan(pickle.loads(pickle.dumps(plan)), line), degrade(line, recipe, 2, 0))
    assert not np.array_equal(degrade(line, recipe, 2, 1), degrade(line, recipe, 2, 0))


def test_custom_step_survives_change_and_works_as_a_target(line):
    recipe = (
        Recipe([steps.Maybe(1, [Dim(0.9), steps.Jpeg()])]).change(jpeg={"quality": 100}).with_target(Dim(0.9))
    )
    lr, target = make_pair(draw_plan(recipe, line.shape[:2], 1, 0), line)
    assert (target.mean() / line.mean(), lr.mean() / line.mean()) == pytest.approx((0.9, 0.81), abs=0.005)


def test_custom_step_in_a_batch_matches_opencv_on_mixed_sizes(line):
    recipe = Recipe([steps.Resize((0.4, 1)), steps.Maybe(0.7, [Dim(), Apply(np.fliplr)])])
    plans = [draw_plan(recipe, line.shape[:2], 2, seed) for seed in range(6)]
    images = torch.tensor(line).permute(2, 0, 1).expand(6, -1, -1, -1)
    actual = apply_plans(pickle.loads(pickle.dumps(pack_plans(plans))), images).permute(0, 2, 3, 1).numpy()
    assert np.abs(actual.astype(int) - [apply_plan(plan, line) for plan in plans]).max() <= 1


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda image: None, "returned NoneType"),
        (lambda image: image[1:], r"Expected a float array of shape \(96, 328, 3\)"),
        (lambda image: image.astype(np.uint8), "returned uint8"),
        (lambda image: image * np.nan, "returned NaN"),
        (lambda image: image * 255, "values up to .*Divide"),
    ],
)
def test_custom_step_with_an_invalid_result_is_rejected(line, function, message):
    with pytest.raises(InputError, match=f"Apply.apply .*{message}"):
        degrade(line, Recipe([Apply(function)]))


def test_custom_step_is_neither_saved_nor_loaded(tmp_path):
    recipe = Recipe([steps.Sequence([Dim()])])
    with pytest.raises(InputError, match="cannot be saved as YAML"):
        recipe.to_yaml()
    with pytest.raises(InputError, match="cannot be saved as JSON"):
        draw_plan(recipe, (8, 8)).to_json()
    (tmp_path / "recipe.yaml").write_text("steps: [{step: custom, instance: os.getcwd}]")
    with pytest.raises(InputError, match="Expected `CustomStep`, got `str`"):
        load_recipe(tmp_path / "recipe.yaml")
