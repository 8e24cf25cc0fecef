import numpy as np
import pytest

from train.models.alphabet import remove_spaces
from train.restoration.gating import compute_column_weights
from train.restoration.windows import CharacterArrays

ADVANCE = 16
CONTEXT = " and further confident words"


def compute_weights(text, doubtful_index, confidence):
    """Return the weight at the center of each character, of which one has `confidence`."""
    characters, follows_space = remove_spaces(text + CONTEXT)
    centers = ADVANCE * np.arange(len(characters)) + ADVANCE // 2
    confidences = np.where(np.arange(len(characters)) == doubtful_index, confidence, 1)
    boxes = np.column_stack([centers, np.full((len(centers), 3), 12)])
    arrays = CharacterArrays(centers, np.ones_like(centers), confidences, confidences, boxes, follows_space)
    lr = np.zeros((32, ADVANCE * len(characters), 3), np.uint8)
    return compute_column_weights(characters, arrays, lr, 0.5)[0, centers]


@pytest.mark.parametrize("confidence", [0.05, 0.3, 0.55, 0.7])
def test_compute_column_weights_is_even_within_a_word(confidence):
    weights = compute_weights("sharpness", 4, confidence)
    assert np.ptp(weights[:9]) < 1e-3
    assert weights[9:] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("text", "doubtful_index"), [("AB8-2051", 1), ("1,612.79", 1)])
def test_compute_column_weights_keeps_a_code_with_one_doubtful_character_soft(text, doubtful_index):
    assert compute_weights(text, doubtful_index, 0.5)[:8] == pytest.approx(0.5, abs=1e-3)
    assert compute_weights(text, doubtful_index, 0.99)[:8] == pytest.approx(1, abs=1e-3)


def test_compute_column_weights_treats_each_chinese_character_as_a_word():
    assert compute_weights("纳税人识别号", 2, 0.3)[:6] == pytest.approx([1, 1, 0, 1, 1, 1], abs=1e-3)
