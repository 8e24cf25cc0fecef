"""Comparing a fine-tuned model's regression scores with those of its initial model."""

from typing import NamedTuple

from train.regression.scoring import OVERALL, Scores


class _Metric(NamedTuple):
    title: str
    value_format: str
    overall_tolerance: float
    group_tolerance: float  # wider, because a group has a third of the lines


# One wrong character costs a line about 12 points, which is 0.25 points overall and 0.8 in its group.
_METRICS = {
    "psnr": _Metric("PSNR", "{:.2f} dB", overall_tolerance=0.1, group_tolerance=0.2),
    "accuracy": _Metric("character accuracy", "{:.1f}%", overall_tolerance=1, group_tolerance=3),
}


class Regression(NamedTuple):
    """A metric that fell by more than its tolerance."""

    group: str
    metric: str
    before: float
    after: float

    def __str__(self) -> str:
        return f"{_format_change(self.metric, self.before, self.after)} on {self.group} lines"


def find_regressions(before: Scores, after: Scores) -> list[Regression]:
    """Return each metric of each group that is lower in `after` than in `before`, beyond its tolerance."""
    regressions = []
    for group, metrics in before.items():
        for name, value in metrics.items():
            metric = _METRICS[name]
            tolerance = metric.overall_tolerance if group == OVERALL else metric.group_tolerance
            if after[group][name] < value - tolerance:
                regressions.append(Regression(group, name, before=value, after=after[group][name]))
    return regressions


def format_comparison(before: Scores, after: Scores) -> str:
    """Return the overall metrics of `before` and `after` as one line."""
    return ", ".join(
        _format_change(name, value, after[OVERALL][name]) for name, value in before[OVERALL].items()
    )


def _format_change(name: str, before: float, after: float) -> str:
    metric = _METRICS[name]
    return f"{metric.title} {metric.value_format.format(before)} -> {metric.value_format.format(after)}"
