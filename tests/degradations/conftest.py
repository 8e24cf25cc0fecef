import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from degradations import Plan, apply_plan
from degradations.cli import main


@pytest.fixture(scope="session")
def line():
    """Dark text on a colored gradient, 96×328 uint8. It is read-only, so no test can miss a write."""
    y, x = np.mgrid[:96, :328]
    image = np.dstack([140 + x / 3, 230 - y, 120 + 100 * np.sin(x / 40)]).astype(np.uint8)
    cv2.putText(image, "Sharp 42", (8, 68), cv2.FONT_HERSHEY_SIMPLEX, 2, (20, 10, 60), 3, cv2.LINE_AA)
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def apply_operations():
    """Apply operations that keep the size to an image of 0-255 levels, and return unrounded levels."""

    def run(levels, *operations):
        return apply_plan(Plan(*levels.shape[:2], 1, operations), levels / 255) * 255

    return run


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    """Run `degrade` in an empty directory. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
