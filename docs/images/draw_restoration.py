"""Redraw before-after.png and page.png with the bundled model, and styles.png with that of `make demo`."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from degradations import Recipe, degrade
from degradations.images import write_png
from degradations.images.grids import make_image_grid
from degradations.images.resizing import resize_image, resize_to_height
from degradations.steps import GaussianNoise, Jpeg
from fonts import BUNDLED_FONTS
from synth.api import Renderer, load_settings
from train.restoration import Restorer, restore_page
from train.restoration.styles import draw_style_grid

IMAGE_DIRECTORY = Path(__file__).parent
DEMO_MODEL = Path("demo/run/model.safetensors")
# Text, face, and the height of the input in pixels.
LINES = [
    [("增值税专用发票", "zh-serif-regular.otf", 15), ("Total due $1,284.50", "latin-office.ttf", 10)],
    [("Please keep this receipt", "latin-newspaper.ttf", 11), ("开户银行及账号", "zh-sans-regular.otf", 14)],
]
CAMERA = Recipe([GaussianNoise(3), Jpeg(70)])
STYLE = {"surface_colours": ["#f2eee2"], "ink_colours": ["#202838"], "surfaces": {"photo": 0, "paper": 1}}
INVOICE_NOTE = """Thank you for your order. The goods left our
warehouse on Monday, and payment is due
within thirty days of delivery."""
INVOICE_ROWS = [("Printer paper", "12", "86.40"), ("Toner cartridge", "3", "257.85"), ("Total", "", "344.25")]
INVOICE_REDUCTION = 5  # from 300 to 60 dpi


def render_line(text, face, **settings):
    renderer = Renderer(load_settings("paper", fonts=[str(BUNDLED_FONTS / face)], **settings))
    return renderer.sample(0, text).image


def simulate_camera(text, face, height):
    sharp = render_line(text, face, look=STYLE | {"height": [0.9, 0.9]})
    return degrade(resize_to_height(cv2.GaussianBlur(sharp, (0, 0), 3), height), CAMERA, 1, 0)


def draw_invoice():
    page = Image.new("RGB", (1100, 800), "#f4f2ec")
    draw = ImageDraw.Draw(page)

    def draw_text(x, y, text, face="latin-office.ttf", size=48, **options):
        draw.text((x, y), text, "#202020", ImageFont.truetype(BUNDLED_FONTS / face, size), **options)

    draw_text(60, 40, "Invoice 20481", "latin-office-bold.ttf", 76)
    draw_text(1040, 50, "销售发票", "zh-sans-regular.otf", 68, anchor="rt")
    draw_text(60, 160, INVOICE_NOTE, "latin-newspaper.ttf", spacing=20)
    for index, (item, quantity, amount) in enumerate(INVOICE_ROWS):
        y = 400 + 86 * index
        draw.line((60, y - 16, 1040, y - 16), "#606060", 3)
        draw_text(60, y, item)
        draw_text(700, y, quantity, anchor="ra")
        draw_text(1040, y, amount, anchor="ra")
    draw_text(60, 670, "请在收到货物后三十天内付款", "zh-serif-regular.otf", 62)
    return np.array(page)


def write_lines():
    restorer = Restorer(scale=8)
    rows = []
    for row in LINES:
        blurred = [simulate_camera(*line) for line in row]
        rows += [blurred, [restorer.restore(image).image for image in blurred]]
    grid = make_image_grid([[resize_to_height(image, 72) for image in row] for row in rows])
    write_png(IMAGE_DIRECTORY / "before-after.png", grid)


def write_page():
    scan = degrade(cv2.GaussianBlur(draw_invoice(), (0, 0), 2), CAMERA, INVOICE_REDUCTION, 0)
    images = scan, restore_page(Restorer(), scan).image
    write_png(
        IMAGE_DIRECTORY / "page.png", make_image_grid([[resize_image(image, 360, 495) for image in images]])
    )


def write_styles():
    lines = [render_line("金额合计386元", f"zh-sans-{weight}.otf") for weight in ("light", "black")]
    lines = [resize_to_height(line, 32) for line in lines]
    grid = draw_style_grid(Restorer(DEMO_MODEL), lines, "2027年1月发票", steps=4)
    write_png(IMAGE_DIRECTORY / "styles.png", resize_to_height(grid, len(grid) // 2))


if __name__ == "__main__":
    write_lines()
    write_page()
    if DEMO_MODEL.exists():
        write_styles()
