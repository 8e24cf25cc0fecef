"""The inputs that line and page renderers share, and their fingerprints."""

import hashlib
from pathlib import Path
from random import Random
from typing import Protocol

import msgspec

from corpora import CharacterFilter, Typography, read_alphabet
from degradations import load_recipe
from synth.compositing import PhotoPool
from synth.font_sets import FontSetCache
from synth.settings import Settings

RENDERER_VERSION = 4
"""Increment it when the same settings come to give other samples, so that no dataset mixes both."""


class TextSummary(Protocol):
    """What a text sampler reports about its sources."""

    notes: list[str]
    characters: set[str]
    undrawable: set[str]
    fingerprint: str


class RenderInputs:
    """The recipe, alphabet, fonts and background images that `settings` name, loaded. It is picklable."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.recipe = load_recipe(settings.degrade, settings.degrade_encoding) if settings.degrade else None
        self._alphabet = None
        if settings.text.alphabet:
            self._alphabet = frozenset(
                read_alphabet(Path(settings.text.alphabet), settings.text.alphabet_encoding)
            )
        self.font_sets = FontSetCache(settings)
        self._photos = None
        if settings.backgrounds:
            self._photos = PhotoPool(settings.backgrounds, settings.get_split("backgrounds"))

    def create_rng(self, seed: int, index: int) -> Random:
        """Return the random generator of sample `index`, which differs between splits."""
        return Random(f"{seed} {index} {self._settings.split or ''}".strip())

    def create_character_filter(self, typography: Typography) -> CharacterFilter:
        """Return the filter of the characters that labels in `typography` may contain."""
        text = self._settings.text
        return CharacterFilter(self.font_sets[typography].can_draw, self._alphabet, text.spaces, text.plain)

    def choose_photos(self, rng: Random) -> PhotoPool | None:
        """Return the user's background images with the probability `background_share`, and otherwise None."""
        return self._photos if rng.random() < self._settings.background_share else None

    def collect_text_notes(self, text: TextSummary) -> list[str]:
        """Return the warnings about `text` and its fonts."""
        return text.notes + self.font_sets.collect_notes(text.characters | text.undrawable)

    @property
    def photo_notes(self) -> list[str]:
        """The warnings about background images so far."""
        return self._photos.notes if self._photos else []

    def compute_fingerprints(self, text: TextSummary) -> dict[str, str]:
        """Return content hashes of the inputs, which with the seed determine every sample."""
        return {
            "settings": self._hash_settings(),
            "text": text.fingerprint,
            "fonts": self.font_sets.fingerprint,
            "backgrounds": self._photos.fingerprint if self._photos else "",
        }

    def _hash_settings(self) -> str:
        """Paths and encodings are excluded, because the other fingerprints cover the files' contents."""
        settings = self._settings.to_dict()
        text = settings["text"]
        text["corpora"] = [(corpus["weight"], corpus["language"]) for corpus in text["corpora"]]
        del text["alphabet"], text["alphabet_encoding"], settings["fonts"], settings["backgrounds"]
        del settings["degrade_encoding"]
        if settings["layout"] == "line":
            del settings["layout"], settings["page"]
        settings["degrade"] = self.recipe and self.recipe.to_yaml()
        return hashlib.sha256(msgspec.json.encode([RENDERER_VERSION, settings])).hexdigest()


class BaseRenderer[Text: TextSummary]:
    """The state and the reports that the line and page renderers share."""

    def __init__(self, settings: Settings, seed: int, inputs: RenderInputs, text: Text) -> None:
        self.settings = settings
        self.seed = seed
        self._inputs = inputs
        self._text = text
        self._notes = inputs.collect_text_notes(text)
        self.fingerprints = inputs.compute_fingerprints(text)

    @property
    def notes(self) -> list[str]:
        """Warnings about the inputs that were skipped or truncated so far."""
        return self._notes + self._inputs.photo_notes

    @property
    def characters(self) -> set[str]:
        """The characters that the text contains or the alphabet lists."""
        return self._text.characters
