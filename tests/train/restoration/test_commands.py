import itertools
import json
import os
import signal
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import train.restoration
from degradations.images import read_image, write_png
from train.documents.journal import JOURNAL_FILE
from train.documents.readings import ReadingsFile
from train.restoration import Restorer


@pytest.fixture(scope="module")
def restorer():
    return Restorer()


@pytest.fixture
def input_directory(tmp_path, samples, blurred):
    for name, sample in zip(["测试.png", "a.png", "a.jpg", "sub/b.png"], samples, strict=False):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(blurred(sample.image)).save(tmp_path / "in" / name)
    return tmp_path / "in"


def read_rows_by_output(output_directory):
    return {
        row["output"]: row
        for row in map(json.loads, (output_directory / "readings.jsonl").read_bytes().splitlines())
    }


def test_restore_lists_invalid_files_and_restores_the_others(marconet, restorer, input_directory, tmp_path):
    (input_directory / "empty.png").touch()
    result = marconet("restore", input_directory, "--out", tmp_path / "out", status=1)
    assert "empty.png" in result.stderr
    assert set(read_rows_by_output(tmp_path / "out")) == {"测试.png", "a.png", "a.jpg.png", "sub/b.png"}
    for name, row in read_rows_by_output(tmp_path / "out").items():
        line = restorer.restore(read_image(row["input"]))
        assert cv2.absdiff(read_image(tmp_path / "out" / name), line.image).max() <= 1
        assert f"{row['input']}\t{line.text}\n" in result.stdout
        assert [c["confidence"] for c in row["characters"]] == pytest.approx(
            [c.confidence for c in line.characters], abs=1e-3
        )


def test_restore_into_the_input_directory_overwrites_no_input(marconet, input_directory):
    before = {path: path.read_bytes() for path in input_directory.rglob("*.*")}
    marconet("restore", input_directory, "--out", input_directory)
    assert {path: path.read_bytes() for path in before} == before
    assert len(read_rows_by_output(input_directory)) == 4


def test_restore_applies_labels_and_keeps_the_other_rows(marconet, input_directory, tmp_path):
    arguments = ["--out", tmp_path / "out"]
    (tmp_path / "labels.tsv").write_text("测试\t12 34\r\n", encoding="utf-16")
    marconet("restore", input_directory, *arguments, "--labels", tmp_path / "labels.tsv")
    marconet("restore", input_directory / "a.png", *arguments, "--text", "777", "--explain", tmp_path / "why")
    rows = read_rows_by_output(tmp_path / "out")
    assert (len(rows), rows["测试.png"]["text"], rows["a.png"]["text"]) == (4, "12 34", "777")
    assert len(read_image(tmp_path / "why" / "a.png")) > 4 * 128
    assert "one image" in marconet("restore", input_directory, *arguments, "--text", "1", status=1).output
    assert (
        "overwrite"
        in marconet("restore", input_directory, *arguments, "--explain", tmp_path / "out", status=1).output
    )


def test_styles_interpolates_from_a_light_line_to_a_heavy_one(marconet, digits_model, tmp_path):
    for name, thickness in (("light", 1), ("heavy", 4)):
        line = np.full((32, 120, 3), 255, np.uint8)
        cv2.putText(line, "2 0 5 7", (4, 27), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 1, cv2.LINE_AA)
        write_png(tmp_path / f"{name}.png", cv2.erode(line, np.ones((thickness, thickness))))
    arguments = [
        "styles",
        tmp_path / "light.png",
        tmp_path / "heavy.png",
        "--model",
        digits_model,
        "--out",
        tmp_path / "s.png",
    ]
    marconet(*arguments, "--text", "3698", "--steps", 3)
    grid = read_image(tmp_path / "s.png")
    rendered_rows = [grid[132 * row : 132 * row + 128, :, 0] for row in (1, 2, 3)]
    weights = [row[:, row[0] < 255].mean() for row in rendered_rows]
    assert 5 < weights[0] < weights[1] < weights[2]
    assert "contains 源" in marconet(*arguments, "--text", "源", status=1).output


def test_restore_prints_the_install_command_of_a_missing_extra(marconet, monkeypatch, tmp_path):
    monkeypatch.delitem(sys.modules, "train.documents.pdf.reader", raising=False)
    monkeypatch.setitem(sys.modules, "pikepdf", None)
    (tmp_path / "a.pdf").touch()
    result = marconet("restore", tmp_path / "a.pdf", "--out", tmp_path / "out", status=1)
    assert 'pip install "marconet-toolkit[restore]"' in result.output


@pytest.mark.parametrize("command", ["restore", "explain", "styles", "export", "evaluate"])
def test_commands_replace_a_user_s_file_only_with_overwrite(
    marconet, digits_model, input_directory, tmp_path, command
):
    output_directory = tmp_path / "mine"
    line = input_directory / "a.png"
    (input_directory / "sub" / "labels.tsv").write_text("b\t12\n")
    name, arguments = {
        "restore": ("a.png", ["restore", line, "--out", output_directory]),
        "explain": ("a.png", ["restore", line, "--out", tmp_path / "results", "--explain", output_directory]),
        "styles": ("s.png", ["styles", line, "--out", output_directory / "s.png"]),
        "export": ("m.onnx", ["export", "--out", output_directory / "m.onnx"]),
        "evaluate": ("report.html", ["evaluate", input_directory / "sub", "--out", output_directory]),
    }[command]
    output_directory.mkdir()
    (output_directory / name).write_text("mine")
    assert "--overwrite" in marconet(*arguments, "--model", digits_model, status=1).output
    assert [file.read_text() for file in output_directory.iterdir()] == ["mine"]
    if command != "export":  # which is slow
        marconet(*arguments, "--model", digits_model, "--overwrite")
        marconet(*arguments, "--model", digits_model)
        assert (output_directory / name).read_bytes() != b"mine"


