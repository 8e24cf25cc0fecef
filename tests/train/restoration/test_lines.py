import cv2
import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from degradations import InputError
from synth.shards import ShardSet
from train.restoration import Restorer
from train.restoration.gating import is_blank


def upscale(image):
    return cv2.resize(image, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)


def compute_accuracy(text, label):
    return Levenshtein.normalized_similarity(text.replace(" ", ""), label.replace(" ", ""))


def test_restore_all_recognizes_locates_and_sharpens(restorer, samples, blurred):
    inputs = [blurred(sample.image) for sample in samples]
    lines = list(restorer.restore_all(inputs))
    assert (
        np.mean([compute_accuracy(line.text, s.label) for line, s in zip(lines, samples, strict=True)]) > 0.9
    )
    gains, offsets = [], []
    for lr, line, sample in zip(inputs, lines, samples, strict=True):
        gains.append(cv2.PSNR(line.image, sample.image) - cv2.PSNR(upscale(lr), sample.image))
        if compute_accuracy(line.text, sample.label) == 1:
            true_boxes = np.array([box for box in sample.boxes if box]) / 4
            offsets.append(np.abs([character.box for character in line.characters] - true_boxes).mean())
    assert np.mean(gains) > 1
    assert np.mean(offsets) < 1.5


@pytest.mark.parametrize("shape", [(128, 2047, 3), (33, 7, 3), (1, 1, 3), (8, 90), (1, 300, 1), (200, 1, 3)])
@pytest.mark.parametrize("preset", ["tiny", "tatt"])
def test_restore_upscales_any_size_and_leaves_its_input_unchanged(rough_model, preset, shape):
    restorer, image = (
        Restorer(rough_model(preset), min_confidence=0),
        np.random.default_rng(0).integers(0, 256, shape, np.uint8),
    )
    kept = image.copy()
    assert restorer.restore(image).image.shape == (shape[0] * restorer.scale, shape[1] * restorer.scale, 3)
    assert np.array_equal(image, kept)


def test_restore_accepts_other_dtypes_or_raises(restorer, samples, blurred):
    lr = blurred(samples[0].image)
    for other in (lr / 255, lr.astype(np.uint16) * 257, np.asfortranarray(lr)):
        assert np.array_equal(restorer.restore(other).image, restorer.restore(lr).image)
    for bad, message in (
        (lr.astype(float), "0-1"),
        ("a.png", "path"),
        (np.zeros((2, 9000), np.uint8), "limit"),
    ):
        with pytest.raises(InputError, match=message):
            restorer.restore(bad)


def test_restore_all_does_not_depend_on_the_batch(restorer, digits_model, samples, blurred):
    inputs = [blurred(sample.image) for sample in samples]
    for lr, batched in zip(inputs, Restorer(digits_model, batch_size=8).restore_all(inputs), strict=True):
        alone = restorer.restore(lr)
        assert batched.text == alone.text
        assert cv2.absdiff(batched.image, alone.image).max() <= 1


def test_restore_handles_a_line_of_400_characters(restorer, blurred, render, tmp_path):
    (tmp_path / "text.txt").write_text("3141592653589793238462643383279")
    sample = ShardSet(render("0123456789", 1, "--corpus", tmp_path / "text.txt", "--length", 10, 10))[0]
    hr = np.hstack([sample.image] * 20)
    line = restorer.restore(lr := blurred(hr))
    assert compute_accuracy(line.text, sample.label * 20) > 0.9
    assert cv2.PSNR(line.image, hr) > cv2.PSNR(upscale(lr), hr) + 0.5


@pytest.mark.parametrize("noise", [0, 2, 8])
def test_restore_only_upscales_a_blank_line(restorer, noise):
    image = (
        np.random.default_rng(0)
        .normal(np.linspace(170, 210, 200)[:, None], noise, (32, 200, 3))
        .clip(0, 255)
        .astype(np.uint8)
    )
    line = restorer.restore(image)
    assert line.text == ""
    assert np.array_equal(line.image, upscale(image))


def test_is_blank_is_false_for_faint_text(samples, blurred):
    for sample in samples:
        faint = np.where(sample.structure, 180, 210).astype(np.uint8)[..., None].repeat(3, 2)
        assert not is_blank(blurred(faint))


def test_restore_keeps_out_of_vocabulary_text_close_to_the_input(restorer, digits_model, render, blurred):
    inputs = [
        blurred(sample.image) for sample in ShardSet(render("源镕繁體警藏鹰舞赛", 12, "--length", 4, 6))
    ]
    assert np.mean([line.restored_share for line in restorer.restore_all(inputs)]) < 0.1

    def compute_mean_change(restorer):
        return np.mean([cv2.absdiff(restorer.restore(lr).image, upscale(lr)).mean() for lr in inputs])

    assert compute_mean_change(restorer) < 0.15 * compute_mean_change(
        Restorer(digits_model, min_confidence=0)
    )


def test_restore_only_upscales_a_tall_sharp_line(restorer, samples):
    assert np.mean([line.restored_share for line in restorer.restore_all(s.image for s in samples)]) < 0.1


def test_restore_prepared_aligns_a_text_and_draws_it(restorer, samples, blurred):
    sample = next(
        sample for sample in samples if restorer.restore(blurred(sample.image)).text == sample.label
    )

    def restore_with_text(text):
        line = restorer.prepare(blurred(sample.image), text)
        return next(restorer.restore_prepared([line], with_prior=True))

    def compute_prior_iou(line):
        structure = line.prior[..., 0] > 127
        return (structure & sample.structure).sum() / (structure | sample.structure).sum()

    wrong_text = sample.label.translate(str.maketrans("0123456789", "4747170747"))
    right, wrong = restore_with_text(sample.label), restore_with_text(wrong_text)
    assert (right.text, wrong.text) == (sample.label, wrong_text)
    assert compute_prior_iou(right) > compute_prior_iou(wrong) + 0.1
    assert not np.array_equal(right.image, wrong.image)
    assert restore_with_text(sample.label[1:]).characters[-1].box == pytest.approx(right.characters[-1].box)
    assert restore_with_text(f"\ufeff{sample.label}\u200b").characters == right.characters
    foreign = restore_with_text(f"源{sample.label}")
    assert (foreign.text, foreign.characters[0].confidence) == (f"源{sample.label}", 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scale": 2.5}, "scale must be an integer from 1 to 16, got 2.5"),
        ({"scale": 0}, "scale must be an integer"),
        ({"workers": 0}, "workers must be an integer"),
        ({"min_confidence": 1}, "min_confidence must be"),
        ({"language": "no such language"}, "BCP 47"),
        ({"language": "th"}, "Thai script"),
    ],
)
def test_restorer_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        Restorer(**arguments)


def test_restorer_takes_its_worker_count_from_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert Restorer().workers == 3
    assert Restorer(workers=5).workers == 5
