"""Running the SR network on lines, window by window."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from train.backends import GENERATOR, HALF_GENERATOR, RESTORE, Arrays, Backend
from train.decoding import Transcription
from train.guidance.conditioning import build_conditioning, estimate_spike_offset, pad_rows
from train.restoration.batches import run_in_batches
from train.restoration.windows import CharacterArrays, ModelOutput, Window, merge_windows, split_into_windows


class GenerationRequest(NamedTuple):
    """An LR line, and the characters to draw. With None, the model recognizes them itself, if it can."""

    lr: np.ndarray
    transcription: Transcription | None
    is_half: bool = False  # whether to use the half-resolution generator, whose images are half the size


class _WindowRequest(NamedTuple):
    window: Window
    transcription: Transcription | None  # the line's characters within the window, relative to its start
    anchors: np.ndarray | None  # their x on the line, in LR pixels
    is_half: bool = False


def generate_lines(
    backend: Backend, requests: Sequence[GenerationRequest], batch_size: int, with_prior: bool
) -> list[ModelOutput]:
    """Return the model's output for each of `requests`.

    Args:
        backend: The model. If it has a separate recognizer, every request needs a transcription.
        requests: The lines.
        batch_size: Windows per call of the backend.
        with_prior: Whether to return the structure prior, if the model has one.
    """
    windows = [split_into_windows(request.lr, backend.capabilities) for request in requests]
    window_requests = [
        _create_window_request(window, request)
        for request, line_windows in zip(requests, windows, strict=True)
        for window in line_windows
    ]
    outputs = run_in_batches(
        window_requests,
        lambda request: (request.window.lr.shape, request.transcription is None, request.is_half),
        lambda batch: _run_batch(backend, batch, with_prior),
        batch_size,
    )
    window_outputs = map(_to_model_output, window_requests, outputs)
    return [
        merge_windows(line_windows, list(islice(window_outputs, len(line_windows))), request.lr.shape[1])
        for request, line_windows in zip(requests, windows, strict=True)
    ]


def estimate_characters(backend: Backend, transcription: Transcription) -> CharacterArrays:
    """Return the characters of a separate recognizer's `transcription`, in their glyphs' nominal boxes."""
    classes = transcription.classes[:, 0]
    nominal_boxes = backend.glyph_table.get_nominal_boxes(backend.alphabet.decode(classes))
    centers = transcription.positions - estimate_spike_offset(nominal_boxes[:, 1])
    boxes = np.column_stack([centers, nominal_boxes]) * backend.capabilities.lr_height
    return _to_character_arrays(transcription, boxes[:, 0], transcription.probabilities[:, 0], boxes)


def _create_window_request(window: Window, request: GenerationRequest) -> _WindowRequest:
    if request.transcription is None:
        return _WindowRequest(window, None, None)
    height = len(request.lr)
    anchors = request.transcription.positions * height
    is_inside = (anchors >= window.start) & (anchors < window.end)
    transcription = Transcription._make(column[is_inside] for column in request.transcription)
    positions = transcription.positions - window.start / height
    return _WindowRequest(
        window, transcription._replace(positions=positions), anchors[is_inside], request.is_half
    )


def _run_batch(backend: Backend, batch: Sequence[_WindowRequest], with_prior: bool) -> Arrays:
    inputs = {"lr": np.stack([request.window.lr for request in batch])}
    transcriptions = [request.transcription for request in batch if request.transcription is not None]
    if backend.capabilities.has_separate_recognizer:
        conditioning = build_conditioning(transcriptions, backend.alphabet, backend.glyph_table)
        graph_name = HALF_GENERATOR if batch[0].is_half else GENERATOR
        outputs = backend.run(graph_name, inputs | conditioning._asdict(), with_prior)
        return outputs | {"confidence": outputs["verified_confidence"]}
    if transcriptions:
        inputs["mask"] = pad_rows([np.ones(len(each.positions), bool) for each in transcriptions])
        inputs["classes"] = pad_rows([each.classes[:, 0] for each in transcriptions])
        inputs["positions"] = pad_rows([each.positions for each in transcriptions]).astype(np.float32)
    return backend.run(RESTORE, inputs, with_prior)


def _to_model_output(request: _WindowRequest, outputs: Arrays) -> ModelOutput:
    window, transcription, anchors, _ = request
    characters = CharacterArrays.create_empty()
    if "boxes" in outputs:
        boxes = outputs["boxes"] * len(window.lr) + [window.start, 0, 0, 0]
        if transcription is not None and anchors is not None:
            count = len(anchors)
            characters = _to_character_arrays(
                transcription, anchors, outputs["confidence"][:count], boxes[:count]
            )
        else:
            mask = outputs["present"]
            characters = CharacterArrays(
                anchors=boxes[mask, 0],
                classes=outputs["classes"][mask],
                confidence=outputs["confidence"][mask],
                posterior=outputs["confidence"][mask],
                boxes=boxes[mask],
                follows_space=outputs["spaced"][mask],
            )
    return ModelOutput(outputs["sr"], characters, outputs.get("structure"))


def _to_character_arrays(
    transcription: Transcription, anchors: np.ndarray, confidence: np.ndarray, boxes: np.ndarray
) -> CharacterArrays:
    return CharacterArrays(
        anchors=anchors,
        classes=transcription.classes[:, 0],
        confidence=confidence,
        posterior=transcription.probabilities[:, 0],
        boxes=boxes,
        follows_space=transcription.follows_space,
    )
