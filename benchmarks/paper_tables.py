"""Tables 1 and 2 of the MARCONet paper: train every method for the same time, and score it on frozen pairs.

    python benchmarks/paper_tables.py --minutes 5 --out runs/tables     # small, for a CPU
    python benchmarks/paper_tables.py --minutes 600 --full --scales 2 4 --judge rapidocr --out runs/tables

Repeating the command resumes it.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from corpora import get_default_alphabet
from corpora.bundled.words import load_word_counts
from degradations import InputError
from train.evaluation.ocr_engines import create_ocr_engine
from train.evaluation.tables import COLUMNS, estimate_mean

RECIPES = Path(__file__).parent.parent / "recipes"
SMALL_ALPHABET_SIZE = 300  # the most frequent Chinese characters, besides the digits
METRICS = "psnr", "ssim", "lpips", "character_accuracy"
Scores = dict[str, np.ndarray]  # by metric, with a value per line


class Method(NamedTuple):
    preset: str
    ablation: str | None
    published: dict[int, tuple[float, float, float, float]]  # by scale: PSNR, SSIM, LPIPS, accuracy


def make_method(preset: str, ablation: str | None, *metrics: float) -> Method:
    return Method(preset, ablation, {2: metrics[:4], 4: metrics[4:]})


# The metrics are those of Li, Zuo and Loy (CVPR 2023), at ×2 and then at ×4.
MARCONET = {"MARCONet": make_method("paper", None, 28.32, 0.941, 0.033, 99.16, 24.04, 0.873, 0.096, 92.53)}
TABLES = {
    "Table 1: methods": {
        "SRCNN": make_method("srcnn", None, 23.34, 0.868, 0.095, 82.17, 19.56, 0.750, 0.218, 71.41),
        "ESRGAN": make_method("esrgan", None, 23.72, 0.891, 0.085, 83.25, 19.86, 0.778, 0.204, 72.12),
        "TSRN": make_method("tsrn-lines", None, 24.27, 0.893, 0.094, 85.82, 20.67, 0.782, 0.201, 76.94),
        "TBSRN": make_method("tbsrn", None, 25.62, 0.906, 0.074, 92.37, 21.07, 0.794, 0.186, 84.32),
        "TATT": make_method("tatt-lines", None, 25.84, 0.907, 0.073, 93.26, 21.49, 0.800, 0.185, 85.17),
        **MARCONET,
    },
    "Table 2: variants": {
        "U-Net": make_method("paper", "unet", 23.69, 0.890, 0.094, 82.63, 19.84, 0.777, 0.209, 71.96),
        "Larger U-Net": make_method(
            "paper", "larger-unet", 23.71, 0.891, 0.092, 82.74, 19.87, 0.778, 0.203, 72.16
        ),
        "CRNN": make_method("paper", "crnn", 28.00, 0.931, 0.034, 98.87, 23.98, 0.871, 0.101, 92.41),
        "pSp": make_method("paper", "psp", 28.04, 0.932, 0.035, 99.07, 23.99, 0.871, 0.099, 92.49),
        "Unconditional discriminator": make_method(
            "paper", "plain-critic", 28.29, 0.940, 0.034, 99.11, 23.94, 0.870, 0.098, 92.48
        ),
        "No StyleGAN": make_method(
            "paper", "without-stylegan", 25.86, 0.907, 0.074, 94.64, 21.57, 0.802, 0.182, 86.63
        ),
        "No codebook": make_method(
            "paper", "without-codebook", 25.53, 0.905, 0.041, 92.25, 21.39, 0.798, 0.128, 83.71
        ),
        "Only 32": make_method("paper", "only-32", 28.16, 0.937, 0.039, 98.86, 23.96, 0.870, 0.101, 92.16),
        "Only 64": make_method("paper", "only-64", 28.30, 0.940, 0.035, 99.10, 24.02, 0.872, 0.099, 92.33),
        **MARCONET,
    },
}
METHODS = {name: entry for table in TABLES.values() for name, entry in table.items()}


def run_module(module: str, *arguments: object) -> None:
    subprocess.run([sys.executable, "-m", module, *map(str, arguments)], check=True, stdout=sys.stderr)


def render_datasets(args: argparse.Namespace) -> None:
    """Render disjoint training and test splits in the paper's style."""
    options: list[object] = ["--preset", "paper"]
    if not args.full:
        words = "".join(load_word_counts("chinese"))
        known = set(get_default_alphabet())
        most_frequent = [c for c in dict.fromkeys(words) if c in known and not c.isascii()][
            :SMALL_ALPHABET_SIZE
        ]
        (args.out / "alphabet.txt").write_text("".join(most_frequent) + "0123456789", encoding="utf-8")
        options += ["--alphabet", args.out / "alphabet.txt", "--length", 3, 6]
    for split, count in (("train", 500 * args.pairs if args.full else 20 * args.pairs), ("test", args.pairs)):
        run_module(
            "synth.cli", "render", *options, "--split", split, "--count", count, "--out", args.out / split
        )


