import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import structural_similarity
from torchvision.models import vgg

from train.common import metrics
from train.evaluation.calibration import CalibrationAccumulator, compute_reliability
from train.evaluation.lpips import Lpips
from train.evaluation.tables import LineScore, aggregate_scores, estimate_mean
from train.models.alphabet import keep_letters_and_digits
from train.restoration import Character


def test_psnr_and_ssim_of_flat_images_follow_their_closed_forms():
    dark, light = (np.full((20, 30, 3), level, np.uint8) for level in (100, 110))
    assert metrics.compute_psnr(dark, light) == pytest.approx(20 * np.log10(25.5))
    assert metrics.compute_ssim(dark, light) == pytest.approx(
        (2 * 100 * 110 + 2.55**2) / (100**2 + 110**2 + 2.55**2), abs=1e-4
    )
    assert metrics.compute_psnr(dark, dark) == 100


def test_ece_is_the_weighted_gap_between_confidence_and_accuracy():
    outcomes = [(0.95, True)] * 6 + [(0.95, False)] * 2 + [(0.25, True)] * 2
    assert compute_reliability(outcomes).ece == pytest.approx(0.8 * 0.2 + 0.2 * 0.75)
    rng = np.random.default_rng(0)
    confidence = rng.random(20_000)
    assert (
        compute_reliability(list(zip(confidence, rng.random(20_000) < confidence, strict=True))).ece < 0.015
    )


def test_calibration_accumulator_aligns_predictions_with_labels():
    accumulator = CalibrationAccumulator(keep_letters_and_digits)
    accumulator.add_line(
        [Character(symbol, (0, 0, 0, 0), 0.5, False) for symbol in "Ab,cxefhijjk"], "ab cde fgh ijk"
    )
    assert [is_correct for _, is_correct in accumulator.character_outcomes].count(False) == 2  # x, and one j
    assert accumulator.missed_count == 1  # g
    assert accumulator.word_outcomes == [(0.25, True), (0.125, False), (0.25, False), (0.0625, False)]


def test_estimate_mean_matches_the_normal_approximation():
    values = np.random.default_rng(0).normal(5, 2, 400)
    result = estimate_mean(values)
    assert result.high - result.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    assert result.low < result.mean == pytest.approx(values.mean())


def test_aggregate_scores_counts_improved_and_regressed_lines():
    scores = [
        LineScore("", "", "x", {}, {"character_accuracy": a}, {"character_accuracy": b})
        for a, b in ((50, 100), (60, 100), (100, 70), (80, 80))
    ]
    table = aggregate_scores("t", scores)
    assert (table.improved_count, table.regressed_count) == (2, 1)
    assert [row["character_accuracy"].mean for row in table.rows.values()] == [72.5, 87.5, 15]


def test_lpips_matches_the_reference_implementation(tmp_path):
    rng = np.random.default_rng(0)
    with torch.device("meta"):
        parameters = vgg.make_layers(vgg.cfgs["D"]).state_dict(prefix="features.")
    weights = {name: (rng.random(value.shape, np.float32) - 0.5) * 0.1 for name, value in parameters.items()}
    safetensors.numpy.save_file(weights, tmp_path / "vgg")
    ground_truth, other = rng.integers(0, 256, (2, 32, 64, 3), np.uint8)
    lpips = Lpips(tmp_path / "vgg", "cpu")
    distances = lpips([ground_truth, ground_truth // 2 + other // 2, other], ground_truth)
    # From the `lpips` 0.1.4 package, with its own linear weights and this backbone.
    assert distances == pytest.approx([0, 0.0685906, 0.1528271], abs=1e-5)
    assert np.isnan(lpips([other[:15]], ground_truth[:15])).all()


@given(
    seed=st.integers(0, 999), height=st.integers(11, 40), level=st.integers(0, 255), noise=st.floats(0, 60)
)
def test_ssim_matches_scikit_image(seed, height, level, noise):
    image, ground_truth = (
        np.random.default_rng(seed).normal(level, noise, (2, height, 50, 3)).clip(0, 255).astype(np.uint8)
    )
    options = {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False}
    assert metrics.compute_ssim(image, ground_truth) == pytest.approx(
        structural_similarity(image, ground_truth, **options), abs=5e-5
    )
