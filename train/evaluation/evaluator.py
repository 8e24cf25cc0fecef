"""Running several methods on the same cases, and aggregating their scores."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched

import msgspec

from degradations import InputError, degrade
from degradations.common.console import create_progress_bar
from degradations.images.resizing import resize_image
from train.evaluation.calibration import Calibration, CalibrationAccumulator
from train.evaluation.cases import DEFAULT_SUBSET, Case, CaseData
from train.evaluation.methods import Method
from train.evaluation.ocr_engines import RECOGNITION_HEIGHT
from train.evaluation.pages import PageScorer, PageTable, split_into_lines
from train.evaluation.scoring import LineResults, LineScorer, ScoredLine
from train.evaluation.tables import LineScore, ScoreTable, aggregate_scores

BATCH_SIZE = 64
WORST_EXAMPLE_COUNT = 12  # shown for a single method
COMPARISON_EXAMPLE_COUNT = 8  # evenly spaced, shown for several methods
ROBUSTNESS_RECIPES = ("ncap-light", "ncap-light-jpeg", "ncap-severe", "ncap-severe-jpeg")


class Evaluation(msgspec.Struct, omit_defaults=True):
    """The outcome for one method, as report.json stores it."""

    protocol: list[str]
    tables: list[ScoreTable]
    calibration: Calibration | None
    lines: list[LineScore]
    pages: PageTable | None = None


class Evaluator:
    """Scores each of `methods` on the same lines with `scorer`."""

    def __init__(self, methods: Sequence[Method], scorer: LineScorer) -> None:
        self._methods = methods
        self._scorer = scorer

    def evaluate_cases(
        self, cases: Sequence[Case], data_description: str, robustness: bool
    ) -> tuple[dict[str, Evaluation], list[ScoredLine]]:
        """Restore and score `cases`.

        Args:
            cases: From `find_cases`.
            data_description: The first sentence of the protocol.
            robustness: Add a table for each of `ROBUSTNESS_RECIPES`.

        Returns:
            The evaluation of each method by its name, and example lines for the HTML report.

        Raises:
            InputError: No line can be scored.
        """
        accumulators = [CalibrationAccumulator(self._scorer.protocol.normalize_text) for _ in self._methods]
        page_scorer = PageScorer(self._methods)
        score_rows: list[list[LineScore]] = []  # by line, then by method
        examples: list[ScoredLine] = []
        example_stride = max(len(cases) // COMPARISON_EXAMPLE_COUNT, 1)
        for index, line in enumerate(self._score_cases(cases, "scoring", page_scorer)):
            score_rows.append(line.scores)
            if len(self._methods) == 1:
                examples = sorted([*examples, line], key=_get_quality_key)[:WORST_EXAMPLE_COUNT]
            elif index % example_stride == 0 and len(examples) < COMPARISON_EXAMPLE_COUNT:
                examples.append(line)
            if line.data.label is not None:
                for accumulator, result in zip(accumulators, line.results, strict=True):
                    accumulator.add_line(result.characters, line.data.label)
        if not score_rows:
            raise InputError(" ".join(["No line can be scored.", *self._scorer.describe_exclusions()]))

        groups: dict[str, list[list[LineScore]]] = {}
        for row in score_rows:
            groups.setdefault(row[0].subset, []).append(row)
        groups[DEFAULT_SUBSET] = score_rows
        if robustness:
            for recipe in ROBUSTNESS_RECIPES:
                degraded = [
                    case._replace(load=partial(_load_degraded, case, recipe, seed))
                    for seed, case in enumerate(cases)
                ]
                groups[recipe] = [line.scores for line in self._score_cases(degraded, recipe)]

        notes = [data_description, *self._scorer.describe_exclusions(), *self._describe_protocol(robustness)]
        evaluations = {}
        for index, method in enumerate(self._methods):
            evaluations[method.name] = Evaluation(
                protocol=notes,
                tables=[
                    aggregate_scores(name, [row[index] for row in rows]) for name, rows in groups.items()
                ],
                calibration=accumulators[index].compute_calibration(),
                lines=[row[index] for row in score_rows],
                pages=page_scorer.compute_table(index),
            )
        return evaluations, examples

    def _score_cases(
        self, cases: Sequence[Case], title: str, page_scorer: PageScorer | None = None
    ) -> Iterator[ScoredLine]:
        unit = self._scorer.protocol.unit
        with create_progress_bar(desc=title, total=len(cases), unit=unit, leave=False) as progress_bar:
            for batch in batched(cases, 1 if unit == "page" else BATCH_SIZE):
                lines = (
                    self._restore_page(batch[0], page_scorer)
                    if unit == "page"
                    else self._restore_lines(batch)
                )
                yield from self._scorer.score_lines(lines)
                progress_bar.update(len(batch))

    def _restore_page(self, case: Case, page_scorer: PageScorer | None) -> list[LineResults]:
        data = case.load()
        results = [method.restore_page(case, data.lr) for method in self._methods]
        if page_scorer:
            page_scorer.add_page(data, results)
        lines = split_into_lines(case, data, results)
        return [line for line in lines if self._scorer.check_line(line.name, line.data)]

    def _restore_lines(self, batch: Sequence[Case]) -> list[LineResults]:
        loaded = [(case, case.load()) for case in batch]
        loaded = [(case, data) for case, data in loaded if self._scorer.check_line(case.name, data)]
        cases = [case for case, _ in loaded]
        inputs = [data.lr for _, data in loaded]
        results_by_line = zip(*(method.restore_lines(cases, inputs) for method in self._methods), strict=True)
        return [
            LineResults(case.name, case.subset, data, results)
            for (case, data), results in zip(loaded, results_by_line, strict=True)
        ]

    def _describe_protocol(self, robustness: bool) -> Iterator[str]:
        protocol = self._scorer.protocol
        ocr_engine = self._scorer.ocr_engine
        for method in self._methods:
            if ocr_engine and method.related_ocr_engine == ocr_engine.family:
                yield (
                    f"The OCR engine is related to the model `{method.name}`, whose recognizer descends from "
                    f"{ocr_engine.title}'s. For an independent score, use --judge tesseract."
                )
        if protocol.limit:
            yield f"At most the first {protocol.limit} samples of each dataset are scored."
        if protocol.unit == "page":
            yield "Each page is restored whole, and its lines are then cropped along their annotations."
            yield "`Own transcription` is the character accuracy of a model's page text, in reading order."
        if protocol.unit == "word":
            yield "TextZoom's protocol: LR is resized to 64×16 and HR to 128×32."
            yield "Text is compared after lower-casing and dropping all but 0-9 and a-z."
        else:
            yield "Text is compared after NFKC, lower-casing and keeping letters, their marks and digits."
        yield "`input` is LR after bicubic upscaling."
        yield "PSNR, SSIM and LPIPS (VGG) are per line, on RGB, at HR's size, with no border cropped."
        if ocr_engine:
            yield (
                f"{ocr_engine.title} recognizes each line at height {RECOGNITION_HEIGHT}. "
                "Character accuracy is 1 − edit distance ÷ the longer length."
            )
        yield "A line improves or regresses by its character accuracy or, without one, by its PSNR."
        yield "Brackets are 95% bootstrap intervals over lines; those of a gain are paired."
        if robustness:
            yield "NCAP's degradations are applied at LR size: to downscaled HR if there is one, or to LR."


def _get_quality_key(line: ScoredLine) -> tuple[float, ...]:
    score = line.scores[0]
    return score.primary_gain, score.restored.get("character_accuracy", 0), score.restored.get("psnr", 0)


def _load_degraded(case: Case, recipe: str, seed: int) -> CaseData:
    data = case.load()
    source = data.lr if data.hr is None else resize_image(data.hr, *data.lr.shape[:2])
    return data._replace(lr=degrade(source, recipe, 1, seed))
