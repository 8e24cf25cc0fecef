"""Files are read as a viewer shows them."""

import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from degradations import InputError
from degradations.images import find_images, read_image, read_picture, write_png

COLORS = np.array(
    [[[255, 0, 0], [0, 255, 0], [0, 0, 255]], [[0, 0, 0], [255, 255, 255], [255, 255, 0]]], np.uint8
)


@pytest.fixture
def save_and_read(tmp_path):
    def round_trip(image, name="image.png", **options):
        image.save(tmp_path / name, **options)
        result = read_image(tmp_path / name)
        assert result.dtype == np.uint8 and result.flags.writeable
        return result

    return round_trip


@pytest.mark.parametrize(
    "mode, name", [("RGB", "a.bmp"), ("RGBA", "a.png"), ("P", "a.gif"), ("P", "a.png"), ("CMYK", "a.tif")]
)
def test_read_image_converts_color_modes(save_and_read, mode, name):
    assert np.array_equal(save_and_read(Image.fromarray(COLORS).convert(mode), name), COLORS)


def test_read_image_does_not_invert_cmyk_jpeg(save_and_read):
    assert (
        np.abs(save_and_read(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "a.jpg") - [255, 0, 0]).max() <= 2
    )


@pytest.mark.parametrize(
    "values, name",
    [
        (np.uint8([[0, 100, 255]]), "a.png"),
        (np.uint16([[0, 25700, 65535]]), "a.png"),
        (np.uint16([[0, 25700, 65535]]), "a.pgm"),
        (np.array([[0, 25700, 65535]], ">u2"), "a.tif"),
        (np.float32([[0, 100 / 255, 1]]), "a.tif"),
    ],
)
def test_read_image_scales_grayscale_of_any_depth(save_and_read, values, name):
    assert save_and_read(Image.fromarray(values), name).tolist() == [[[0] * 3, [100] * 3, [255] * 3]]


def test_read_image_scales_16_bit_color(tmp_path):
    write_png(tmp_path / "a.png", COLORS // 2 * np.uint16(257))
    assert cv2.imread(str(tmp_path / "a.png"), cv2.IMREAD_UNCHANGED).dtype == np.uint16
    assert np.array_equal(read_image(tmp_path / "a.png"), COLORS // 2)


def test_read_image_composites_transparency_on_white(save_and_read):
    black = Image.fromarray(np.uint8([[[0, 0], [0, 128], [0, 255]]]))
    for mode in "LA", "RGBA":
        assert save_and_read(black.convert(mode))[0, :, 1].tolist() == [255, 127, 0]
    assert save_and_read(Image.new("P", (1, 1)), transparency=0).tolist() == [[[255] * 3]]
    assert save_and_read(Image.new("I;16", (1, 1)), transparency=0).tolist() == [[[255] * 3]]


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp", "a.jpg"])
def test_read_image_applies_exif_orientation(save_and_read, name):
    exif, upright = Image.Exif(), np.kron(COLORS, np.ones((16, 16, 1), np.uint8))
    exif[0x0112] = 6
    displayed = save_and_read(Image.fromarray(np.rot90(upright)), name, exif=exif, lossless=True)
    assert np.abs(displayed[8::16, 8::16].astype(int) - COLORS).max() <= 3


def test_read_image_applies_a_color_profile_unless_corrupt(save_and_read):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "swap".encode("utf-16-be"))
    image = Image.fromarray(COLORS)
    assert np.abs(save_and_read(image, icc_profile=swapped).astype(int) - COLORS[..., ::-1]).max() <= 1
    assert np.array_equal(save_and_read(image, icc_profile=b"broken"), COLORS)


def make_png_header(side):
    def make_chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    return (
        b"\x89PNG\r\n\x1a\n"
        + make_chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
        + make_chunk(b"IDAT")
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "empty, corrupt, or in an unsupported format"),
        (b"%PDF-1.7\n", "empty, corrupt, or in an unsupported format"),
        (b"text", "empty, corrupt, or in an unsupported format"),
        (make_png_header(8400), "truncated"),  # as many pixels as A3 at 600 dpi, so not rejected for its size
        (make_png_header(9000), "limit of 80 million pixels"),
        (make_png_header(10_000), "limit of 80 million pixels"),
        (make_png_header(100_000), "limit of 80 million pixels"),
    ],
    ids=range(7),
)
def test_read_image_names_invalid_files(tmp_path, content, message):
    (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.png.*{message}"):
        read_image(tmp_path / "bad.png")


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "bmp", "gif", "ppm", "jp2", "avif"])
def test_read_image_rejects_or_fully_decodes_a_truncated_file(save_and_read, tmp_path, line, suffix):
    expected, path = save_and_read(Image.fromarray(line[:24, :24]), f"a.{suffix}"), tmp_path / f"a.{suffix}"
    content, rejected_count = path.read_bytes(), 0
    for length in range(0, len(content), 7):
        path.write_bytes(content[:length])
        try:
            assert np.array_equal(read_image(path), expected)
        except InputError:
            rejected_count += 1
    assert rejected_count > len(content) / 10


