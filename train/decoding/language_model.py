"""The bundled language models."""

import string
from functools import cache
from pathlib import Path

import numpy as np

from train.decoding.priors import LanguagePrior, Weights
from train.decoding.word_model import WordModel

TABLE_DIRECTORY = Path(__file__).with_name("data") / "tables"
TAG_ALIASES = {"no": "nb"}
MIN_PROSE_LETTERS = 5  # in lowercase words, so that the particle of a name (`van`, `de`) is not enough

# The weights minimize the character error rate on rendered and degraded lines.
PROSE_WEIGHTS = Weights(
    exponent=0.8,
    reference_scale=1.1,
    unigram_exponent=0.4,
    background=0.7,
    lowercase_background=0.003,
    uppercase=0.6,
)
# For labels, names and table cells: weak enough to change few random codes.
FIELD_WEIGHTS = Weights(
    exponent=0.7, reference_scale=1.5, unigram_exponent=0.6, background=0.5, lowercase_background=0.2
)
# Languages without case have one set of weights. Korean's lexicon lists morphemes.
CASELESS_WEIGHTS = {
    "ko": Weights(
        exponent=0.6,
        reference_scale=0.5,
        unigram_exponent=0.4,
        background=0.3,
        lowercase_background=0.3,
        joins_words=True,
    ),
    "zh": Weights(
        exponent=0.55,
        reference_scale=0.4,
        unigram_exponent=0.7,
        background=0.3,
        lowercase_background=0.3,
        joins_words=True,
    ),
}


class LanguageModel:
    """The priors of one language.

    Args:
        tag: The language's BCP 47 tag.
        words: The probabilities of its words.
    """

    def __init__(self, tag: str, words: WordModel) -> None:
        self.tag = tag
        self.prose_prior = LanguagePrior(words, CASELESS_WEIGHTS.get(tag, PROSE_WEIGHTS))
        self.field_prior = (
            self.prose_prior if tag in CASELESS_WEIGHTS else LanguagePrior(words, FIELD_WEIGHTS)
        )

    def select_prior(self, text: str) -> LanguagePrior:
        """Return the prose prior if a line's greedy `text` is running text, else the weaker field prior."""
        tokens = [token.strip(string.punctuation) for token in text.split()]
        letter_count = sum(len(token) for token in tokens if token.isalpha() and token.islower())
        return self.prose_prior if len(tokens) > 1 and letter_count >= MIN_PROSE_LETTERS else self.field_prior


@cache
def list_languages() -> tuple[str, ...]:
    """Return the sorted tags of the languages that have a table."""
    return tuple(sorted(path.stem for path in TABLE_DIRECTORY.glob("*.npz")))


def load_language_model(tag: str) -> LanguageModel | None:
    """Return the model for a BCP 47 `tag` such as `de` or `pt-BR`, or None if it has no table."""
    language = tag.lower().replace("_", "-").partition("-")[0]
    language = TAG_ALIASES.get(language, language)
    return _load_table(language) if language in list_languages() else None


@cache
def _load_table(language: str) -> LanguageModel:
    with np.load(TABLE_DIRECTORY / f"{language}.npz", allow_pickle=False) as table:
        return LanguageModel(language, WordModel(table))
