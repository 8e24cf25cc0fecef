"""The page renderer, against geometric invariants, Tesseract and the text detector."""

import os
import pickle
import re
import shutil
import subprocess
import tomllib
import unicodedata
from itertools import groupby, pairwise
from pathlib import Path
from random import Random

import cv2
import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from degradations.images import encode_png
from fonts import BUNDLED_FONTS
from synth.api import CorpusError, InputError, PageRenderer, Renderer, load_settings
from synth.pages.templates import TEMPLATES
from train.layout import find_regions

FONT_DIRECTORY = Path(__file__).parent / "scripts"
SENTENCES = tomllib.loads((FONT_DIRECTORY / "sentences.toml").read_text("utf-8"))
PROSE = (
    "The committee met on Tuesday to review the budget for the coming year, and agreed that the library "
    "should stay open later in winter. Several members asked whether the old bridge could be repaired before "
    "spring, since the detour adds twenty minutes to every journey and has closed two village shops."
)
PLAIN_FONT = str(BUNDLED_FONTS / "latin-humanist.ttf")
BLACK_ON_WHITE = {"surface_colours": ["#ffffff"], "ink_colours": ["#000000"]}
WARPS = {name: {"chance": 1} for name in ("rotation", "perspective", "curl")}


@pytest.fixture(scope="module")
def create_renderer(corpus_settings):
    def create_page_renderer(template, corpus=(PROSE,), fonts=(PLAIN_FONT,), seed=0, degrade=None, **page):
        page = {"size": [150, 100], "templates": {name: int(name == template) for name in TEMPLATES}, **page}
        return PageRenderer(
            corpus_settings(corpus, layout="page", fonts=fonts, degrade=degrade, page=page), seed
        )

    return create_page_renderer


def fill_polygons(shape, polygons):
    mask = np.zeros(shape, np.uint8)
    for polygon in polygons:
        cv2.fillPoly(mask, [np.rint((np.array(polygon) - 0.5) * 16).astype(np.int32)], 1, shift=4)
    return mask.view(bool)


def assert_annotations_match_structure(page):
    unboxed = page.structure.copy()
    for line in page.lines:
        assert "".join(line.clusters) == line.text == line.text.strip()
        assert [word.text for word in line.words] == line.text.split()
        assert [box is None for box in line.boxes] == [cluster.isspace() for cluster in line.clusters]
        groups = [list(boxes) for is_word, boxes in groupby(line.boxes, bool) if is_word]
        for word, boxes in zip(line.words, groups, strict=True):
            for x0, y0, x1, y1 in boxes:
                assert cv2.boundingRect(page.structure[y0:y1, x0:x1].astype(np.uint8)) == (
                    0,
                    0,
                    x1 - x0,
                    y1 - y0,
                )
                unboxed[y0:y1, x0:x1] = False
                for polygon in word.polygon, line.polygon:
                    assert (
                        cv2.pointPolygonTest(np.float32(polygon), ((x0 + x1) / 2, (y0 + y1) / 2), True)
                        >= -0.5
                    )
        assert cv2.contourArea(np.float32(line.polygon), oriented=True) > 0  # clockwise
    assert not unboxed.any()
    word_polygons = [word.polygon for line in page.lines for word in line.words]
    for polygons in word_polygons, [line.polygon for line in page.lines], [page.meta["outline"]]:
        assert (
            page.structure[~fill_polygons(page.structure.shape, polygons)].sum()
            <= page.structure.sum() / 1000
        )


def assert_lines_do_not_overlap(page):
    counts = sum(fill_polygons(page.structure.shape, [line.polygon]).astype(np.uint8) for line in page.lines)
    assert counts[page.structure].max() == 1


