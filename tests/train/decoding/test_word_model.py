"""Tables, against the frequencies that they are estimated from."""

import math
from random import Random

import pytest

from train.decoding import trie
from train.decoding.estimation import FREQUENCY_EXPONENT, estimate_table
from train.decoding.trie import NO_NODE, ROOT, Trie, encode_trie
from train.decoding.word_model import MID_WORD, WordModel

QUANTIZATION_ERROR = math.exp(0.5 / trie.COSTS_PER_NAT) - 1


def compute_word_probability(model, word):
    state = model.initial_state
    total = 1
    for symbol in word + " ":
        state, probability = model.advance(state, symbol)
        total *= probability
    return total


def test_trie_finds_every_encoded_edge_and_no_other():
    edges = {"b": 0.25, "a": 0.75, "a가": 1.0, "bc": 0.01, "ba": 0.99, "bac": 0.5}
    decoded = Trie(encode_trie(edges))
    for path, expected in edges.items():
        node = ROOT
        for symbol in path:
            node, probability = decoded.find_child(node, symbol)
        assert probability == pytest.approx(expected, rel=QUANTIZATION_ERROR)
        for symbol in "abc가":
            assert (decoded.find_child(node, symbol)[0] != NO_NODE) == (path + symbol in edges)


def test_encode_trie_counts_more_than_255_children():
    symbols = [chr(0x4E00 + index) for index in range(300)]
    decoded = Trie(encode_trie(dict.fromkeys(symbols, 1 / 300)))
    assert [decoded.find_child(ROOT, symbol)[0] for symbol in symbols] == list(range(1, 301))


def test_word_model_gives_listed_words_their_flattened_frequency():
    frequencies = {"cat": 0.6, "cart": 0.2, "dog": 0.1, "do": 0.05}
    model = WordModel(estimate_table(frequencies, lexicon_size=4, ngram_count=50))
    total = sum(frequency**FREQUENCY_EXPONENT for frequency in frequencies.values())
    for word, frequency in frequencies.items():
        expected = 0.95 * frequency**FREQUENCY_EXPONENT / total
        assert compute_word_probability(model, word) == pytest.approx(expected, rel=2 * QUANTIZATION_ERROR)


@pytest.mark.parametrize("ngram_count", [5, 60, 10_000])
def test_word_model_distributions_sum_to_one(ngram_count):
    rng = Random(0)
    words = {"".join(rng.choices("abcd", [8, 4, 2, 1], k=rng.randint(1, 7))) for _ in range(500)}
    frequencies = {word: rng.random() / len(words) for word in sorted(words)}
    model = WordModel(estimate_table(frequencies, 100, ngram_count))
    for state in [model.initial_state, MID_WORD] * 20:
        for symbol in rng.choices("abcd", k=6):
            total = sum(model.advance(state, candidate)[1] for candidate in "abcd ")
            assert total == pytest.approx(1, abs=QUANTIZATION_ERROR)
            state, _ = model.advance(state, symbol)


def test_word_model_prefers_unlisted_words_with_familiar_spelling():
    frequencies = {stem + "ing": 0.1 for stem in ["read", "walk", "sing", "look", "talk", "send"]}
    model = WordModel(estimate_table(frequencies, lexicon_size=2, ngram_count=100))
    assert compute_word_probability(model, "leaking") > 100 * compute_word_probability(model, "leaknig") > 0
