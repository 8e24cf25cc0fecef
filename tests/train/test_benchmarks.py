import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def run_benchmark(script, *arguments):
    process = subprocess.run(
        [sys.executable, BENCHMARKS / script, *map(str, arguments)], capture_output=True, encoding="utf-8"
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return [
        [cell.strip() for cell in row.split("|")[1:-1]]
        for row in process.stdout.splitlines()
        if row.startswith("| ")
    ]


def test_gpu_check_runs_every_part_and_parses_its_metrics():
    rows = run_benchmark("gpu_check.py", "--toy")[1:]
    assert [float(row[1].replace(",", "")) > 0 for row in rows if row[2]] == [True] * 4


def test_paper_tables_prints_both_tables(tmp_path):
    options = ["--minutes", 1e-4, "--pairs", 2, "--scales", 2, "--methods", "SRCNN", "No codebook"]
    rows = run_benchmark("paper_tables.py", *options, "--judge", "rapidocr", "--out", tmp_path)
    assert [row[0] for row in rows] == ["", "Bicubic", "SRCNN", "", "Bicubic", "No codebook"]
    assert [len(row[-1].split(" / ")) for row in (rows[2], rows[5])] == [4, 4]  # the published metrics
    assert float(rows[2][1].split()[0]) == pytest.approx(float(rows[1][1]), abs=0.3)  # one step from bicubic


def draw_text(text):
    image = np.full((32, 48, 3), 255, np.uint8)
    return cv2.putText(image, text, (2, 25), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (0, 0, 0), 2)


def test_ocr_benchmark_scores_both_halves_for_each_seed(tmp_path):
    cases = tmp_path / "signs"
    cases.mkdir()
    for name in "a1", "b2":
        cv2.imwrite(str(cases / f"{name}.png"), draw_text(name))
    (cases / "labels.tsv").write_text("a1.png\ta1\nb2.png\tb2\n")
    header, *rows = run_benchmark("ocr.py", cases, "--count", 8, "--steps", 2, "--out", tmp_path / "out")
    assert header == ["Half", "Training lines", "signs", "Mean"]
    assert [row[:2] for row in rows] == [["test", "synthgen"], ["validation", "synthgen"]]
    assert all(re.fullmatch(r"[\d.]+ \([\d.]+, [\d.]+\)", cell) for row in rows for cell in row[2:])


def test_ocr_crnn_learns_a_few_lines_in_both_polarities(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    from ocr import compute_character_accuracy
    from ocr_crnn import Line, recognize_line, train_crnn

    lines = [Line.from_rgb(draw_text(label), label) for label in ("Ab", "77", "x.", "7b")]
    model = train_crnn(lines, step_count=120, seed=0)
    for images in [line.image for line in lines], [255 - line.image for line in lines]:
        assert [recognize_line(model, image) for image in images] == ["ab", "77", "x.", "7b"]
    assert compute_character_accuracy(["total: 5.00", "cash"], ["TOTAL 5,00", "case"]) == (100 + 75) / 2
