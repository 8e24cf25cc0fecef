import zlib
from contextlib import closing

import numpy as np
import pikepdf
import pytest
from pikepdf import Dictionary, Name
from PIL import Image

from degradations.common.errors import InputError
from train.documents.pdf import viewer
from train.documents.pdf.reader import PdfReader
from train.documents.typed_text import merge_typed_lines
from train.restoration import RestoredPage


@pytest.fixture
def read_pages(builder, tmp_path):
    def read_pages():
        with closing(PdfReader(builder.save(tmp_path / "in.pdf"))) as reader:
            return list(reader.read_pages())

    return read_pages


def create_noise(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width), np.uint8))


def get_typed_text(page):
    return merge_typed_lines(RestoredPage(page.image.pixels, []), page.typed_lines).text


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize(
    ("size", "user_unit"), [((595.276, 841.89), 1), ((595, 842), 1), ((297.72, 420.84), 2)]
)
def test_read_pages_renders_a_scan_pixel_for_pixel(builder, read_pages, rotation, size, user_unit):
    builder.unit = 1
    image = create_noise(827, 1169)
    box = [10.3, 20.7, 10.3 + size[0], 20.7 + size[1]]
    builder.add_page(
        builder.paint_image(image, (*box[:2], *size)), MediaBox=box, Rotate=rotation, UserUnit=user_unit
    )
    (page,) = read_pages()
    assert np.array_equal(page.image.pixels[..., 0], np.rot90(image, -rotation // 90))
    assert page.image.dpi == pytest.approx(100, abs=0.1)


def test_read_pages_joins_strips_pixel_for_pixel(builder, read_pages):
    image = create_noise(180, 135)
    strips = ((image.crop((0, top, 180, top + 3)), (0, 132 - top, 180, 3)) for top in range(0, 135, 3))
    builder.add_page("".join(builder.paint_image(*strip) for strip in strips))
    assert np.array_equal(read_pages()[0].image.pixels[..., 0], image)


def test_read_pages_uses_the_finest_mask_but_ignores_a_small_logo(builder, read_pages, scan):
    mask = builder.embed_image(Image.new("1", (720, 540)), ImageMask=True)
    builder.add_page(builder.paint_image(builder.embed_image(scan, Mask=mask)))
    builder.add_page(builder.paint_image(scan) + builder.paint_image(create_noise(200, 200), (0, 0, 20, 20)))
    assert [page.image.dpi for page in read_pages()] == [300, 75]


def test_read_pages_returns_only_the_visible_typed_text(builder, read_pages):
    content = builder.paint_text("Amount 111", 10, 120, 12) + "q 1 g 53 115 30 20 re f Q "
    content += builder.paint_text("222", 54, 120, 12)  # typed over the whited-out amount
    content += builder.paint_text("Name Secret end.", 10, 100, 12) + "44 96 38 16 re f "
    content += builder.paint_text("white", 10, 80, 12, "1 g") + builder.paint_text(
        "invisible", 60, 80, 12, "3 Tr"
    )
    content += builder.paint_text("outside", 10, -30, 12)
    content += builder.paint_form(builder.paint_disabled_layer(builder.paint_text("disabled", 10, 60, 12)))
    content += builder.paint_form(builder.paint_text('"Quoted", i.e. l_1 - ok;', 10, 40, 6))
    builder.add_page(content)
    assert get_typed_text(read_pages()[0]).split() == [
        "Amount",
        "222",
        "Name",
        "end.",
        '"Quoted",',
        "i.e.",
        "l_1",
        "-",
        "ok;",
    ]


def test_read_pages_reopens_a_long_document(builder, read_pages, monkeypatch):
    monkeypatch.setattr(viewer, "PAGE_LOADS_PER_OPENING", 2)
    for text in "abcde":
        builder.add_page(builder.paint_text(text))
    assert "".join(map(get_typed_text, read_pages())) == "abcde"


@pytest.mark.parametrize(
    "content", ["/One (two) cm Tr", "q q q /Missing Do", "Q Q () Tj [1] TJ", "recursion"]
)
def test_read_pages_accepts_malformed_content_that_viewers_show(builder, read_pages, scan, content):
    image = builder.paint_image(scan)
    builder.add_page(image + (builder.paint_form("/R1 Do") if content == "recursion" else content))
    (page,) = read_pages()
    assert np.array_equal(page.image.pixels[..., 0], scan)
    assert list(page.replaceable_images) == [0]


@pytest.mark.parametrize(
    ("codec", "corrupt"),
    [
        ("jpeg", lambda data: data[:20] + bytes(len(data))),
        ("jpeg", lambda data: data[: len(data) // 2]),
        ("jpeg", lambda data: data[:1500] + data[2500:]),
        ("flate", lambda data: data[: len(data) // 2]),
        ("flate", lambda data: zlib.compress(bytes(100))),
        ("flate", lambda data: data[::-1]),
        ("jpx", lambda data: data),
    ],
)
def test_read_pages_names_the_page_of_a_corrupt_image(builder, read_pages, scan, codec, corrupt):
    builder.add_page(builder.paint_image(scan))
    image = builder.embed_image(scan, codec)
    image.write(corrupt(image.read_raw_bytes()), filter=Name.JPXDecode if codec == "jpx" else image.Filter)
    builder.add_page(builder.paint_image(image))
    with pytest.raises(InputError, match=r"in\.pdf, page 2: an image stream is corrupt"):
        read_pages()


@pytest.mark.parametrize("ending", [b"", bytes(30) + b"\xff\xd9", b"\xff\xd9\r\n"])
def test_read_pages_accepts_a_complete_jpeg_with_an_irregular_ending(builder, read_pages, scan, ending):
    image = builder.embed_image(scan, "jpeg")
    builder.add_page(builder.paint_image(image))
    irregular = builder.embed_image(scan, "jpeg")
    irregular.write(image.read_raw_bytes()[:-2] + ending, filter=Name.DCTDecode)
    builder.add_page(builder.paint_image(irregular))
    first, second = read_pages()
    assert np.array_equal(first.image.pixels[:-8], second.image.pixels[:-8])


def test_read_pages_names_the_page_of_a_corrupt_content_stream(builder, read_pages):
    builder.add_page("").Contents.write(b"not deflate data", filter=Name.FlateDecode)
    with pytest.raises(InputError, match=r"in\.pdf, page 1: it is corrupt"):
        read_pages()


def test_read_pages_recognizes_a_scan_that_is_painted_as_a_pattern(builder, read_pages, scan):
    pattern = builder.pdf.make_stream(
        builder.paint_image(scan).encode(), PatternType=1, PaintType=1, TilingType=1
    )
    pattern.BBox = pikepdf.Array([0, 0, 180, 135])
    pattern.XStep = 180
    pattern.YStep = 135
    pattern.Resources = Dictionary(XObject=builder.resources.XObject)
    builder.add_page(f"/Pattern cs {builder.add_resource('/Pattern', pattern)} scn 0 0 180 135 re f")
    (page,) = read_pages()
    assert page.needs_recognition
    assert page.image.pixels.std() > 20
    assert not page.replaceable_images
