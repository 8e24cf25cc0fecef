"""Noise, JPEG and color jitter against their distributions, other libraries and closed forms."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import stats
from torchvision.transforms.v2 import functional as F

from degradations import Plan, apply_plan, noise
from degradations import operations as ops

GRAY = np.full((256, 1024, 3), 128.0)


def test_gaussian_noise_is_normal(apply_operations):
    samples = (apply_operations(GRAY, ops.GaussianNoise(10, seed=1, mean=2)) - 130).ravel() / 10
    assert stats.kstest(samples, "norm").statistic < 0.003
    assert samples.std() == pytest.approx(1, abs=0.004)
    assert 4 < np.abs(samples).max() < 4.4


def test_gaussian_noise_is_uncorrelated_across_offsets_channels_and_seeds(apply_operations):
    """Independent noise of this size would reach a correlation of about 0.01 by chance."""
    first, second = (apply_operations(GRAY, ops.GaussianNoise(1, seed)) - 128 for seed in (1, 2))
    spectrum = np.fft.rfft2(first[..., 0])
    for index, other in enumerate([first[..., 0], first[..., 1], second[..., 0]]):
        correlation = np.fft.irfft2(spectrum * np.fft.rfft2(other).conj()).ravel() / other.size
        assert np.abs(correlation[index == 0 :]).max() < 0.012


def test_noise_is_independent_of_the_strip_size(line, apply_operations, monkeypatch):
    noises = ops.GaussianNoise(9, 1), ops.PoissonNoise(1, 2), make_sensor_noise(0.01, 0)
    expected = [apply_operations(line, operation) for operation in noises]
    monkeypatch.setattr("degradations.opencv.pixels._STRIP_PIXELS", 2500)
    assert (
        np.abs(np.subtract([apply_operations(line, operation) for operation in noises], expected)).max()
        < 1e-3
    )


def test_gaussian_noise_differs_in_every_row(apply_operations):
    field = apply_operations(np.full((20_000, 16), 128.0), ops.GaussianNoise(10, seed=0))
    assert len(np.unique(field, axis=0)) == len(field)


@pytest.mark.parametrize(
    "operation", [ops.GaussianNoise(9, 1, grey=True), ops.PoissonNoise(0.05, 1, grey=True)]
)
def test_gray_noise_is_equal_in_every_channel(apply_operations, operation):
    image = GRAY + np.array([-20, 0, 20])
    added = apply_operations(image, operation) - image
    assert added.std() > 5
    assert np.ptp(added, axis=2).max() < 1e-3


def test_correlated_noise_has_the_covariance_of_its_mixing(apply_operations):
    mixing = np.array([[0.8, 0.3, 0.1], [0.0, 0.5, 0.2], [0.1, 0.2, 0.4]])
    noisy = apply_operations(GRAY, ops.GaussianNoise(20, seed=1, mixing=tuple(map(tuple, mixing))))
    assert np.cov(noisy.reshape(-1, 3).T) == pytest.approx(400 * mixing @ mixing.T, abs=3)


@pytest.mark.parametrize("power", range(noise.LEVEL_EXPONENT_COUNT))
def test_poisson_tables_are_within_one_in_512_of_the_distribution(power):
    levels, values = 2**power, np.arange(256)[:, None]
    photons = np.rint((noise.get_poisson_table(power) + values) / 255 * levels)
    counts = np.arange(400)
    cumulative = (photons[..., None] <= counts).mean(1)
    assert np.abs(cumulative - stats.poisson.cdf(counts, values / 255 * levels)).max() <= 1 / 512 + 1e-9


@pytest.mark.parametrize("distinct, levels", [(256, 256), (129, 256), (128, 128), (40, 64)])
def test_poisson_noise_depends_on_the_count_of_distinct_values(apply_operations, distinct, levels):
    image = np.full((300, 512), 30.0)
    image[1, :distinct] = np.arange(distinct)
    added = (apply_operations(image, ops.PoissonNoise(0.5, seed=1)) - image)[2:]
    assert added.mean() == pytest.approx(0, abs=0.05)
    assert added.std() == pytest.approx(0.5 * np.sqrt(30 * 255 / levels), rel=0.015)


def test_poisson_noise_leaves_black_unchanged(apply_operations):
    image = np.tile(np.arange(256.0), (64, 1))
    assert not apply_operations(image, ops.PoissonNoise(3, seed=1))[:, 0].any()


def make_sensor_noise(shot, read):
    return ops.SensorNoise(shot, read, red_gain=2, blue_gain=1.7, crosstalk=0.3, seed=1)


@pytest.mark.parametrize("size", [(1, 1), (7, 10)])
def test_sensor_noise_of_zero_keeps_flat_colors(apply_operations, size):
    for color in (200, 60, 120), (255, 255, 255), (0, 0, 0), (30, 220, 90):
        image = np.full((*size, 3), color, float)
        assert np.abs(apply_operations(image, make_sensor_noise(0, 0)) - image).max() < 0.05


def test_demosaicing_restores_a_smooth_image(apply_operations):
    y, x = np.mgrid[:40, :50]
    image = np.dstack([80 + 2 * x, 200 - 3 * y, 60 + x + y]).astype(float)
    assert np.abs(apply_operations(image, make_sensor_noise(0, 0)) - image)[2:-2, 2:-2].max() < 0.5


def test_sensor_noise_has_the_variance_of_its_shot_and_read_parts(apply_operations):
    def sample_green_sites(shot, read):
        plain = ops.SensorNoise(shot, read, red_gain=1, blue_gain=1, crosstalk=0, seed=1)
        return apply_operations(np.full((200, 400, 3), 127.5), plain)[::2, 1::2, 1]

    signal = 0.5**2.2
    slope = 255 * 1.5 * 0.5 / (2.2 * signal)  # of gamma and the tone curve at mid-grey
    assert sample_green_sites(1e-3, 0).std() == pytest.approx(slope * np.sqrt(1e-3 * signal), rel=0.02)
    assert sample_green_sites(0, 1e-4).std() == pytest.approx(slope * 1e-2, rel=0.02)


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_jpeg_matches_pillow(line, apply_operations, mode):
    image, file = Image.fromarray(line).convert(mode), io.BytesIO()
    image.save(file, "JPEG", quality=37)
    assert (
        np.abs(apply_operations(np.asarray(image), ops.Jpeg(37)) - np.asarray(Image.open(file))).max() < 1e-3
    )


def test_color_jitter_matches_torchvision(line, apply_operations):
    image = line // 2 + 40
    expected = F.adjust_brightness(F.to_image(image) / 255, 1.1)
    expected = 255 * F.adjust_saturation(F.adjust_contrast(expected, 0.8), 1.3).permute(1, 2, 0).numpy()
    assert np.abs(apply_operations(image, ops.ColorJitter(1.1, 0.8, 1.3)) - expected).max() < 0.05


@pytest.mark.parametrize("noise", [ops.GaussianNoise(40, 1), ops.PoissonNoise(2, 1, grey=True)])
def test_noise_fused_with_jpeg_equals_separate_operations(line, noise):
    def apply_uint8(image, *operations):
        return apply_plan(Plan(*image.shape[:2], 1, operations), image)

    assert np.array_equal(
        apply_uint8(line, noise, ops.Jpeg(90)), apply_uint8(apply_uint8(line, noise), ops.Jpeg(90))
    )
