import json
from types import SimpleNamespace

import pytest

from degradations.images.resizing import resize_image
from train.regression import Regression, find_regressions, score_model, scoring
from train.restoration import Restorer

BEFORE = {"all": {"psnr": 22.0, "accuracy": 90.0}, "English": {"psnr": 23.0, "accuracy": 92.0}}


@pytest.fixture
def few_regression_lines(monkeypatch):
    """Limit the regression set to one line per group."""
    lines = list({line.group: line for line in scoring.load_regression_set()}.values())
    monkeypatch.setattr(scoring, "load_regression_set", lambda: lines)


def test_load_regression_set_returns_labeled_hr_lines_in_under_400_kb():
    lines = scoring.load_regression_set()
    assert len(lines) == len(list(scoring.DATA_DIRECTORY.glob("*.webp")))
    assert {line.group for line in lines} == {"English", "Chinese", "numeric"}
    assert all(len(line.hr) == 128 and line.text for line in lines)
    assert sum(path.stat().st_size for path in scoring.DATA_DIRECTORY.iterdir()) < 400_000


@pytest.mark.parametrize(
    ("group", "metric", "change", "is_regression"),
    [
        ("all", "psnr", 1, False),
        ("all", "psnr", -0.05, False),
        ("all", "psnr", -0.15, True),
        ("all", "accuracy", -2, True),
        ("English", "accuracy", -2, False),
        ("English", "accuracy", -5, True),
        ("English", "psnr", -0.3, True),
    ],
)
def test_find_regressions_reports_a_drop_beyond_the_tolerance(group, metric, change, is_regression):
    before = BEFORE[group][metric]
    after = BEFORE | {group: BEFORE[group] | {metric: before + change}}
    expected = [Regression(group, metric, before, before + change)] if is_regression else []
    assert find_regressions(BEFORE, after) == expected


def test_score_model_shows_that_the_bundled_model_recognizes_the_set_and_beats_bicubic(monkeypatch):
    scores = score_model(None)
    assert all(group["accuracy"] > 75 for group in scores.values())

    class BicubicRestorer(Restorer):
        def restore_all(self, images):
            for image in images:
                upscaled = resize_image(image, 4 * image.shape[0], 4 * image.shape[1])
                yield SimpleNamespace(image=upscaled, text="")

    monkeypatch.setattr(scoring, "Restorer", BicubicRestorer)
    assert len(find_regressions(scores, score_model(None))) == 2 * len(scores)


@pytest.mark.parametrize(
    ("preset", "metrics"),
    [("tiny", ["psnr", "accuracy"]), ("tsrn", ["psnr"]), ("lemma", ["psnr", "accuracy"])],
)
def test_score_model_is_deterministic_for_line_and_word_models(
    few_regression_lines, rough_model, preset, metrics
):
    scores = score_model(rough_model(preset))
    assert list(scores["all"]) == metrics
    assert scores["all"]["psnr"] > 10
    assert score_model(rough_model(preset)) == scores


@pytest.mark.parametrize(("learning_rate", "is_worse"), [(1e-9, False), (0.3, True)])
def test_fine_tuning_reports_both_scores_and_warns_only_if_the_model_is_worse(
    few_regression_lines, train_marconet, small_run, tmp_path, learning_rate, is_worse
):
    base_output = train_marconet(*small_run("srcnn", tmp_path / "base"), "--steps", 1).output
    assert not (tmp_path / "base" / "regression.json").exists(), base_output
    initial_path = tmp_path / "base" / "model.safetensors"
    arguments = small_run("srcnn", tmp_path / "run", {"restoration": {"rate": learning_rate, "warmup": 1}})
    output = train_marconet(*arguments, "--init", initial_path, "--steps", 2).output

    report = json.loads((tmp_path / "run" / "regression.json").read_bytes())
    assert report["before"] == score_model(initial_path)
    assert report["after"] == score_model(tmp_path / "run" / "model.safetensors")
    change = f"PSNR {report['before']['all']['psnr']:.2f} dB -> {report['after']['all']['psnr']:.2f} dB"
    assert f"Regression set, before -> after: {change}" in output
    assert bool(report["regressions"]) == is_worse
    assert ("is worse than the model of --init" in output) == is_worse
    assert (f"{change} on all lines" in output) == is_worse
