"""A prior that holds in any language: consistent case in a word, and digits apart from letters.

It is a deterministic weighted automaton over character types. A token pays once for each irregularity, so
that the rest of a code such as `A7B2C9` is neutral.
"""

import unicodedata
from enum import IntEnum, auto
from functools import lru_cache

# Stronger penalties gain little on words and numbers, and raise the error rate on codes.
CASE_CHANGE_WEIGHT = 0.5  # `heLlo`
ALPHANUMERIC_WEIGHT = 0.8  # `1O0`
MISSING_SPACE_WEIGHT = 0.3  # `wo.rd`
HYPHENS = "-‐‑¬"
JOINERS = HYPHENS + "–—'’/_@(（[“‘«„\"，。、：；！？）”《》"  # a word may follow these without a space


class Shape(IntEnum):
    """What the current token consists of so far."""

    LINE_START = auto()
    EMPTY = auto()
    PUNCTUATED = auto()  # ends in punctuation that a space should follow
    CAPITAL = auto()  # one uppercase letter
    LOWERCASE = auto()  # lowercase letters, possibly after one uppercase letter
    UPPERCASE = auto()
    CASELESS = auto()
    DIGITS = auto()
    LOWERCASE_CODE = auto()
    UPPERCASE_CODE = auto()
    MIXED_CODE = auto()


BETWEEN_TOKENS = frozenset({Shape.LINE_START, Shape.EMPTY, Shape.PUNCTUATED})


@lru_cache(1 << 15)
def advance_shape(shape: Shape, character: str) -> tuple[Shape, float]:
    """Return the shape after `character`, and the factor by which it scales a hypothesis."""
    category = unicodedata.category(character)
    if character.isspace():
        return Shape.EMPTY, 1.0
    if category == "Nd":
        return _advance_by_digit(shape)
    if category in ("Ll", "Lu"):
        return _advance_by_letter(shape, is_uppercase=category == "Lu")
    if category[0] == "M":
        return shape, 1.0
    if category[0] == "L":
        return Shape.CASELESS, 1.0
    return Shape.EMPTY if character in JOINERS else Shape.PUNCTUATED, 1.0


def _advance_by_digit(shape: Shape) -> tuple[Shape, float]:
    match shape:
        case Shape.LOWERCASE:
            return Shape.LOWERCASE_CODE, ALPHANUMERIC_WEIGHT
        case Shape.CAPITAL | Shape.UPPERCASE:
            return Shape.UPPERCASE_CODE, ALPHANUMERIC_WEIGHT
        case Shape.LOWERCASE_CODE | Shape.UPPERCASE_CODE | Shape.MIXED_CODE:
            return shape, 1.0
    return Shape.DIGITS, 1.0


def _advance_by_letter(shape: Shape, is_uppercase: bool) -> tuple[Shape, float]:
    match shape, is_uppercase:
        case Shape.CAPITAL, _:
            return Shape.UPPERCASE if is_uppercase else Shape.LOWERCASE, 1.0
        case Shape.DIGITS, _:
            return Shape.UPPERCASE_CODE if is_uppercase else Shape.LOWERCASE_CODE, ALPHANUMERIC_WEIGHT
        case (Shape.LOWERCASE | Shape.LOWERCASE_CODE, True) | (Shape.UPPERCASE | Shape.UPPERCASE_CODE, False):
            return Shape.MIXED_CODE, CASE_CHANGE_WEIGHT
        case Shape.LINE_START | Shape.EMPTY | Shape.PUNCTUATED | Shape.CASELESS, _:
            weight = MISSING_SPACE_WEIGHT if shape == Shape.PUNCTUATED else 1.0
            return Shape.CAPITAL if is_uppercase else Shape.LOWERCASE, weight
    return shape, 1.0
