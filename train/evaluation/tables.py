"""Per-line scores, aggregated as means with confidence intervals."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

BOOTSTRAP_RESAMPLE_COUNT = 2000  # with more, an interval's ends move by a few hundredths of its width

Metrics = dict[str, float]  # by the keys of `COLUMNS`


class Column(NamedTuple):
    """The display format of a metric."""

    title: str
    decimals: int


COLUMNS = {
    "psnr": Column("PSNR dB", 2),
    "ssim": Column("SSIM", 3),
    "lpips": Column("LPIPS", 3),
    "character_accuracy": Column("Characters %", 1),
    "line_accuracy": Column("Lines %", 1),
    "transcription_accuracy": Column("Own transcription %", 1),
}


class LineScore(msgspec.Struct):
    """The metrics of one line's input and of one method's result."""

    name: str
    subset: str
    label: str | None
    transcriptions: dict[str, str] = msgspec.field(name="readings")  # of "input" and "restored", by OCR
    input: Metrics
    restored: Metrics

    def compute_gain(self, metric: str) -> float:
        """Return the result's value of `metric` minus the input's."""
        return self.restored[metric] - self.input[metric]

    @property
    def primary_gain(self) -> float:
        """The gain in character accuracy or, without one, in PSNR."""
        return self.compute_gain("character_accuracy" if "character_accuracy" in self.input else "psnr")


class Estimate(msgspec.Struct):
    """A mean and its 95% confidence interval, which a single value lacks."""

    mean: float
    low: float | None
    high: float | None

    def format_value(self, format_spec: str) -> str:
        """Return the mean and the interval, as in `+1.2 [+0.8, +1.6]` for the `format_spec` `+.1f`."""
        return f"{self.mean:{format_spec}}{self.format_interval(format_spec)}"

    def format_interval(self, format_spec: str) -> str:
        """Return the interval with a leading space, or "" if there is none."""
        return "" if self.low is None else f" [{self.low:{format_spec}}, {self.high:{format_spec}}]"


class ScoreTable(msgspec.Struct):
    """One method's means on a subset. `rows` has `input`, `restored` and `gain`, each by metric."""

    title: str
    line_count: int = msgspec.field(name="lines")
    improved_count: int = msgspec.field(name="helped")
    regressed_count: int = msgspec.field(name="harmed")
    rows: dict[str, dict[str, Estimate]]


class FormattedTable(NamedTuple):
    """A table of strings, with a header row."""

    caption: str
    cells: list[list[str]]

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.cells, strict=True)]
        rows = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in self.cells)
        return "\n".join([self.caption, *rows])


def format_comparison(tables: Mapping[str, ScoreTable]) -> FormattedTable:
    """Merge the `tables` of one subset, by method name: the input, each method, then each method's gain."""
    first = next(iter(tables.values()))
    caption = f"{first.title}: {first.line_count} lines"
    header = ["", *(COLUMNS[metric].title for metric in first.rows["input"])]
    input_row = ["input", *_format_row(first, "input")]
    if len(tables) == 1:
        rows = [[name, *_format_row(first, name)] for name in ("restored", "gain")]
        caption += f", {first.improved_count} improved, {first.regressed_count} regressed"
        return FormattedTable(caption, [header, input_row, *rows])

    rows = [[*header, "Improved", "Regressed"], [*input_row, "", ""]]
    for name, table in tables.items():
        counts = str(table.improved_count), str(table.regressed_count)
        rows.append([name, *_format_row(table, "restored"), *counts])
    for name, table in tables.items():
        rows.append([f"gain of {name}", *_format_row(table, "gain"), "", ""])
    return FormattedTable(caption, rows)


def aggregate_scores(title: str, scores: Sequence[LineScore]) -> ScoreTable:
    """Average one method's `scores`, of which there is at least one, into a table named `title`."""
    rows: dict[str, dict[str, Estimate]] = {"input": {}, "restored": {}, "gain": {}}
    for metric in COLUMNS:
        if metric not in scores[0].input:
            continue
        values = np.array(
            [(score.input[metric], score.restored[metric], score.compute_gain(metric)) for score in scores]
        )
        values = values[~np.isnan(values).any(1)]  # an image can be too small for a metric
        if len(values):
            for row, column in zip(rows.values(), values.T, strict=True):
                row[metric] = estimate_mean(column)
    return ScoreTable(
        title=title,
        line_count=len(scores),
        improved_count=sum(score.primary_gain > 0 for score in scores),
        regressed_count=sum(score.primary_gain < 0 for score in scores),
        rows=rows,
    )


def estimate_mean(values: np.ndarray) -> Estimate:
    """Return the mean of a non-empty 1-D array, with its 95% percentile bootstrap interval."""
    if len(values) < 2:
        return Estimate(float(values[0]), None, None)
    rng = np.random.default_rng(0)
    means = [rng.choice(values, len(values)).mean() for _ in range(BOOTSTRAP_RESAMPLE_COUNT)]
    low, high = np.percentile(means, [2.5, 97.5]).tolist()
    return Estimate(float(values.mean()), low, high)


def _format_row(table: ScoreTable, row_name: str) -> list[str]:
    sign = "+" if row_name == "gain" else ""
    return [
        estimate.format_value(f"{sign}.{COLUMNS[metric].decimals}f")
        for metric, estimate in table.rows[row_name].items()
    ]