@pytest.mark.parametrize("seed", range(16))
def test_page_renderer_annotations_are_exact_for_random_settings(create_renderer, seed):
    rng = Random(seed)
    template = list(TEMPLATES)[seed % len(TEMPLATES)]
    corpus = [PROSE, "a", "W" * 300, "今天下午三点在会议室讨论新的计划，请把这份文件交给财务部门审核。" * 3]
    page = create_renderer(
        template,
        corpus,
        fonts=[],
        seed=seed,
        size=[rng.uniform(86, 150), rng.uniform(86, 150)],
        dpi=rng.choice((100, 150)),
        columns=[1, 4],
        line_spacing=[1.2, 2],
        numbers=rng.random() < 0.5,
        **{name: {"chance": 0.5} for name in WARPS},
        **BLACK_ON_WHITE,
    ).sample(0)
    assert page.meta["template"] == template
    assert_annotations_match_structure(page)
    assert_lines_do_not_overlap(page)
    assert cv2.cvtColor(page.image, cv2.COLOR_RGB2GRAY)[page.structure].max() <= 128


@pytest.mark.parametrize("language", ["ara", "heb", "hin", "ben", "tam", "tha", "kor", "jpn", "hard"])
def test_page_renderer_lines_are_substrings_of_the_corpus_in_every_script(create_renderer, language):
    corpus = " ".join(SENTENCES[language] * 2)
    page = create_renderer("report", [corpus], [str(FONT_DIRECTORY)], **WARPS).sample(0)
    assert_annotations_match_structure(page)
    assert {"title", "paragraph", "cell"} <= {line.role for line in page.lines}
    assert all(line.text in unicodedata.normalize("NFC", corpus) for line in page.lines)


@pytest.mark.parametrize(
    ("corpus", "sign"), [(PROSE, 1), (" ".join(SENTENCES["heb"] * 2), -1)], ids=["ltr", "rtl"]
)
def test_page_lines_are_in_reading_order(create_renderer, corpus, sign):
    fonts = [PLAIN_FONT, str(FONT_DIRECTORY / "hebrew.ttf")]
    article = create_renderer("article", [corpus], fonts, columns=[2, 2], size=[190, 100]).sample(0)
    boxes = [line.box for line in article.lines if line.role == "paragraph"]
    ((last, first),) = [(a, b) for a, b in pairwise(boxes) if b[1] < a[1]]
    assert sign * (first[0] - last[2]) > 0
    report = create_renderer("report", [corpus], fonts).sample(0)
    rows = [list(lines) for _, lines in groupby(report.lines, lambda line: line.row)]
    assert max(map(len, rows)) > 1
    assert all(sign * (b.box[0] - a.box[2]) > 0 for row in rows for a, b in pairwise(row))
    assert [row.split("\t") for row in report.text.split("\n")] == [
        [line.text for line in row] for row in rows
    ]


@pytest.mark.parametrize("template", TEMPLATES)
def test_page_renderer_stays_within_the_page_at_the_limits_of_the_settings(create_renderer, template):
    limits = {"rotation": 15, "perspective": 0.15, "curl": 0.08}
    warps = {name: {"chance": 1, "range": [limit, limit]} for name, limit in limits.items()}
    renderer = create_renderer(
        template, size=[256, 256], dpi=50, font_size=[36, 36], line_spacing=[3, 3], **warps
    )
    for page in renderer.samples(range(3)):
        assert max(page.structure.shape) <= 504
        assert_annotations_match_structure(page)


def test_paragraph_lines_continue_each_other(create_renderer):
    page = create_renderer("article", columns=[2, 2]).sample(0)
    blocks = [[line.text for line in lines] for _, lines in groupby(page.lines, lambda line: line.block)]
    assert max(map(len, blocks)) > 3
    assert all(" ".join(block) in PROSE for block in blocks)


def test_page_numbers_are_added_to_a_corpus_only_on_request(create_renderer):
    assert not re.search(r"\d", create_renderer("receipt").sample(0).text)
    values = [
        line.text for line in create_renderer("receipt", numbers=True).sample(0).lines if line.role == "value"
    ]
    assert values
    assert all(re.fullmatch(r"[\d,]+\.\d\d", value) for value in values)


