"""The text of pages: prose, short terms for keys and table headers, and numbers."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple

from msgspec.structs import replace

from corpora import BundledWeights, CharacterFilter, CorpusError, TextSampler, Typography
from corpora.sampler import Label
from synth.layout.bidi import is_right_to_left
from synth.settings import Settings

NumberKind = Literal["amount", "quantity", "date", "code"]

# Lengths in full-width characters. 200 is the sampler's max; a higher min would drop a corpus's short lines.
_CORPUS_LENGTH = (1, 200)
_BUNDLED_PROSE_LENGTH = (50, 200)
_BUNDLED_TERM_LENGTH = (1, 10)
_TERM_SOURCES = {"english": "receipts", "chinese": "invoices"}
_NUMBER_CHARACTERS = "0123456789.,-/"
_MAX_ATTEMPTS = 20
_MAX_PHRASE_LENGTH = 60  # in characters; the whole phrase is shaped, though only its start is used
_PUNCTUATION = re.compile(r"[^\w ]")
_LEADING_TERM = re.compile(r"[^\W\d]{2,}( [^\W\d]{2,})?")
_SENTENCE_START = re.compile(r"(^|[.!?] )[a-z]")


class _Source(NamedTuple):
    """The samplers of the corpora, or of one bundled language. Only bundled text has `terms`."""

    prose: TextSampler
    terms: TextSampler | None = None


@dataclass
class PageText:
    """Samples the text of one page, in one typography and base direction as far as the corpora allow."""

    source: _Source
    rng: Random
    first_label: Label
    """A sampled label, which fixes the page's typography and direction."""
    has_numbers: bool

    @property
    def is_right_to_left(self) -> bool:
        """Whether the page's base direction is right to left."""
        return is_right_to_left(self.first_label.text)

    @property
    def has_terms(self) -> bool:
        """Whether the text is bundled, and so has terms besides prose."""
        return self.source.terms is not None

    def sample_prose(self) -> Label:
        """Return the text of a paragraph."""
        for _ in range(_MAX_ATTEMPTS):
            text, typography = self.source.prose.sample(self.rng)
            if typography == self.first_label.typography and is_right_to_left(text) == self.is_right_to_left:
                break
        if self.has_terms:  # bundled lines are often in capitals, and have no final punctuation
            text = self._prefer_drawable(
                _SENTENCE_START.sub(lambda match: match[0].upper(), text.lower()), text
            )
            if text[-1].isalnum():
                text = self._prefer_drawable(text + ("." if text.isascii() else "。"), text)
        return Label(text, typography)

    def sample_phrase(self) -> Label:
        """Return the text of a heading or a cell: bundled prose without punctuation, or a corpus's prose."""
        text, typography = self.sample_prose()
        if self.has_terms:
            words = _PUNCTUATION.sub("", text[:_MAX_PHRASE_LENGTH]).rsplit(" ", 1)[0]
            text = self._prefer_drawable(words.capitalize(), words)
        return Label(text, typography)

    def sample_term(self) -> Label:
        """Return a term such as "Subtotal" on a page of bundled text, and otherwise prose."""
        for _ in range(_MAX_ATTEMPTS):
            if self.source.terms:
                text, typography = self.source.terms.sample(self.rng)
                if match := _LEADING_TERM.match(text):
                    return Label(match[0], typography)
        return self.sample_prose()

    def sample_number(self, kind: NumberKind) -> Label:
        """Return a number of this `kind`. The page must have `has_numbers`."""
        randint = self.rng.randint
        if kind == "amount":
            text = f"{10 ** self.rng.uniform(0, 4.5):,.2f}"
        elif kind == "quantity":
            text = str(round(10 ** self.rng.uniform(0, 2)))
        elif kind == "date":
            text = self.rng.choice("-/.").join(
                f"{randint(*ends):02}" for ends in ((1990, 2039), (1, 12), (1, 28))
            )
        else:
            text = f"{randint(0, 999):03}-{randint(0, 999_999):06}"
        return Label(text, self.first_label.typography)

    def _prefer_drawable(self, text: str, fallback: str) -> str:
        """Return `text` if the fonts and the alphabet have its characters, and otherwise `fallback`."""
        return text if self.source.prose.characters >= set(text) - {" "} else fallback


class PageTextSampler:
    """Chooses between the corpora and the bundled languages for each page.

    Its attributes `notes`, `characters`, `undrawable` and `fingerprint` combine those of its `TextSampler`s.

    Raises:
        CorpusError: The fonts cannot draw a corpus, or neither of the bundled languages.
    """

    def __init__(self, settings: Settings, create_filter: Callable[[Typography], CharacterFilter]) -> None:
        self._settings = settings
        self._create_filter = create_filter
        text = settings.text
        self._sources: list[_Source] = []
        self._weights: list[float] = []
        bundled_share = text.bundled_share if text.corpora else 1
        if bundled_share < 1:
            corpus_settings = replace(text, bundled_share=0, length=_CORPUS_LENGTH, single_word=0)
            self._sources.append(
                _Source(TextSampler(corpus_settings, create_filter, settings.get_split("text")))
            )
            self._weights.append(1 - bundled_share)
        if bundled_share:
            self._add_bundled_sources(bundled_share)
        samplers = [source.prose for source in self._sources]
        self.notes = list(dict.fromkeys(note for sampler in samplers for note in sampler.notes))
        self.characters = {character for sampler in samplers for character in sampler.characters}
        self.undrawable = {character for sampler in samplers for character in sampler.undrawable}
        self.fingerprint = hashlib.sha256("".join(s.fingerprint for s in samplers).encode()).hexdigest()

    def start_page(self, rng: Random) -> PageText:
        """Return the text sampler of a new page, which draws on `rng`."""
        (source,) = rng.choices(self._sources, self._weights)
        first_label = source.prose.sample(rng)
        has_numbers = self._settings.page.numbers
        if has_numbers is None:
            has_numbers = source.terms is not None
        character_filter = self._create_filter(first_label.typography)
        can_draw_numbers = all(character in character_filter for character in _NUMBER_CHARACTERS)
        return PageText(source, rng, first_label, has_numbers and can_draw_numbers)

    def _add_bundled_sources(self, share: float) -> None:
        weights = []
        for language, term_source in _TERM_SOURCES.items():
            if weight := getattr(self._settings.text.bundled, language):
                with suppress(CorpusError):  # the fonts or the alphabet exclude this language
                    prose = self._create_bundled_sampler(language, _BUNDLED_PROSE_LENGTH)
                    terms = self._create_bundled_sampler(term_source, _BUNDLED_TERM_LENGTH)
                    self._sources.append(_Source(prose, terms))
                    weights.append(weight)
        if not weights:
            raise CorpusError(
                "Pages of bundled text need `text.bundled.english` or `chinese` above 0, and fonts and an "
                "alphabet that cover that language. Give --corpus, or other --fonts or --alphabet."
            )
        self._weights += [share * weight / sum(weights) for weight in weights]

    def _create_bundled_sampler(self, kind: str, length: tuple[int, int]) -> TextSampler:
        weights = BundledWeights(**{name: int(name == kind) for name in BundledWeights.__struct_fields__})
        text = replace(self._settings.text, corpora=(), bundled=weights, length=length, single_word=0)
        return TextSampler(text, self._create_filter, self._settings.get_split("text"))
