"""Scoring restored pages: as a whole, and line by line along their annotations."""

from collections.abc import Mapping, Sequence

import cv2
import msgspec
import numpy as np

from degradations.images.resizing import resize_image
from train.common.metrics import compute_character_accuracy
from train.evaluation.cases import Case, CaseData, LineAnnotation
from train.evaluation.methods import Method
from train.evaluation.scoring import LineResults, compute_pixel_metrics
from train.evaluation.tables import COLUMNS, Estimate, FormattedTable, Metrics, estimate_mean
from train.models.alphabet import keep_letters_and_digits
from train.restoration import RestoredLine, RestoredPage

# In line heights. OCR engines need a margin, and a larger one would include the adjacent lines.
HORIZONTAL_MARGIN = 0.2
VERTICAL_MARGIN = 0.05


class PageTable(msgspec.Struct):
    """One method's means over whole pages, by the keys of `COLUMNS`."""

    count: int
    input: dict[str, Estimate]
    restored: dict[str, Estimate]


class PageScorer:
    """Accumulates the whole-page metrics of the input and of each of `methods`."""

    def __init__(self, methods: Sequence[Method]) -> None:
        self._methods = methods
        self._input_rows: list[Metrics] = []
        self._result_rows: list[list[Metrics]] = [[] for _ in methods]

    def add_page(self, data: CaseData, results: Sequence[RestoredPage]) -> None:
        """Score the result of each method on the page `data`."""
        self._input_rows.append(compute_pixel_metrics(data.lr, data.hr))
        label = keep_letters_and_digits(" ".join(line.text for line in data.lines or ()))
        for rows, result, method in zip(self._result_rows, results, self._methods, strict=True):
            metrics = compute_pixel_metrics(result.image, data.hr)
            if method.has_recognizer:
                accuracy = compute_character_accuracy(keep_letters_and_digits(result.text), label)
                metrics["transcription_accuracy"] = 100 * accuracy
            rows.append(metrics)

    def compute_table(self, method_index: int) -> PageTable | None:
        """Return the means of one method, or None if no page was added."""
        if not self._input_rows:
            return None
        result_rows = self._result_rows[method_index]
        return PageTable(len(result_rows), _average_rows(self._input_rows), _average_rows(result_rows))


def format_page_comparison(tables: Mapping[str, PageTable]) -> FormattedTable | None:
    """Merge `tables`, by method name. Return None if they have no metric."""
    first = next(iter(tables.values()))
    metrics = [metric for metric in COLUMNS if any(metric in table.restored for table in tables.values())]
    if not metrics:
        return None
    rows = [["", *(COLUMNS[metric].title for metric in metrics)]]
    for name, means in [("input", first.input), *((name, table.restored) for name, table in tables.items())]:
        cells = [
            means[metric].format_value(f".{COLUMNS[metric].decimals}f") if metric in means else ""
            for metric in metrics
        ]
        if means:
            rows.append([name, *cells])
    return FormattedTable(f"whole pages: {first.count}", rows)


def split_into_lines(case: Case, data: CaseData, results: Sequence[RestoredPage]) -> list[LineResults]:
    """Crop every annotated line from the input, the ground truth and each of `results`.

    A result's line gets the predicted characters whose centers lie in its polygon.
    """
    images = [data.lr, *(result.image for result in results)]
    if data.hr is not None:  # one size, so that the crops are aligned exactly
        images = [resize_image(image, *data.hr.shape[:2]) for image in images]
    predictions = [[c for page_line in result.lines for c in page_line.line.characters] for result in results]
    centers = [
        np.reshape([c.box for c in characters], (-1, 2, 2)).mean(1).tolist() for characters in predictions
    ]

    def crop_annotation(image: np.ndarray, annotation: LineAnnotation) -> np.ndarray:
        return rectify_polygon(image, annotation.polygon * np.divide(image.shape, data.lr.shape)[1::-1])

    lines = []
    for number, annotation in enumerate(data.lines or (), 1):
        lr, *crops = (crop_annotation(image, annotation) for image in images)
        hr = None if data.hr is None else crop_annotation(data.hr, annotation)
        contour = annotation.polygon.astype(np.float32)
        line_results = []
        for crop, characters, points in zip(crops, predictions, centers, strict=True):
            inside = [
                character
                for character, point in zip(characters, points, strict=True)
                if cv2.pointPolygonTest(contour, point, measureDist=False) >= 0
            ]
            line_results.append(RestoredLine(crop, inside, 1))
        line_data = CaseData(lr, hr, annotation.text)
        lines.append(LineResults(f"{case.name}-{number:03d}", case.subset, line_data, line_results))
    return lines


def rectify_polygon(image: np.ndarray, polygon: np.ndarray) -> np.ndarray:
    """Resample a line, with margins, into a rectangle of the same scale.

    Args:
        image: H×W×3 uint8.
        polygon: 2N×2 in pixels: N points along the top edge from left to right, then N back along the bottom.

    Returns:
        The line. An axis-aligned one is copied without interpolation.
    """
    top, bottom = np.split(np.rint(polygon), 2)
    bottom = bottom[::-1]
    distances = np.r_[0, np.linalg.norm(np.diff((top + bottom) / 2, axis=0), axis=1).cumsum()]
    width = max(round(distances[-1]), 1)
    height = max(round(np.linalg.norm(bottom - top, axis=1).mean()), 1)
    margin_x = round(HORIZONTAL_MARGIN * height)
    margin_y = round(VERTICAL_MARGIN * height)

    positions = np.arange(-margin_x, width + margin_x) + 0.5
    segments = (np.searchsorted(distances, positions) - 1).clip(0, len(top) - 2)
    weights = ((positions - distances[segments]) / np.diff(distances)[segments].clip(1))[:, None]
    top, bottom = (edge[segments] * (1 - weights) + edge[segments + 1] * weights for edge in (top, bottom))
    fractions = ((np.arange(-margin_y, height + margin_y) + 0.5) / height)[:, None, None]
    grid = (top + fractions * (bottom - top) - 0.5).astype(np.float32)
    return cv2.remap(image, grid[..., 0], grid[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def _average_rows(rows: Sequence[Metrics]) -> dict[str, Estimate]:
    return {metric: estimate_mean(np.array([row[metric] for row in rows])) for metric in rows[0]}