def train_method(name: str, scale: int, args: argparse.Namespace) -> Path:
    preset, ablation, _ = METHODS[name]
    directory = args.out / f"x{scale}" / name.lower().replace(" ", "-")
    shared_config = args.out / f"x{scale}.yaml"
    shared_config.write_text(
        yaml.safe_dump({"model": {"scale": scale}, "degradations": [{"recipe": "marconet"}]})
    )
    if not args.full and preset == "paper":
        preset = "tiny"  # it needs no teacher and no pre-training, for which minutes are too few
    files = [shared_config]
    if not args.full:
        files.append(RECIPES / "small" / f"{preset}.yaml")
    if ablation:
        files.append(RECIPES / "ablations" / f"{ablation}.yaml")
    options = ["--preset", preset, *(f"--config={file}" for file in files), "--minutes", args.minutes]
    run_module("train.cli.train", "--lmdb", args.out / "train", *options, "--out", directory)
    return directory / "model.safetensors"


def evaluate_methods(scale: int, args: argparse.Namespace) -> dict[str, Scores]:
    """Return the scores of bicubic upscaling and of each method, without confidence gating."""
    pairs = args.out / f"x{scale}" / "pairs"
    report = args.out / f"x{scale}" / "report"
    if not (pairs / "labels.tsv").exists():
        run_module(
            "train.cli.marconet", "evaluate", args.out / "test", "--scale", scale, "--save-inputs", pairs
        )
    models = [f"--model={train_method(name, scale, args)}" for name in args.methods]
    options = ["--min-confidence=0", f"--judge={args.judge}", "--lpips" if args.full else "--no-lpips"]
    run_module("train.cli.marconet", "evaluate", pairs, *models, *options, "--out", report, "--overwrite")
    metrics = json.loads((report / "report.json").read_bytes())
    evaluations = list(metrics["methods"].values()) if len(models) > 1 else [metrics]

    def group_by_metric(evaluation: dict, row: str) -> Scores:
        lines = [line[row] for line in evaluation["lines"]]
        return {metric: np.array([line[metric] for line in lines]) for metric in lines[0]}

    restored = {
        name: group_by_metric(evaluation, "restored")
        for name, evaluation in zip(args.methods, evaluations, strict=True)
    }
    return {"Bicubic": group_by_metric(evaluations[0], "input"), **restored}


def format_row(name: str, scores: Scores, reference: Scores, published: tuple[float, ...]) -> str:
    cells = [name]
    for metric in METRICS:
        decimals = COLUMNS[metric].decimals
        cells.append(f"{scores[metric].mean():.{decimals}f}" if metric in scores else "")
        if metric in scores and scores is not reference:
            cells[-1] += estimate_mean(scores[metric] - reference[metric]).format_interval(f"+.{decimals}f")
    return f"| {' | '.join([*cells, ' / '.join(map(str, published))])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, required=True, help="of training for each method and scale")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument(
        "--full", action="store_true", help="the presets' own sizes, all characters, and LPIPS"
    )
    parser.add_argument("--scales", type=int, nargs="+", choices=(2, 4), default=[4])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS), metavar="NAME")
    parser.add_argument("--pairs", type=int, default=1000, help="to test on")
    parser.add_argument("--judge", default="tesseract:chi_sim", help="as for `marconet evaluate`")
    args = parser.parse_args()
    try:
        create_ocr_engine(args.judge)  # before hours of training
    except InputError as error:
        parser.error(str(error))
    reference = "MARCONet" if "MARCONet" in args.methods else "Bicubic"
    args.out.mkdir(parents=True, exist_ok=True)
    render_datasets(args)
    for scale in args.scales:
        rows = evaluate_methods(scale, args)
        for title, table in TABLES.items():
            print(f"\n{title}, ×{scale}. Brackets are 95% intervals of the difference from {reference}.\n")
            print("| | PSNR dB | SSIM | LPIPS | Characters % | The paper's |\n|---|--:|--:|--:|--:|--:|")
            print(format_row("Bicubic", rows["Bicubic"], rows[reference], ()))
            for name in filter(rows.__contains__, table):
                print(format_row(name, rows[name], rows[reference], table[name].published[scale]))


if __name__ == "__main__":
    main()
