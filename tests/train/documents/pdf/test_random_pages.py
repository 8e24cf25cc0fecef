"""Pages composed at random keep their appearance, and reveal nothing hidden. Poppler is the reference."""

import random

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pikepdf import Dictionary, Name
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from fonts import BUNDLED_FONTS
from train.documents import restore_document

WIDTH = 176
ROW_HEIGHT = 32
ROW_COUNT = 3
HEIGHT = ROW_COUNT * ROW_HEIGHT
PAGE_BOX = 0, 0, WIDTH, HEIGHT
BOTTOM_ROW = f"0 0 {WIDTH} {ROW_HEIGHT} re"
# Poppler displaces an image by up to one device pixel, so it renders much finer than the scan.
RENDER_DPI = 450
BLUR_SIGMA = 3 * RENDER_DPI / 72  # 3 points, about half a character
MAX_BLURRED_DIFFERENCE = 36

page_designs = st.fixed_dictionaries(
    {
        "storage": st.sampled_from(["jpeg", "strips", "form", "spread", "stencil", "layers", "typed"]),
        "concealment": st.sampled_from(["box", "annotation", "clip", "crop", "layer", "image"]),
        "overlay": st.sampled_from(["soft mask", "opacity", "typed", "none"]),
        "rotation": st.sampled_from([0, 90, 180, 270]),
        "old_layer": st.booleans(),
    }
)


def render_rows(rows, oversampling=1):
    """Return a page with one number per row, from the top: blurred at 75 dpi, or sharp if oversampled."""
    image = Image.new("L", (4 * WIDTH, 4 * HEIGHT), 245)
    font = ImageFont.truetype(BUNDLED_FONTS / "latin-office.ttf", 76)
    for row_index, number in enumerate(rows):
        ImageDraw.Draw(image).text((40, 4 * ROW_HEIGHT * row_index + 24), f"Total {number}", 20, font)
    return image if oversampling == 4 else image.filter(ImageFilter.GaussianBlur(2.5)).reduce(4)


