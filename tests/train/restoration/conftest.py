import cv2
import pytest

from degradations import degrade
from synth.shards import ShardSet
from train.restoration import Restorer


@pytest.fixture(scope="session")
def restorer(digits_model):
    return Restorer(digits_model)


@pytest.fixture(scope="session")
def samples(render):
    """Lines of digits that the model has not seen."""
    return list(ShardSet(render("0123456789", 24, "--length", 3, 5, "--seed", 7)))


@pytest.fixture(scope="session")
def blurred():
    return lambda image: degrade(cv2.GaussianBlur(image, (0, 0), 2), "ncap-light", scale=4, seed=0)
