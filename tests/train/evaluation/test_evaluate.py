import json
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest

from degradations import InputError
from degradations.images import read_image, write_png
from train.evaluation import evaluate_methods
from train.models.alphabet import keep_letters_and_digits
from train.models.vgg import load_vgg_features

needs_tesseract = pytest.mark.skipif(not shutil.which("tesseract"), reason="needs Tesseract")


@pytest.fixture
def run_evaluate(marconet, tmp_path):
    def run_command(*arguments):
        marconet("evaluate", *arguments, "--no-lpips", "--out", tmp_path / "report", "--overwrite")
        return json.loads((tmp_path / "report" / "report.json").read_bytes())

    return run_command


@pytest.fixture(scope="module")
def cases_directory(marconet, digits, tmp_path_factory):
    directory = tmp_path_factory.mktemp("cases")
    marconet("evaluate", digits, "--limit", 8, "--save-inputs", directory)
    return directory


def test_evaluate_scores_a_model_and_its_results_directory_equally(
    run_evaluate, marconet, digits, digits_model, cases_directory, tmp_path
):
    direct = run_evaluate(digits, "--model", digits_model, "--limit", 8)
    marconet("restore", cases_directory / "lr", "--model", digits_model, "--out", tmp_path / "results")
    from_directory = run_evaluate(cases_directory, "--results", tmp_path / "results")
    assert direct["tables"] == from_directory["tables"]
    assert direct["tables"][0]["rows"]["gain"]["psnr"]["mean"] > 0.5
    assert direct["calibration"]["characters"]["accuracy"] > 0.8
    assert from_directory["calibration"] is None


def test_evaluate_gives_ground_truth_a_perfect_score_and_the_input_no_gain(run_evaluate, cases_directory):
    perfect = run_evaluate(cases_directory, "--results", cases_directory / "hr")["tables"][0]["rows"][
        "restored"
    ]
    assert (perfect["psnr"]["mean"], perfect["ssim"]["mean"]) == (100, pytest.approx(1))
    assert perfect["character_accuracy"]["mean"] > 90
    (table,) = run_evaluate(cases_directory, "--results", cases_directory / "lr")["tables"]
    assert (table["helped"], table["harmed"]) == (0, 0)
    assert table["rows"]["input"] == table["rows"]["restored"]


def test_evaluate_excludes_training_samples_from_all_robustness_tables(run_evaluate, rough_model, few_lines):
    report = run_evaluate(few_lines, "--model", rough_model("tiny"), "--robustness")
    assert [(table["title"], table["lines"]) for table in report["tables"]] == [
        (title, 2) for title in ("all", "ncap-light", "ncap-light-jpeg", "ncap-severe", "ncap-severe-jpeg")
    ]
    light, severe = (report["tables"][index]["rows"]["input"]["psnr"]["mean"] for index in (1, 3))
    assert severe < light


def test_evaluate_follows_textzoom_subsets_and_sizes(run_evaluate, marconet, rough_model, pairs, tmp_path):
    for name in ("easy", "hard"):
        shutil.copytree(pairs, tmp_path / "test" / name)
    report = run_evaluate(tmp_path / "test", "--model", rough_model("lemma"), "--limit", 3)
    assert [(table["title"], table["lines"]) for table in report["tables"]] == [
        ("easy", 3),
        ("hard", 3),
        ("all", 6),
    ]
    marconet("evaluate", tmp_path / "test", "--protocol", "textzoom", "--save-inputs", tmp_path / "cases")
    shapes = [read_image(tmp_path / "cases" / kind / "hard-000000001.png").shape for kind in ("lr", "hr")]
    assert shapes == [(16, 64, 3), (32, 128, 3)]


def test_evaluate_rejects_missing_and_padded_results(marconet, cases_directory, tmp_path):
    results = shutil.copytree(cases_directory / "hr", tmp_path / "results")
    arguments = [
        "evaluate",
        cases_directory,
        "--results",
        results,
        "--no-lpips",
        "--out",
        tmp_path / "report",
    ]
    first = results / "000000001.png"
    write_png(first, cv2.copyMakeBorder(read_image(first), 0, 0, 0, 300, cv2.BORDER_CONSTANT))
    assert "Padding is never scored" in marconet(*arguments, status=1).output
    first.unlink()
    assert "lacks 1 of 8 images" in marconet(*arguments, status=1).output


def test_html_report_is_self_contained_and_escapes_labels(run_evaluate, digits_model, tmp_path):
    label = '<script>alert("x")</script>&amp;'
    write_png(tmp_path / "lines" / "a.png", np.zeros((16, 40, 3), np.uint8))
    (tmp_path / "lines" / "labels.tsv").write_text(f"a\t{label}\n")
    assert run_evaluate(tmp_path / "lines", "--model", digits_model)["lines"][0]["label"] == label

    tags = set()
    sources = []
    text = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: (
        tags.add(tag),
        sources.extend(v for k, v in attributes if k in ("src", "href")),
    )
    parser.handle_data = text.append
    parser.feed((tmp_path / "report" / "report.html").read_text(encoding="utf-8"))
    assert "script" not in tags
    assert label in "".join(text)
    assert len(sources) == 2
    assert all(source.startswith("data:image/png") for source in sources)


def test_evaluate_excludes_training_samples_from_a_longer_dataset_and_its_export(
    run_evaluate, marconet, synth, rough_model, render, tmp_path
):
    longer = render("0123456789ab中大", 43)  # the model's 40 lines, of which it held out 2, and 3 more
    synth("export", longer, "--format", "textzoom", "--out", tmp_path / "pairs")
    for data in (longer, tmp_path / "pairs"):
        report = run_evaluate(data, "--model", rough_model("tiny"), "--judge", "none")
        assert [int(line["name"]) for line in report["lines"]] == [1, 2, 41, 42, 43]


