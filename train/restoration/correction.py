"""Aligning a user's text with a line."""

import numpy as np

from train.backends import Backend
from train.decoding import Transcription
from train.guidance.conditioning import estimate_spike_offset
from train.models.alphabet import remove_spaces
from train.restoration.windows import CharacterArrays

# The gaps before a character and before a word, in line heights.
CHARACTER_GAP = 0.06
WORD_GAP = 0.3


def align_text(text: str, recognized: CharacterArrays, backend: Backend, width: int) -> Transcription:
    """Return `text` as a certain transcription.

    Each character takes the position of the recognized one that it matches or replaces. The others are
    interpolated by their nominal widths.

    Args:
        text: The user's text.
        recognized: What the model recognized on the line.
        backend: The model.
        width: The line's width in LR pixels.
    """
    from rapidfuzz.distance import Levenshtein  # few runs need it

    characters, follows_space = remove_spaces(text)
    classes = np.array(backend.alphabet.encode(characters), dtype=np.int64)
    widths = backend.glyph_table.get_nominal_boxes(characters)[:, 1]
    advances = widths + np.where(follows_space, WORD_GAP, CHARACTER_GAP)
    nominal_centers = np.cumsum(advances) - widths / 2
    if len(classes) == len(recognized.classes):
        matches = [(index, index) for index in range(len(classes))]
    else:
        matches = [
            (block.src_start + offset, block.dest_start + offset)
            for block in Levenshtein.opcodes(classes.tolist(), recognized.classes.tolist())
            if block.tag in ("equal", "replace")
            for offset in range(block.src_end - block.src_start)
        ]
    nominal = [
        WORD_GAP - CHARACTER_GAP,
        *(nominal_centers[index] for index, _ in matches),
        advances.sum() + CHARACTER_GAP,
    ]
    actual = [0, *(recognized.boxes[index, 0] for _, index in matches), width]
    centers = np.interp(nominal_centers, nominal, np.maximum.accumulate(actual)).clip(0, width - 0.5)
    height = backend.capabilities.lr_height
    positions = centers / height
    if backend.capabilities.has_separate_recognizer:
        positions = (positions + estimate_spike_offset(widths)).clip(0, (width - 0.5) / height)
    return Transcription(positions, classes[:, None], np.ones((len(classes), 1)), follows_space)
