import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from degradations.images.resizing import resize_image
from synth.shards import Pair, ShardSet
from train.config import AugmentationConfig, CropConfig
from train.data.crops import crop_line, crop_pair, crop_word
from train.models.alphabet import keep_letters_and_digits


@given(index=st.integers(0, 39), seed=st.integers(0, 999), length=st.integers(2, 9), slots=st.integers(1, 12))
def test_crop_line_returns_a_substring_with_boxes_on_its_structure_mask(
    few_lines, index, seed, length, slots
):
    sample = ShardSet(few_lines)[index]
    example = crop_line(sample, CropConfig(length, slots), np.random.default_rng(seed), augment=False)
    assert example.hr.shape == (128, 128 * length, 3)
    assert 1 <= len(example.text) <= slots
    assert example.text in sample.label.replace(" ", "")
    assert not example.structure[:, example.width :].any()
    for x, y, width, height in example.boxes * 128:
        inside = example.structure[
            round(y - height / 2) : round(y + height / 2), max(0, round(x - width / 2)) : round(x + width / 2)
        ]
        assert inside.any()
        assert 0 <= x <= example.width


@given(index=st.integers(0, 39), seed=st.integers(0, 999))
def test_crop_word_returns_part_of_one_word(few_lines, index, seed):
    sample = ShardSet(few_lines)[index]
    example = crop_word(sample, np.random.default_rng(seed))
    assert example.hr.shape == (32, 128, 3)
    assert example.text
    assert any(example.text in keep_letters_and_digits(word) for word in sample.label.split())


@pytest.mark.parametrize("variation", AugmentationConfig.__struct_fields__)
def test_crop_line_augmentation_keeps_text_visible_and_inside_its_boxes(render, variation):
    dataset = ShardSet(render("0123456789中大", 12, "--preset", "scene", "--length", 3, 4))
    augmentation = AugmentationConfig(
        **dict.fromkeys(AugmentationConfig.__struct_fields__, 0) | {variation: 0.999}
    )
    changed_count = 0
    for seed, sample in enumerate(dataset):
        original, augmented = (
            crop_line(sample, CropConfig(12, 24, 0, 0, variations), np.random.default_rng(seed), augment=True)
            for variations in (None, augmentation)
        )
        changed_count += not np.array_equal(original.hr, augmented.hr)
        inside_boxes = np.zeros(augmented.structure.shape, bool)
        is_text = augmented.structure.astype(bool)
        for x, y, width, height in augmented.boxes * 128:
            left, top = max(round(x - width / 2) - 3, 0), max(round(y - height / 2) - 6, 0)
            inside_boxes[top : round(y + height / 2) + 6, left : round(x + width / 2) + 3] = True
        assert inside_boxes[is_text].mean() > 0.99
        assert np.abs(augmented.hr[is_text].mean(0) - augmented.hr[inside_boxes & ~is_text].mean(0)).max() > 4
    assert changed_count >= len(dataset) // 2


@given(width=st.integers(8, 900), seed=st.integers(0, 99), scale=st.sampled_from([2, 4]))
def test_crop_pair_is_aligned_and_keeps_only_complete_labels(width, seed, scale):
    rng = np.random.default_rng(seed)
    hr = resize_image(rng.integers(0, 256, (4, width // 8 + 1, 3), np.uint8), 64, 2 * width)
    example = crop_pair(Pair(resize_image(hr, 32, width), hr, "a b"), CropConfig(4), scale, rng)
    assert example.hr.shape == (128, 512, 3)
    assert cv2.absdiff(resize_image(example.hr, 128 // scale, 512 // scale), example.lr).mean() < 6
    assert example.text == ("ab" if example.is_labeled else "")
    assert example.is_labeled == (width <= 179)


def test_augmentation_config_rejects_probabilities_over_one():
    for probabilities in {"tight": 0.9, "loose": 0.2}, {"scanned": 0.9, "grey": 0.2}:
        with pytest.raises(ValueError, match="must be <= 1"):
            AugmentationConfig(**probabilities)
