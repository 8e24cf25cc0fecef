import math

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from fonts import BUNDLED_FONTS
from train.restoration import Restorer

SUPERSAMPLING = 4


class Canvas:
    """Draws a gray page at `SUPERSAMPLING` times its nominal size."""

    def __init__(self, width, height, font_name="latin-office.ttf", font_size=15):
        self.image = Image.new("L", (width * SUPERSAMPLING, height * SUPERSAMPLING), 240)
        self.font_name = font_name
        self.font_size = font_size

    def load_font(self, size=None):
        return ImageFont.truetype(BUNDLED_FONTS / self.font_name, (size or self.font_size) * SUPERSAMPLING)

    def draw_text(self, x, y, text, anchor="lm", size=None):
        ImageDraw.Draw(self.image).text(
            (x * SUPERSAMPLING, y * SUPERSAMPLING), text, 20, self.load_font(size), anchor
        )

    def draw_lines(self, x, y, lines, pitch=22, anchor="lm"):
        for index, line in enumerate(lines):
            self.draw_text(x, y + index * pitch, line, anchor)

    def draw_rotated_text(self, x, y, text, degrees):
        font = self.load_font()
        side = round(font.getlength(text) + 2 * font.size)
        mask = Image.new("L", (side, side))
        ImageDraw.Draw(mask).text((side / 2, side / 2), text, 255, font, "mm")
        position = round(x * SUPERSAMPLING - side / 2), round(y * SUPERSAMPLING - side / 2)
        self.image.paste(20, position, mask.rotate(degrees, Image.Resampling.BICUBIC))

    def draw_arc_text(self, x, y, radius, text):
        advances = np.array([self.load_font().getlength(character) for character in text]) * 1.08
        angles = (advances.cumsum() - advances / 2 - advances.sum() / 2) / (radius * SUPERSAMPLING)
        for character, angle in zip(text, angles, strict=True):
            center = x + radius * math.sin(angle), y - radius * math.cos(angle)
            self.draw_rotated_text(*center, character, -math.degrees(angle))

    def draw_rule(self, *points):
        ImageDraw.Draw(self.image).line([value * SUPERSAMPLING for value in points], 20, SUPERSAMPLING)

    def render(self, blur=0.6):
        gray = cv2.GaussianBlur(np.array(self.image.reduce(SUPERSAMPLING)), (0, 0), blur)
        return cv2.cvtColor(gray, cv2.COLOR_GRAY2RGB)


@pytest.fixture(scope="session")
def create_canvas():
    return Canvas


@pytest.fixture(scope="session")
def bundled_restorer():
    return Restorer(scale=SUPERSAMPLING)