def test_read_image_names_an_avif_without_image_data(save_and_read, tmp_path):
    save_and_read(Image.fromarray(COLORS), "a.avif")
    (tmp_path / "a.avif").write_bytes((tmp_path / "a.avif").read_bytes().replace(b"av01", b"none"))
    with pytest.raises(InputError, match=r"a\.avif"):
        read_image(tmp_path / "a.avif")


def test_read_image_rejects_several_pages_and_unknown_ranges(save_and_read):
    page = Image.fromarray(COLORS)
    with pytest.raises(InputError, match="2 pages, expected 1"):
        save_and_read(page, "a.tif", save_all=True, append_images=[page])
    with pytest.raises(InputError, match="white is unknown"):
        save_and_read(Image.fromarray(np.float32([[0, 300]])), "a.tif")


@pytest.mark.parametrize("image", [COLORS, COLORS / 255, COLORS[..., 0], COLORS[..., :1]])
def test_write_png_output_opens_in_pillow(tmp_path, image):
    write_png(tmp_path / "新/测试.png", image)
    expected = COLORS if image.shape[2:] == (3,) else COLORS[..., 0]
    assert np.array_equal(Image.open(tmp_path / "新/测试.png"), expected)


RAMP = np.tile(np.uint8([0, 85, 170, 255]), (6, 2))


