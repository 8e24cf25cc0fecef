"""Rendering, reading and exporting shard sets of pages."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from synth.api import PageRenderer, PageSet, ShardError, ShardSet, render, verify
from synth.shards import is_page_set
from synth.shards.manifest import read_manifest
from synth.shards.writer import write_shard

CORPUS = ['Say "one" \\ two, three and four; then five =6 or seven', "发票金额 eight nine"]
PAGE_COUNT = 6


@pytest.fixture(scope="module")
def settings(corpus_settings):
    return corpus_settings(CORPUS, layout="page", page={"size": [90, 90], "curl": {"chance": 0.5}})


@pytest.fixture(scope="module")
def page_set(tmp_path_factory, settings):
    return render(tmp_path_factory.mktemp("pages"), PAGE_COUNT, settings, workers=1).shards


def test_page_set_returns_the_rendered_pages(page_set, settings, small_set):
    for stored, rendered in zip(page_set, PageRenderer(settings).samples(range(PAGE_COUNT)), strict=True):
        assert stored.lines == rendered.lines
        assert stored.meta == json.loads(json.dumps(rendered.meta))
        assert np.array_equal(stored.image, rendered.image)
        assert np.array_equal(stored.structure, rendered.structure)
    assert (is_page_set(page_set.path), is_page_set(small_set.path)) == (True, False)
    with pytest.raises(ShardError, match="holds pages; expected lines"):
        ShardSet(page_set.path)
    with pytest.raises(ShardError, match="holds lines; expected pages"):
        PageSet(small_set.path)


def test_render_resumes_and_extends_pages_independently_of_workers(page_set, settings, tmp_path):
    render(tmp_path, 3, settings, workers=2, shard_size=1)
    shutil.rmtree(tmp_path / "shard-00001")
    result = render(tmp_path, PAGE_COUNT, settings, workers=2, shard_size=2)
    assert result.rendered == PAGE_COUNT - 2
    indices = range(PAGE_COUNT)
    assert list(map(result.shards.read_record, indices)) == list(map(page_set.read_record, indices))
    assert result.shards.manifest.fonts == page_set.manifest.fonts


def test_verify_detects_a_missing_line_of_a_page(page_set, tmp_path):
    assert verify(page_set.path) == []
    pages = list(page_set)
    pages[2].lines.pop()
    manifest = read_manifest(page_set.path)
    manifest.shards = [write_shard(tmp_path, 0, [page.to_record(i, False) for i, page in enumerate(pages)])]
    manifest.save(tmp_path)
    assert verify(tmp_path)[0] == "page 2 has ink outside its boxes"


def test_inspect_counts_pages_and_lines(page_set, synthgen):
    summary = json.loads(synthgen("inspect", page_set.path, "--json").stdout)
    assert (summary["pages"], summary["lines"]) == (PAGE_COUNT, sum(len(page.lines) for page in page_set))
    assert "Templates" in synthgen("inspect", page_set.path).stdout


def test_export_paddleocr_writes_detection_labels(page_set, synthgen, tmp_path):
    synthgen("export", page_set.path, "--out", tmp_path)
    for row, page in zip((tmp_path / "labels.txt").read_text("utf-8").splitlines(), page_set, strict=True):
        name, regions = row.split("\t")
        assert np.array_equal(Image.open(tmp_path / name), page.image)
        assert json.loads(regions) == [
            {"transcription": line.text, "points": list(map(list, line.polygon))} for line in page.lines
        ]


def test_export_coco_annotates_lines_words_and_characters(page_set, synthgen, tmp_path):
    synthgen("export", page_set.path, "--format", "coco", "--out", tmp_path)
    coco = json.loads((tmp_path / "annotations.json").read_bytes())
    assert [category["name"] for category in coco["categories"]] == ["line", "word", "character"]
    for image, page in zip(coco["images"], page_set, strict=True):
        assert Image.open(tmp_path / image["file_name"]).size == (image["width"], image["height"])
        annotations = [
            annotation for annotation in coco["annotations"] if annotation["image_id"] == image["id"]
        ]
        texts = [[a["text"] for a in annotations if a["category_id"] == category] for category in (1, 2, 3)]
        assert texts == [
            [line.text for line in page.lines],
            page.text.split(),
            list("".join(page.text.split())),
        ]
        for annotation in annotations:
            points = np.reshape(annotation["segmentation"], (-1, 2))
            assert np.allclose(annotation["bbox"], [*points.min(0), *np.ptp(points, axis=0)], atol=0.01)
            assert 0 < annotation["area"] <= np.prod(annotation["bbox"][2:]) + 0.1


def test_export_imagefolder_has_the_text_and_lines_of_each_page(page_set, synthgen, tmp_path):
    synthgen("export", page_set.path, "--format", "imagefolder", "--out", tmp_path)
    rows = map(json.loads, (tmp_path / "metadata.jsonl").read_bytes().splitlines())
    for row, page in zip(rows, page_set, strict=True):
        assert (tmp_path / row["file_name"]).is_file()
        assert row["text"] == page.text
        for exported, line in zip(row["lines"], page.lines, strict=True):
            assert "".join(exported["clusters"]) == "".join(line.text.split())
            assert list(map(tuple, exported["boxes"])) == list(filter(None, line.boxes))


@pytest.mark.parametrize("option", [("--format", "textzoom"), ("--height", 48)])
def test_export_rejects_line_options_for_pages(page_set, synthgen, tmp_path, option):
    result = synthgen("export", page_set.path, *option, "--out", tmp_path / "out", succeeds=False)
    assert "applies only to lines" in result.output
    assert not (tmp_path / "out").exists()


def test_preview_draws_the_polygons_of_a_page(page_set, synthgen, tmp_path):
    result = synthgen("preview", page_set.path, "--count", 1, "--out", tmp_path / "sheet.png")
    page = page_set[0]
    assert result.stdout.strip() == page.text
    sheet = np.array(Image.open(tmp_path / "sheet.png"))[12:, 12:]
    x, y = map(int, page.lines[-1].polygon[-1])
    assert tuple(sheet[y, x]) == (0, 170, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--curl 1", "Add --layout page"),
        ("--layout page --height 48", "(--height) applies only to lines"),
        ("--layout page --preset scene", "(--preset) applies only to lines"),
        ("--layout page --dpi 60", "expected at least 12 px"),
        ("--layout page --dpi 6000", "600"),
        ("--layout page --perspective 2", "perspective"),
    ],
)
def test_render_rejects_invalid_page_options(synthgen, tmp_path, arguments, message):
    assert message in synthgen("render", *arguments.split(), "--out", tmp_path / "set", succeeds=False).output
    assert not (tmp_path / "set").exists()


def test_render_options_set_the_page_resolution_and_warp(synthgen, tmp_path):
    (tmp_path / "text.txt").write_text(CORPUS[0])
    options = "--layout page --dpi 100 --perspective 1 --curl 1 --count 1 --degrade scan"
    result = synthgen(
        "render", *options.split(), "--corpus", tmp_path / "text.txt", "--out", tmp_path / "set"
    )
    assert "holds 1 pages" in result.stdout
    (page,) = pages = PageSet(tmp_path / "set")
    assert (page.meta["dpi"], list(page.meta["warp"]), pages.damage) == (100, ["perspective", "curl"], "scan")
