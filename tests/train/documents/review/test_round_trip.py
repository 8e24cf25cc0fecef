import io
import json
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from degradations.common.filesystem import hash_file
from fonts import BUNDLED_FONTS

LINES = ["Invoice for March", "Total 1380 euros", "Thank you again"]
LINE_PITCH = 40


def draw_scan():
    image = Image.new("L", (240, 3 * LINE_PITCH), 255)
    font = ImageFont.truetype(BUNDLED_FONTS / "latin-office.ttf", 15)
    for row, text in enumerate(LINES):
        ImageDraw.Draw(image).text((20, LINE_PITCH * row + 10), text, 0, font)
    return image.filter(ImageFilter.GaussianBlur(0.8))


def render_page(path, page_number):
    command = ["pdftoppm", "-r", "300", "-gray", "-f", str(page_number), "-singlefile", path]
    return np.array(Image.open(io.BytesIO(subprocess.check_output(command))), int)


def extract_rows(path):
    return [row for row in subprocess.check_output(["pdftotext", path, "-"], text=True).splitlines() if row]


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler")
def test_restore_redraws_only_the_line_corrected_in_the_browser(
    marconet, open_report, download_corrections, tmp_path
):
    source = tmp_path / "scan.pdf"
    draw_scan().save(source, save_all=True, append_images=[draw_scan()], resolution=100, quality=95)
    output_directory = tmp_path / "out"
    result = output_directory / "scan.pdf"
    command = ["restore", source, "--out", output_directory, "--report", "--text-format", "hocr"]
    marconet(*command)
    assert extract_rows(result) == LINES * 2
    first_pages = [render_page(result, number) for number in (1, 2)]

    tab = open_report(output_directory / "scan.review.html")
    tab.keyboard.press("PageDown")
    tab.get_by_label("Line 2").fill("Total 1830 euros")
    corrections = download_corrections(tab)
    marconet(*command, "--corrections", corrections)

    expected = [*LINES, LINES[0], "Total 1830 euros", LINES[2]]
    assert extract_rows(result) == expected
    hocr_lines = ElementTree.parse(output_directory / "scan.hocr").iterfind(".//*[@class='ocr_line']")
    assert [" ".join(word.text for word in line) for line in hocr_lines] == expected
    assert np.array_equal(render_page(result, 1), first_pages[0])
    row_differences = np.abs(render_page(result, 2) - first_pages[1]).reshape(len(LINES), -1).max(1)
    assert row_differences[1] > 60
    assert row_differences[[0, 2]].max() < 10

    tab = open_report(output_directory / "scan.review.html")
    assert tab.inner_text("#download") == "Download 1 correction"
    assert (
        "other content"
        in marconet(
            "restore", result, "--out", tmp_path / "again", "--corrections", corrections, status=1
        ).output
    )


def test_restore_keeps_corrections_when_it_is_repeated_without_them(marconet, tmp_path):
    draw_scan().save(source := tmp_path / "scan.png")
    command = ["restore", source, "--out", tmp_path / "out"]
    text_path = tmp_path / "out" / "scan.txt"
    marconet(*command)
    record = json.loads((tmp_path / "out" / "readings.jsonl").read_bytes().splitlines()[1])
    line = {"page": 1, "text": "Total 1830 euros", "corners": record["corners"]}
    content = {
        "marconet_corrections": 1,
        "document": "scan.png",
        "sha256": hash_file(source),
        "lines": [line],
    }
    (tmp_path / "corrections.json").write_text(json.dumps(content))
    marconet(*command, "--corrections", tmp_path / "corrections.json")

    assert "Skipped 1 file" in marconet(*command).stderr
    assert "Pass --corrections again" in marconet(*command, "--format", "pdf", status=1).stderr
    assert text_path.read_text("utf-8").splitlines()[1] == line["text"]

    marconet(*command, "--overwrite")
    assert text_path.read_text("utf-8").splitlines() == LINES
    marconet(*command, "--format", "pdf")
