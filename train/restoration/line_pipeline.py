"""The steps from recognized lines to results: generation and confidence gating."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from degradations.images.resizing import is_grayscale, resize_image
from train.backends import Backend
from train.decoding import Transcription, calibrate_posteriors
from train.models.alphabet import remove_spaces
from train.models.scripts import is_full_width
from train.restoration import gating
from train.restoration.correction import align_text
from train.restoration.generation import GenerationRequest, estimate_characters, generate_lines
from train.restoration.recognition import Recognition, rotate_line
from train.restoration.results import Character, RestoredLine
from train.restoration.windows import CharacterArrays, ModelOutput, blend_images

FULL_WEIGHT = 0.998  # closer to 1 than a gray level shows
# A transcription whose mean confidence is below this fraction of `min_confidence` is mostly guesswork.
GUESSWORK_FRACTION = 0.6
MAX_HALF_INPUT_HEIGHT = 20  # pixels; the half-resolution generator sees 16, and a scan is never that sharp
NO_TRANSCRIPTION = Transcription(np.zeros(0), np.zeros((0, 1), int), np.zeros((0, 1)), np.zeros(0, bool))


class PreparedLine(NamedTuple):
    """A validated line, ready for the model."""

    image: np.ndarray
    text: str | None
    lr: np.ndarray
    scale: int

    def rotate(self) -> "PreparedLine":
        """Return the line rotated by 180 degrees."""
        return self._replace(image=rotate_line(self.image), lr=rotate_line(self.lr))

    def upscale(self) -> np.ndarray:
        """Return a new array with the bicubic upscale."""
        height, width = self.image.shape[:2]
        return cv2.resize(
            self.image, (width * self.scale, height * self.scale), interpolation=cv2.INTER_CUBIC
        )


class LinePipeline(NamedTuple):
    """Restores lines with the model of `backend`, and the settings of a `Restorer`."""

    backend: Backend
    batch_size: int
    min_confidence: float
    with_prior: bool
    is_page: bool  # a page has many lines, so it trades a little sharpness for speed

    def restore(
        self, lines: Sequence[PreparedLine], recognitions: Sequence[Recognition | None]
    ) -> list[RestoredLine]:
        """Return a result for each line, in the orientation of its recognition. None marks a blank line."""
        results: dict[int, RestoredLine] = {}
        pending: dict[int, tuple[PreparedLine, Transcription | None]] = {}
        line_weights = {}
        for index, (line, recognition) in enumerate(zip(lines, recognitions, strict=True)):
            if recognition is None:
                results[index] = RestoredLine(line.upscale(), [], 0)
                continue
            line = line.rotate() if recognition.is_upside_down else line
            line_weights[index] = (
                gating.compute_line_weight(line.image, line.lr) if self.min_confidence else 1
            )
            if result := self._skip_generator(line, recognition, line_weights[index]):
                results[index] = result
            else:
                pending[index] = line, recognition.transcription
        for (index, (line, _)), output in zip(
            pending.items(), self._generate(list(pending.values())), strict=True
        ):
            results[index] = self._apply_gating(line, output, line_weights[index])
        return [
            results[index]._replace(is_upside_down=recognition is not None and recognition.is_upside_down)
            for index, recognition in enumerate(recognitions)
        ]

    def _skip_generator(
        self, line: PreparedLine, recognition: Recognition, line_weight: float
    ) -> RestoredLine | None:
        """Return the result of an unrecognized or sharp line, or None if the line needs the generator."""
        if (
            not self.backend.capabilities.has_separate_recognizer
            or line.text is not None
            or not self.min_confidence
        ):
            return None
        transcription = recognition.transcription
        if transcription is None or recognition.mean_confidence < GUESSWORK_FRACTION * self.min_confidence:
            return RestoredLine(line.upscale(), [], 0, is_recognized=False)
        if line_weight == 0 and not self.with_prior:
            characters = self._list_characters(line, estimate_characters(self.backend, transcription))
            return RestoredLine(line.upscale(), characters, 0, was_sharp=True)
        return None

    def _generate(self, items: Sequence[tuple[PreparedLine, Transcription | None]]) -> list[ModelOutput]:
        """Run the model, and again on each line with a user's text, which the first boxes align."""
        default = NO_TRANSCRIPTION if self.backend.capabilities.has_separate_recognizer else None
        requests = [self._create_request(line, transcription or default) for line, transcription in items]
        outputs = generate_lines(self.backend, requests, self.batch_size, self.with_prior)
        corrections = {
            index: self._create_request(
                line, align_text(line.text, output.characters, self.backend, line.lr.shape[1])
            )
            for index, ((line, _), output) in enumerate(zip(items, outputs, strict=True))
            if line.text is not None
        }
        corrected = generate_lines(self.backend, list(corrections.values()), self.batch_size, self.with_prior)
        for index, output in zip(corrections, corrected, strict=True):
            outputs[index] = output
        return outputs

    def _create_request(self, line: PreparedLine, transcription: Transcription | None) -> GenerationRequest:
        """Choose the half-resolution generator if neither the input nor the result needs more detail."""
        capabilities = self.backend.capabilities
        is_half = (
            self.is_page
            and capabilities.has_half_generator
            and transcription is not None
            and len(line.image) <= MAX_HALF_INPUT_HEIGHT
            and len(line.image) * line.scale <= capabilities.lr_height * capabilities.scale // 2
            and not any(map(is_full_width, self.backend.alphabet.decode(transcription.classes[:, 0])))
        )
        return GenerationRequest(line.lr, transcription, is_half)

    def _apply_gating(self, line: PreparedLine, output: ModelOutput, line_weight: float) -> RestoredLine:
        size = np.multiply(line.image.shape[:2], line.scale).tolist()
        characters = output.characters
        if line.text is not None and self.backend.capabilities.has_separate_recognizer:
            # A user's text stands, whatever the verification head makes of the image.
            has_glyph = [
                self.backend.glyph_table.get_glyph(c) is not None for c in self._get_text(line, characters)
            ]
            characters = characters._replace(confidence=(characters.classes > 0) * np.array(has_glyph, float))
        weights = np.full((1, 1), line_weight, np.float32)
        if self.min_confidence and self.backend.capabilities.has_recognizer:
            text = self._get_text(line, characters)
            weights = weights * gating.compute_column_weights(text, characters, line.lr, self.min_confidence)
        image = output.image
        if is_grayscale(line.image):
            gray = resize_image(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), *size)
            image = cv2.cvtColor(gray, cv2.COLOR_GRAY2RGB)
        else:
            image = resize_image(image, *size)
            if self.min_confidence:
                weights = weights * gating.compute_color_weights(line.lr)
        if weights.min() < FULL_WEIGHT:
            image = blend_images(line.upscale(), image, weights)
        return RestoredLine(
            image=np.ascontiguousarray(image),
            characters=self._list_characters(line, characters),
            restored_share=float(weights.mean()),
            prior=None if output.prior is None else resize_image(output.prior, *size),
            was_sharp=line_weight < 0.5,
        )

    def _get_text(self, line: PreparedLine, characters: CharacterArrays) -> str:
        return (
            self.backend.alphabet.decode(characters.classes)
            if line.text is None
            else remove_spaces(line.text)[0]
        )

    def _list_characters(self, line: PreparedLine, characters: CharacterArrays) -> list[Character]:
        centers, sizes = np.hsplit(characters.boxes, 2)
        corners = np.hstack([centers - sizes / 2, centers + sizes / 2])
        corners = (corners / np.tile(line.lr.shape[1::-1], 2)).clip(0, 1) * np.tile(
            line.image.shape[1::-1], 2
        )
        confidence = characters.confidence
        # A model that learns to recognize here reports its own confidence, as its calibration is under study.
        if self.backend.capabilities.has_separate_recognizer:
            confidence = np.minimum(
                gating.cap_by_line_mean(confidence), calibrate_posteriors(characters.posterior)
            )
        follows_space = [False, *characters.follows_space.tolist()[1:]]
        boxes = map(tuple, corners.round(2).tolist())
        return list(
            map(Character, self._get_text(line, characters), boxes, confidence.tolist(), follows_space)
        )