class PageComposer:
    """Adds pages whose bottom row is hidden, and which share a watermark and the image of a spread."""

    def __init__(self, builder, rows_by_page):
        self.builder = builder
        self.rows_by_page = rows_by_page
        spread = np.hstack([render_rows(rows) for rows in rows_by_page])
        self.spread = builder.embed_image(Image.fromarray(spread))
        alpha = Image.new("L", (WIDTH, HEIGHT))
        ImageDraw.Draw(alpha).ellipse((130, 10, 170, 80), outline=120, width=5)
        self.watermark = builder.embed_image(
            Image.new("RGB", alpha.size, "red"), SMask=builder.embed_image(alpha)
        )

    def add_page(self, page_index, storage, concealment, overlay, rotation, old_layer):
        builder = self.builder
        content = self.paint_rows(page_index, storage)
        if concealment == "box":
            content += f"0 g {BOTTOM_ROW} f\n"
        elif concealment == "image":
            content += builder.paint_image(Image.new("L", (2, 2), 90), (0, 0, WIDTH, ROW_HEIGHT))
        elif concealment in ("clip", "layer"):
            hidden = (
                builder.paint_disabled_layer(f"q {BOTTOM_ROW} W n {content} Q")
                if concealment == "layer"
                else ""
            )
            content = f"q 0 {ROW_HEIGHT} {WIDTH} {HEIGHT} re W n {content} Q {hidden}"
        if overlay == "soft mask":
            content += builder.paint_image(self.watermark, PAGE_BOX)
        elif overlay == "opacity":
            state = builder.add_resource("/ExtGState", Dictionary(ca=0.2))
            content += builder.paint_image(
                Image.new("RGB", (WIDTH, HEIGHT), "yellow"), PAGE_BOX, f"{state} gs"
            )
        elif overlay == "typed":
            content += builder.paint_text("PAID", 135, 60, 14, "1 0 0 rg")
        if old_layer and storage != "typed":
            content += builder.paint_text("garbage", 10, 70, 14, "3 Tr")

        # The content is rotated so that /Rotate displays it upright.
        matrix = {0: "1 0 0 1 0 0", 90: f"0 1 -1 0 {HEIGHT} 0", 180: f"-1 0 0 -1 {WIDTH} {HEIGHT}"}
        matrix[270] = f"0 -1 1 0 0 {WIDTH}"
        size = (HEIGHT, WIDTH) if rotation % 180 else (WIDTH, HEIGHT)
        page = builder.add_page(f"{matrix[rotation]} cm {content}", size, Rotate=rotation)
        if concealment == "crop":
            page.CropBox = self.convert_rows(matrix[rotation], ROW_HEIGHT, HEIGHT)
        elif concealment == "annotation":
            box = self.convert_rows(matrix[rotation], 0, ROW_HEIGHT)
            appearance = builder.pdf.make_stream(b"0 0 999 999 re f", Subtype=Name.Form, BBox=box)
            page.Annots = [Dictionary(Subtype=Name.Square, Rect=box, F=4, AP=Dictionary(N=appearance))]

    def convert_rows(self, matrix, bottom, top):
        corners = [[0, bottom, 1], [WIDTH, top, 1]] @ np.array(matrix.split(), float).reshape(3, 2)
        return (np.sort(corners, axis=0).ravel() * self.builder.unit).round(3).tolist()

    def paint_rows(self, page_index, storage):
        builder = self.builder
        rows = self.rows_by_page[page_index]
        scan = render_rows(rows)
        sharp_mask = render_rows(rows, 4).point(lambda level: 255 * (level > 128), "1")
        if storage == "typed":
            baselines = range(HEIGHT - 22, 0, -ROW_HEIGHT)
            return "".join(
                builder.paint_text(f"Total {row}", 10, y, 16) for row, y in zip(rows, baselines, strict=True)
            )
        if storage == "strips":
            return "".join(
                builder.paint_image(scan.crop((0, top, WIDTH, top + 8)), (0, HEIGHT - top - 8, WIDTH, 8))
                for top in range(0, HEIGHT, 8)
            )
        if storage == "spread":
            return builder.paint_image(self.spread, (-page_index * WIDTH, 0, 2 * WIDTH, HEIGHT))
        if storage == "stencil":
            stencil = builder.embed_image(sharp_mask, ImageMask=True)
            return (
                f"1 .9 .6 rg 0 0 {WIDTH} {HEIGHT} re f {builder.paint_image(stencil, PAGE_BOX, '0 0 .4 rg')}"
            )
        if storage == "layers":
            mask = builder.embed_image(sharp_mask, ImageMask=True)
            foreground = builder.embed_image(Image.new("RGB", (WIDTH // 2, HEIGHT // 2), "navy"), Mask=mask)
            background = Image.new("RGB", scan.size, "ivory")
            return builder.paint_image(background, PAGE_BOX) + builder.paint_image(foreground, PAGE_BOX)
        content = builder.paint_image(builder.embed_image(scan, "jpeg"), PAGE_BOX)
        return builder.paint_form(content) if storage == "form" else content


def measure_blurred_difference(first, second):
    difference = cv2.resize(
        first[:-6, :-6].astype(np.float32) - second[:-6, :-6],
        None,
        fx=1 / 6,
        fy=1 / 6,
        interpolation=cv2.INTER_AREA,
    )
    return np.abs(cv2.GaussianBlur(difference, (0, 0), BLUR_SIGMA / 6)).max()


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("random-pages")


@settings(max_examples=12)
@given(designs=st.tuples(page_designs, page_designs), seed=st.integers(0, 999))
def test_restore_document_keeps_appearance_and_reveals_nothing(
    restorer, create_builder, poppler, directory, designs, seed
):
    numbers = list(map(str, random.Random(seed).sample(range(100_000, 1_000_000), 2 * ROW_COUNT)))
    rows_by_page = numbers[:ROW_COUNT], numbers[ROW_COUNT:]
    composer = PageComposer(create_builder(), rows_by_page)
    for page_index, design in enumerate(designs):
        composer.add_page(page_index, **design)
    source = composer.builder.save(directory / "in.pdf")
    result = directory / "out.pdf"

    document = restore_document(restorer, source, result, overwrite=True)

    assert document.tally.unverified_page_count == 0
    for page_index, design in enumerate(designs):
        before, after = (poppler.render(path, page_index, RENDER_DPI) for path in (source, result))
        assert measure_blurred_difference(before, after) <= MAX_BLURRED_DIFFERENCE
        visible = set(rows_by_page[page_index][:-1])
        old_text, new_text = ("".join(poppler.extract_lines(path, page_index)) for path in (source, result))
        records = " ".join(record["text"] for record in document.records if record["page"] == page_index + 1)
        assert {number for number in numbers if number in document.pages[page_index]} == visible
        assert {number for number in numbers if number in records} <= visible
        # Hidden text objects were extractable in the input too. Nothing is added to them, and nothing twice.
        expected_counts = [1 if number in visible else old_text.count(number) for number in numbers]
        assert list(map(new_text.count, numbers)) == expected_counts
        assert "garbage" not in new_text
        if design["storage"] in ("typed", "stencil", "layers"):
            assert np.array_equal(before, after)