def test_restore_does_not_replace_the_result_of_another_input(marconet, input_directory, tmp_path):
    (input_directory / "sub" / "b.png").rename(input_directory / "sub" / "a.png")
    arguments = ["--out", tmp_path / "out"]
    assert (
        "Wrote a.png and readings.jsonl" in marconet("restore", input_directory / "a.png", *arguments).stderr
    )
    assert (
        "another input" in marconet("restore", input_directory / "sub" / "a.png", *arguments, status=1).output
    )


def test_readings_file_merges_concurrent_runs_and_drops_stale_rows(tmp_path):
    (tmp_path / "readings.jsonl").write_text('{"input": "old", "output": "old.png"}\n\n{"input": "torn')
    first = ReadingsFile(tmp_path)
    second = ReadingsFile(tmp_path)
    first.append(Path("a"), [(tmp_path / "a.png", [{"text": "stale"}, {"text": "stale"}])])
    second.append(Path("b"), [(tmp_path / "b.png", [{"text": "b"}])])
    second.compact()
    first.append(Path("a"), [(tmp_path / "a.png", [{"text": "new"}])])
    first.compact()
    rows = [json.loads(row) for row in (tmp_path / "readings.jsonl").read_text().splitlines()]
    assert [(row["output"], row.get("text")) for row in rows] == [
        ("old.png", None),
        ("b.png", "b"),
        ("a.png", "new"),
    ]
    first.append(Path("b"), [(tmp_path / "b.png", [])])  # whose rows came after `first` began
    assert set(read_rows_by_output(tmp_path)) == {"old.png", "a.png"}


def test_restore_resumes_after_a_stop_signal(marconet, input_directory, tmp_path, monkeypatch):
    output_directory = tmp_path / "out"
    arguments = ["restore", input_directory, "--out", output_directory]
    marconet(*arguments)
    arguments += ["--scale", 2, "--min-confidence", 0.999999]
    append = ReadingsFile.append

    def append_and_stop(*append_arguments):
        signal.raise_signal(signal.SIGTERM)
        return append(*append_arguments)

    with monkeypatch.context() as patch:
        patch.setattr(ReadingsFile, "append", append_and_stop)
        marconet(*arguments, status=75)
    rows = read_rows_by_output(output_directory)
    (finished_name,) = (name for name in rows if len(read_image(output_directory / name)) == 64)
    assert [name for name, row in rows.items() if row["restored_share"] == 0] == [finished_name]
    modification_time = (output_directory / finished_name).stat().st_mtime_ns

    console = marconet(*arguments)

    assert "Skipped 1 file" in console.stderr
    assert len(console.stdout.splitlines()) == 4
    assert (output_directory / finished_name).stat().st_mtime_ns == modification_time
    assert [len(read_image(output_directory / name)) for name in rows] == [64] * 4


@pytest.mark.parametrize(
    "change", ["none", "result", "readings", "journal", "--overwrite", "--scale=3", "--text=12"]
)
def test_restore_skips_a_file_only_if_nothing_changed(marconet, input_directory, tmp_path, change):
    output_directory = tmp_path / "out"
    arguments = ["restore", input_directory / "a.png", "--out", output_directory]
    marconet(*arguments)
    if change in ("result", "readings"):
        (output_directory / ("a.png" if change == "result" else "readings.jsonl")).unlink()
    elif change == "journal":
        os.truncate(output_directory / JOURNAL_FILE, 50)
    elif change != "none":
        arguments.append(change)
    console = marconet(*arguments)
    assert console.stderr.splitlines()[-1].startswith("Skipped 1 file") == (change == "none")
    assert ("Wrote a.png" in console.stderr) == (change != "none")


def test_restore_passes_workers_and_language_to_the_restorer(
    marconet, input_directory, tmp_path, monkeypatch
):
    restorers = []

    def create_and_record(*arguments, **options):
        restorers.append(Restorer(*arguments, **options))
        return restorers[-1]

    monkeypatch.setattr(train.restoration, "Restorer", create_and_record)
    marconet(
        "restore", input_directory / "a.png", "--out", tmp_path / "out", "--workers", 3, "--language", "en"
    )
    assert [(restorer.workers, restorer.language) for restorer in restorers] == [(3, "en")]


def test_restore_keeps_a_line_gray_and_at_its_physical_size(marconet, input_directory, tmp_path):
    Image.open(input_directory / "a.png").convert("L").save(tmp_path / "gray.png", dpi=(100, 100))
    marconet("restore", tmp_path / "gray.png", "--out", tmp_path / "out")
    with Image.open(tmp_path / "out" / "gray.png") as result:
        assert (result.mode, round(result.info["dpi"][0])) == ("L", 400)


def test_restore_all_prefetches_only_a_few_lines(restorer, samples, blurred):
    consumed_counter = itertools.count()
    lines = restorer.restore_all(blurred(samples[next(consumed_counter) % 4].image) for _ in range(100))
    next(lines)
    assert next(consumed_counter) <= 2 * restorer.workers + 1
