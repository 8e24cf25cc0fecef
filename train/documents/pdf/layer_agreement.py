"""Deciding whether a page's existing text layer stays."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from train.restoration.page_results import PageLine

NGRAM_LENGTH = 3  # n-grams need neither the same reading order nor spaces between words
# At a character error rate of 7%, this fraction of trigrams still matches.
MIN_AGREEMENT = 0.8
MIN_LINE_CONFIDENCE = 0.8  # mean over its characters, for a line to count as evidence
MIN_LENGTH_RATIO = 0.25  # a layer this much shorter than the transcription is a few stray characters


def should_keep_layer(layer_text: str, lines: Sequence[PageLine]) -> bool:
    """Return whether an existing text layer is to be kept instead of the new transcription.

    It is kept if it mostly agrees, since it may have been proofread, or if most lines are not recognized.

    Args:
        layer_text: The text of the existing layer.
        lines: The page's detected lines, without typed text.
    """
    if len(layer_text) < MIN_LENGTH_RATIO * sum(len(page_line.line.characters) for page_line in lines):
        return False
    confident_texts = [
        line.text
        for line in (page_line.line for page_line in lines)
        if line.characters and fmean(item.confidence for item in line.characters) >= MIN_LINE_CONFIDENCE
    ]
    if 2 * len(confident_texts) < len(lines):
        return True
    ngrams: Counter[str] = Counter()
    for text in confident_texts:
        ngrams.update(_list_ngrams(text))
    return (ngrams & Counter(_list_ngrams(layer_text))).total() >= MIN_AGREEMENT * ngrams.total()


def _list_ngrams(text: str) -> list[str]:
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))
    return [letters[start : start + NGRAM_LENGTH] for start in range(len(letters) - NGRAM_LENGTH + 1)]
