import csv
import io
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from PIL import Image, ImageDraw, ImageFont

from degradations import InputError
from fonts import BUNDLED_FONTS
from train.documents.text_formats import build_text_page, write_text_format
from train.restoration.page_results import PageLine
from train.restoration.results import Character, RestoredLine

INPUT_SHAPE = (100, 300)
# What ALTO 3.0 requires of the elements that we write. A DTD has no floats, so NMTOKEN stands for them.
ALTO_BOX = "HPOS NMTOKEN {0} VPOS NMTOKEN {0} WIDTH NMTOKEN {0} HEIGHT NMTOKEN {0}"
ALTO_RULES = {  # each element's content model and attributes
    "alto": (
        "(Description?, Layout)",
        "xmlns CDATA #REQUIRED xmlns:xsi CDATA #IMPLIED xsi:schemaLocation CDATA #IMPLIED",
    ),
    "Description": ("(MeasurementUnit, sourceImageInformation?, OCRProcessing*)", ""),
    "sourceImageInformation": ("(fileName?)", ""),
    "OCRProcessing": ("(ocrProcessingStep)", "ID ID #REQUIRED"),
    "ocrProcessingStep": ("(processingSoftware?)", ""),
    "processingSoftware": ("(softwareName?)", ""),
    **dict.fromkeys(["MeasurementUnit", "fileName", "softwareName"], ("(#PCDATA)", "")),
    "Layout": ("(Page+)", ""),
    "Page": (
        "(PrintSpace?)",
        "ID ID #REQUIRED PHYSICAL_IMG_NR NMTOKEN #REQUIRED WIDTH NMTOKEN #IMPLIED HEIGHT NMTOKEN #IMPLIED",
    ),
    "PrintSpace": ("(ComposedBlock | TextBlock)*", ALTO_BOX.format("#REQUIRED")),
    "ComposedBlock": ("(ComposedBlock | TextBlock)*", "ID ID #REQUIRED " + ALTO_BOX.format("#REQUIRED")),
    "TextBlock": ("(TextLine*)", "ID ID #REQUIRED " + ALTO_BOX.format("#REQUIRED")),
    "TextLine": ("(String, SP?)+", "ID ID #IMPLIED " + ALTO_BOX.format("#REQUIRED")),
    "String": (
        "EMPTY",
        "ID ID #IMPLIED CONTENT CDATA #REQUIRED WC NMTOKEN #IMPLIED " + ALTO_BOX.format("#IMPLIED"),
    ),
    "SP": ("EMPTY", ALTO_BOX.format("#IMPLIED")),
}


def make_line(text, left=10, top=10, slope=0, **fields):
    """Characters are 10×20 pixels. Digits have confidence 0.5, and others 1."""
    characters = []
    for index, symbol in enumerate(text):
        if symbol != " ":
            x = left + 10 * index
            y = top + slope * (10 * index + 5)
            confidence = 0.5 if symbol.isdigit() else 1.0
            characters.append(Character(symbol, (x, y, x + 10, y + 20), confidence, text[index - 1] == " "))
    width = 10 * len(text)
    corners = np.array([[0, 0], [width, slope * width], [width, slope * width + 20], [0, 20]])
    return PageLine(corners + np.array([left, top]), RestoredLine(np.empty(0), characters, 1), **fields)


def write_pages(format_name, *line_lists, source_name="scan.png"):
    file = io.BytesIO()
    pages = (build_text_page(lines, INPUT_SHAPE, 2, 100) for lines in line_lists)
    write_text_format(file, format_name, pages, source_name)
    return file.getvalue()


def find_hocr_elements(content, class_name):
    return ElementTree.fromstring(content).findall(f".//*[@class='{class_name}']")


def read_tsv(content):
    return list(csv.DictReader(io.StringIO(content.decode(), newline=""), delimiter="\t"))


def test_hocr_has_scaled_word_boxes_and_minimum_confidences():
    content = write_pages("hocr", [make_line("Total a4"), make_line("", top=40)])
    (page,) = find_hocr_elements(content, "ocr_page")
    (line,) = find_hocr_elements(content, "ocr_line")
    assert page.get("title") == 'image "scan.png"; bbox 0 0 600 200; ppageno 0; scan_res 200 200'
    assert line.get("title") == "bbox 20 20 180 60; baseline 0.000 0"
    assert [(word.text, word.get("title")) for word in line] == [
        ("Total", "bbox 20 20 120 60; x_wconf 100"),
        ("a4", "bbox 140 20 180 60; x_wconf 50"),
    ]


def test_hocr_describes_skew_and_rotation():
    upright = make_line("up")
    lines = [make_line("descending", slope=0.1)]
    lines += [PageLine(np.roll(upright.corners, shift, axis=0), upright.line) for shift in (1, 2, 3)]
    titles = [line.get("title") for line in find_hocr_elements(write_pages("hocr", lines), "ocr_line")]
    assert [title.split("; ")[1] for title in titles] == [
        "baseline 0.100 -19",
        "textangle 90",
        "textangle 180",
        "textangle 270",
    ]


