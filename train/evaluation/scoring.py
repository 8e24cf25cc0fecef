"""The metrics of individual lines."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from degradations.common.errors import InputError
from degradations.images.resizing import resize_image
from train.common.metrics import compute_character_accuracy, compute_psnr, compute_ssim
from train.evaluation.cases import CaseData
from train.evaluation.ocr_engines import OcrEngine
from train.evaluation.protocol import EvaluationProtocol
from train.evaluation.tables import LineScore, Metrics
from train.models.alphabet import keep_letters_and_digits
from train.restoration import RestoredLine

MAX_LISTED_CHARACTERS = 40

PerceptualMetric = Callable[[Sequence[np.ndarray], np.ndarray], list[float]]


class LineResults(NamedTuple):
    """One line, with each method's result."""

    name: str
    subset: str
    data: CaseData
    results: Sequence[RestoredLine]


class ScoredLine(NamedTuple):
    """One line, with each method's result and score."""

    data: CaseData
    results: Sequence[RestoredLine]
    scores: list[LineScore]


class LineScorer:
    """Computes metrics, and records the lines whose labels cannot be scored.

    Args:
        protocol: Determines how texts are compared.
        ocr_engine: Recognizes inputs and results, or None for pixel metrics only.
        lpips: Maps images and their ground truth to distances, or None to omit LPIPS.
    """

    def __init__(
        self, protocol: EvaluationProtocol, ocr_engine: OcrEngine | None, lpips: PerceptualMetric | None
    ) -> None:
        self.protocol = protocol
        self.ocr_engine = ocr_engine
        self._lpips = lpips
        self._vocabulary = set(keep_letters_and_digits(" ".join(ocr_engine.characters if ocr_engine else "")))
        self._out_of_vocabulary_counts: Counter[str] = Counter()
        self._exclusion_reasons: dict[str, str] = {}  # by line name

    def check_line(self, name: str, data: CaseData) -> bool:
        """Return whether the line can be scored, and record the reason if not.

        Raises:
            InputError: There is neither an HR image nor an OCR engine.
        """
        if data.label is None or self.ocr_engine is None:
            if data.hr is None:
                raise InputError("--judge is none, but the data has no HR images to score. Omit --judge.")
            return True
        compared = self.protocol.normalize_text(data.label)
        out_of_vocabulary = [character for character in compared if character not in self._vocabulary]
        self._out_of_vocabulary_counts.update(out_of_vocabulary)
        if 2 * len(compared) <= len(keep_letters_and_digits(data.label)):
            advice = " Use --protocol lines for other scripts." if self.protocol.unit == "word" else ""
            self._exclusion_reasons[name] = f"with too few comparable characters in the label.{advice}"
        elif 2 * len(out_of_vocabulary) >= len(compared):
            self._exclusion_reasons[name] = "mostly outside the OCR engine's vocabulary."
        return name not in self._exclusion_reasons

    def score_lines(self, lines: Sequence[LineResults]) -> Iterator[ScoredLine]:
        """Score a batch of `lines` that passed `check_line`. Either all have labels or none has."""
        image_groups = [[line.data.lr, *(result.image for result in line.results)] for line in lines]
        texts = None
        if self.ocr_engine and lines and lines[0].data.label is not None:
            texts = iter(
                self.ocr_engine.recognize_lines([image for group in image_groups for image in group])
            )
        for line, images in zip(lines, image_groups, strict=True):
            input_metrics, *result_metrics = self._compute_image_metrics(images, line.data.hr)
            scores = [
                LineScore(line.name, line.subset, line.data.label, {}, input_metrics, metrics)
                for metrics in result_metrics
            ]
            if texts and line.data.label is not None:
                input_text = next(texts)
                input_metrics.update(self._compute_text_metrics(input_text, line.data.label))
                for score in scores:
                    result_text = next(texts)
                    score.transcriptions = {"input": input_text, "restored": result_text}
                    score.restored.update(self._compute_text_metrics(result_text, line.data.label))
            yield ScoredLine(line.data, line.results, scores)

    def describe_exclusions(self) -> Iterator[str]:
        """Yield a sentence for each reason to exclude lines, and one on out-of-vocabulary characters."""
        for reason, count in Counter(self._exclusion_reasons.values()).items():
            yield f"Excluded: {count:,} {'line' if count == 1 else 'lines'} {reason}"
        if self.ocr_engine and (counts := self._out_of_vocabulary_counts):
            listed = "".join(character for character, _ in counts.most_common(MAX_LISTED_CHARACTERS))
            yield (
                f"{self.ocr_engine.title} lacks {len(counts):,} of the labels' characters, which therefore "
                f"count as errors: {listed}. Choose another engine with --judge tesseract:LANGUAGES."
            )

    def _compute_image_metrics(self, images: Sequence[np.ndarray], hr: np.ndarray | None) -> list[Metrics]:
        rows = [compute_pixel_metrics(image, hr) for image in images]
        if self._lpips and hr is not None:
            distances = self._lpips([resize_image(image, *hr.shape[:2]) for image in images], hr)
            for row, distance in zip(rows, distances, strict=True):
                row["lpips"] = distance
        return rows

    def _compute_text_metrics(self, transcription: str, label: str) -> Metrics:
        normalize_text = self.protocol.normalize_text
        accuracy = compute_character_accuracy(normalize_text(transcription), normalize_text(label))
        return {"character_accuracy": 100 * accuracy, "line_accuracy": 100.0 if accuracy == 1 else 0.0}


def compute_pixel_metrics(image: np.ndarray, hr: np.ndarray | None) -> Metrics:
    """Return the PSNR and SSIM of `image` at the size of `hr`, or {} without `hr`. Both are RGB uint8."""
    if hr is None:
        return {}
    resized = resize_image(image, *hr.shape[:2])
    return {"psnr": compute_psnr(resized, hr), "ssim": compute_ssim(resized, hr)}