@pytest.mark.parametrize("orientation, quarter_turns", [(3, 2), (6, 1), (8, -1)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_read_image_rotates_an_uncompressed_grayscale_tiff(tmp_path, orientation, quarter_turns, dtype):
    stored = np.rot90(RAMP, quarter_turns).astype(dtype) * (np.iinfo(dtype).max // 255)
    tifffile.imwrite(tmp_path / "a.tif", stored, extratags=[(274, "H", 1, orientation)])
    assert np.array_equal(read_image(tmp_path / "a.tif")[..., 0], RAMP)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("byteorder", ["<", ">"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "i1", "i2", "i4", "f2", "f4", "f8"])
def test_read_image_decodes_or_rejects_each_tiff_layout(tmp_path, dtype, byteorder, compression):
    white = 1 if dtype[0] == "f" else np.iinfo(dtype).max
    rgb = np.dstack([RAMP, RAMP[:, ::-1], RAMP])
    gray, opaque = RAMP[..., None].repeat(3, 2), np.full_like(RAMP, 255)
    for stored, displayed, options in [
        (RAMP, gray, {"photometric": "minisblack"}),
        (~RAMP, gray, {"photometric": "miniswhite"}),
        (np.dstack([RAMP, opaque]), gray, {"photometric": "minisblack", "extrasamples": ["unassalpha"]}),
        (rgb, rgb, {"photometric": "rgb", "tile": (16, 16)}),
        (rgb.transpose(2, 0, 1), rgb, {"photometric": "rgb", "planarconfig": "separate"}),
        (np.dstack([~rgb, ~opaque]), rgb, {"photometric": "separated"}),
    ]:
        values = (stored / 255 * white).astype(dtype)
        tifffile.imwrite(tmp_path / "a.tif", values, byteorder=byteorder, compression=compression, **options)
        try:
            assert np.abs(read_image(tmp_path / "a.tif").astype(int) - displayed).max() <= 1, options
        except InputError as error:
            assert dtype != "u1" and "Save it" in str(error), options


def test_read_image_decodes_12_bit_and_white_is_zero_tiffs(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.uint16([[65535, 39835, 0]]), photometric="miniswhite")
    assert read_image(tmp_path / "a.tif")[0, :, 0].tolist() == [0, 100, 255]
    tifffile.imwrite(tmp_path / "a.tif", np.frombuffer(bytes.fromhex("000646ffffff"), np.uint8)[None])
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.pages[0].tags["BitsPerSample"].overwrite(12)
        file.pages[0].tags["ImageWidth"].overwrite(4)
    assert read_image(tmp_path / "a.tif")[0, :, 0].tolist() == [0, 100, 255, 255]


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg", "a.bmp"])
def test_read_picture_gives_the_resolution_and_square_pixels(tmp_path, name):
    for dpi, shape in ((300, 300), (50, 40)), ((200, 100), (100, 40)), ((100, 200), (50, 80)):
        Image.new("L", (40, 50)).save(tmp_path / name, dpi=dpi)
        decoded = read_picture(tmp_path / name)
        assert (decoded.pixels.shape[:2], decoded.dpi, decoded.grey) == (shape, max(dpi), True)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_read_picture_rotates_the_pixel_aspect_ratio(save_and_read, tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert save_and_read(Image.new("1", (40, 50)), name, dpi=(200, 100), exif=exif).shape[:2] == (40, 100)
    save_and_read(Image.fromarray(COLORS).convert("P"), name)
    assert read_picture(tmp_path / name)[1:] == (None, False, False)


def test_read_picture_reports_bilevel_files(tmp_path):
    Image.new("1", (8, 8)).save(tmp_path / "a.tif", compression="group4")
    assert read_picture(tmp_path / "a.tif").is_bilevel


@pytest.mark.parametrize("tags, expected", [({0x010F: "Camera"}, None), ({0x011A: 200, 0x0128: 2}, 200)])
def test_read_picture_gives_a_jpeg_only_a_resolution_that_it_records(tmp_path, tags, expected):
    exif = Image.Exif()
    exif.update(tags)
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
    assert read_picture(tmp_path / "a.jpg").dpi == expected


@pytest.mark.parametrize(
    "inks, background",
    [([255], 0), ([235], 0), ([20], 255), ([150], 255), ([0, 255], 128), ([0] + [255] * 29, 255)],
)
def test_read_image_keeps_ink_visible_on_a_transparent_background(save_and_read, inks, background):
    image = np.zeros((4, 32, 2), np.uint8)
    image[:, : len(inks)] = [(ink, 255) for ink in inks]
    assert save_and_read(Image.fromarray(image))[0, :, 0].tolist() == inks + [background] * (32 - len(inks))


@pytest.mark.parametrize(
    "name, content, format_name",
    [
        ("a.pdf", b"%PDF-1.7\n", "PDF"),
        ("a.HEIC", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        ("a.svg", b"<svg/>", "SVG"),
    ],
)
def test_read_image_names_unsupported_formats(tmp_path, name, content, format_name):
    (tmp_path / name).write_bytes(content)
    (actual,) = find_images([tmp_path])
    with pytest.raises(InputError, match=f"{format_name} is not a format that this command reads"):
        read_image(actual)
