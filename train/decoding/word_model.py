"""The probability of a word, symbol by symbol: a lexicon interpolated with a character n-gram model."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from train.decoding.trie import NO_NODE, ROOT, Trie

BOUNDARY = " "  # the symbol before and after a word
BACKOFF = "\0"  # the edge that holds a context's interpolation weight for the next shorter context
NGRAM_ORDER = 5
UNSEEN_SYMBOL_PROBABILITY = 1e-4
CACHE_SIZE = 1 << 15

# The lexicon's node, the posterior probability that the word is in the lexicon, and the n-gram context.
WordState = tuple[int, float, str]
MID_WORD: WordState = NO_NODE, 0.0, ""  # after an unknown prefix


class WordModel:
    """A mixture of a lexicon with word frequencies and, for all other words, a character n-gram model.

    Args:
        table: The result of `train.decoding.estimation.estimate_table`.

    Attributes:
        symbols: The lowercase characters of the language, and `BOUNDARY`.
        entropy: Of a symbol without context, in nats.
    """

    def __init__(self, table: Mapping[str, np.ndarray]) -> None:
        self._lexicon, self._ngrams = (
            Trie({key.removeprefix(prefix): table[key] for key in table if key.startswith(prefix)})
            for prefix in ("lexicon_", "ngram_")
        )
        self.symbols = frozenset(map(chr, table["ngram_code_points"].tolist())) - {BACKOFF}
        self.entropy = float(table["entropy"])
        self.initial_state: WordState = ROOT, float(table["coverage"]), BOUNDARY
        self.advance_ngram = lru_cache(CACHE_SIZE)(self._advance_ngram)
        self._get_context = lru_cache(CACHE_SIZE)(self._find_context)

    def advance(self, state: WordState, symbol: str) -> tuple[WordState, float]:
        """Return the state after `symbol`, and the probability of `symbol` in `state`."""
        node, lexicon_posterior, context = state
        node, lexicon_probability = self._lexicon.find_child(node, symbol)
        context, ngram_probability = self.advance_ngram(context, symbol)
        lexicon_probability *= lexicon_posterior
        probability = lexicon_probability + max(1 - lexicon_posterior, 1e-12) * ngram_probability
        return (node, lexicon_probability / probability, context), probability

    def _advance_ngram(self, context: str, symbol: str) -> tuple[str, float]:
        """Return the longest stored context after `symbol`, and the n-gram probability of `symbol`."""
        if context:
            next_context, backoff_probability = self.advance_ngram(context[1:], symbol)
        else:
            next_context, backoff_probability = "", UNSEEN_SYMBOL_PROBABILITY
        node, backoff_weight, total = self._get_context(context)
        child, probability = self._ngrams.find_child(node, symbol)
        if child != NO_NODE:
            next_context = (context + symbol)[1 - NGRAM_ORDER :]
        return next_context, (probability + backoff_weight * backoff_probability) / total

    def _find_context(self, context: str) -> tuple[int, float, float]:
        """Return the node of `context`, its backoff weight, and the sum that normalizes both."""
        node = ROOT
        for symbol in context:
            node, _ = self._ngrams.find_child(node, symbol)
        _, backoff_weight = self._ngrams.find_child(node, BACKOFF)
        return (node, backoff_weight, self._ngrams.sum_children(node)) if backoff_weight else (node, 1.0, 1.0)
