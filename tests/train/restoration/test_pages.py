"""`restore_page` with a small trained model. tests/train/layout covers the layouts."""

import cv2
import numpy as np
import pytest

from degradations import InputError
from synth.api import Renderer, load_settings
from train.restoration import RestoredLine, RestoredPage, Restorer, restore_page
from train.restoration.page_results import PageLine
from train.restoration.results import Character

NUMBERS = ["4058293716502", "7731094826584", "2604917358821", "9182736450347", "5520381964719"]


def draw_page(degrees=0):
    image = np.full((1400, 1600, 3), 235, np.uint8)
    for row, number in enumerate(NUMBERS):
        origin = 250, 260 + 230 * row
        cv2.putText(image, number, origin, cv2.FONT_HERSHEY_SIMPLEX, 3.6, (30, 30, 60), 8, cv2.LINE_AA)
    matrix = cv2.getRotationMatrix2D((800, 700), degrees, 1)
    return cv2.warpAffine(image, matrix, (1600, 1400), borderValue=(235,) * 3)


def simulate_scan(page, blur):
    return cv2.resize(cv2.GaussianBlur(page, (0, 0), blur), (400, 350), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("degrees", [0, 6])
def test_restore_page_recognizes_and_sharpens_lines_in_their_positions(digits_model, degrees):
    target = draw_page(degrees)
    scan = simulate_scan(target, blur=3)
    page = restore_page(Restorer(digits_model, scale=4), scan)
    bicubic = cv2.resize(scan, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    texts = page.text.replace(" ", "").splitlines()
    assert sum(actual == expected for actual, expected in zip(texts, NUMBERS, strict=True)) >= 3
    assert cv2.PSNR(page.image, target) > cv2.PSNR(bicubic, target) + 0.5
    assert np.array_equal(page.image[:, :120], bicubic[:, :120])
    is_boxed = np.zeros(scan.shape[:2], bool)
    for left, top, right, bottom in (np.int32(c.box) for line in page.lines for c in line.line.characters):
        is_boxed[top - 1 : bottom + 2, left - 1 : right + 2] = True
    assert is_boxed[scan[..., 0] < 150].mean() > 0.9
    assert is_boxed.mean() < 0.3


def test_restore_page_upscales_only_small_text_by_default(restorer):
    page = draw_page()
    assert restore_page(restorer, page).image.shape == page.shape
    assert len(restore_page(restorer, simulate_scan(page, blur=2)).image) > 350


def test_restore_page_rejects_a_result_above_the_side_limit(digits_model):
    with pytest.raises(InputError, match=r"36,000 pixels, expected at most 32,000"):
        restore_page(Restorer(digits_model, scale=4), np.zeros((9000, 50), np.uint8))


@pytest.mark.parametrize("degrees", [0, 3])
def test_restore_rejects_a_page_and_names_the_page_option(restorer, degrees):
    scan = simulate_scan(draw_page(degrees), blur=2)
    for image in (scan, 255 - scan, draw_page(degrees)):
        with pytest.raises(InputError, match="--page"):
            restorer.restore(image)


def test_prepare_accepts_every_rendered_line(restorer):
    renderer = Renderer(load_settings("mixed"))
    for index in range(100):
        assert len(restorer.prepare(renderer.sample(index).image).lr) == 32
    for index in range(12):
        assert len(restorer.prepare(renderer.sample(index, "三" * (1 + index % 4)).image).lr) == 32


@pytest.mark.parametrize(
    ("texts", "expected"),
    [(["当期损", "益的"], "当期损益的"), (["Net", "income"], "Net income"), (["당기", "손익"], "당기 손익")],
)
def test_restored_page_text_joins_the_lines_of_a_cell_as_their_script_does(texts, expected):
    image = np.zeros((1, 1, 3), np.uint8)
    characters = [[Character(character, (0, 0, 1, 1), 1, False) for character in text] for text in texts]
    lines = [PageLine(np.zeros((4, 2)), RestoredLine(image, each, 1)) for each in characters]
    assert RestoredPage(image, lines).text == expected
