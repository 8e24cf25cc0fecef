import shutil

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from synth.api import load_settings, render
from synth.cli import main

SPECIAL_LABELS = ['a\\b/c:*?",', "ab 中\u3000文", "=1+2", "发票金额"]


@pytest.fixture(scope="session")
def corpus_settings(tmp_path_factory):
    def create_settings(lines, preset="mixed", text=None, **changes):
        path = tmp_path_factory.mktemp("corpus") / "text.txt"
        path.write_text("\n".join(lines), "utf-8")
        return load_settings(preset, text={"corpora": [{"path": str(path)}], **(text or {})}, **changes)

    return create_settings


@pytest.fixture(scope="session")
def small_set(tmp_path_factory, corpus_settings):
    """Thirty lines in three shards. Tests must not change it."""
    out = tmp_path_factory.mktemp("small") / "set"
    shards = render(out, 30, corpus_settings(SPECIAL_LABELS), shard_size=12, workers=1).shards
    assert {sample.label for sample in shards} == set(SPECIAL_LABELS)
    return shards


@pytest.fixture
def copied_set(small_set, tmp_path):
    return shutil.copytree(small_set.path, tmp_path / "copy")


@pytest.fixture
def synthgen():
    """Run the command; any exception but an exit fails the test, as it would be a traceback."""

    def run_command(*arguments, succeeds=True):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert (result.exit_code == 0) == succeeds, result.output
        return result

    return run_command


@pytest.fixture(scope="session")
def assert_boxes_match_structure():
    def check_sample(sample):
        assert "".join(sample.clusters) == sample.label
        assert [box is None for box in sample.boxes] == [cluster.isspace() for cluster in sample.clusters]
        reconstructed = np.zeros(sample.image.shape[:2], bool)
        for box, ink in zip(sample.boxes, sample.character_structures(), strict=True):
            if box:
                x0, y0, x1, y1 = box
                assert cv2.boundingRect(ink.view(np.uint8)) == (0, 0, x1 - x0, y1 - y0)
                reconstructed[y0:y1, x0:x1] |= ink
        assert np.array_equal(reconstructed, sample.structure)

    return check_sample
