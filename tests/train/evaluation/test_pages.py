import json

import cv2
import numpy as np
import pytest

from degradations import InputError
from degradations.images import read_image, write_png
from synth.shards import PageSet
from train.evaluation import evaluate_methods, export_cases
from train.evaluation.pages import rectify_polygon


@pytest.fixture(scope="module")
def render_page(synth, tmp_path_factory):
    def render_dataset(*options, **settings):
        directory = tmp_path_factory.mktemp("pages")
        (directory / "corpus.txt").write_text(
            "Please keep this receipt until the goods have been delivered\n"
        )
        templates = {"article": 1, "report": 0, "form": 0, "receipt": 0}
        page = {"size": [75, 75], "font_size": [10, 10], "columns": [1, 1], "templates": templates}
        (directory / "page.yaml").write_text(json.dumps({"page": page | settings, "image_format": "png"}))
        options += "--config", directory / "page.yaml", "--corpus", directory / "corpus.txt"
        synth(
            "render", "--layout", "page", "--count", 1, "--workers", 1, "--out", directory / "set", *options
        )
        return directory / "set"

    return render_dataset


@pytest.fixture(scope="module")
def pages(render_page):
    return render_page()


def test_rectify_polygon_copies_an_axis_aligned_line_with_margins():
    image = np.random.default_rng(0).integers(0, 256, (60, 200, 3), np.uint8)
    polygon = np.array([[20, 10], [90, 10], [150, 10], [150, 30], [90, 30], [20, 30]])
    assert np.array_equal(rectify_polygon(image, polygon), image[9:31, 16:154])


def test_rectify_polygon_straightens_a_curved_line():
    x = np.linspace(20, 380, 13)
    centerline = np.column_stack([x, 60 + 30 * np.sin(x / 90)])
    image = cv2.polylines(
        np.zeros((120, 400, 3), np.uint8), [centerline.round().astype(int)], False, (255,) * 3, 3
    )
    offset = np.array([0, 10])
    line = rectify_polygon(image, np.vstack([centerline - offset, (centerline + offset)[::-1]]))[:, 5:-5]
    assert line[10:12].min() > 128
    assert line[:5].max() == line[-5:].max() == 0


def test_evaluate_scores_each_line_and_the_whole_page(marconet, pages, tmp_path):
    output = marconet("evaluate", pages, "--no-lpips", "--out", tmp_path).stdout
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert [line["label"] for line in report["lines"]] == [line.text for line in PageSet(pages)[0].lines]
    assert report["tables"][0]["rows"]["restored"]["character_accuracy"]["mean"] > 90
    assert report["pages"]["restored"]["transcription_accuracy"]["mean"] > 90
    assert report["calibration"]["characters"]["accuracy"] > 0.9
    assert "whole pages: 1" in output
    assert "whole pages: 1" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_evaluate_methods_attributes_an_erased_line_to_that_line_alone(render_page, tmp_path):
    pages = render_page(rotation={"chance": 1, "range": [4, 5]})
    export_cases(pages, tmp_path / "cases")
    image = read_image(tmp_path / "cases" / "hr" / "000000001.png").copy()
    cv2.fillPoly(image, [np.rint(PageSet(pages)[0].lines[1].polygon).astype(int)], image[0, 0].tolist())
    write_png(tmp_path / "erased" / "000000001.png", image)
    report = evaluate_methods(pages, results=[tmp_path / "cases" / "hr", tmp_path / "erased"], lpips=False)
    exact, erased = report.evaluations.values()
    assert {line.restored["psnr"] for line in exact.lines} == {exact.pages.restored["psnr"].mean} == {100}
    assert [index for index, line in enumerate(erased.lines) if line.restored["character_accuracy"] < 80] == [
        1
    ]
    assert list(erased.pages.restored) == ["psnr", "ssim"]


def test_evaluate_methods_scores_only_the_text_of_degraded_pages(render_page, tmp_path):
    pages = render_page("--degrade", "scan")
    export_cases(pages, tmp_path / "cases")
    assert np.array_equal(read_image(tmp_path / "cases" / "lr" / "000000001.png"), PageSet(pages)[0].image)
    (table,) = evaluate_methods(pages, results=[tmp_path / "cases" / "lr"]).format_tables()
    assert table.cells[0] == ["", "Characters %", "Lines %"]


def test_evaluate_methods_rejects_the_textzoom_protocol_for_pages(pages):
    with pytest.raises(InputError, match="the data has pages"):
        evaluate_methods(pages, protocol="textzoom")
