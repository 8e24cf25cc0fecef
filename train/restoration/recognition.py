"""Recognizing lines with a `guided` model: the trunk, the router's decisions, a head, and decoding."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched, chain, compress, islice
from typing import Any, NamedTuple

import cv2
import numpy as np

from degradations.images.resizing import resize_image
from train.backends import HEAD_PREFIX, TRUNK, Arrays, Backend
from train.decoding import (
    LanguageModel,
    Transcription,
    decode_greedy,
    decode_line,
    decode_page,
    load_language_model,
    resolve_separators,
    select_language_model,
)
from train.models.config import FLAT_LR_HEIGHT, GENERAL_HEAD, GuidedConfig
from train.models.scripts import classify_text
from train.restoration.batches import run_in_batches
from train.restoration.ctc_steps import Steps, merge_steps
from train.restoration.routing import (
    MAX_SHORT_ASPECT_RATIO,
    UPSIDE_DOWN_LOG_ODDS,
    RoutingPolicy,
    ScriptEvidence,
    accepts_flat_lines,
    estimate_upside_down_log_odds,
    find_language_head,
    select_head,
)
from train.restoration.windows import split_into_windows

PREVIEW_LINE_COUNT = 4  # the starts of this many long lines show a page's main script
ROUTER_SCORE_WEIGHT = 0.2  # breaks ties: the general head also reads sideways Chinese with full confidence

MapFunction = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class Recognition(NamedTuple):
    """The result for one line."""

    transcription: Transcription | None  # None if no head can recognize the line
    is_upside_down: bool = False  # then `transcription` refers to the line rotated by 180 degrees
    upright_probability: float = 1  # by the router, after that rotation; only `recognize_lines` sets it

    @property
    def mean_confidence(self) -> float:
        """The mean posterior of the characters, or 0 if there are none."""
        if self.transcription is None or not len(self.transcription.positions):
            return 0
        return float(self.transcription.probabilities[:, 0].mean())

    @property
    def score(self) -> float:
        """`mean_confidence`, lowered a little by the router's doubt."""
        return self.mean_confidence * (1 - ROUTER_SCORE_WEIGHT * (1 - self.upright_probability))


class _Request(NamedTuple):
    lr: np.ndarray
    candidates: dict[str, float] | None = None  # the heads to run, with posteriors; None asks the router
    prior: np.ndarray | None = None  # of the router's classes
    is_flat: bool = False


class _Prediction(NamedTuple):
    evidence: ScriptEvidence | None  # None without a router
    candidates: dict[str, float]
    steps_by_head: dict[str, Steps]  # for at least the candidates
    is_flat: bool


