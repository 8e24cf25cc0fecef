import errno
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pikepdf
import pytest
import tifffile
from PIL import ExifTags, Image, ImageSequence

from degradations.common.errors import InputError
from degradations.common.filesystem import hash_file
from train.documents import document as document_module
from train.documents import pipeline, restore_document, tiff
from train.documents.encoding import encode_pdf_image
from train.documents.typed_text import TypedCharacter, merge_typed_lines
from train.restoration import Character, RestoredLine, RestoredPage
from train.restoration.page_results import PageLine

BLANK_PAGE = Image.new("L", (90, 90), 240)


def create_pdf(image, **options):
    file = io.BytesIO()
    image.save(file, "PDF", resolution=75, **options)
    return pikepdf.open(file)


def create_page_line(text, left=0, **fields):
    """Return a line whose characters are 10 pixels wide and 20 high."""
    characters = [
        Character(character, (left + 10 * index, 0, left + 10 * index + 10, 20), 0.9, text[index - 1] == " ")
        for index, character in enumerate(text)
        if character != " "
    ]
    corners = np.array([[left, 0], [300, 0], [300, 20], [left, 20]], float)
    return PageLine(corners, RestoredLine(np.zeros((1, 1, 3), np.uint8), characters, 1, **fields))


@pytest.fixture
def skip_restoration(monkeypatch):
    monkeypatch.setattr(document_module, "restore_page", lambda _, pixels, *others: RestoredPage(pixels, []))


def test_restore_keeps_a_fax_bilevel_and_makes_its_pixels_square(
    marconet, read_rows, sharp_page, scan_lines, tmp_path
):
    page = Image.fromarray(cv2.resize(sharp_page, (490, 176), interpolation=cv2.INTER_AREA) > 170)
    blank = Image.new("1", page.size, 1)
    page.save(tmp_path / "fax.tif", dpi=(204, 98), compression="group4", save_all=True, append_images=[blank])
    marconet("restore", tmp_path / "fax.tif", "--out", tmp_path / "out")
    with Image.open(tmp_path / "out" / "fax.tif") as result:
        for frame in ImageSequence.Iterator(result):
            assert (frame.mode, frame.info["compression"]) == ("1", "group4")
            assert np.divide(frame.size, float(frame.info["dpi"][0])) == pytest.approx([2.4, 1.8], abs=0.01)
        assert result.n_frames == 2
    assert [(row["page"], row["text"]) for row in read_rows(tmp_path / "out")] == [
        (1, line) for line in scan_lines
    ]


@pytest.mark.parametrize("is_big", [False, True])
def test_open_tiff_is_lossless_and_switches_to_bigtiff(tmp_path, monkeypatch, is_big):
    monkeypatch.setattr(tiff, "STRIP_BYTES", 500)
    if is_big:
        monkeypatch.setattr(tiff, "MAX_CLASSIC_BYTES", 1000)
    color = np.random.default_rng(0).integers(0, 256, (41, 37, 3), np.uint8)
    gray = np.dstack([color[..., 0]] * 3)
    with (tmp_path / "a.tif").open("wb") as file, tiff.open_tiff(file) as add_page:
        for pixels, mode in (color, "RGB"), (gray, "L"), (gray, "1"):
            add_page(tiff.encode_tiff_page(pixels, mode, 150.5))
    with Image.open(tmp_path / "a.tif") as result:
        for frame, expected in zip(
            ImageSequence.Iterator(result), [color, gray[..., 0], gray[..., 0] > 127], strict=True
        ):
            assert np.array_equal(frame, expected)
            assert frame.info["dpi"] == (150.5, 150.5)
    with tifffile.TiffFile(tmp_path / "a.tif") as result:
        assert result.is_bigtiff == is_big
        assert np.array_equal(result.pages[0].asarray(), color)


def test_encode_pdf_image_keeps_colored_strokes_without_ringing(sharp_page):
    pixels = np.dstack([np.full_like(sharp_page, 240), sharp_page, sharp_page])
    decoded = np.array(Image.open(io.BytesIO(encode_pdf_image(pixels, "RGB").data)))
    assert cv2.PSNR(decoded, pixels) > 38  # quality 40 gives 28