def test_evaluate_compares_several_methods_in_one_table_with_shared_examples(
    marconet, digits_model, cases_directory, tmp_path
):
    methods = [
        "--model",
        digits_model,
        "--results",
        cases_directory / "hr",
        "--results",
        cases_directory / "lr",
    ]
    output = marconet("evaluate", cases_directory, *methods, "--no-lpips", "--out", tmp_path).stdout
    report = json.loads((tmp_path / "report.json").read_bytes())["methods"]
    gains = {
        name: evaluation["tables"][0]["rows"]["gain"]["psnr"]["mean"] for name, evaluation in report.items()
    }
    assert list(gains) == [digits_model.parent.name, "hr", "lr"]
    assert gains["hr"] > gains[digits_model.parent.name] > gains["lr"] == 0
    assert [row.split()[0] for row in output.splitlines()[2:6]] == ["input", *gains]
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") == 8 * 5


def test_evaluate_rejects_swapped_lr_and_hr(marconet, cases_directory, tmp_path):
    for name, other in (("lr", "hr"), ("hr", "lr")):
        shutil.copytree(cases_directory / name, tmp_path / "cases" / other)
    assert (
        "swapped"
        in marconet(
            "evaluate",
            tmp_path / "cases",
            "--results",
            cases_directory / "hr",
            "--out",
            tmp_path / "report",
            status=1,
        ).output
    )


@pytest.mark.parametrize(
    ("label", "options", "message"),
    [
        ("发票", ["--protocol", "textzoom"], "--protocol lines"),
        ("……", [], "too few comparable characters"),
        ("한국어", [], "한국어"),
        pytest.param("发票", ["--judge", "tesseract"], "Tesseract (eng) lacks 2", marks=needs_tesseract),
    ],
)
def test_evaluate_excludes_and_counts_labels_that_cannot_be_scored(
    run_evaluate, marconet, tmp_path, label, options, message
):
    for name in "ab":
        write_png(tmp_path / "lines" / f"{name}.png", np.zeros((16, 64, 3), np.uint8))
    arguments = [tmp_path / "lines", "--results", tmp_path / "lines", *options]
    (tmp_path / "lines" / "labels.tsv").write_text(f"a\t{label}\nb\tword\n", encoding="utf-8")
    report = run_evaluate(*arguments)
    assert [line["restored"]["character_accuracy"] < 50 for line in report["lines"]] == [True]
    assert "Excluded: 1 line" in " ".join(report["protocol"])
    (tmp_path / "lines" / "labels.tsv").write_text(f"a\t{label}\nb\t{label}\n", encoding="utf-8")
    assert message in marconet("evaluate", *arguments, "--out", tmp_path / "rejected", status=1).output


def test_keep_letters_and_digits_keeps_vowel_signs():
    assert keep_letters_and_digits("किताब, Ｂook!") == "किताबbook"


@needs_tesseract
def test_evaluate_names_a_related_ocr_engine_but_not_tesseract(run_evaluate, rough_model, cases_directory):
    common = [cases_directory, "--model", rough_model("guided"), "--limit", 4]
    note = "The OCR engine is related"
    assert note in " ".join(run_evaluate(*common)["protocol"])
    report = run_evaluate(*common, "--results", cases_directory / "hr", "--judge", "tesseract:eng")[
        "methods"
    ]["hr"]
    assert note not in " ".join(report["protocol"])
    assert report["tables"][0]["rows"]["restored"]["character_accuracy"]["mean"] > 80


@needs_tesseract
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tesseract:xx", "lacks the language `xx`"),
        ("tesseract:osd", "`osd`"),
        ("tesseract:eng+osd", "`osd`"),
        ("rapidocr:eng", "expected rapidocr"),
    ],
)
def test_evaluate_rejects_an_unusable_ocr_engine(marconet, cases_directory, tmp_path, name, message):
    arguments = ["--results", cases_directory / "hr", "--judge", name, "--out", tmp_path]
    assert message in marconet("evaluate", cases_directory, *arguments, status=1).output


def test_evaluate_methods_returns_metrics_and_writes_nothing_by_default(
    cases_directory, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    report = evaluate_methods(
        str(cases_directory), results=[cases_directory / "hr"], ocr_engine="none", lpips=False
    )
    (table,) = report.evaluations["hr"].tables
    assert (table.line_count, table.improved_count, table.rows["restored"]["psnr"].mean) == (8, 8, 100)
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(InputError, match="--limit is 0"):
        evaluate_methods(cases_directory, results=[cases_directory / "hr"], limit=0)


def test_vgg_features_reports_a_failed_download(monkeypatch):
    def raise_proxy_error(*_):
        raise type("ProxyError", (Exception,), {})("403")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", raise_proxy_error)
    with pytest.raises(InputError, match="Cannot download"):
        load_vgg_features("vgg16", None)


def test_evaluate_omits_lpips_by_default_without_torch(render, tmp_path):
    hide_modules = "import sys; sys.modules.update(dict.fromkeys(['torch', 'scipy', 'skimage']))"
    command = [
        sys.executable,
        "-c",
        f"{hide_modules}; from train.cli.marconet import main; main()",
        "evaluate",
    ]
    output = subprocess.check_output([*command, render("0123", 2, "--length", 2, 3)], cwd=tmp_path, text=True)
    assert re.search(r"PSNR dB +SSIM +Characters %", output)
