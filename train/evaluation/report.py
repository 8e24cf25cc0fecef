"""An evaluation as terminal text, JSON and a self-contained HTML page."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import msgspec
import numpy as np

from degradations.images import encode_png
from degradations.images.resizing import resize_to_height
from train.evaluation.calibration import Calibration
from train.evaluation.evaluator import Evaluation
from train.evaluation.pages import format_page_comparison
from train.evaluation.scoring import ScoredLine
from train.evaluation.tables import FormattedTable, format_comparison

EXAMPLE_HEIGHT = 64
HIGH_CONFIDENCE = 0.9  # the lower edge of the last calibration bin


class EvaluationReport(NamedTuple):
    """The metrics of every method, and example lines."""

    title: str
    evaluations: Mapping[str, Evaluation]  # by method name
    examples: Sequence[ScoredLine]

    @property
    def protocol(self) -> list[str]:
        """The sentences that state how the metrics were computed."""
        return next(iter(self.evaluations.values())).protocol

    def format_tables(self) -> list[FormattedTable]:
        """Return a table for each subset, and one for whole pages, with all methods in each."""
        by_subset = zip(*(evaluation.tables for evaluation in self.evaluations.values()), strict=True)
        tables = [format_comparison(dict(zip(self.evaluations, row, strict=True))) for row in by_subset]
        pages = {name: evaluation.pages for name, evaluation in self.evaluations.items() if evaluation.pages}
        if pages and (page_table := format_page_comparison(pages)):
            tables.append(page_table)
        return tables

    def format_summary(self) -> str:
        """Return the tables, the calibration and the protocol as plain text."""
        paragraphs = list(map(str, self.format_tables()))
        for name, evaluation in self.evaluations.items():
            if evaluation.calibration:
                paragraphs.append(f"Recognizer of {name}: {_format_calibration(evaluation.calibration)}")
        return "\n\n".join([*paragraphs, "\n".join(self.protocol)])

    def to_json(self) -> bytes:
        """Encode the evaluation of a single method, or those of several under the key `methods`."""
        first, *others = self.evaluations.values()
        return msgspec.json.format(msgspec.json.encode({"methods": self.evaluations} if others else first))

    def to_html(self) -> bytes:
        """Render the page in UTF-8, with embedded images and escaped labels."""
        loader = jinja2.FileSystemLoader(Path(__file__).parent)
        environment = jinja2.Environment(loader=loader, autoescape=True)
        environment.filters["data_url"] = _encode_data_url
        return environment.get_template("report.html").render(report=self).encode(errors="replace")


def _format_calibration(calibration: Calibration) -> str:
    characters = calibration.characters
    text = f"{characters.accuracy:.1%} of {characters.count} characters correct"
    last_bin = characters.bins[-1]
    if last_bin.low >= HIGH_CONFIDENCE:
        text += (
            f", and {last_bin.accuracy:.1%} of the {last_bin.count} at confidence {HIGH_CONFIDENCE} or more"
        )
    return (
        f"{text}; {calibration.missed_characters} missed; "
        f"character ECE {characters.ece:.3f}, word ECE {calibration.words.ece:.3f}"
    )


def _encode_data_url(image: np.ndarray) -> str:
    png = encode_png(resize_to_height(image, EXAMPLE_HEIGHT))
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
