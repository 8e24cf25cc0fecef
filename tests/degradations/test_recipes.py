"""The built-in recipes sample what their sources describe."""

import functools
import itertools
import math

import numpy as np
import pytest

from degradations import draw_plan
from degradations import operations as ops

NOISES = ops.GaussianNoise | ops.PoissonNoise


@functools.cache
def sample_operation_lists(recipe, size=(400, 800), scale=4):
    return [draw_plan(recipe, size, scale, seed).operations for seed in range(4000)]


def filter_by_type(operation_type, *operation_lists):
    return [
        operation for operation in itertools.chain(*operation_lists) if isinstance(operation, operation_type)
    ]


def has_frequency(flags, expected):
    """Return whether the fraction of true flags is within four standard errors of `expected`."""
    flags = list(flags)
    return abs(np.mean(flags) - expected) <= 4 * math.sqrt(expected * (1 - expected) / len(flags))


def spans_range(values, low, high):
    values, tolerance = list(values), (high - low) / 25
    return low <= min(values) <= low + tolerance and high - tolerance <= max(values) <= high


def test_realesrgan_kernel_distribution():
    first = [operations[0] for operations in sample_operation_lists("realesrgan")]
    assert {kernel.size for kernel in first} == set(range(7, 22, 2))
    assert has_frequency((isinstance(kernel, ops.Sinc) for kernel in first), 0.1)
    assert spans_range(
        (sinc.cutoff for sinc in filter_by_type(ops.Sinc, first) if sinc.size < 13), 1.047, 3.142
    )
    assert spans_range(
        (sinc.cutoff for sinc in filter_by_type(ops.Sinc, first) if sinc.size >= 13), 0.628, 3.142
    )
    bells = filter_by_type(ops.Blur, first)
    assert spans_range((bell.sigma_x for bell in bells), 0.2, 3)
    for shape, probabilities in {
        "gaussian": (0.45, 0.25),
        "generalized": (0.12, 0.03),
        "plateau": (0.12, 0.03),
    }.items():
        for is_round, expected in zip((True, False), probabilities, strict=True):
            assert has_frequency(
                (b.shape == shape and (b.sigma_x == b.sigma_y) == is_round for b in bells), expected
            )
    assert has_frequency((bell.beta < 1 for bell in bells if bell.shape == "generalized"), 0.5)
    assert has_frequency((bell.beta == 1 for bell in bells if bell.shape == "plateau"), 0.5)


def test_realesrgan_resize_noise_and_jpeg_distribution():
    sampled = sample_operation_lists("realesrgan")
    factors = [
        operations[1].height / 400 if isinstance(operations[1], ops.Resize) else 1 for operations in sampled
    ]
    assert (
        spans_range(factors, 0.15, 1.5)
        and has_frequency((f > 1 for f in factors), 0.2)
        and has_frequency((f < 1 for f in factors), 0.7)
    )
    noises_by_pass = zip(*(filter_by_type(NOISES, operations) for operations in sampled), strict=True)
    for noises, sigma, strength in zip(noises_by_pass, (30, 25), (3, 2.5), strict=True):
        assert has_frequency((isinstance(noise, ops.GaussianNoise) for noise in noises), 0.5)
        assert has_frequency((noise.grey for noise in noises), 0.4)
        assert spans_range((noise.sigma for noise in filter_by_type(ops.GaussianNoise, noises)), 1, sigma)
        assert spans_range(
            (noise.strength for noise in filter_by_type(ops.PoissonNoise, noises)), 0.05, strength
        )
    assert {len(filter_by_type(ops.Jpeg, operations)) for operations in sampled} == {2}
    assert {jpeg.quality for jpeg in filter_by_type(ops.Jpeg, *sampled)} == set(range(30, 96))
    assert has_frequency((len(filter_by_type(ops.Blur, operations[1:])) for operations in sampled), 0.8 * 0.9)
    assert has_frequency((isinstance(operations[-1], ops.Sinc) for operations in sampled), 0.5 * 0.8)


