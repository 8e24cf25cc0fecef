import json

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from fonts import BUNDLED_FONTS
from train.restoration import Restorer


@pytest.fixture(scope="session")
def restorer():
    return Restorer()


@pytest.fixture(scope="session")
def scan_lines():
    return ["Invoice number 20481", "增值税普通发票", "Total amount due today", "收款单位盖章有效"]


@pytest.fixture(scope="session")
def sharp_page(scan_lines):
    """A gray page of 2.4 by 1.8 inches at 300 dpi, with a rule under its text."""
    page = Image.new("L", (720, 540), 240)
    draw = ImageDraw.Draw(page)
    font = ImageFont.truetype(BUNDLED_FONTS / "zh-serif-regular.otf", 52)
    for row_index, text in enumerate(scan_lines):
        draw.text((50, 40 + 90 * row_index), text, 30, font)
    draw.line((50, 470, 670, 470), 30, 4)
    return np.array(page)


@pytest.fixture(scope="session")
def scan(sharp_page):
    """`sharp_page` at 75 dpi, blurred and noisy."""
    small = cv2.resize(cv2.GaussianBlur(sharp_page, (0, 0), 2), (180, 135), interpolation=cv2.INTER_AREA)
    return Image.fromarray(np.random.default_rng(0).normal(small, 3).clip(0, 255).astype(np.uint8))


@pytest.fixture(scope="session")
def read_rows():
    def read_rows(output_directory):
        return list(map(json.loads, (output_directory / "readings.jsonl").read_bytes().splitlines()))

    return read_rows
