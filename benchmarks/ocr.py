"""Train the same CRNN on English lines from `synthgen render` and from TRDG, and score it on real images.

python benchmarks/ocr.py DIRECTORY... [--trdg PYTHON] [--count 32000] [--steps 3500] [--seeds 2]

Each DIRECTORY holds line images, directly or in lr/, and their labels.tsv. Of its images sorted by name,
those at even indices are the validation half, for choosing settings, and the others are the test half.
"""

import argparse
import re
import string
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean

import cv2
import torch
from ocr_crnn import HEIGHT, Crnn, Line, recognize_line, train_crnn
from rapidfuzz.distance import Levenshtein

from corpora import match_labels, read_labels
from degradations.images import find_images, read_image
from synth.shards import ShardSet

# A length of 8 full-width characters is 16 Latin ones, which is `MAX_LABEL_LENGTH` in ocr_trdg.py.
RENDER_OPTIONS = "--height", HEIGHT, "--degrade", "capture", "--length", 1, 8
HALVES = {"test": slice(1, None, 2), "validation": slice(0, None, 2)}


def read_lines(directory: Path) -> list[Line]:
    """Return the labeled images of `directory`, sorted by name."""
    labels = match_labels(
        read_labels(directory / "labels.tsv"),
        find_images([directory / "lr"] if (directory / "lr").is_dir() else [directory]),
    )
    return [Line.from_rgb(read_image(path), label) for path, label in sorted(labels.items())]


def render_with_synthgen(output_directory: Path, line_count: int) -> list[Line]:
    alphabet = output_directory.with_name("ascii.txt")
    alphabet.write_text(string.digits + string.ascii_letters + string.punctuation)
    options = "--alphabet", alphabet, "--count", line_count, "--workers", 1, "--out", output_directory
    run_command(sys.executable, "-m", "synth.cli", "render", *RENDER_OPTIONS, *options)
    return [Line.from_rgb(sample.image, sample.label) for sample in ShardSet(output_directory)]


def render_with_trdg(python: str, output_directory: Path, line_count: int) -> list[Line]:
    labels_path = output_directory / "labels.txt"
    if not labels_path.exists():
        script = Path(__file__).with_name("ocr_trdg.py")
        run_command(python, script, output_directory, "--count", line_count)
    return [
        Line.from_rgb(read_image(output_directory / f"{index}.jpg"), label)
        for index, label in enumerate(labels_path.read_text("utf-8").splitlines())
    ]


def run_command(*arguments: object) -> None:
    subprocess.run(list(map(str, arguments)), check=True, stdout=subprocess.DEVNULL)


def load_or_train_model(path: Path, lines: list[Line], step_count: int, seed: int) -> Crnn:
    if path.exists():
        model = Crnn().eval()
        model.load_state_dict(torch.load(path, weights_only=True))
        return model
    start = time.process_time()
    model = train_crnn(lines, step_count, seed)
    torch.save(model.state_dict(), path)
    print(f"Trained {path} in {(time.process_time() - start) / 60:.1f} CPU minutes.", file=sys.stderr)
    return model


def compute_character_accuracy(predictions: list[str], labels: list[str]) -> float:
    """Return the mean over lines of 1 - normalized edit distance, on case-folded letters and digits, in %."""
    pairs = zip(predictions, labels, strict=True)
    return 100 * fmean(
        Levenshtein.normalized_similarity(*(re.sub("[^0-9a-z]", "", text.lower()) for text in pair))
        for pair in pairs
    )


def format_scores(models: list[Crnn], case_sets: list[list[Line]]) -> list[str]:
    """Return a cell for each of `case_sets` and one for their mean: the mean of `models`, then each one's."""
    columns = [
        [
            compute_character_accuracy(
                [recognize_line(model, case.image) for case in cases], [case.label for case in cases]
            )
            for model in models
        ]
        for cases in case_sets
    ]
    columns.append(list(map(fmean, zip(*columns, strict=True))))
    return [f"{fmean(scores):.1f} ({', '.join(f'{score:.1f}' for score in scores)})" for scores in columns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directories", nargs="+", type=Path, metavar="DIRECTORY")
    parser.add_argument("--trdg", metavar="PYTHON", help="the interpreter of an environment with TRDG")
    parser.add_argument("--count", type=int, default=32_000, help="training lines per generator")
    parser.add_argument("--steps", type=int, default=3500)
    parser.add_argument("--seeds", type=int, default=2, help="training runs per generator")
    parser.add_argument("--out", type=Path, default=Path("runs/ocr"), help="caches the lines and the models")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    case_sets = list(map(read_lines, arguments.directories))
    if min(map(len, case_sets)) < len(HALVES):
        parser.error("each DIRECTORY needs at least 2 labeled images")
    cache = arguments.out / f"{arguments.count}-lines"
    cache.mkdir(parents=True, exist_ok=True)

    training_sets = {"synthgen": render_with_synthgen(cache / "synthgen", arguments.count)}
    if arguments.trdg:
        training_sets["trdg"] = render_with_trdg(arguments.trdg, cache / "trdg", arguments.count)

    rows: dict[str, list[str]] = {half: [] for half in HALVES}
    for name, lines in training_sets.items():
        models = [
            load_or_train_model(cache / f"{name}-{arguments.steps}-{seed}.pt", lines, arguments.steps, seed)
            for seed in range(arguments.seeds)
        ]
        for half, selection in HALVES.items():
            cells = format_scores(models, [cases[selection] for cases in case_sets])
            rows[half].append(f"| {half} | {name} | {' | '.join(cells)} |")
    names = [directory.resolve().name for directory in arguments.directories]
    print(f"| Half | Training lines | {' | '.join(names)} | Mean |\n|---|---|{'--:|' * (len(names) + 1)}")
    print(*(row for half_rows in rows.values() for row in half_rows), sep="\n")


if __name__ == "__main__":
    main()
