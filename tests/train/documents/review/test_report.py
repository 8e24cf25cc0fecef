import dataclasses
import io
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from train.documents.review import encode_review_page, open_review_report, read_corrections
from train.restoration.page_results import LineCorrection, PageLine, RestoredPage
from train.restoration.results import Character, RestoredLine

INPUT_IMAGE = np.zeros((300, 400), np.uint8)
GET_SELECTION = """() => {
    const {value, selectionStart, selectionEnd} = document.activeElement;
    return [value, value.slice(selectionStart, selectionEnd)];
}"""


def make_page(*texts):
    """A white page with a line for each text. Digits have low confidence."""
    lines = []
    for row, text in enumerate(texts):
        top = 30 * row + 10
        characters = []
        for index, symbol in enumerate(text):
            if symbol != " ":
                box = (10 + 8 * index, top, 18 + 8 * index, top + 20)
                characters.append(
                    Character(symbol, box, 0.6 if symbol.isdigit() else 1, text[index - 1] == " ")
                )
        corners = np.array([[10, top], [150, top], [150, top + 20], [10, top + 20]], np.float32)
        lines.append(PageLine(corners, RestoredLine(np.empty(0), characters, 1), row=row))
    return RestoredPage(np.full((600, 800, 3), 255, np.uint8), lines)


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "scan.pdf"
    path.write_bytes(b"scan")
    return path


@pytest.fixture
def write_report(source, tmp_path):
    def write_file(pages, corrections=()):
        with (tmp_path / "report.html").open("wb") as file, open_review_report(file, source) as add_page:
            for page_index, page in pages.items():
                add_page(encode_review_page(page_index, INPUT_IMAGE, page, corrections))
        return tmp_path / "report.html"

    return write_file


def read_texts(path, source):
    pages = read_corrections([path], [source])[source]
    return {index: [correction.text for correction in corrections] for index, corrections in pages.items()}


def test_report_enter_cycles_through_marks_and_unrecognized_lines(open_report, write_report):
    tab = open_report(write_report({0: make_page("𠀋a 12 b3", "clean", ""), 2: make_page("x9")}))
    selections = []
    for key in ["Enter"] * 5 + ["Shift+Enter"]:
        tab.keyboard.press(key)
        selections.append(tab.evaluate(GET_SELECTION))
    first, last = ["𠀋a 12 b3", "12"], ["x9", "9"]
    assert selections == [first, ["𠀋a 12 b3", "3"], ["", ""], last, first, last]
    assert tab.inner_text("#progress") == "4 of 4 to check"
    assert tab.input_value("#page-select") == "Page 3"


def test_report_downloads_only_edited_lines(open_report, write_report, download_corrections, source):
    pages = {0: make_page("a1 1b 2", "same", "noise"), 2: make_page("x9")}
    tab = open_report(write_report(pages))
    assert tab.is_disabled("#download")
    tab.keyboard.press("Enter")
    tab.keyboard.type("合计")
    assert tab.locator("mark").all_inner_texts() == ["1", "2"]
    tab.get_by_label("Line 2").fill("changed")
    tab.locator("li").nth(1).get_by_title("Revert").click()
    tab.get_by_label("Line 3").fill("")
    tab.keyboard.press("PageDown")
    tab.get_by_label("Line 1").fill("x8\npasted")
    tab.keyboard.press("PageUp")
    assert tab.get_by_label("Line 1").input_value() == "a合计 1b 2"

    path = download_corrections(tab)
    assert path.name == "scan.corrections.json"
    assert read_texts(path, source) == {0: ["a合计 1b 2", ""], 2: ["x8 pasted"]}
    assert np.array_equal(read_corrections([path], [source])[source][0][1].corners, pages[0].lines[2].corners)


def test_report_keeps_the_corrections_of_an_earlier_round(
    open_report, write_report, download_corrections, source
):
    page = make_page("first", "", "third", "untouched")
    earlier = [LineCorrection(line.corners + 0.4, line.line.text) for line in page.lines[:2]]
    tab = open_report(write_report({0: page}, earlier))
    assert tab.is_disabled("#next-mark")
    tab.get_by_label("Line 3").fill("edited")
    assert read_texts(download_corrections(tab), source) == {0: ["first", "", "edited"]}


def test_report_keeps_markup_as_text(open_report, write_report, download_corrections, source):
    texts = ["</script><img src=x>", "<!--<script>", "&amp;\"{0}' <!-- pages -->"]
    tab = open_report(write_report({0: make_page(*texts)}))
    assert [textarea.input_value() for textarea in tab.locator("textarea").all()] == texts
    tab.get_by_label("Line 1").fill('<b>"\\')
    assert (tab.locator("img").count(), tab.locator("b").count()) == (2, 0)
    assert read_texts(download_corrections(tab), source) == {0: ['<b>"\\']}


def test_report_slider_divides_input_from_result_at_any_zoom(open_report, write_report):
    tab = open_report(write_report({0: make_page("a")}))
    viewport = tab.locator("#viewport").bounding_box()
    width = viewport["width"]
    y = viewport["y"] + 400

    def get_levels(*fractions):
        screenshot = Image.open(io.BytesIO(tab.screenshot())).convert("L")
        return [screenshot.getpixel((fraction * width, y)) for fraction in fractions]

    assert get_levels(0.45, 0.55) == [0, 255]
    tab.mouse.move(width / 2, y)
    tab.mouse.down()
    tab.mouse.move(0.2 * width, y)
    tab.mouse.up()
    initial_width = tab.locator("#stage").bounding_box()["width"]
    tab.keyboard.press("+")
    tab.keyboard.press("+")
    assert tab.locator("#stage").bounding_box()["width"] == pytest.approx(1.96 * initial_width, rel=0.01)
    assert get_levels(0.15, 0.25) == [0, 255]


def test_report_selects_a_line_that_is_clicked_on_the_page(open_report, write_report):
    tab = open_report(write_report({0: make_page("first", "second")}))
    tab.locator("polygon").nth(1).click()
    assert tab.evaluate(GET_SELECTION) == ["second", ""]
    assert tab.is_visible("#input-crop")


def test_report_outline_follows_a_curved_line(open_report, write_report):
    page = make_page("abc")
    quads = np.array(
        [[[x, y], [x + 40, y], [x + 40, y + 20], [x, y + 20]] for x, y in [(10, 10), (60, 4), (110, 8)]]
    )
    page.lines[0] = dataclasses.replace(page.lines[0], character_corners=quads)
    points = open_report(write_report({0: page})).locator("polygon").get_attribute("points")
    assert points == "10,10 60,4 110,8 150,10 150,30 110,28 60,24 10,30"


def test_report_warns_before_edits_are_lost(open_report, write_report, download_corrections):
    tab = open_report(write_report({0: make_page("a")}))
    is_unload_blocked = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    tab.get_by_label("Line 1").fill("b")
    assert tab.evaluate(is_unload_blocked)
    download_corrections(tab)
    assert not tab.evaluate(is_unload_blocked)


def test_report_explains_a_document_without_scans(open_report, write_report):
    assert "no scanned pages" in open_report(write_report({})).inner_text("main")


def test_open_review_report_holds_no_earlier_page_in_memory(source, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    tracemalloc.start()
    with (tmp_path / "report.html").open("wb") as file, open_review_report(file, source) as add_page:
        for page_index in range(60):
            add_page(encode_review_page(page_index, noise, RestoredPage(noise, [])))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < (tmp_path / "report.html").stat().st_size / 5
