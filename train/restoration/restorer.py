"""`Restorer`: restoring lines of any height and length."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import batched, chain, islice, repeat
from numbers import Integral

import numpy as np

from degradations.common.errors import InputError
from degradations.common.workers import map_with_prefetch
from train.backends import GENERATOR, open_backend
from train.common.defaults import MIN_CONFIDENCE
from train.restoration.checks import check_line, to_rgb
from train.restoration.gating import is_blank
from train.restoration.line_pipeline import LinePipeline, PreparedLine
from train.restoration.recognition import LineRecognizer, MapFunction, Recognition, rotate_line
from train.restoration.results import RestoredLine
from train.restoration.windows import resize_to_model_input

MAX_SCALE = 16
MAX_WORKERS = 256
BATCHES_PER_CHUNK = 8  # on a GPU, enough lines at once to fill batches of each width
MAX_CHUNK_PIXELS = 50_000_000  # of their results
MAX_CHARACTERS_PER_HEIGHT = 8


class Restorer:
    """A model that restores RGB or gray arrays. Results are RGB uint8, `scale` times the input's size.

    Several threads may use it at once.

    Args:
        model: A .safetensors file, which needs torch, or an .onnx file. Defaults to the bundled model.
        device: "cpu", "cuda" or "cuda:N". By default, a .safetensors model uses a GPU if there is one.
        scale: An integer from 1 to 16. Defaults to the model's; for a page, it follows the size of the text.
        min_confidence: In [0, 1). Words of lower confidence keep the bicubic upscale. 0 disables gating.
        batch_size: Windows per pass of a .safetensors model. Defaults to what suits the device.
        language: A BCP 47 tag that selects the head and the language model of a `guided` model. By default,
            both are detected.
        workers: The number of threads. Defaults to `OMP_NUM_THREADS`, or else to the number of CPUs.

    Raises:
        InputError: An argument is out of range, or `model` is missing, corrupt or lacks `language`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str | None = None,
        scale: int | None = None,
        min_confidence: float = MIN_CONFIDENCE,
        batch_size: int | None = None,
        language: str | None = None,
        workers: int | None = None,
    ) -> None:
        if not 0 <= min_confidence < 1:
            raise InputError(f"min_confidence must be at least 0 and below 1, got {min_confidence}.")
        _check_integer("scale", scale, MAX_SCALE)
        _check_integer("workers", workers, MAX_WORKERS)
        self.backend = backend = open_backend(model, device)
        self.metadata = backend.metadata
        self.capabilities = backend.capabilities
        self.device = backend.device
        self.chosen_scale = scale
        self.scale = scale or self.capabilities.scale
        self.min_confidence = min_confidence
        self.language = language
        self.workers = backend.worker_count = workers or backend.worker_count
        self.batch_size = batch_size if batch_size and backend.supports_batches else backend.batch_size
        self._model_name = "the bundled model" if model is None else os.fspath(model)
        self._recognizer = None
        if self.capabilities.has_separate_recognizer:
            self._recognizer = LineRecognizer(backend, self.batch_size, language)
        elif language is not None:
            raise InputError(
                f"`language` is not supported by {self._model_name} ({self.metadata.config.name}). "
                "Omit it or use the bundled model."
            )

    def restore(self, image: np.ndarray, text: str | None = None) -> RestoredLine:
        """Restore one line.

        Args:
            image: H×W gray or H×W×3 RGB, of uint8, uint16 or floats in 0–1.
            text: What the line says. It replaces the model's own transcription.

        Raises:
            InputError: As `prepare`.
        """
        (line,) = self.restore_all([image], [text])
        return line

    def restore_all(
        self, images: Iterable[np.ndarray], texts: Iterable[str | None] | None = None
    ) -> Iterator[RestoredLine]:
        """Yield `restore(image, text)` for each of `images` and `texts`, using all workers."""
        pairs = zip(images, repeat(None) if texts is None else texts, strict=texts is not None)
        return self.restore_prepared(self.prepare(image, text) for image, text in pairs)

    def prepare(
        self,
        image: np.ndarray,
        text: str | None = None,
        *,
        known_line: bool = False,
        scale: int | None = None,
    ) -> PreparedLine:
        """Validate a line, and resize it for the model.

        Args:
            image: As for `restore`.
            text: As for `restore`.
            known_line: Skips the check that `image` is not a page.
            scale: Replaces the restorer's.

        Raises:
            InputError: `image` is not an image, is a page or exceeds a limit; or `text` is too long or
                is not supported by the model.
        """
        image = to_rgb(image)
        scale = scale or self.scale
        check_line(image, scale, known_line)
        if text is not None:
            text = self._normalize_text(text, image)
        return PreparedLine(image, text, resize_to_model_input(image, self.capabilities), scale)

    def restore_prepared(
        self, lines: Iterable[PreparedLine], with_prior: bool = False
    ) -> Iterator[RestoredLine]:
        """Yield the result of each of the unrelated `lines`, consuming only a few ahead.

        Args:
            lines: Results of `prepare`.
            with_prior: Whether to fill `RestoredLine.prior`.
        """
        restore_chunk = partial(self._restore_unrelated_lines, self._create_pipeline(with_prior=with_prior))
        with self.backend.open_thread_pool() as pool:
            chunks = self._split_into_chunks(lines)
            first_chunks = list(islice(chunks, 1))
            if first_chunks and self.workers > 1:  # while another thread loads and runs the recognizer
                pool.submit(self.backend.load_graph, GENERATOR)
            results = map_with_prefetch(pool, restore_chunk, chain(first_chunks, chunks), 2 * self.workers)
            yield from chain.from_iterable(results)

    def restore_page_lines(self, lines: Sequence[PreparedLine]) -> list[RestoredLine]:
        """Restore the `lines` of one page, which share priors on orientation, script and language.

        A result that `is_upside_down` refers to its line rotated by 180 degrees.
        """
        with self.backend.open_thread_pool() as pool:
            recognitions = self._recognize_page(lines, pool.map)
            chunks = batched(lines, self.batch_size), batched(recognitions, self.batch_size)
            pipeline = self._create_pipeline(is_page=True)
            return list(chain.from_iterable(pool.map(pipeline.restore, *chunks)))

    def score_lines(self, lines: Sequence[PreparedLine]) -> list[float]:
        """Return how well each line is recognized, in 0–1, without running the generator."""
        recognizer = self._routing_recognizer
        images = [resize_to_model_input(line.image, recognizer.capabilities) for line in lines]
        with self.backend.open_thread_pool() as pool:
            recognitions = pool.map(lambda lr: recognizer.recognize_lines([lr], [None])[0], images)
            return [recognition.score for recognition in recognitions]

    @cached_property
    def _routing_recognizer(self) -> LineRecognizer:
        """The model's own recognizer if it has a router, and otherwise the bundled model's."""
        if self._recognizer and self._recognizer.has_router:
            return self._recognizer
        return LineRecognizer(open_backend(None, "cpu"), batch_size=1)

    def _create_pipeline(self, *, with_prior: bool = False, is_page: bool = False) -> LinePipeline:
        return LinePipeline(self.backend, self.batch_size, self.min_confidence, with_prior, is_page)

    def _normalize_text(self, text: str, image: np.ndarray) -> str:
        if not self.backend.supports_text:
            alternative = "its .safetensors file" if self.capabilities.supports_text else "the bundled model"
            raise InputError(
                f"`text` is not supported by {self._model_name} ({self.metadata.config.name}). "
                f"Omit it or use {alternative}."
            )
        # Pasted text brings invisible characters, each of which would take up space on the line.
        text = "".join(c for c in unicodedata.normalize("NFC", text) if unicodedata.category(c) != "Cf")
        character_count = len("".join(text.split()))
        max_count = int(MAX_CHARACTERS_PER_HEIGHT * max(image.shape[1] / len(image), 1))
        if character_count > max_count:
            raise InputError(
                f"`text` has {character_count} characters, too many for this line: at most {max_count} fit."
            )
        return text

    def _split_into_chunks(self, lines: Iterable[PreparedLine]) -> Iterator[list[PreparedLine]]:
        max_length = 1 if self.batch_size == 1 else BATCHES_PER_CHUNK * self.batch_size
        chunk = []
        pixel_count = 0
        for line in lines:
            chunk.append(line)
            pixel_count += line.image.size // 3 * line.scale**2
            if len(chunk) == max_length or pixel_count > MAX_CHUNK_PIXELS:
                yield chunk
                chunk = []
                pixel_count = 0
        if chunk:
            yield chunk

    def _restore_unrelated_lines(
        self, pipeline: LinePipeline, lines: Sequence[PreparedLine]
    ) -> list[RestoredLine]:
        with_ink = {index: line for index, line in enumerate(lines) if not is_blank(line.lr)}
        recognitions = [Recognition(None)] * len(with_ink)
        if self._recognizer:
            images = [line.lr for line in with_ink.values()]
            recognitions = self._recognizer.recognize_lines(images, [line.text for line in with_ink.values()])
        by_index = dict(zip(with_ink, recognitions, strict=True))
        results = pipeline.restore(lines, list(map(by_index.get, range(len(lines)))))
        return [
            _undo_rotation(result, line) if result.is_upside_down else result
            for result, line in zip(results, lines, strict=True)
        ]

    def _recognize_page(
        self, lines: Sequence[PreparedLine], map_function: MapFunction
    ) -> list[Recognition | None]:
        with_ink = {index: line for index, line in enumerate(lines) if not is_blank(line.lr)}
        router = self._routing_recognizer
        images = [resize_to_model_input(line.image, router.capabilities) for line in with_ink.values()]
        recognitions = router.recognize_page(images, map_function)
        if router is not self._recognizer:  # it only finds the orientation
            is_rotated = [recognition.is_upside_down for recognition in recognitions]
            recognitions = [Recognition(None)] * len(images)
            if self._recognizer:
                upright = [
                    rotate_line(lr) if rotated else lr for lr, rotated in zip(images, is_rotated, strict=True)
                ]
                recognitions = self._recognizer.recognize_page(upright, map_function)
            recognitions = [
                Recognition(each.transcription, rotated)
                for each, rotated in zip(recognitions, is_rotated, strict=True)
            ]
        return list(map(dict(zip(with_ink, recognitions, strict=True)).get, range(len(lines))))


def _check_integer(name: str, value: object, maximum: int) -> None:
    if value is not None and not (isinstance(value, Integral) and 1 <= int(value) <= maximum):
        raise InputError(f"{name} must be an integer from 1 to {maximum}, got {value!r}.")


def _undo_rotation(result: RestoredLine, line: PreparedLine) -> RestoredLine:
    """Return the result of a rotated line in the orientation of its input."""
    height, width = line.image.shape[:2]
    characters = []
    for character in result.characters:
        left, top, right, bottom = character.box
        characters.append(
            character._replace(box=(width - right, height - bottom, width - left, height - top))
        )
    prior = None if result.prior is None else rotate_line(result.prior)
    return result._replace(
        image=rotate_line(result.image), characters=characters, prior=prior, is_upside_down=False
    )
