"""The generator's input besides the image: the glyphs and positions of a batch of transcriptions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from train.decoding import Transcription
from train.guidance.glyphs import FIELD_SIZE, STYLES, UNKNOWN_BOX, GlyphTable
from train.models.alphabet import UNKNOWN, Alphabet

MIN_CANDIDATE_PROBABILITY = 0.04  # a less probable candidate would not show in the mixed glyph


class GlyphConditioning[Array](NamedTuple):
    """Float32 arrays of lines × characters. The field names are those of the ONNX inputs."""

    mask: Array  # 1 for a character, 0 for padding
    positions: Array  # as in `Transcription`
    glyphs: Array  # the candidates' distance fields, mixed by probability: × styles × `FIELD_SIZE`²
    nominal_boxes: Array  # × 3, as in `ReferenceGlyph`
    confidence: Array  # the first candidate's probability; 0 where it has no glyph


def build_conditioning(
    transcriptions: Sequence[Transcription], alphabet: Alphabet, glyph_table: GlyphTable
) -> GlyphConditioning[np.ndarray]:
    """Look up the glyphs of `transcriptions`, whose classes are those of `alphabet`.

    Rows are padded to the longest transcription, and to at least one character.
    """
    positions = pad_rows([transcription.positions for transcription in transcriptions]).astype(np.float32)
    mask = np.zeros_like(positions)
    confidence = np.zeros_like(positions)
    glyphs = np.zeros((*positions.shape, len(STYLES), FIELD_SIZE, FIELD_SIZE), np.float32)
    nominal_boxes = np.full((*positions.shape, 3), UNKNOWN_BOX, np.float32)
    for row, transcription in enumerate(transcriptions):
        mask[row, : len(transcription.positions)] = 1
        characters = zip(transcription.classes.tolist(), transcription.probabilities.tolist(), strict=True)
        for index, (classes, probabilities) in enumerate(characters):
            if probabilities[0] < MIN_CANDIDATE_PROBABILITY:
                continue
            candidates = [
                (
                    None if class_index == UNKNOWN else glyph_table.get_glyph(alphabet.decode([class_index])),
                    weight,
                )
                for class_index, weight in zip(classes, probabilities, strict=True)
                if weight >= MIN_CANDIDATE_PROBABILITY
            ]
            if (first_glyph := candidates[0][0]) is None:
                continue
            nominal_boxes[row, index] = first_glyph.nominal_box
            confidence[row, index] = probabilities[0]
            weighted_fields = [(glyph.fields, weight) for glyph, weight in candidates if glyph is not None]
            total = 255 * sum(weight for _, weight in weighted_fields)
            for fields, weight in weighted_fields:
                glyphs[row, index] += fields * np.float32(weight / total)
    return GlyphConditioning(mask, positions, glyphs, nominal_boxes, confidence)


def estimate_spike_offset(widths: np.ndarray) -> np.ndarray:
    """Return how far a CTC spike lies to the right of the center of characters of these `widths`.

    Both are in line heights. The coefficients are a linear fit on rendered lines.
    """
    return 0.077 - 0.08 * widths


def pad_rows(rows: Sequence[np.ndarray]) -> np.ndarray:
    """Stack 1-D `rows`, padded with zeros to the longest and to at least one column."""
    table = np.zeros((len(rows), max(1, *map(len, rows))), rows[0].dtype)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    return table
