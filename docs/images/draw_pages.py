"""Draw render-pages.jpg: one page of each template, and a detail of the annotations of a curled page."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from synth.api import Page, PageRenderer, contact_sheet, load_settings
from synth.pages.templates import TEMPLATES

TILE_HEIGHT = 500
DETAIL_ROWS = slice(60, 390)
SEED = 4


def render_page(template: str, corpus: Path, *warps: str) -> Page:
    page = {name: {"chance": 1} for name in warps}
    page |= {
        "templates": {name: int(name == template) for name in TEMPLATES},
        "columns": [2, 2],
        "numbers": True,
    }
    settings = load_settings(layout="page", text={"corpora": [{"path": str(corpus)}]}, page=page)
    return PageRenderer(settings, SEED).sample(list(TEMPLATES).index(template))


def resize_image(image: np.ndarray, scale: float) -> np.ndarray:
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def main() -> None:
    paragraphs = (Path(__file__).parents[2] / "LICENSE").read_text("utf-8").split("\n\n")
    with tempfile.TemporaryDirectory() as directory:
        corpus = Path(directory, "text.txt")
        corpus.write_text("\n".join(" ".join(text.capitalize().split()) for text in paragraphs[2:]), "utf-8")
        pages = [
            render_page("article", corpus, "curl"),
            render_page("report", corpus),
            render_page("form", corpus, "perspective"),
            render_page("receipt", corpus, "rotation"),
        ]
    tiles = np.hstack([resize_image(page.image, TILE_HEIGHT / len(page.image)) for page in pages])
    detail = contact_sheet(pages[:1], None)[DETAIL_ROWS, 12 : 12 + pages[0].image.shape[1]]
    sheet = np.vstack([tiles, resize_image(detail, tiles.shape[1] / detail.shape[1])])
    Image.fromarray(sheet).save(Path(__file__).with_name("render-pages.jpg"), quality=70, optimize=True)


if __name__ == "__main__":
    main()