class LineRecognizer:
    """Recognizes LR lines, H×W×3 uint8 at the model's height. It is thread-safe.

    Args:
        backend: A `guided` model.
        batch_size: Windows per call of the backend.
        language: A BCP 47 tag that selects the head and the language model. None detects them.

    Raises:
        InputError: `language` is invalid, or the model has no head for its script.
    """

    def __init__(self, backend: Backend, batch_size: int, language: str | None = None) -> None:
        config = backend.metadata.config
        assert isinstance(config, GuidedConfig)
        self.capabilities = backend.capabilities
        self._backend = backend
        self._config = config
        self._batch_size = batch_size
        self._language = language
        self._head_name = None if language is None else find_language_head(config, language)
        self._policy = RoutingPolicy(config) if config.router_classes else None

    @property
    def has_router(self) -> bool:
        """Whether it detects scripts and orientation."""
        return self._policy is not None

    def recognize_lines(self, lines: Sequence[np.ndarray], texts: Sequence[str | None]) -> list[Recognition]:
        """Recognize unrelated `lines`. A line's text, if not None, selects its head and keeps it upright."""
        candidates = [None if text is None else {self._find_text_head(text): 1.0} for text in texts]
        predictions = self._predict(list(map(_Request, lines, candidates)))
        log_odds = [UPSIDE_DOWN_LOG_ODDS if text is None else -np.inf for text in texts]
        is_rotated = self._correct_orientation(lines, predictions, log_odds, map)
        transcriptions: list[Transcription | None] = [None] * len(lines)
        for index, _, steps in self._select_heads(predictions):
            decoded_line = decode_line(*steps, self._backend.alphabet, self._get_language_model([steps]))
            (transcriptions[index],) = resolve_separators([decoded_line], self._backend.alphabet)
        probabilities = [each.evidence.upright_probability if each.evidence else 1 for each in predictions]
        return list(map(Recognition, transcriptions, is_rotated, probabilities))

    def recognize_page(self, lines: Sequence[np.ndarray], map_function: MapFunction) -> list[Recognition]:
        """Recognize the `lines` of one page, which share priors on orientation, script and language.

        Args:
            lines: The LR lines.
            map_function: Like `map`; a thread pool's runs the network in parallel.
        """
        predictions = self._predict_all(self._plan_page(lines), map_function)
        log_odds = estimate_upside_down_log_odds([each.evidence for each in predictions if each.evidence])
        is_rotated = self._correct_orientation(lines, predictions, [log_odds] * len(lines), map_function)
        if self._head_name is None:
            upright = [
                rotate_line(lr) if rotated else lr for lr, rotated in zip(lines, is_rotated, strict=True)
            ]
            self._apply_page_prior(upright, predictions, map_function)
        steps_by_head: dict[str, dict[int, Steps]] = defaultdict(dict)
        for index, head_name, line_steps in self._select_heads(predictions):
            steps_by_head[head_name][index] = line_steps
        transcriptions: dict[int, Transcription] = {}
        for steps_by_index in steps_by_head.values():
            steps = list(steps_by_index.values())
            decoded = decode_page(steps, self._backend.alphabet, self._get_language_model(steps))
            transcriptions.update(zip(steps_by_index, decoded, strict=True))
        resolved = resolve_separators(list(transcriptions.values()), self._backend.alphabet)
        transcriptions = dict(zip(transcriptions, resolved, strict=True))
        return [Recognition(transcriptions.get(index), rotated) for index, rotated in enumerate(is_rotated)]

    def _plan_page(self, lines: Sequence[np.ndarray]) -> list[_Request]:
        """Preview the page's script, to spare its long lines the unlikely heads and the full height."""
        is_long = [lr.shape[1] > MAX_SHORT_ASPECT_RATIO * len(lr) for lr in lines]
        long_lines = list(compress(lines, is_long))
        if self._policy is None or len(long_lines) < 2 * PREVIEW_LINE_COUNT:
            return list(map(_Request, lines))
        samples = long_lines[:: math.ceil(len(long_lines) / PREVIEW_LINE_COUNT)]
        inputs = [(TRUNK, "lr", _flatten_line(lr[:, : MAX_SHORT_ASPECT_RATIO * len(lr)])) for lr in samples]
        preview = [
            self._policy.combine_windows(output["script_logits"][None], math.inf)
            for output in self._run_graphs(inputs)
        ]
        prior = self._policy.estimate_page_prior(preview)
        flat_count = sum(accepts_flat_lines(self._list_candidates(evidence, prior)) for evidence in preview)
        is_flat = 2 * flat_count > len(preview)
        return [_Request(lr, None, prior, is_flat and long) for lr, long in zip(lines, is_long, strict=True)]

    def _select_heads(self, predictions: Iterable[_Prediction]) -> Iterator[tuple[int, str, Steps]]:
        """Yield the index, the best head and its output, for each prediction that has a candidate."""
        for index, (_, candidates, steps_by_head, _) in enumerate(predictions):
            if candidates:
                head_name = select_head(candidates, steps_by_head, self._backend.alphabet)
                yield index, head_name, steps_by_head[head_name]

    def _find_text_head(self, text: str) -> str:
        return self._config.find_head(classify_text(text)) or GENERAL_HEAD

    def _get_language_model(self, lines: Iterable[Steps]) -> LanguageModel | None:
        if self._language is not None:
            return load_language_model(self._language)
        return select_language_model(decode_greedy(classes, self._backend.alphabet) for _, classes in lines)

    def _correct_orientation(
        self,
        lines: Sequence[np.ndarray],
        predictions: list[_Prediction],
        prior_log_odds: Sequence[float],
        map_function: MapFunction,
    ) -> list[bool]:
        """Replace the predictions of the lines that are upside down, and return which those are."""
        suspects = {
            index: prediction.evidence.upside_down_log_odds + prior_log_odds[index]
            for index, prediction in enumerate(predictions)
            if prediction.evidence and prediction.evidence.upside_down_log_odds + prior_log_odds[index] > 0
        }
        alternatives = self._predict_all(
            [_Request(rotate_line(lines[index])) for index in suspects], map_function
        )
        is_rotated = [False] * len(lines)
        for (index, log_odds), alternative in zip(suspects.items(), alternatives, strict=True):
            # An unknown script can look upside down in both orientations.
            if alternative.evidence and alternative.evidence.upside_down_log_odds < log_odds:
                predictions[index] = alternative
                is_rotated[index] = True
        return is_rotated

    def _apply_page_prior(
        self, lines: Sequence[np.ndarray], predictions: list[_Prediction], map_function: MapFunction
    ) -> None:
        """Replace the predictions of the lines whose head the page's other lines change."""
        if self._policy is None:
            return
        page = [prediction.evidence for prediction in predictions if prediction.evidence]
        prior = self._policy.estimate_page_prior(page)
        requests = {}
        for index, evidence in enumerate(page):
            candidates = self._policy.list_candidates(evidence, prior)
            prediction = predictions[index]
            needs_full_height = prediction.is_flat and not accepts_flat_lines(candidates)
            if candidates.keys() <= prediction.steps_by_head.keys() and not needs_full_height:
                predictions[index] = prediction._replace(candidates=candidates)
            else:
                requests[index] = _Request(lines[index], candidates, prior)
        for index, prediction in zip(
            requests, self._predict_all(list(requests.values()), map_function), strict=True
        ):
            predictions[index] = prediction

    def _predict_all(self, requests: Sequence[_Request], map_function: MapFunction) -> list[_Prediction]:
        return list(chain.from_iterable(map_function(self._predict, batched(requests, self._batch_size))))

    def _predict(self, requests: Sequence[_Request]) -> list[_Prediction]:
        """Run the trunk and then a head, so that no features outlive the call."""
        windows = [split_into_windows(request.lr, self.capabilities) for request in requests]
        inputs = [
            (TRUNK, "lr", _flatten_line(window.lr) if request.is_flat else window.lr)
            for request, line_windows in zip(requests, windows, strict=True)
            for window in line_windows
        ]
        trunk_outputs = iter(self._run_graphs(inputs))
        routes = []
        inputs = []
        for request, line_windows in zip(requests, windows, strict=True):
            outputs = list(islice(trunk_outputs, len(line_windows)))
            evidence = None
            if self._policy:
                logits = np.stack([each["script_logits"] for each in outputs])
                evidence = self._policy.combine_windows(logits, request.lr.shape[1] / len(request.lr))
            candidates = request.candidates or self._list_candidates(evidence, request.prior)
            routes.append((evidence, candidates))
            inputs += [
                (HEAD_PREFIX + name, "features", each["features"]) for name in candidates for each in outputs
            ]
        head_outputs = iter(self._run_graphs(inputs))
        predictions = []
        for (evidence, candidates), line_windows, request in zip(routes, windows, requests, strict=True):
            steps_by_head = {name: merge_steps(line_windows, head_outputs) for name in candidates}
            predictions.append(_Prediction(evidence, candidates, steps_by_head, request.is_flat))
        return predictions

    def _list_candidates(self, evidence: ScriptEvidence | None, prior: np.ndarray | None) -> dict[str, float]:
        if self._head_name is None and self._policy and evidence:
            return self._policy.list_candidates(evidence, prior)
        return {self._head_name or GENERAL_HEAD: 1}

    def _run_graphs(self, inputs: Sequence[tuple[str, str, np.ndarray]]) -> list[Arrays]:
        """Run each (graph name, input name, unbatched array)."""

        def run_batch(batch: list[tuple[str, str, np.ndarray]]) -> Arrays:
            graph_name, input_name, _ = batch[0]
            return self._backend.run(graph_name, {input_name: np.stack([array for _, _, array in batch])})

        return run_in_batches(inputs, lambda item: (item[0], item[2].shape), run_batch, self._batch_size)


def rotate_line(image: np.ndarray) -> np.ndarray:
    """Return `image` rotated by 180 degrees."""
    return cv2.flip(image, -1)


def _flatten_line(lr: np.ndarray) -> np.ndarray:
    return resize_image(lr, FLAT_LR_HEIGHT, lr.shape[1])
