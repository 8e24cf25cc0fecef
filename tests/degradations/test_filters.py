"""Kernels, blurs and resizes against closed forms, SciPy and torch."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, special, stats
from torch.nn import functional

from degradations import draw_plan
from degradations import operations as ops
from degradations.kernels import make_kernels
from degradations.opencv.filters import apply_resize

Y, X = np.mgrid[-10:11, -10:11]


def normalize_kernel(kernel):
    return kernel / kernel.sum()


def test_gaussian_kernel_is_the_normal_density():
    rotation = np.array([[np.sqrt(3), -1], [1, np.sqrt(3)]]) / 2
    density = stats.multivariate_normal(cov=rotation @ np.diag([9, 1]) @ rotation.T).pdf(np.dstack([X, Y]))
    assert make_kernels([ops.Blur(21, 3, 1, 30)])[0] == pytest.approx(normalize_kernel(density), abs=1e-7)


def test_generalized_and_plateau_kernels_follow_their_formulas():
    q = (X / 2) ** 2 + (Y / 3) ** 2
    blurs = [ops.Blur(21, 2, 3, shape="generalized", beta=0.7), ops.Blur(21, 2, 3, shape="plateau", beta=1.5)]
    expected = [normalize_kernel(np.exp(-(q**0.7) / 2)), normalize_kernel(1 / (1 + q**1.5))]
    assert make_kernels(blurs) == pytest.approx(np.array(expected), abs=1e-7)


@pytest.mark.parametrize("cutoff", [0.628, 1.7, 3.142])
def test_sinc_kernel_follows_the_bessel_function(cutoff):
    r = np.hypot(X, Y) + 1e-9
    expected = normalize_kernel(special.j1(cutoff * r) / r)
    assert make_kernels([ops.Sinc(21, cutoff)])[0] == pytest.approx(expected, abs=2e-5)


def test_defocus_and_motion_kernels_have_the_expected_variance():
    disc, streak, _ = make_kernels([ops.Defocus(8), ops.Motion(15, 90), ops.Sinc(21, 1)])
    assert (disc * X**2).sum() == pytest.approx(8**2 / 4, rel=0.02)
    assert (streak * Y**2).sum() == pytest.approx(15**2 / 12, rel=0.02)
    assert (streak * X**2).sum() == pytest.approx(0, abs=1e-5)


def test_make_kernels_pads_smaller_kernels_with_zeros():
    small = ops.Blur(3, 5, 5)
    padded = make_kernels([small, ops.Blur(9, 1, 1)])[0]
    assert padded == pytest.approx(np.pad(make_kernels([small])[0], 3), abs=1e-7)


@pytest.mark.parametrize(
    "identity_filter", [ops.Blur(7, 0, 0), ops.Defocus(0), ops.Motion(0, 45), ops.Sinc(1, 1)]
)
def test_apply_filter_of_zero_extent_is_the_identity(line, apply_operations, identity_filter):
    assert np.abs(apply_operations(line, identity_filter) - line).max() < 1e-3


@pytest.mark.parametrize("recipe", ["realesrgan", "bsrgan", "capture"])
def test_apply_filter_stays_within_its_error_bounds(line, apply_operations, recipe):
    """Two levels on the worst image there is, which the response to a point gives; half a level on text."""
    plans = [draw_plan(recipe, (128, 128), seed=seed) for seed in range(60)]
    point, text = np.pad([[128.0]], 25) + 64, line[16:80, :96, 0].astype(float)
    for blur in [o for plan in plans for o in plan.operations if isinstance(o, ops.Filter)]:
        kernel = make_kernels([blur])[0]
        used = (apply_operations(point, blur) - 64) / 128
        assert np.abs(used - np.pad(kernel, 25 - len(kernel) // 2)).sum() / 2 * 255 <= 2, blur
        exact = ndimage.convolve(text, kernel, mode="mirror").clip(0, 255)
        assert np.abs(apply_operations(text, blur) - exact).max() < 0.5, blur


def test_sharpen_matches_the_realesrgan_unsharp_mask(line, apply_operations):
    def blur_image(image):
        return ndimage.gaussian_filter(image, 8, mode="mirror", radius=25, axes=(0, 1))

    image = line.astype(float)
    detail = image - blur_image(image)
    weight = blur_image((np.abs(detail) > 10).astype(float))
    expected = weight * (image + detail / 2).clip(0, 255) + (1 - weight) * image
    assert np.abs(apply_operations(line, ops.Sharpen(8, 0.5, 10)) - expected).max() < 0.05


sides = st.integers(1, 150)


@settings(derandomize=True, deadline=None)
@given(st.tuples(sides, sides), st.tuples(sides, sides), st.sampled_from(["linear", "cubic"]))
def test_resize_interpolation_matches_torch(size, new_size, method):
    image = np.random.default_rng(0).uniform(0, 255, size).astype(np.float32)
    expected = functional.interpolate(torch.tensor(image)[None, None], new_size, mode=f"bi{method}")[0, 0]
    assert np.abs(apply_resize(image, ops.Resize(*new_size, method)) - expected.numpy()).max() < 0.02


def compute_area_means(image, new_size):
    for length in new_size:
        image = np.repeat(image, length, axis=0).reshape(length, len(image), -1).mean(1).T
    return image


@settings(derandomize=True, deadline=None)
@given(st.tuples(sides, sides), st.tuples(sides, sides))
def test_area_resize_is_the_mean_over_each_output_pixel(size, new_size):
    image = np.random.default_rng(0).uniform(0, 255, size).astype(np.float32)
    assert (
        np.abs(apply_resize(image, ops.Resize(*new_size, "area")) - compute_area_means(image, new_size)).max()
        < 0.3
    )


@pytest.mark.parametrize("width, new_width", [(216, 262), (26, 140), (22, 200)])
def test_area_upscaling_is_exact_where_pixel_edges_coincide(width, new_width):
    image = np.arange(width, dtype=np.float32)[None]
    expected = compute_area_means(image, (1, new_width))
    assert apply_resize(image, ops.Resize(1, new_width, "area")) == pytest.approx(expected, abs=1e-3)


def test_area_resize_differs_from_torch_only_by_its_shift(line):
    def resize_with_torch(image, size):
        return functional.interpolate(torch.tensor(image)[None, None], size, mode="area")[0, 0].numpy()

    ramp, centers = np.arange(33, dtype=np.float32)[None], (np.arange(32) + 0.5) * 33 / 32 - 0.5
    assert np.abs(resize_with_torch(ramp, (1, 32)) - centers).max() > 0.45
    assert np.abs(apply_resize(ramp, ops.Resize(1, 32, "area")) - centers).max() < 0.02
    text = cv2.GaussianBlur(line[..., 0].astype(np.float32), (0, 0), 1.5)
    for size in (24, 82), (17, 59), (55, 190), (90, 307), (130, 444):
        assert cv2.PSNR(apply_resize(text, ops.Resize(*size, "area")), resize_with_torch(text, size)) > 35


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_blur_and_linear_resize_match_bsrgan_shifted_decimation(line, apply_operations, scale):
    image, blur = line[:96, :324, 0].astype(float), ops.Blur(25, 1.2, 1.2)
    shifted = ndimage.shift(make_kernels([blur])[0], -(scale - 1) / 2, order=1)
    expected = ndimage.convolve(image, shifted, mode="mirror")[::scale, ::scale]
    assert (
        np.abs(
            apply_resize(apply_operations(image, blur), ops.Resize(*expected.shape, "linear")) - expected
        ).max()
        < 0.5
    )
