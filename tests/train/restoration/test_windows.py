import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from train.decoding import STEPS_PER_HEIGHT
from train.models.config import GuidedConfig, MarconetConfig
from train.restoration.ctc_steps import merge_steps
from train.restoration.windows import CharacterArrays, ModelOutput, merge_windows, split_into_windows

GUIDED = GuidedConfig().capabilities
MARCONET = MarconetConfig().capabilities


@pytest.mark.parametrize("capabilities", [GUIDED, MARCONET])
@given(width=st.integers(1, 3000), seed=st.integers(0, 99))
def test_merge_windows_inverts_the_split_with_each_character_once(capabilities, width, seed):
    rng = np.random.default_rng(seed)
    line = rng.integers(0, 256, (32, width, 3), np.uint8)
    centers = np.arange(3, width - 2, 11)
    windows = split_into_windows(line, capabilities)
    outputs = []
    for window in windows:
        assert window.lr.shape[1] % 16 == 0
        assert window.lr.shape[1] <= capabilities.max_width
        inside = centers[(centers >= window.start) & (centers < window.end)]
        characters = CharacterArrays(inside + rng.uniform(-2, 2, len(inside)), *[inside] * 5)
        outputs.append(ModelOutput(window.lr.repeat(4, 1), characters, None))
    merged = merge_windows(windows, outputs, width)
    assert np.array_equal(merged.image, line.repeat(4, 1))
    assert merged.characters.classes.tolist() == centers.tolist()


def test_merge_windows_fades_between_windows_that_disagree():
    windows = split_into_windows(np.zeros((32, 1000, 3), np.uint8), MARCONET)
    outputs = [
        ModelOutput(
            np.full((128, 4 * window.lr.shape[1], 3), 31 * index, np.uint8),
            CharacterArrays.create_empty(),
            None,
        )
        for index, window in enumerate(windows)
    ]
    steps = np.diff(merge_windows(windows, outputs, 1000).image[0, :, 0].astype(int))
    assert (steps.sum(), steps.min(), steps.max()) == (31 * (len(windows) - 1), 0, 1)


@given(width=st.integers(1, 3000), seed=st.integers(0, 99))
def test_merge_steps_keeps_each_spike_once_when_windows_disagree_by_a_step(width, seed):
    rng = np.random.default_rng(seed)
    windows = split_into_windows(np.zeros((32, width, 3), np.uint8), GUIDED)
    step_count = windows[-1].end * STEPS_PER_HEIGHT // 32
    spikes = np.arange(0, step_count - 1, 3)
    outputs = []
    for window in windows:
        classes = np.zeros((step_count, 1), int)
        classes[spikes + rng.integers(2, size=len(spikes)), 0] = spikes + 1
        visible = classes[window.start * STEPS_PER_HEIGHT // 32 : window.end * STEPS_PER_HEIGHT // 32]
        outputs.append({"probabilities": np.ones(visible.shape), "candidates": visible})
    _, merged = merge_steps(windows, outputs)
    assert len(merged) == step_count
    assert merged[merged > 0].tolist() == (spikes + 1).tolist()
