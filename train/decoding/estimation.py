"""Estimating the table of a `WordModel` from word frequencies."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from heapq import nlargest

import numpy as np

from train.decoding.trie import encode_trie
from train.decoding.word_model import BACKOFF, BOUNDARY, NGRAM_ORDER

DISCOUNT = 0.8  # of absolute discounting
# Flattens the frequencies: a document's vocabulary differs from that of the corpus that they come from.
FREQUENCY_EXPONENT = 0.9
MAX_COVERAGE = 0.97  # leaves room for names and technical terms


def estimate_table(
    frequencies: Mapping[str, float], lexicon_size: int, ngram_count: int
) -> dict[str, np.ndarray]:
    """Estimate the arrays that `WordModel` takes.

    Args:
        frequencies: For each lowercase word, its fraction of running text.
        lexicon_size: How many of the most frequent words the lexicon stores.
        ngram_count: Approximately how many n-grams of two or more symbols to store. They are counted once
            per distinct word, because unlisted words resemble rare words more than frequent ones.
    """
    lexicon = {
        word: frequencies[word] for word in nlargest(lexicon_size, frequencies, frequencies.__getitem__)
    }
    symbol_frequencies: defaultdict[str, float] = defaultdict(float)
    for word, frequency in lexicon.items():
        for symbol in word + BOUNDARY:
            symbol_frequencies[symbol] += frequency
    distribution = np.array(list(symbol_frequencies.values())) / sum(symbol_frequencies.values())
    table = {
        "entropy": np.array(-distribution @ np.log(distribution)),
        "coverage": np.array(min(sum(lexicon.values()), MAX_COVERAGE)),
    }
    tries = {"lexicon": _estimate_lexicon(lexicon), "ngram": _estimate_ngrams(frequencies, ngram_count)}
    for prefix, edges in tries.items():
        table |= {f"{prefix}_{name}": array for name, array in encode_trie(edges).items()}
    return table


def _estimate_lexicon(frequencies: Mapping[str, float]) -> dict[str, float]:
    """Return, for each prefix of a terminated word, the conditional probability of its last symbol."""
    masses: defaultdict[str, float] = defaultdict(float)
    for word, frequency in frequencies.items():
        for length in range(len(word) + 2):
            masses[(word + BOUNDARY)[:length]] += frequency**FREQUENCY_EXPONENT
    return {prefix: mass / masses[prefix[:-1]] for prefix, mass in masses.items() if prefix}


def _estimate_ngrams(words: Iterable[str], ngram_count: int) -> dict[str, float]:
    """Return the discounted probability of each n-gram, and each context's backoff weight."""
    counts = _count_ngrams(words)
    totals: Counter[str] = Counter()
    for ngram, count in counts.items():
        totals[ngram[:-1]] += count

    def compute_gain(ngram: str) -> float:
        """The log-likelihood that `ngram` adds to that of the next lower order."""
        lower_order = counts[ngram[1:]] / totals[ngram[1:-1]]
        return (counts[ngram] - DISCOUNT) * math.log(counts[ngram] / totals[ngram[:-1]] / lower_order)

    selected = nlargest(ngram_count, (ngram for ngram in counts if len(ngram) > 1), compute_gain)
    stored = {ngram[:length] for ngram in selected for length in range(1, len(ngram) + 1)}
    stored.update(ngram for ngram in counts if len(ngram) == 1)
    edges: dict[str, float] = {}
    for ngram in sorted(stored):
        context = ngram[:-1]
        edges[ngram] = (counts[ngram] - DISCOUNT) / totals[context]
        edges[context + BACKOFF] = edges.get(context + BACKOFF, 1.0) - edges[ngram]
    return edges


def _count_ngrams(words: Iterable[str]) -> Counter[str]:
    longest = Counter(
        padded[max(0, end - NGRAM_ORDER) : end]
        for padded in (BOUNDARY + word + BOUNDARY for word in words)
        for end in range(2, len(padded) + 1)
    )
    counts: Counter[str] = Counter()
    for ngram, count in longest.items():
        for start in range(len(ngram)):
            counts[ngram[start:]] += count
    return counts
