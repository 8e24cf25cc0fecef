"""Decoding a CTC recognizer's output with character language models. It needs no torch."""

from train.decoding.adaptation import decode_page
from train.decoding.amounts import resolve_separators
from train.decoding.decoder import (
    CANDIDATE_COUNT,
    STEPS_PER_HEIGHT,
    Transcription,
    calibrate_posteriors,
    decode_greedy,
    decode_line,
)
from train.decoding.language_model import LanguageModel, list_languages, load_language_model
from train.decoding.selection import compute_language_evidence, select_language_model

__all__ = [
    "CANDIDATE_COUNT",
    "STEPS_PER_HEIGHT",
    "LanguageModel",
    "Transcription",
    "calibrate_posteriors",
    "compute_language_evidence",
    "decode_greedy",
    "decode_line",
    "decode_page",
    "list_languages",
    "load_language_model",
    "resolve_separators",
    "select_language_model",
]
