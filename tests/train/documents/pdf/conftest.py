import io
import subprocess
import zlib

import numpy as np
import pikepdf
import pytest
from pikepdf import Dictionary, Name
from PIL import Image


class PdfBuilder:
    """Builds pages in units of one pixel at 75 dpi, from the bottom left. `paint_*` returns operators."""

    unit = 72 / 75

    def __init__(self):
        self.pdf = pikepdf.new()
        self.resources = self.pdf.make_indirect(Dictionary())  # shared by all pages

    def add_resource(self, category, resource):
        if category not in self.resources:
            self.resources[category] = Dictionary()
        name = f"/R{len(self.resources[category])}"
        self.resources[category][name] = resource
        return name

    def embed_image(self, image, codec="flate", **entries):
        defaults = {"Subtype": Name.Image, "Width": image.width, "Height": image.height}
        defaults["BitsPerComponent"] = 1 if image.mode == "1" else 8
        if not entries.get("ImageMask"):
            color_spaces = {"RGB": Name.DeviceRGB, "CMYK": Name.DeviceCMYK}
            defaults["ColorSpace"] = color_spaces.get(image.mode, Name.DeviceGray)
        if codec == "flate":
            return self.pdf.make_stream(
                zlib.compress(image.tobytes()), Filter=Name.FlateDecode, **defaults | entries
            )
        file = io.BytesIO()
        image.save(file, "JPEG", quality=85)
        return self.pdf.make_stream(file.getvalue(), Filter=Name.DCTDecode, **defaults | entries)

    def paint_image(self, image, box=(0, 0, 180, 135), state=""):
        stream = self.embed_image(image) if isinstance(image, Image.Image) else image
        x, y, width, height = box
        return f"q {state} {width} 0 0 {height} {x} {y} cm {self.add_resource('/XObject', stream)} Do Q\n"

    def paint_text(self, text, x=10, y=3, size=7, state=""):
        font = self.add_resource(
            "/Font", Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
        )
        return f"q BT {state} {font} {size} Tf {x} {y} Td ({text}) Tj ET Q\n"

    def paint_form(self, content):
        form = self.pdf.make_stream(content.encode(), Subtype=Name.Form, BBox=[-999, -999, 999, 999])
        form.Resources = self.resources
        return f"{self.add_resource('/XObject', form)} Do\n"

    def paint_disabled_layer(self, content):
        if Name.OCProperties not in self.pdf.Root:
            group = self.pdf.make_indirect(Dictionary(Type=Name.OCG, Name="Notes"))
            self.pdf.Root.OCProperties = Dictionary(OCGs=[group], D=Dictionary(OFF=[group]))
        return (
            f"/OC {self.add_resource('/Properties', self.pdf.Root.OCProperties.OCGs[0])} BDC {content} EMC\n"
        )

    def add_page(self, content, size=(180, 135), **entries):
        page = self.pdf.add_blank_page(page_size=[side * self.unit for side in size])
        page.Contents = self.pdf.make_stream(
            f"{self.unit} 0 0 {self.unit} 0 0 cm {content}".encode("latin-1")
        )
        page.Resources = self.resources
        for key, value in entries.items():
            page.obj[f"/{key}"] = value
        return page

    def save(self, path, **options):
        self.pdf.save(path, **options)
        return path


class Poppler:
    """A PDF renderer and text extractor that is independent of PDFium."""

    def render(self, path, page_index=0, dpi=300):
        data = self._run("pdftoppm", page_index, "-cropbox", "-r", dpi, path)
        return np.array(Image.open(io.BytesIO(data)).convert("RGB"))

    def extract_lines(self, path, page_index=0):
        text = self._run("pdftotext", page_index, path, "-").decode()
        return [line.strip() for line in text.splitlines() if line.strip()]

    def _run(self, program, page_index, *arguments):
        arguments = "-f", page_index + 1, "-l", page_index + 1, *arguments
        return subprocess.run([program, *map(str, arguments)], capture_output=True, check=True).stdout


@pytest.fixture(scope="session")
def create_builder():
    return PdfBuilder


@pytest.fixture
def builder():
    return PdfBuilder()


@pytest.fixture(scope="session")
def poppler():
    return Poppler()