@pytest.mark.parametrize("scale", [2, 4])
def test_bsrgan_blur_grows_with_the_scale(scale):
    blurs = [
        blur
        for blur in filter_by_type(ops.Blur, *sample_operation_lists("bsrgan", scale=scale))
        if blur.size < 25
    ]
    assert has_frequency((blur.sigma_x != blur.sigma_y for blur in blurs), 0.5)
    assert spans_range((blur.sigma_x for blur in blurs if not blur.angle), 0, 2 + 0.2 * scale)
    assert spans_range((round(blur.sigma_x**2, 2) for blur in blurs if blur.angle), 0, 4 + scale)


def test_bsrgan_order_and_noise_distribution():
    sampled = sample_operation_lists("bsrgan")
    assert all(isinstance(operations[-1], ops.Jpeg) for operations in sampled)
    assert has_frequency((len(filter_by_type(ops.Jpeg, operations)) == 2 for operations in sampled), 0.9)
    assert has_frequency((len(filter_by_type(ops.Blur, operations)) == 3 for operations in sampled), 0.25)
    # Noise is first if nothing is halved, and it is first of six or second to a JPEG that is left out.
    assert has_frequency(
        (isinstance(operations[0], ops.GaussianNoise) for operations in sampled), 0.75 / 6 * (1 + 0.1 / 5)
    )
    noises = filter_by_type(ops.GaussianNoise, *sampled)
    assert has_frequency((noise.grey for noise in noises), 0.4)
    assert has_frequency((noise.mixing is not None for noise in noises), 0.2)
    assert {noise.sigma for noise in noises} == set(range(2, 26))
    traces = [np.square(noise.mixing).sum() for noise in noises if noise.mixing]
    assert np.mean(traces) == pytest.approx(1.5, abs=0.07)  # three eigenvalues from U(0, 1)


def test_bsrgan_has_sensor_noise_only_in_the_camera_variant():
    assert not filter_by_type(ops.SensorNoise, *sample_operation_lists("bsrgan"))
    assert has_frequency(
        (
            len(filter_by_type(ops.SensorNoise, operations))
            for operations in sample_operation_lists("bsrgan-camera")
        ),
        0.25,
    )
    shots = [
        math.log(noise.shot)
        for noise in filter_by_type(ops.SensorNoise, *sample_operation_lists("bsrgan-camera"))
    ]
    assert spans_range(shots, math.log(0.0001), math.log(0.012))


def test_marconet_mixes_milder_forms():
    sampled = sample_operation_lists("marconet")
    for noises, expected in enumerate([0.01, 0.44, 0.55]):
        assert has_frequency(
            (len(filter_by_type(NOISES, operations)) == noises for operations in sampled), expected
        )
    assert max(kernel.size for kernel in filter_by_type(ops.Filter, *sampled)) == 17
    assert {operations[-1].method for operations in sampled} == {"linear", "cubic", "lanczos"}
    (jitter,) = draw_plan("marconet", (64, 64), seed=0).target_operations
    assert all(0.9 <= factor <= 1.1 for factor in (jitter.brightness, jitter.contrast, jitter.saturation))


@pytest.mark.parametrize(
    "name, size, sigma, mean, deviation",
    [("ncap-light", 3, 5, 0.0025, 0.0075), ("ncap-severe", 5, 6, 0.005, 0.015)],
)
def test_ncap_matches_the_published_table(name, size, sigma, mean, deviation):
    blur, noise = draw_plan(name, (16, 64), scale=1, seed=0).operations
    assert blur == ops.Blur(size, sigma, sigma)
    assert (noise.mean / 255, noise.sigma / 255) == pytest.approx((mean, deviation))
    assert draw_plan(f"{name}-jpeg", (16, 64), scale=1, seed=0).operations == (blur, noise, ops.Jpeg(40))


def sample_captured_heights(size, scale):
    return [
        min(resize.height for resize in filter_by_type(ops.Resize, p))
        for p in sample_operation_lists("capture", size, scale)
    ]


def test_capture_reaches_small_text_but_never_below_seven_pixels():
    lines = sample_captured_heights((128, 1024), 4)
    assert set(lines) == set(range(7, 33)) and has_frequency(
        (height <= 20 for height in lines), 0.8 + 0.2 / 13
    )
    assert set(sample_captured_heights((32, 128), 2)) == set(range(7, 17))
    assert spans_range(sample_captured_heights((1200, 1600), 4), 66, 300)