@pytest.mark.usefixtures("skip_restoration")
def test_restore_document_assumes_96_dpi_for_a_jpeg_without_a_resolution(restorer, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = "camera"
    Image.new("L", (192, 96)).save(tmp_path / "a.jpg", exif=exif)
    restore_document(restorer, tmp_path / "a.jpg", tmp_path / "a.pdf")
    with pikepdf.open(tmp_path / "a.pdf") as pdf:
        assert list(pdf.pages[0].mediabox) == [0, 0, 144, 72]


def test_readings_name_the_image_of_each_page(marconet, read_rows, scan, scan_lines, tmp_path):
    top = scan.crop((0, 0, 180, 52))
    bottom = scan.crop((0, 52, 180, 135))
    for first_page, page_numbers in (top, [1, 1, 2, 2]), (BLANK_PAGE, [2, 2]):
        first_page.save(tmp_path / "a.tif", save_all=True, append_images=[bottom])
        marconet("restore", tmp_path / "a.tif", "--out", tmp_path / "out", "--format", "png", "--overwrite")
        rows = read_rows(tmp_path / "out")
        assert [row["output"] for row in rows] == [f"a-page-000{number}.png" for number in page_numbers]
        assert [row["text"] for row in rows] == scan_lines[-len(page_numbers) :]


@pytest.mark.usefixtures("skip_restoration")
def test_restore_reports_each_invalid_file_and_restores_the_others(marconet, scan, tmp_path, monkeypatch):
    monkeypatch.setattr(document_module, "MAX_PAGES", 2)
    directory = tmp_path / "in"
    directory.mkdir()
    create_pdf(scan).save(
        directory / "locked.pdf", encryption=pikepdf.Encryption(user="secret", owner="secret")
    )
    (directory / "broken.pdf").write_bytes(b"%PDF-1.4\n1 0 obj")
    (directory / "broken.heic").write_bytes(b"\0\0\0\x18ftypheic")
    huge = create_pdf(scan, save_all=True, append_images=[scan])
    (image,) = huge.pages[1].get_images().values()
    image.Width = image.Height = 60_000
    huge.save(directory / "huge.pdf")
    create_pdf(scan, save_all=True, append_images=[scan] * 2).save(directory / "long.pdf")
    create_pdf(scan, save_all=True, append_images=[BLANK_PAGE]).save(directory / "valid.pdf")

    console = marconet(
        "restore", directory, "--out", tmp_path / "out", "--format", "tiff", "--report", status=1
    )

    causes = {
        "locked.pdf": "encrypted",
        "broken.pdf": "corrupt",
        "broken.heic": "corrupt",
        "huge.pdf": "page 2: an image of 60,000×60,000 pixels",
        "long.pdf": "3 pages, expected 1 to 2",
    }
    for name, cause in causes.items():
        assert any(name in line and cause in line for line in console.stderr.splitlines())
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert [name for name in names if name[0] != "."] == [
        "readings.jsonl",
        "valid.review.html",
        "valid.tiff",
        "valid.txt",
    ]
    assert not [name for name in names if name.endswith(".unfinished")]


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs util-linux")
@pytest.mark.parametrize("output_format", ["pdf", "tiff"])
def test_restore_names_the_file_and_the_cause_of_a_write_error(scan, tmp_path, output_format):
    create_pdf(scan).save(tmp_path / "a.pdf")
    script = "from train.cli.marconet import main; main()"
    arguments = ["restore", tmp_path / "a.pdf", "--out", tmp_path / "out", "--format", output_format]
    command = ["prlimit", "--fsize=9000", sys.executable, "-B", "-c", script, *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.stderr == f"Error: {tmp_path / 'out' / 'a'}.{output_format}: {os.strerror(errno.EFBIG)}.\n"
    assert list((tmp_path / "out").iterdir()) == []


def test_restore_does_not_replace_a_user_s_text_file(marconet, scan, tmp_path):
    scan.save(tmp_path / "a.jpg")
    (tmp_path / "a.txt").write_text("mine")
    assert "a.txt exists" in marconet("restore", tmp_path / "a.jpg", "--out", tmp_path, status=1).output
    assert (tmp_path / "a.txt").read_text() == "mine"


def test_restore_applies_the_orientation_of_a_heic(marconet, tmp_path):
    console = marconet("restore", Path(__file__).with_name("rotated.heic"), "--out", tmp_path)
    assert console.stdout.endswith("\tTotal 42.50\n")
    with Image.open(tmp_path / "rotated.png") as result:
        assert result.size == (640, 160)


def test_restore_counts_unrecognized_lines(marconet, tmp_path, monkeypatch):
    lines = [create_page_line("Total"), create_page_line("", is_recognized=False)]
    monkeypatch.setattr(
        document_module, "restore_page", lambda _, pixels, *others: RestoredPage(pixels, lines)
    )
    BLANK_PAGE.save(tmp_path / "a.png")
    console = marconet("restore", tmp_path / "a.png", "--page", "--out", tmp_path / "out")
    assert "1 page, 1 line restored, 1 unrecognized." in console.stderr
    assert "docs/training.md#a-new-script" in console.stderr
    assert (tmp_path / "out" / "a.txt").read_text() == "Total\n"


def test_restore_writes_a_text_format_and_a_report_and_applies_corrections(
    marconet, read_rows, scan, tmp_path
):
    source = tmp_path / "a.pdf"
    create_pdf(scan).save(source)
    output_directory = tmp_path / "out"
    arguments = "restore", source, "--out", output_directory, "--text-format", "tsv", "--report"
    marconet(*arguments)
    assert "\t20481\n" in (output_directory / "a.tsv").read_text(encoding="utf-8")
    assert not (output_directory / "a.txt").exists()
    line = {"page": 1, "text": "Invoice number 20461", "corners": read_rows(output_directory)[0]["corners"]}
    content = {"marconet_corrections": 1, "document": "a.pdf", "sha256": hash_file(source), "lines": [line]}
    (tmp_path / "a.json").write_text(json.dumps(content))

    marconet(*arguments, "--corrections", tmp_path / "a.json")

    assert "\t20461\n" in (output_directory / "a.tsv").read_text(encoding="utf-8")
    assert "20461" in (output_directory / "a.review.html").read_text(encoding="utf-8")
    assert read_rows(output_directory)[0]["text"] == line["text"]


def test_restore_document_rejects_an_unknown_format(restorer, tmp_path):
    BLANK_PAGE.save(tmp_path / "a.png")
    with pytest.raises(InputError, match="text_format is 'doc'"):
        restore_document(restorer, tmp_path / "a.png", tmp_path / "b.png", text_format="doc")
    with pytest.raises(InputError, match=r"b\.doc: its suffix must be"):
        restore_document(restorer, tmp_path / "a.png", tmp_path / "b.doc")


@pytest.mark.parametrize(("pixel_limit", "expected_lead"), [(10**9, 3), (2 * 90 * 90, 2)])
def test_restore_document_bounds_the_pages_in_flight(
    restorer, tmp_path, monkeypatch, skip_restoration, pixel_limit, expected_lead
):
    monkeypatch.setattr(restorer, "workers", 2)
    monkeypatch.setattr(pipeline, "MAX_PIXELS_IN_FLIGHT", pixel_limit)
    read_image_pages = document_module.read_image_pages
    read_indices = []
    leads = []

    def read_and_record(path):
        for page in read_image_pages(path):
            read_indices.append(page.index)
            yield page

    def record_lead(finished_count, _):
        leads.append(len(read_indices) - finished_count)

    monkeypatch.setattr(document_module, "read_image_pages", read_and_record)
    pages = [Image.new("L", (90, 90), level) for level in range(12)]
    pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    restore_document(restorer, tmp_path / "a.tif", tmp_path / "b.tif", progress=record_lead)
    assert max(leads) == expected_lead
    assert tifffile.imread(tmp_path / "b.tif", key=range(12))[:, 0, 0].tolist() == list(range(12))


def test_merge_typed_lines_substitutes_typed_words_and_appends_the_others():
    def create_word(text, left, top=0, height=20):
        boxes = ((left + 10 * index, top, left + 10 * index + 10, top + height) for index in range(len(text)))
        return [
            TypedCharacter(character, box, 1, box[0] == left)
            for character, box in zip(text, boxes, strict=True)
        ]

    page = RestoredPage(np.zeros((99, 300, 3)), [create_page_line("Date 2O19 signed")])
    typed_lines = [
        [create_word("2019", 50)],
        [create_word("DRAFT", 100, -30, 80)],
        [create_word("Footer", 0, 70)],
    ]
    assert merge_typed_lines(page, typed_lines).text == "Date 2019 signed\nDRAFT\nFooter"
