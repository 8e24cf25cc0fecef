"""Document effects against closed forms and SciPy, and the recipes that use them."""

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from degradations import InputError, Plan, Recipe, apply_plan, degrade, draw_plan, steps
from degradations import operations as ops

PAPER = np.full((300, 400, 3), 200.0)
EFFECTS = [
    steps.Shadow(),
    steps.Lighting(),
    steps.Fold(),
    steps.BleedThrough(),
    steps.Stain(),
    steps.Streaks(),
    steps.Moire(),
]
for_each_effect = pytest.mark.parametrize("step", EFFECTS, ids=lambda step: type(step).__name__)


@pytest.fixture
def measure_attenuation(apply_operations):
    return lambda operation: 1 - apply_operations(PAPER, operation) / PAPER


@pytest.mark.parametrize("angle, axis, direction", [(0, 1, 1), (90, 0, 1), (180, 1, -1)])
def test_shadow_covers_its_fraction_at_its_opacity(measure_attenuation, angle, axis, direction):
    red = measure_attenuation(ops.Shadow(0.5, angle, coverage=0.4, width=100, softness=0.01, seed=1))[..., 0]
    profile = red.mean(1 - axis)[::direction]
    assert (profile[0], profile[-1]) == pytest.approx((0.5, 0), abs=0.005)
    assert profile.mean() / 0.5 == pytest.approx(0.4, abs=0.03)


def test_lighting_follows_the_cosine_cubed_law(measure_attenuation):
    y, x = np.indices(PAPER.shape[:2]) + 0.5
    irradiance = np.cos(np.arctan(np.hypot(y - 60, x - 300) / 350)) ** 3
    expected = 0.4 * (1 - irradiance) / (1 - irradiance.min())
    red, _, blue = measure_attenuation(ops.Lighting(0.4, warmth=0.5, x=0.75, y=0.2)).transpose(2, 0, 1)
    assert np.abs(blue - expected).max() < 0.01
    assert np.abs(red - expected / 2).max() < 0.01


@pytest.mark.parametrize("vertical", [False, True])
def test_fold_is_darkest_along_its_line_and_local(measure_attenuation, vertical):
    attenuation = measure_attenuation(ops.Fold(0.6, position=0.3, tilt=3, vertical=vertical, seed=1))[..., 0]
    attenuation = attenuation.T if vertical else attenuation
    height, width = attenuation.shape
    expected_rows = 0.3 * height + np.tan(np.radians(3)) * (np.arange(width) - width / 2)
    assert np.abs(attenuation.argmax(0) + 0.5 - expected_rows).mean() < 1.5
    assert attenuation.max() > 0.3 and attenuation.min() < 0
    assert np.abs(attenuation[height // 2 :]).max() < 1e-6


def test_stain_has_its_center_area_color_and_a_tide_line(measure_attenuation):
    attenuation = measure_attenuation(ops.Stain(0.8, radius=0.2, x=0.4, y=0.5, color=(255, 153, 51), seed=1))
    red, green, blue = attenuation.transpose(2, 0, 1)
    is_stained = blue > 0.01
    radius = 0.2 * np.sqrt(300 * 400)
    assert ndimage.center_of_mass(is_stained) == pytest.approx((150, 160), abs=0.3 * radius)
    assert is_stained.sum() == pytest.approx(np.pi * radius**2, rel=0.4)
    assert np.abs(red).max() < 1e-6 and np.abs(blue - 2 * green).max() < 1e-5
    depth = ndimage.distance_transform_edt(is_stained)
    assert blue[(depth > 1) & (depth <= 3)].mean() > 1.5 * blue[depth > 10].mean()


def test_bleed_through_is_the_blurred_mirror_image_of_the_ink(apply_operations):
    page = np.full((60, 100), 200.0)
    page[10:20, 5:30] = 40
    ink = ndimage.gaussian_filter(1 - page / 200, 1.5, mode="mirror")
    expected = page * (1 - 0.3 * np.roll(ink[:, ::-1], (15, -10), axis=(0, 1)))
    assert np.abs(apply_operations(page, ops.BleedThrough(0.3, 1.5, -0.1, 0.25)) - expected).max() < 0.05


@pytest.mark.parametrize("vertical", [False, True])
def test_streaks_are_gray_lines_in_the_feed_direction(measure_attenuation, vertical):
    attenuation = measure_attenuation(ops.Streaks(0.6, count=6, width=1.5, vertical=vertical, seed=1))
    assert np.ptp(attenuation, axis=2).max() < 1e-6
    assert attenuation.min() > -1e-6 and 0.25 < attenuation.max() < 0.601
    feed_axis = 0 if vertical else 1
    assert attenuation.mean(feed_axis).std() > 5 * attenuation.mean(1 - feed_axis).std()


def test_moire_has_colored_fringes_near_its_period_and_angle(measure_attenuation):
    frequencies = []
    for seed in range(12):
        attenuation = measure_attenuation(ops.Moire(0.3, period=10, angle=0, seed=seed))
        assert attenuation.mean() == pytest.approx(0.15, abs=0.01)
        power = (np.abs(np.fft.rfft(attenuation[..., 0] - attenuation[..., 2], axis=1)) ** 2).sum(0)
        frequencies.append(power.argmax() / 400)
    assert np.mean(frequencies) == pytest.approx(1 / 10, rel=0.25)


@for_each_effect
def test_document_effect_of_zero_strength_is_the_identity(line, step):
    field = "opacity" if hasattr(step, "opacity") else "strength"
    assert np.array_equal(degrade(line, Recipe([msgspec.structs.replace(step, **{field: 0})]), 1, 0), line)
    assert not np.array_equal(degrade(line, Recipe([step]), 1, 0), line)


@for_each_effect
@given(st.integers(1, 60), st.integers(1, 60), st.sampled_from([1, 3]), st.integers(0, 999))
def test_document_effect_on_uint8_only_rounds_the_float_result(step, height, width, channels, seed):
    image = np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)
    plan = Plan.from_json(draw_plan(Recipe([step]), (height, width), 1, seed).to_json())
    tolerance = 0.5 * len(plan.operations) + 0.2
    assert np.abs(apply_plan(plan, image) - apply_plan(plan, image / 255) * 255).max() <= tolerance


@for_each_effect
@pytest.mark.parametrize("bound", [0, 1])
def test_document_effect_is_finite_at_the_limits_of_its_settings(line, step, bound):
    extreme = type(step)(**{name: limits[bound] for name, limits in step.limits.items()})
    assert np.isfinite(degrade(line[:40, :90] / 255, Recipe([extreme]), 1, 0)).all()


def test_stain_rejects_a_color_outside_8_bits():
    with pytest.raises(InputError, match=r"<= 255.*color"):
        Recipe([steps.Stain(color=(300, 0, 0))])


@pytest.mark.parametrize("recipe", ["photocopy", "phone-photo", "screen"])
def test_document_recipes_keep_ink_darker_than_paper(line, recipe):
    is_ink = line[..., 1] < 80
    page = np.where(is_ink[..., None], 20, 245).astype(np.uint8).repeat(3, axis=2)
    for seed in range(12):
        result = degrade(page, recipe, scale=1, seed=seed)
        assert np.median(result[~is_ink]) - np.median(result[is_ink]) > 50
        assert (np.ptp(result, axis=2).max() <= 1) == (recipe == "photocopy")
