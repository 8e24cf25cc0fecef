"""Draw the images of docs/degradations.md: python docs/images/draw_degradations.py"""

import textwrap
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from degradations import RECIPE_NAMES, Recipe, apply_plan, degrade, draw_plan, steps

HERE = Path(__file__).parent
FONT = HERE.parents[1] / "fonts/data/zh-serif-regular.otf"
GAP = 8
CAPTION_HEIGHT = 22
PAGE_RECIPES = "photocopy", "phone-photo", "screen"

STEPS: dict[str, steps.AnyStep] = {
    "input": steps.Sequence(),
    "blur": steps.Blur(1.2, size=13),
    "blur, anisotropic": steps.Blur((0.3, 3), anisotropic=1, size=13),
    "blur, generalized": steps.Blur(1.8, shape="generalized", beta=4, size=13),
    "blur, plateau": steps.Blur(1.2, shape="plateau", beta=1.5, size=13),
    "sinc": steps.Sinc(1.4, size=21),
    "defocus": steps.Defocus(2.2),
    "motion": steps.Motion(6, angle=30),
    "resize, area": steps.Resize(0.4, methods=("area",)),
    "resize, cubic": steps.Resize(0.4, methods=("cubic",)),
    "gaussian_noise": steps.GaussianNoise(20),
    "gaussian_noise, grey": steps.GaussianNoise(20, grey=1),
    "gaussian_noise, correlated": steps.GaussianNoise(25, correlated=True),
    "poisson_noise": steps.PoissonNoise(1.5),
    "sensor_noise": steps.SensorNoise(0.012),
    "jpeg": steps.Jpeg(15),
    "color_jitter": steps.ColorJitter(0.85, 1.2, 1.6),
    "sharpen": steps.Sharpen(1.5, amount=1.5, threshold=0),
    "ink_spread": steps.InkSpread(0.8),
    "dropout": steps.Dropout(0.2, 0.8),
    "binarize": steps.Binarize(0.5),
}
DOCUMENT_STEPS: dict[str, steps.AnyStep] = {
    "input": steps.Sequence(),
    "shadow": steps.Shadow(0.45),
    "lighting": steps.Lighting(0.45),
    "fold": steps.Fold(0.5, vertical=0),
    "fold, vertical": steps.Fold(0.5, vertical=1),
    "bleed_through": steps.BleedThrough(0.25, 1.2),
    "stain": steps.Stain(3, (0.1, 0.3)),
    "streaks": steps.Streaks(8, vertical=1),
    "moire": steps.Moire(0.25, 22),
}
PAGE_TEXT = (
    "Delivered on 4 January: 12 reams of A4 paper, 3 toner cartridges and 200 window envelopes. "
    "The total of 1,280.00 is due within 30 days. Please quote the invoice number with your payment, "
    "and keep this page for your records."
)


def make_line() -> np.ndarray:
    paper = np.linspace((236, 220, 170), (150, 200, 225), 576).astype(np.uint8)
    image = Image.fromarray(np.tile(paper, (128, 1, 1)))
    draw, font = ImageDraw.Draw(image), ImageFont.truetype(FONT, 104, layout_engine=ImageFont.Layout.BASIC)
    draw.text((16, 100), "清晰", (150, 30, 30), font, anchor="ls", stroke_width=1)
    draw.text((250, 100), "Text 4", (20, 30, 60), font, anchor="ls", stroke_width=1)
    return np.asarray(image)


def make_page() -> np.ndarray:
    page = Image.new("RGB", (560, 420), (250, 249, 245))
    draw = ImageDraw.Draw(page)
    font = ImageFont.truetype(FONT, 22, layout_engine=ImageFont.Layout.BASIC)
    draw.text((40, 24), "Invoice 2027-0142", (20, 30, 70), font.font_variant(size=36))
    draw.multiline_text((40, 96), textwrap.fill(PAGE_TEXT, 40), (20, 20, 20), font, spacing=12)
    return np.asarray(page)


def save_document_grid() -> None:
    page = make_page()
    recipes = {name: Recipe((step,)) for name, step in DOCUMENT_STEPS.items()}
    cells = [(name, degrade(page, recipe, 1, seed=3)) for name, recipe in recipes.items()]
    cells += [(f"recipe {name}", degrade(page, name, 1, seed=1)) for name in PAGE_RECIPES]
    cells = [(name, cv2.resize(image, (320, 240), interpolation=cv2.INTER_AREA)) for name, image in cells]
    save_grid("degradation-documents.jpg", cells, 3, 1)


def save_grid(name: str, cells: list[tuple[str, np.ndarray]], columns: int, zoom: int) -> None:
    height, width = (zoom * side for side in cells[0][1].shape[:2])
    pitch_x, pitch_y = width + GAP, height + CAPTION_HEIGHT
    grid = Image.new("RGB", (columns * pitch_x + GAP, len(cells) // columns * pitch_y + GAP), "white")
    for index, (caption, image) in enumerate(cells):
        x, y = GAP + index % columns * pitch_x, index // columns * pitch_y
        ImageDraw.Draw(grid).text((x, y + 5), caption, "black", font_size=13)
        upscaled = Image.fromarray(image).resize((width, height), Image.Resampling.NEAREST)
        grid.paste(upscaled, (x, y + CAPTION_HEIGHT))
    grid.save(HERE / name, optimize=True, quality=80)


def main() -> None:
    hr = make_line()
    small = cv2.resize(hr, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    plans = {name: draw_plan(Recipe((step,)), (32, 144), scale=1, seed=2) for name, step in STEPS.items()}
    save_grid(
        "degradation-steps.png", [(name, apply_plan(plan, small)) for name, plan in plans.items()], 3, 2
    )
    samples = [
        (f"{name}, seed {seed}", degrade(hr, name, 4, seed))
        for name in RECIPE_NAMES
        if name not in PAGE_RECIPES
        for seed in range(3)
    ]
    save_grid("degradation-recipes.png", samples, 3, 2)
    save_document_grid()


if __name__ == "__main__":
    main()
