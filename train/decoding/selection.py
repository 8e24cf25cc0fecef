"""Selecting the language model that fits a page, from its greedy transcripts.

Trigram profiles shortlist the languages, so that few tables are loaded. The shortlisted models then compete
by the weight that they give to the page's words.
"""

import math
import re
import zlib
from collections.abc import Iterable
from functools import cache

import numpy as np

from train.decoding.language_model import TABLE_DIRECTORY, LanguageModel, load_language_model
from train.decoding.priors import compute_text_weight

PROFILES_PATH = TABLE_DIRECTORY.with_name("profiles.npz")
PROFILE_BUCKET_COUNT = 4096
SHORTLIST_SIZE = 3
MAX_WORD_COUNT = 80  # distinct words scored per page
MAX_WORD_LENGTH = 40  # longer runs of letters are no words, and their weight could overflow
MIN_WORD_LENGTH = 2  # single letters are mostly initials, list markers and noise
# The fraction of a page's words that may be names or misrecognized. It bounds each word's negative evidence.
OUTLIER_FRACTION = 0.5
CODE_EVIDENCE = 0.5  # of each distinct code, in nats, for using no language model
# The prior for a script's default language. It decides for short lines, where the evidence is weak.
DEFAULT_LOG_ODDS = 2.5
# The most widely used language of each script, and a pattern for the script's letters.
DEFAULT_LANGUAGES = {"en": "[A-Za-z]", "ru": "[А-я]", "el": "[Α-ω]", "ko": "[가-힣]", "zh": "[一-鿿]"}

# Chinese has no spaces, so it is scored in chunks of about two words. Letters beside a digit are a code.
_WORD = re.compile(r"[一-鿿]{1,4}|[가-힣]+|(?<![^\W_])[^\W\d_一-鿿가-힣]++(?![0-9])")
_CODE = re.compile(r"\b(?=[0-9]*+[A-Za-z])(?=[A-Za-z]*+[0-9])[A-Za-z0-9]{4,}")


def select_language_model(texts: Iterable[str]) -> LanguageModel | None:
    """Return the model that fits `texts` best, or None if none fits.

    Args:
        texts: The greedy transcripts of the lines of one page, or of a single line. With few words, the
            most widely used language of their script is preferred.
    """
    return _find_best_model(" ".join(texts))[0]


def compute_language_evidence(text: str) -> float:
    """Return the log odds, at least 0, that `text` is in a bundled language and not random characters."""
    return _find_best_model(text)[1]


def _find_best_model(text: str) -> tuple[LanguageModel | None, float]:
    distinct = dict.fromkeys(
        word.lower() for word in _WORD.findall(text) if MIN_WORD_LENGTH <= len(word) <= MAX_WORD_LENGTH
    )
    words = list(distinct)[:: max(1, math.ceil(len(distinct) / MAX_WORD_COUNT))]
    best_model = None
    best_score = CODE_EVIDENCE * len(set(_CODE.findall(text)))
    for tag in _shortlist_languages(words, text):
        if model := load_language_model(tag):
            evidence = sum(_compute_evidence(model, word) for word in words)
            score = evidence + (DEFAULT_LOG_ODDS if tag in DEFAULT_LANGUAGES else 0)
            if score > best_score:
                best_model, best_score = model, score
    return best_model, best_score


def hash_trigrams(word: str) -> list[int]:
    """Return the profile buckets of the trigrams of `word`, which is padded with spaces."""
    padded = f" {word} "
    return [
        zlib.crc32(padded[start : start + 3].encode()) % PROFILE_BUCKET_COUNT for start in range(len(word))
    ]


def _shortlist_languages(words: list[str], text: str) -> list[str]:
    """Return the default language of the main script of `text`, and those whose profiles fit `words`."""
    letter_counts = {tag: len(re.findall(pattern, text)) for tag, pattern in DEFAULT_LANGUAGES.items()}
    default = max(letter_counts, key=letter_counts.__getitem__)
    if not (words and letter_counts[default]):
        return []
    tags, defaults, costs = _load_profiles()
    totals = costs[:, [bucket for word in words for bucket in hash_trigrams(word)]].sum(1)
    ranked = [tags[index] for index in totals.argsort(kind="stable") if defaults[index] == default]
    return list(dict.fromkeys([default, *ranked[:SHORTLIST_SIZE]]))


@cache
def _load_profiles() -> tuple[list[str], list[str], np.ndarray]:
    """Return the tags, the default language of each one's script, and the costs as tags × buckets."""
    with np.load(PROFILES_PATH, allow_pickle=False) as profiles:
        return profiles["tags"].tolist(), profiles["defaults"].tolist(), profiles["costs"]


def _compute_evidence(model: LanguageModel, word: str) -> float:
    """Return the log-likelihood ratio of `word` between `model` and no language model."""
    weight = compute_text_weight(model.field_prior, f" {word} ")
    return math.log(OUTLIER_FRACTION + (1 - OUTLIER_FRACTION) * weight)
