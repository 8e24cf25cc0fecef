"""The samples to score, from shards, pair datasets or image directories."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from corpora import match_labels, read_labels
from degradations import InputError, degrade, load_recipe
from degradations.common.outputs import stage_directory
from degradations.images import find_images, read_image, write_png
from synth.shards import PageSet, PairSet, ShardSet, is_page_set, is_pair_set
from train.common.word_crops import (
    ASPECT_SAMPLE_COUNT,
    check_word_aspect_ratio,
    crop_random_word,
    resize_bicubic,
)
from train.evaluation.protocol import EvaluationProtocol
from train.models.config import WORD_HR_SIZE, WORD_LR_SIZE

TEXTZOOM_SUBSETS = ("easy", "medium", "hard")
LABELS_FILE = "labels.tsv"
DEFAULT_SUBSET = "all"


class LineAnnotation(NamedTuple):
    """One line of a page."""

    text: str
    polygon: np.ndarray  # 2N×2 in LR pixels: the top edge from left to right, then the bottom edge back


class CaseData(NamedTuple):
    """An input and its available ground truth. Images are H×W×3 RGB uint8."""

    lr: np.ndarray
    hr: np.ndarray | None
    label: str | None
    lines: Sequence[LineAnnotation] | None = None  # a page has these instead of `label`


class Case(NamedTuple):
    """A sample that is loaded on demand."""

    name: str
    subset: str
    load: Callable[[], CaseData]


def find_cases(path: Path, protocol: EvaluationProtocol, encoding: str | None) -> tuple[list[Case], str]:
    """List the cases of a dataset.

    Args:
        path: Shards of lines or pages, pairs, or a directory of TextZoom's subsets or of images.
        protocol: Determines the LR of shards, the limit and the excluded training samples.
        encoding: Of `labels.tsv`, or None to detect it.

    Returns:
        At least one case, and a sentence that describes their source.

    Raises:
        InputError: The dataset is invalid, or a model was trained on all of it.
    """
    if not path.is_dir():
        raise InputError(f"{path} is not a directory. Expected shards, pairs or a directory of line images.")
    degradation_note = f"LR is HR degraded by `{protocol.recipe}` at ×{protocol.scale}, seeded by its index."
    exclusion_note = " No sample that a model was trained on is scored." if protocol.models else ""
    if subsets := [name for name in TEXTZOOM_SUBSETS if is_pair_set(path / name)]:
        cases = [case for name in subsets for case in _iter_pair_cases(path / name, name, protocol)]
        description = f"The stored pairs of {', '.join(subsets)}.{exclusion_note}"
    elif is_pair_set(path):
        cases = list(_iter_pair_cases(path, DEFAULT_SUBSET, protocol))
        description = f"The stored pairs.{exclusion_note}"
    elif is_page_set(path):
        pages = PageSet(path)
        cases = list(_iter_page_cases(pages, protocol))
        description = f"The stored pages, degraded by `{pages.damage}`." if pages.damage else degradation_note
        if pages.ground_truth_rejection_reason:
            description += f" Only text is scored: {path} {pages.ground_truth_rejection_reason}"
    elif (path / "manifest.json").exists():
        cases = list(_iter_shard_cases(ShardSet(path), protocol))
        description = degradation_note + exclusion_note
    else:
        cases = _list_directory_cases(path, encoding)[: protocol.limit]
        description = "The directory's images."
    if not cases:
        raise InputError(f"A model was trained on every sample of {path}. Render others with another --seed.")
    cases = [case._replace(load=partial(_load_and_check, case)) for case in cases]
    if protocol.unit == "word":
        check_word_aspect_ratio(path, [case.load().lr for case in cases[:ASPECT_SAMPLE_COUNT]])
        cases = [case._replace(load=partial(_load_at_textzoom_size, case)) for case in cases]
    return cases, description


def save_cases(cases: Sequence[Case], output_directory: Path) -> None:
    """Write `cases` as `lr/`, `hr/` and `labels.tsv` in `output_directory`, which must be new or empty."""
    with stage_directory(output_directory) as staging_directory:
        rows = []
        for case in cases:
            data = case.load()
            write_png(staging_directory / "lr" / f"{case.name}.png", data.lr)
            if data.hr is not None:
                write_png(staging_directory / "hr" / f"{case.name}.png", data.hr)
            if data.label is not None:
                rows.append(f"{case.name}\t{data.label}\n")
        if rows:
            (staging_directory / LABELS_FILE).write_text("".join(rows), encoding="utf-8")


def index_images(directory: Path) -> dict[str, Path]:
    """Map each image's relative path without its suffix, which matches LR, HR and results, to the file.

    Raises:
        InputError: Two images differ only in their suffix.
    """
    paths: dict[str, Path] = {}
    for path in find_images([directory]):
        name = path.relative_to(directory).with_suffix("").as_posix()
        if paths.setdefault(name, path) != path:
            raise InputError(f"{paths[name]} and {path} both have the name {name}. Rename one.")
    return paths


def _select_indices(dataset: ShardSet | PairSet, protocol: EvaluationProtocol) -> list[int]:
    is_unseen = np.ones(len(dataset), bool)
    if protocol.models:
        # A model file records one of these two kinds of hash, depending on the release that trained it.
        for hashes in dataset.identities(), dataset.content_hashes():
            for model in protocol.models:
                is_unseen &= ~model.was_trained_on(dataset.fingerprint, hashes)
    return np.flatnonzero(is_unseen)[: protocol.limit].tolist()


def _iter_pair_cases(path: Path, subset: str, protocol: EvaluationProtocol) -> Iterator[Case]:
    pairs = PairSet(path)
    prefix = "" if subset == DEFAULT_SUBSET else f"{subset}-"

    def load_pair(index: int) -> CaseData:
        lr, hr, label = pairs[index]
        return CaseData(lr, hr, label if pairs.characters else None)

    for index in _select_indices(pairs, protocol):
        yield Case(f"{prefix}{index + 1:09d}", subset, partial(load_pair, index))


def _iter_shard_cases(shards: ShardSet, protocol: EvaluationProtocol) -> Iterator[Case]:
    if shards.damage:
        raise InputError(f"{shards.path} {shards.unfit_for_sr}")
    recipe = load_recipe(protocol.recipe)
    scale = protocol.scale

    def load_sample(index: int) -> CaseData:
        sample = shards[index]
        if protocol.unit == "word":
            hr, label = crop_random_word(sample, np.random.default_rng(index))
        else:
            hr, label = sample.image, sample.label
        lr = degrade(hr, recipe, scale, seed=index)
        return CaseData(lr, hr[: len(lr) * scale, : lr.shape[1] * scale], label)

    for index in _select_indices(shards, protocol):
        yield Case(f"{index + 1:09d}", DEFAULT_SUBSET, partial(load_sample, index))


def _iter_page_cases(pages: PageSet, protocol: EvaluationProtocol) -> Iterator[Case]:
    recipe = load_recipe(protocol.recipe)
    scale = 1 if pages.damage else protocol.scale

    def load_page(index: int) -> CaseData:
        page = pages[index]
        lr = page.image if pages.damage else degrade(page.image, recipe, scale, seed=index)
        hr = page.image[: len(lr) * scale, : lr.shape[1] * scale]
        lines = [LineAnnotation(line.text, np.array(line.polygon) / scale) for line in page.lines]
        return CaseData(lr, None if pages.ground_truth_rejection_reason else hr, None, lines)

    for index in range(len(pages))[: protocol.limit]:
        yield Case(f"{index + 1:09d}", DEFAULT_SUBSET, partial(load_page, index))


def _list_directory_cases(directory: Path, encoding: str | None) -> list[Case]:
    labels_path = directory / LABELS_FILE
    has_labels = labels_path.exists()
    has_lr = (directory / "lr").is_dir()
    has_hr = has_lr and (directory / "hr").is_dir()
    if not (has_hr or has_labels):
        raise InputError(f"{directory} has no ground truth. Expected {LABELS_FILE}, or lr/ and hr/.")
    lr_paths = index_images(directory / "lr" if has_lr else directory)
    hr_paths = index_images(directory / "hr") if has_hr else {}
    labels = match_labels(read_labels(labels_path, encoding), list(lr_paths.values())) if has_labels else {}
    for name, path in lr_paths.items():
        if has_hr and name not in hr_paths:
            raise InputError(
                f"{path} has no counterpart in {directory / 'hr'}. Add one, or remove the image."
            )
        if has_labels and path not in labels:
            raise InputError(f"{path} has no row in {labels_path}. Add one, or remove the image.")

    def load_images(name: str) -> CaseData:
        hr = read_image(hr_paths[name]) if has_hr else None
        return CaseData(read_image(lr_paths[name]), hr, labels.get(lr_paths[name]))

    return [Case(name, DEFAULT_SUBSET, partial(load_images, name)) for name in lr_paths]


def _load_and_check(case: Case) -> CaseData:
    data = case.load()
    if data.hr is not None and data.hr.size < data.lr.size:
        raise InputError(
            f"The ground truth of {case.name} is {data.hr.shape[1]}×{len(data.hr)}, smaller than its input, "
            f"{data.lr.shape[1]}×{len(data.lr)}. Check whether lr and hr are swapped."
        )
    return data


def _load_at_textzoom_size(case: Case) -> CaseData:
    data = case.load()
    hr = None if data.hr is None else resize_bicubic(data.hr, WORD_HR_SIZE)
    return CaseData(resize_bicubic(data.lr, WORD_LR_SIZE), hr, data.label)
