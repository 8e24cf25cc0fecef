"""Time `synthgen render --layout page`, and check its labels against Tesseract and the text detector.

python benchmarks/render_pages.py speed [--count 60]
python benchmarks/render_pages.py labels [--count 5]

`labels` renders COUNT pages of bundled English text per row, and needs Tesseract.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
import yaml
from rapidfuzz.distance import Levenshtein
from render import measure_render

from degradations.images import encode_png
from synth.api import Page, PageRenderer, PageSet, load_settings, summarise
from synth.pages.templates import TEMPLATES
from synth.shards import Polygon
from train.layout import find_regions

ENGLISH = {"bundled": {"chinese": 0}}
CHINESE = {"bundled": {"english": 0}}
WARPED = {"perspective": {"chance": 1}, "curl": {"chance": 1}}


def select_template(template: str) -> dict[str, object]:
    return {"templates": {name: int(name == template) for name in TEMPLATES}}


def print_speed_table(count: int) -> None:
    article = select_template("article") | {"columns": [1, 1]}
    jobs = {
        "English articles in one column": {"text": ENGLISH, "page": article},
        "Chinese articles in one column": {"text": CHINESE, "page": article},
        "English articles, with perspective and curl": {"text": ENGLISH, "page": article | WARPED},
        "English articles, `--degrade scan`": {"text": ENGLISH, "page": article, "degrade": "scan"},
        "The default mix": {},
    }
    print("| Pages | Lines per page | MB per page | Pages per CPU second |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        config, out = Path(directory, "pages.yaml"), Path(directory, "set")
        for name, settings in jobs.items():
            config.write_text(yaml.safe_dump({"layout": "page", **settings}))
            duration = measure_render(out, count, "--config", config)
            summary = summarise(PageSet(out))
            sizes = f"{summary.lines / count:.0f} | {summary.bytes / count / 1e6:.1f}"
            print(f"| {name} | {sizes} | {count / duration.cpu:.1f} |", flush=True)


def contains_point(polygon: Polygon, point: tuple[float, float]) -> bool:
    return cv2.pointPolygonTest(np.array(polygon, np.float32), point, False) >= 0


def run_tesseract(page: Page) -> list[tuple[str, tuple[float, float]]]:
    """Return each word that Tesseract recognizes, with its center, in Tesseract's reading order."""
    command = ["tesseract", "-", "-", "--dpi", str(page.meta["dpi"]), "tsv"]
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    output = subprocess.run(
        command, input=encode_png(page.image), env=environment, capture_output=True, check=True
    )
    words = []
    for row in output.stdout.decode().splitlines()[1:]:
        *_, x, y, width, height, _, text = row.split("\t")
        if text.strip():
            words.append((text, (int(x) + int(width) / 2, int(y) + int(height) / 2)))
    return words


def score_page(page: Page) -> list[tuple[int, int]]:
    """Return (matches, total) for each column of the label table."""
    recognized = run_tesseract(page)
    words = [word for line in page.lines for word in line.words]
    matched_word_count = sum(
        any(text == word.text and contains_point(word.polygon, center) for text, center in recognized)
        for word in words
    )
    expected_text = "".join(page.text.split())
    error_count = Levenshtein.distance(expected_text, "".join(text for text, _ in recognized))
    regions = find_regions(page.image, thread_count=1)
    centerlines = [region.sample_edges(np.linspace(0.1, 0.9, 9) * region.width).mean(1) for region in regions]
    matches = np.array(
        [
            [any(contains_point(line.polygon, point) for point in points.tolist()) for points in centerlines]
            for line in page.lines
        ]
    )
    return [
        (matched_word_count, len(words)),
        (len(expected_text) - error_count, len(expected_text)),
        (matches.any(1).sum(), len(page.lines)),
        (matches.any(0).sum(), len(regions)),
    ]


def print_label_table(count: int) -> None:
    jobs = {f"`{template}`": select_template(template) for template in TEMPLATES}
    jobs["`article`, with perspective and curl"] = select_template("article") | WARPED
    print("| Pages | Words | Text in order | Lines detected | Detections labeled |\n|---|--:|--:|--:|--:|")
    for seed, (name, page_settings) in enumerate(jobs.items()):
        renderer = PageRenderer(load_settings(layout="page", text=ENGLISH, page=page_settings), seed)
        totals = np.sum([score_page(renderer.sample(index)) for index in range(count)], axis=0)
        print(f"| {name} | {' | '.join(f'{matched / total:.1%}' for matched, total in totals)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=("speed", "labels"))
    parser.add_argument("--count", type=int)
    arguments = parser.parse_args()
    if arguments.table == "speed":
        print_speed_table(arguments.count or 60)
    else:
        print_label_table(arguments.count or 5)


if __name__ == "__main__":
    main()
