"""Take the screenshot of the review report in docs/review.md. Needs Chromium on PATH.

python docs/images/draw_review.py
"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from degradations import degrade
from degradations.images import write_png
from fonts import BUNDLED_FONTS
from synth.api import PageRenderer, load_settings
from train.documents import restore_document
from train.restoration import Restorer

CHROMIUM_ARGUMENTS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PAGE_SETTINGS = {
    "size": [130, 130],
    "dpi": 200,
    "font_size": [10, 10],
    "templates": {"article": 0, "report": 0, "form": 1, "receipt": 0},
    "surface_colours": ["#f4f1e8"],
    "ink_colours": ["#202838"],
}


def main() -> None:
    fonts = [str(BUNDLED_FONTS / "latin-transitional.ttf")]
    settings = load_settings(layout="page", page=PAGE_SETTINGS, fonts=fonts, text={"bundled": {"chinese": 0}})
    page = PageRenderer(settings, seed=1).sample(0)
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as driver:
        write_png(source := Path(directory, "form.png"), degrade(page.image, "scan", scale=3, seed=0))
        restore_document(Restorer(), source, Path(directory, "out.png"), report=True)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_ARGUMENTS)
        tab = browser.new_page(viewport={"width": 1200, "height": 680})
        tab.goto(Path(directory, "out.review.html").as_uri())
        tab.keyboard.press("Enter")
        tab.screenshot(path=Path(__file__).with_name("review.jpg"), quality=80)


if __name__ == "__main__":
    main()
