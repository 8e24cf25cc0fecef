"""Scoring a model file on the bundled regression set, through `Restorer` with its default settings."""

import csv
import os
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from degradations import degrade
from degradations.images import read_image
from degradations.images.resizing import resize_image, resize_to_height
from train.common.metrics import compute_character_accuracy, compute_psnr
from train.models.alphabet import keep_letters_and_digits
from train.restoration import Restorer

DATA_DIRECTORY = Path(__file__).with_name("data")
LABELS_PATH = DATA_DIRECTORY / "labels.tsv"  # file name, group and text
RECIPE = "capture"  # the only training recipe that leaves the word models' small inputs legible
OVERALL = "all"

# Group name or `OVERALL` -> metric -> mean. The metrics are "psnr" in dB and "accuracy" in percent.
Scores = dict[str, dict[str, float]]


class RegressionLine(NamedTuple):
    """One line of the regression set."""

    hr: np.ndarray
    group: str
    text: str


def load_regression_set() -> list[RegressionLine]:
    """Return the bundled lines, as RGB uint8 images 128 pixels high."""
    with LABELS_PATH.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, csv.excel_tab))
    return [RegressionLine(read_image(DATA_DIRECTORY / name), group, text) for name, group, text in rows]


def score_model(model: str | os.PathLike[str] | None, device: str | None = None) -> Scores:
    """Degrade the regression set with fixed seeds, restore it, and return the mean metrics per group.

    Confidence gating is on, so a model that loses its confidence also loses PSNR. Character accuracy ignores
    spaces, and is present only for a model with a recognizer.

    Args:
        model: A model file, or None for the bundled model.
        device: As for `Restorer`.

    Raises:
        InputError: The model file is invalid.
    """
    restorer = Restorer(model, device=device)
    capabilities = restorer.capabilities
    scale = capabilities.scale
    lines = load_regression_set()
    targets = []
    for line in lines:
        lr_height, lr_width = resize_to_height(line.hr, capabilities.lr_height).shape[:2]
        targets.append(resize_image(line.hr, scale * lr_height, scale * lr_width))
    results = restorer.restore_all(
        degrade(target, RECIPE, scale, seed=index) for index, target in enumerate(targets)
    )
    # Word models recognize neither case nor punctuation.
    normalize = keep_letters_and_digits if capabilities.unit == "words" else _remove_whitespace
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for line, target, result in zip(lines, targets, results, strict=True):
        metrics = {"psnr": compute_psnr(result.image, target)}
        if capabilities.has_recognizer:
            metrics["accuracy"] = 100 * compute_character_accuracy(
                normalize(result.text), normalize(line.text)
            )
        for group in OVERALL, line.group:
            for name, value in metrics.items():
                values[group][name].append(value)
    return {
        group: {name: fmean(line_values) for name, line_values in group_values.items()}
        for group, group_values in values.items()
    }


def _remove_whitespace(text: str) -> str:
    return "".join(text.split())
