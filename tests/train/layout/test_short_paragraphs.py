import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from fonts import BUNDLED_FONTS
from train.layout import find_page_regions

TEXT = "The ancient wagon borders the common meadow near the old mill"


@pytest.mark.parametrize("line_count", [3, 5, 8])
@pytest.mark.parametrize("font_size", [13, 18])
def test_find_page_regions_does_not_take_a_short_paragraph_for_a_line(line_count, font_size):
    pitch = round(1.3 * font_size)
    image = Image.new("RGB", (30 * font_size, line_count * pitch + 60), "white")
    font = ImageFont.truetype(BUNDLED_FONTS / "latin-newspaper.ttf", font_size)
    for index in range(line_count):
        ImageDraw.Draw(image).text((30, 30 + index * pitch), TEXT, "black", font)
    regions = find_page_regions(cv2.GaussianBlur(np.array(image), (0, 0), 0.8))
    assert regions is not None
    assert len(regions) == line_count
