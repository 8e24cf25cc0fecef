"""The mapping between characters and class indices, and label normalization."""

import unicodedata
from collections.abc import Iterable

import numpy as np

UNKNOWN = 0
UNKNOWN_CHARACTER = "\ufffd"


class Alphabet:
    """Maps `characters[i]` to class i + 1. Class 0 is out of vocabulary, and also the CTC blank."""

    def __init__(self, characters: str) -> None:
        self.characters = characters
        self._class_indices = {character: index for index, character in enumerate(characters, 1)}

    @property
    def class_count(self) -> int:
        """The number of classes, including class 0."""
        return len(self.characters) + 1

    def encode(self, text: Iterable[str]) -> list[int]:
        """Return the class index of each character of `text`, or `UNKNOWN` if it is out of vocabulary."""
        return [self._class_indices.get(character, UNKNOWN) for character in text]

    def decode(self, classes: Iterable[int]) -> str:
        """Return the text of the class indices `classes`. Class 0 becomes U+FFFD."""
        return "".join(self.characters[index - 1] if index else UNKNOWN_CHARACTER for index in classes)

    def find_missing(self, text: Iterable[str]) -> str:
        """Return the out-of-vocabulary characters of `text`, sorted, without duplicates or whitespace."""
        missing = set(text) - self._class_indices.keys()
        return "".join(sorted(character for character in missing if not character.isspace()))

    def extend(self, text: Iterable[str]) -> "Alphabet":
        """Return an alphabet with the missing characters of `text` appended. Class indices are preserved."""
        return Alphabet(self.characters + self.find_missing(text))


def remove_spaces(text: str) -> tuple[str, np.ndarray]:
    """Return `text` without whitespace, and a Boolean per remaining character: whether it starts a word."""
    words = text.split()
    starts_word = [index == 0 for word in words for index in range(len(word))]
    return "".join(words), np.array(starts_word, dtype=bool)


def keep_letters_and_digits(text: str) -> str:
    """Return `text` in NFKC and lowercase, with only letters, digits and marks (such as vowel signs)."""
    normalized = unicodedata.normalize("NFKC", text).lower()
    return "".join(character for character in normalized if unicodedata.category(character)[0] in "LMN")
