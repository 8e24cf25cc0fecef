"""The evaluated methods: models, and directories of results from other programs."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from degradations.common.errors import InputError
from degradations.images import read_image
from train.evaluation.cases import Case, index_images
from train.restoration import RestoredLine, RestoredPage, Restorer, restore_page

ASPECT_RATIO_TOLERANCE = 0.03


class Method(Protocol):
    """A source of restored images."""

    name: str
    has_recognizer: bool
    related_ocr_engine: str | None  # the engine from which its recognizer descends

    def restore_lines(self, cases: Sequence[Case], inputs: Sequence[np.ndarray]) -> Iterator[RestoredLine]:
        """Yield the result for each of `cases`, whose LR images are `inputs`."""

    def restore_page(self, case: Case, lr: np.ndarray) -> RestoredPage:
        """Return the result for the page `case`, whose LR image is `lr`."""


class ModelMethod:
    """Restores each case as `marconet restore` does."""

    def __init__(self, name: str, restorer: Restorer) -> None:
        self.name = name
        self.has_recognizer = restorer.capabilities.has_recognizer
        self.related_ocr_engine = restorer.capabilities.related_ocr_engine
        self._restorer = restorer

    def restore_lines(self, cases: Sequence[Case], inputs: Sequence[np.ndarray]) -> Iterator[RestoredLine]:
        return self._restorer.restore_prepared(self._restorer.prepare(lr, known_line=True) for lr in inputs)

    def restore_page(self, case: Case, lr: np.ndarray) -> RestoredPage:
        return restore_page(self._restorer, lr)


class DirectoryMethod:
    """Loads each case's result from the image of the same name in `directory`.

    Raises:
        InputError: One of `cases` has no image.
    """

    has_recognizer = False
    related_ocr_engine: str | None = None

    def __init__(self, name: str, directory: Path, cases: Sequence[Case]) -> None:
        self.name = name
        self._paths = index_images(directory)
        if missing := [case.name for case in cases if case.name not in self._paths]:
            raise InputError(
                f"--results {directory} lacks {len(missing)} of {len(cases)} images, such as {missing[0]}. "
                "Each input needs one."
            )

    def restore_lines(self, cases: Sequence[Case], inputs: Sequence[np.ndarray]) -> Iterator[RestoredLine]:
        for case, lr in zip(cases, inputs, strict=True):
            yield RestoredLine(self._load_result(case, lr), [], 1)

    def restore_page(self, case: Case, lr: np.ndarray) -> RestoredPage:
        return RestoredPage(self._load_result(case, lr), [])

    def _load_result(self, case: Case, lr: np.ndarray) -> np.ndarray:
        path = self._paths[case.name]
        image = read_image(path)
        tolerance = ASPECT_RATIO_TOLERANCE + 1 / len(lr) + 1 / lr.shape[1]  # a pixel of rounding per side
        if abs(np.log(image.shape[1] / len(image) * len(lr) / lr.shape[1])) > tolerance:
            raise InputError(
                f"{path} is {image.shape[1]}×{len(image)}, expected the aspect ratio of its input, "
                f"{lr.shape[1]}×{len(lr)}. Padding is never scored: crop it off."
            )
        return image


def make_method_names(paths: Sequence[Path | None]) -> list[str]:
    """Name each model or directory by the shortest unique suffix of its path. None is `bundled`."""
    components = [
        (path.parent if path.stem == "model" else path).resolve().parts if path else ("bundled",)
        for path in paths
    ]
    for depth in range(1, max(map(len, components)) + 1):
        names = ["/".join(parts[-depth:]) for parts in components]
        if len(set(names)) == len(paths):
            return names
    return [f"{number}: {path}" for number, path in enumerate(paths, 1)]
