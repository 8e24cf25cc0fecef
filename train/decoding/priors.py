"""Priors over a line's text, as nondeterministic weighted automata.

In a language, each token is either a word, scored by a `WordModel`, or background (a name, code or number),
scored by `orthography` alone. Summing over both bounds what the language can change in a name.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from train.decoding.orthography import BETWEEN_TOKENS, HYPHENS, Shape, advance_shape
from train.decoding.word_model import BOUNDARY, CACHE_SIZE, MID_WORD, WordModel, WordState

APOSTROPHES = "'’"
# The symbols that a character stands for, where that is not just its lowercase form.
SYMBOL_VARIANTS = {
    "ß": ["ss"],  # as the word lists fold it
    "œ": ["œ", "oe"],
    "’": ["'"],
    "ş": ["ş", "ș"],  # Romanian is often set with a cedilla for its comma below
    "ţ": ["ț"],
    "I": ["i", "ı"],
    "İ": ["i"],
    "Σ": ["σ", "ς"],
    # French and Greek capitals drop their accents.
    **{letter.upper(): [letter, accented] for letter, accented in zip("eαεηιουω", "éάέήίόύώ", strict=True)},
}
WORD_SHAPES = frozenset({Shape.CAPITAL, Shape.LOWERCASE, Shape.UPPERCASE, Shape.CASELESS})

State = tuple[Shape, WordState | None]  # None between tokens, and in a background token
Arcs = tuple[tuple[State, float], ...]  # successor states, each with the factor that scales a hypothesis
LINE_START: State = Shape.LINE_START, None
AFTER_SPACE: State = Shape.EMPTY, None


@dataclass(frozen=True, kw_only=True)
class Weights:
    """How a word model is combined with the recognizer.

    A symbol scales a hypothesis by `(probability / reference) ** exponent`, where the reference estimates
    the prior that the recognizer has already applied.

    Attributes:
        exponent: The strength of the word model.
        reference_scale: The reference of a symbol of average frequency, relative to that frequency. Lower
            values favor longer words.
        unigram_exponent: From 0 to 1, how far the reference follows each symbol's own frequency.
        background: The weight of a background token that starts with a letter, relative to a word.
        lowercase_background: Replaces `background` if that letter is lowercase.
        fragment: The weight of a word that is cut by a hyphen or by either end of the line.
        uppercase: The factor for each capital after the first. Such tokens are often abbreviations.
        joins_words: Whether the words of the lexicon can follow each other without a space.
    """

    exponent: float
    reference_scale: float
    unigram_exponent: float
    background: float
    lowercase_background: float
    fragment: float = 0.04
    uppercase: float = 0.8
    joins_words: bool = False


class NeutralPrior:
    """The prior for text in no known language: every token is background."""

    @staticmethod
    @lru_cache(CACHE_SIZE)
    def get_arcs(state: State, character: str) -> Arcs:
        """Return the one transition from `state` on `character`."""
        shape, weight = advance_shape(state[0], character)
        return (((shape, None), weight),)

    @staticmethod
    def get_final_weight(state: State) -> float:
        """Return 1, because a line may end in any `state`."""
        return 1.0


class LanguagePrior:
    """The prior for text in one language. Several threads may use it at once."""

    def __init__(self, words: WordModel, weights: Weights) -> None:
        self._words = words
        self._weights = weights
        self.get_arcs = lru_cache(CACHE_SIZE)(self._compute_arcs)
        self._get_variants = lru_cache(CACHE_SIZE)(self._list_variants)

    def get_final_weight(self, state: State) -> float:
        """Return the factor for a line that ends in `state`."""
        _, word = state
        return 1.0 if word is None else self._compute_end_weight(word) + self._weights.fragment

    def _compute_arcs(self, state: State, character: str) -> Arcs:
        """Return the transitions from `state` on `character`. There is at least one."""
        shape, word = state
        next_shape, weight = advance_shape(shape, character)
        if word is None:
            return self._continue_background(shape, next_shape, character, weight)
        if not character.isalnum():
            end_weight = self._compute_end_weight(word) + (
                self._weights.fragment if character in HYPHENS else 0
            )
            inside_word = (
                self._extend_word(word, shape, character, weight) if character in APOSTROPHES else ()
            )
            return (((next_shape, None), weight * end_weight), *inside_word)
        arcs = self._extend_word(word, next_shape, character, weight) if next_shape in WORD_SHAPES else ()
        if self._weights.joins_words:
            end_weight = self._compute_end_weight(word)
            next_tokens = self.get_arcs(AFTER_SPACE, character)
            arcs += tuple((next_state, end_weight * factor) for next_state, factor in next_tokens)
        return arcs or (((next_shape, None), weight * self._compute_end_weight(word)),)

    def _continue_background(self, shape: Shape, next_shape: Shape, character: str, weight: float) -> Arcs:
        """Return the transitions from a state outside any word."""
        if next_shape not in WORD_SHAPES:
            return (((next_shape, None), weight),)
        weights = self._weights
        starts_token = shape in BETWEEN_TOKENS or (shape == Shape.DIGITS and next_shape == Shape.CASELESS)
        background = weights.lowercase_background if next_shape == Shape.LOWERCASE else weights.background
        arcs: Arcs = (((next_shape, None), weight * background if starts_token else weight),)
        if starts_token or (weights.joins_words and next_shape == Shape.CASELESS):
            arcs += self._extend_word(self._words.initial_state, next_shape, character, weight)
        if shape == Shape.LINE_START:
            arcs += self._extend_word(MID_WORD, next_shape, character, weight * weights.fragment)
        return arcs

    def _extend_word(self, word: WordState, next_shape: Shape, character: str, weight: float) -> Arcs:
        """Return a transition for each variant of `character` in the language."""
        if next_shape == Shape.UPPERCASE:
            weight *= self._weights.uppercase
        arcs = []
        for symbols, reference in self._get_variants(character):
            next_word, ratio = word, 1 / reference
            for symbol in symbols:
                next_word, probability = self._words.advance(next_word, symbol)
                ratio *= probability
            arcs.append(((next_shape, next_word), weight * ratio**self._weights.exponent))
        return tuple(arcs)

    def _compute_end_weight(self, word: WordState) -> float:
        _, probability = self._words.advance(word, BOUNDARY)
        ((_, reference),) = self._get_variants(BOUNDARY)
        return (
            probability if self._weights.joins_words else probability / reference
        ) ** self._weights.exponent

    def _list_variants(self, character: str) -> list[tuple[str, float]]:
        """Return the strings of the language's symbols that `character` stands for, with their references."""
        return [
            (symbols, math.prod(map(self._compute_reference, symbols)))
            for symbols in SYMBOL_VARIANTS.get(character, [character.lower()])
            if self._words.symbols.issuperset(symbols)
        ]

    def _compute_reference(self, symbol: str) -> float:
        _, frequency = self._words.advance_ngram("", symbol)
        average = math.exp(-self._words.entropy)
        return (
            self._weights.reference_scale * average * (frequency / average) ** self._weights.unigram_exponent
        )


Prior = LanguagePrior | NeutralPrior


def compute_text_weight(prior: Prior, text: str) -> float:
    """Return the factor by which `prior` scales a line with `text`, summed over all paths."""
    weights = {LINE_START: 1.0}
    for character in text:
        successors: defaultdict[State, float] = defaultdict(float)
        for state, weight in weights.items():
            for next_state, factor in prior.get_arcs(state, character):
                successors[next_state] += weight * factor
        weights = successors
    return sum(weight * prior.get_final_weight(state) for state, weight in weights.items())