def test_page_renderer_limits_bundled_text_to_the_fonts_and_the_alphabet(tmp_path):
    alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    (tmp_path / "alphabet.txt").write_text(alphabet)
    text = {"alphabet": str(tmp_path / "alphabet.txt")}
    renderer = PageRenderer(
        load_settings(layout="page", text=text, fonts=[PLAIN_FONT], page={"size": [90, 90]})
    )
    assert set("".join(page.text for page in renderer.samples(range(8)))) == {*alphabet, *" \t\n"}
    with pytest.raises(CorpusError, match="Give --corpus"):
        PageRenderer(load_settings(layout="page", text={"bundled": {"english": 0, "chinese": 0}}))


def test_page_renderer_defaults_to_a4_in_both_bundled_languages():
    renderer = PageRenderer()
    pages = renderer.samples(range(4))
    assert {page.image.shape for page in pages} == {(1754, 1240, 3)}
    assert {page.text.isascii() for page in pages} == {True, False}
    assert pickle.loads(pickle.dumps(renderer)).sample(3).to_record(3, False) == pages[3].to_record(3, False)


def test_page_renderer_sets_bundled_text_as_documents_do():
    page_settings = {"size": [90, 120], "templates": {"article": 1, "report": 0, "form": 0, "receipt": 0}}
    settings = load_settings(layout="page", text={"bundled": {"chinese": 0}}, page=page_settings)
    pages = PageRenderer(settings).samples(range(8))
    headings = [line.text for page in pages for line in page.lines if line.role in ("title", "heading")]
    assert len(headings) >= 8
    assert all(re.fullmatch(r"[A-Z][a-z ]*", heading) for heading in headings)
    paragraph_ends = [
        line.text[-1]
        for page in pages
        for line, following in pairwise(page.lines)
        if line.role == following.role == "paragraph" and line.block != following.block
    ]
    assert paragraph_ends.count(".") > len(paragraph_ends) / 2  # the others continue in the next column


def test_page_degradation_changes_the_image_but_not_the_annotations(create_renderer):
    clean, degraded = (create_renderer("form", degrade=name, **WARPS).sample(0) for name in (None, "scan"))
    assert clean.lines == degraded.lines
    assert np.array_equal(clean.structure, degraded.structure)
    assert cv2.PSNR(clean.image, degraded.image) < 35


@pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")
def test_page_labels_match_tesseract(create_renderer):
    page = create_renderer("article", columns=[2, 2], font_size=[10, 10], dpi=200, **BLACK_ON_WHITE).sample(1)
    output = subprocess.check_output(
        ["tesseract", "-", "-", "--dpi", "200", "tsv"],
        input=encode_png(page.image),
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
        stderr=subprocess.DEVNULL,
    )
    rows = [row.split("\t") for row in output.decode().splitlines()[1:]]
    recognized = [(row[11], *map(int, row[6:10])) for row in rows if row[11].strip()]
    assert Levenshtein.normalized_distance([word[0] for word in recognized], page.text.split()) < 0.05
    words = [word for line in page.lines for word in line.words]
    match_count = sum(
        word.text == text
        and cv2.pointPolygonTest(np.float32(word.polygon), (x + width / 2, y + height / 2), False) > 0
        for word in words
        for text, x, y, width, height in recognized
    )
    assert match_count > 0.95 * len(words)


def test_page_polygons_match_the_text_detector_on_a_warped_page(create_renderer):
    page = create_renderer("article", columns=[2, 2], line_spacing=[1.6, 1.6], **WARPS).sample(0)
    centers = [region.center.tolist() for region in find_regions(page.image, thread_count=1)]
    match_counts = [
        sum(cv2.pointPolygonTest(np.float32(line.polygon), center, False) > 0 for center in centers)
        for line in page.lines
    ]
    assert match_counts.count(1) >= 0.9 * max(len(page.lines), len(centers))


def test_renderers_reject_the_other_layout():
    with pytest.raises(InputError, match="Use PageRenderer"):
        Renderer(load_settings(layout="page"))
    with pytest.raises(InputError, match="Use Renderer"):
        PageRenderer(load_settings())