def test_alto_has_word_boxes_spaces_and_unique_ids_across_pages():
    root = ElementTree.fromstring(write_pages("alto", [make_line("Total a4")], [], [make_line("end")]))
    assert [page.get("PHYSICAL_IMG_NR") for page in root.findall(".//{*}Page")] == ["0", "1", "2"]
    _, space, word = root.find(".//{*}TextLine")
    assert space.attrib == {"HPOS": "120", "VPOS": "20", "WIDTH": "20"}
    assert [word.get(key) for key in ("CONTENT", "HPOS", "VPOS", "WIDTH", "HEIGHT", "WC")] == [
        "a4", "140", "20", "40", "40", "0.50"
    ]  # fmt: skip
    ids = [element.get("ID") for element in root.iterfind(".//*[@ID]")]
    assert len(ids) == len(set(ids)) == 13


def test_alto_follows_the_content_models_of_its_declared_version():
    upright = make_line("two words")
    lines = [upright, make_line(""), PageLine(np.roll(upright.corners, 1, axis=0), upright.line, row=1)]
    lines += [make_line("cell", block=1, row=2 + index // 2, column=index % 2) for index in range(4)]
    root = etree.fromstring(write_pages("alto", lines, [], [make_line("")]))
    declarations = (
        f"<!ELEMENT {name} {content}><!ATTLIST {name} {attributes}>"
        for name, (content, attributes) in ALTO_RULES.items()
    )
    etree.DTD(io.StringIO("".join(declarations))).assertValid(root)
    assert root.xpath("@*")[0].endswith("/alto-3-0.xsd")
    assert root.nsmap[None] == "http://www.loc.gov/standards/alto/ns-v3#"
    numbers = root.xpath("//@HPOS | //@VPOS | //@WIDTH | //@HEIGHT | //@PHYSICAL_IMG_NR")
    assert all(number.isdigit() for number in numbers)
    assert all(0 <= float(confidence) <= 1 for confidence in root.xpath("//@WC"))


def test_tsv_makes_each_table_row_a_paragraph():
    lines = [make_line("a"), make_line("b", row=1)]
    lines += [
        make_line(text, block=1, row=2 + index // 2, column=index % 2) for index, text in enumerate("cdef")
    ]
    words = [row for row in read_tsv(write_pages("tsv", [], lines)) if row["level"] == "5"]
    positions = [
        "".join(row[key] for key in ("page_num", "block_num", "par_num", "line_num")) for row in words
    ]
    assert positions == ["2111", "2112", "2211", "2212", "2221", "2222"]


def test_tsv_keeps_formulas_and_quotes_literal_and_numbers_unchanged():
    rows = read_tsv(write_pages("tsv", [make_line('=1+1 "a @b -c() +1+1 -12.50 - a=b')]))
    assert [row["text"] for row in rows[4:]] == [
        " =1+1",
        ' "a',
        " @b",
        " -c()",
        " +1+1",
        "-12.50",
        "-",
        "a=b",
    ]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    words=st.lists(st.text("<>&\"'=-]!;a合𠀋", min_size=1, max_size=8), min_size=1, max_size=5),
    left=st.integers(-50, 350),
)
def test_write_text_format_preserves_text_and_keeps_boxes_on_the_page(words, left):
    lines = [make_line(" ".join(words), left)]
    assert [word.text for word in find_hocr_elements(write_pages("hocr", lines), "ocrx_word")] == words
    strings = ElementTree.fromstring(write_pages("alto", lines)).findall(".//{*}String")
    assert [string.get("CONTENT") for string in strings] == words
    rows = read_tsv(write_pages("tsv", lines))
    assert [row["text"].strip() for row in rows if row["level"] == "5"] == words
    assert all(0 <= int(row["left"]) < int(row["left"]) + int(row["width"]) <= 600 for row in rows)


def test_write_text_format_sanitizes_file_names():
    name = "a'\";<\x01\udcff.png"
    (page,) = find_hocr_elements(write_pages("hocr", [], source_name=name), "ocr_page")
    assert page.get("title").split("; ")[0] == 'image "a\'%22%3B<\ufffd\ufffd.png"'
    alto = ElementTree.fromstring(write_pages("alto", [], source_name=name))
    assert alto.findtext(".//{*}fileName") == "a'\";<\ufffd\ufffd.png"


def test_write_text_format_rejects_an_unknown_format():
    with pytest.raises(InputError, match="is page, expected hocr, alto, tsv"):
        write_pages("page", [])


@pytest.mark.skipif(not shutil.which("tesseract"), reason="needs Tesseract")
def test_write_text_format_has_the_structure_of_tesseract(tmp_path):
    image = Image.new("L", (600, 200), 255)
    font = ImageFont.truetype(BUNDLED_FONTS / "latin-office.ttf", 28)
    ImageDraw.Draw(image).multiline_text((20, 20), "Total due\nThanks", 0, font, spacing=14)
    image.save(tmp_path / "scan.png")
    command = ["tesseract", "scan.png", "expected", "--psm", "6", "hocr", "alto", "tsv"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    lines = [make_line("Total due"), make_line("Thanks", top=40, row=1)]

    def describe_xml(content):
        keys = "class", "id", "ID", "CONTENT"
        return [
            (element.tag, len(element), *map(element.get, keys), sorted(filter(str.isupper, element.attrib)))
            for element in ElementTree.fromstring(content).iter()
        ]

    def describe_tsv(content):
        return [(list(row), list(row.values())[:6], row["text"]) for row in read_tsv(content)]

    for format_name, suffix, describe in [
        ("hocr", "hocr", describe_xml),
        ("alto", "xml", describe_xml),
        ("tsv", "tsv", describe_tsv),
    ]:
        expected = (tmp_path / f"expected.{suffix}").read_bytes()
        assert describe(write_pages(format_name, lines)) == describe(expected)
