"""What `marconet evaluate` does, for Python callers."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from degradations.common.errors import InputError
from degradations.common.outputs import reserve_outputs
from synth.shards import is_page_set
from train.common.defaults import MIN_CONFIDENCE
from train.evaluation.cases import find_cases, save_cases
from train.evaluation.evaluator import Evaluator
from train.evaluation.methods import DirectoryMethod, Method, ModelMethod, make_method_names
from train.evaluation.ocr_engines import create_ocr_engine
from train.evaluation.protocol import select_protocol
from train.evaluation.report import EvaluationReport
from train.evaluation.scoring import LineScorer, PerceptualMetric
from train.restoration import Restorer

HTML_REPORT_NAME = "report.html"
JSON_REPORT_NAME = "report.json"
LPIPS_MODULES = ("torch", "torchvision", "safetensors", "huggingface_hub", "psutil")

AnyPath = str | os.PathLike[str]


def evaluate_methods(
    data: AnyPath,
    output_directory: AnyPath | None = None,
    *,
    models: Sequence[AnyPath | None] = (),
    results: Sequence[AnyPath] = (),
    ocr_engine: str = "rapidocr",
    protocol: str | None = None,
    recipe: str | None = None,
    scale: int | None = None,
    limit: int | None = None,
    robustness: bool = False,
    lpips: bool | None = None,
    vgg_weights: AnyPath | None = None,
    min_confidence: float = MIN_CONFIDENCE,
    device: str | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
) -> EvaluationReport:
    """Score models and directories of results on the same data, beside the unprocessed input.

    Args:
        data: Shards of lines or pages, pairs, or a directory with `labels.tsv`, or with `lr/` and `hr/`.
        output_directory: Receives report.html and report.json. With None, nothing is written.
        models: .safetensors or .onnx files. None is the bundled model, the default without `results`.
        results: Directories with another method's image for each input.
        ocr_engine: `rapidocr`, `tesseract`, `tesseract:LANGUAGES` or `none`.
        protocol: `lines` or `textzoom`. By default, `textzoom` for word models.
        recipe: The degradation that generates LR from shards. By default `marconet`; for words,
            `capture`; for pages, `scan`.
        scale: The ratio of HR to LR size for shards. By default the models', or 4; for pages, 2.
        limit: The maximum number of samples per dataset.
        robustness: Add a table for each of NCAP's degradations. Not with `results`.
        lpips: Whether to compute LPIPS. By default, if the `train` extra is installed.
        vgg_weights: VGG-16 as safetensors for LPIPS. By default it is downloaded.
        min_confidence: As for `Restorer`, from 0 to below 1.
        device: `cpu`, `cuda` or `cuda:N`.
        encoding: Of `labels.tsv`. By default it is detected.
        overwrite: Also replace files that are not earlier reports on the same data and methods.

    Returns:
        The metrics by method, which can also be formatted as text, JSON and HTML.

    Raises:
        InputError: An argument or a file is invalid, or no line can be scored.
    """
    if results and robustness:
        raise InputError("--robustness cannot be combined with --results, whose images are already restored.")
    data_path = Path(data)
    model_paths = [None if model is None else Path(model) for model in models]
    if not (models or results):
        model_paths = [None]
    result_directories = list(map(Path, results))
    restorers = [Restorer(path, device=device, min_confidence=min_confidence) for path in model_paths]
    metadata = [restorer.metadata for restorer in restorers]
    settings = select_protocol(metadata, protocol, recipe, scale, limit, is_page_set(data))
    cases, data_description = find_cases(data_path, settings, encoding)

    outputs = []
    if output_directory is not None:
        source = "\n".join(
            str(path and path.resolve()) for path in (data_path, *model_paths, *result_directories)
        )
        planned = {Path(output_directory, name): source for name in (JSON_REPORT_NAME, HTML_REPORT_NAME)}
        outputs = list(reserve_outputs(planned, overwrite=overwrite).values())

    names = make_method_names([*model_paths, *result_directories])
    methods: list[Method] = list(map(ModelMethod, names, restorers))
    for name, directory in zip(names[len(restorers) :], result_directories, strict=True):
        methods.append(DirectoryMethod(name, directory, cases))
    first_case = cases[0].load()
    has_labels = first_case.label is not None or first_case.lines is not None
    scorer = LineScorer(
        settings,
        ocr_engine=create_ocr_engine(ocr_engine) if has_labels else None,
        lpips=None if first_case.hr is None else _create_lpips(lpips, vgg_weights, device),
    )
    evaluations, examples = Evaluator(methods, scorer).evaluate_cases(cases, data_description, robustness)
    report = EvaluationReport(f"{', '.join(names)} on {data_path}", evaluations, examples)
    if outputs:
        json_output, html_output = outputs
        json_output.write(report.to_json())
        html_output.write(report.to_html())
    return report


def export_cases(
    data: AnyPath,
    output_directory: AnyPath,
    *,
    models: Sequence[AnyPath | None] = (),
    protocol: str | None = None,
    recipe: str | None = None,
    scale: int | None = None,
    limit: int | None = None,
    encoding: str | None = None,
) -> int:
    """Write the cases that `evaluate_methods` scores with the same arguments, for another method to restore.

    `output_directory` must be new or empty, and receives `lr/`, `hr/` and `labels.tsv`.

    Returns:
        The number of cases.

    Raises:
        InputError: An argument or a file is invalid.
    """
    metadata = [Restorer(model, device="cpu").metadata for model in models]
    settings = select_protocol(metadata, protocol, recipe, scale, limit, is_page_set(data))
    cases, _ = find_cases(Path(data), settings, encoding)
    save_cases(cases, Path(output_directory))
    return len(cases)


def _create_lpips(
    is_enabled: bool | None, vgg_weights: AnyPath | None, device: str | None
) -> PerceptualMetric | None:
    if is_enabled is None:
        is_enabled = bool(vgg_weights) or all(map(find_spec, LPIPS_MODULES))
    if not is_enabled:
        return None
    from train.evaluation.lpips import Lpips  # imports torch

    return Lpips(Path(vgg_weights) if vgg_weights else None, device)
