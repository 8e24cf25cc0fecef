"""Sampling labels from a weighted mixture of corpora and bundled text."""

import hashlib
from collections.abc import Callable, Iterator, Set
from importlib.resources import files
from random import Random
from typing import NamedTuple, Protocol

from msgspec.structs import asdict

from corpora.alphabet import get_default_alphabet
from corpora.bundled.templates import Grammar, TemplateSource
from corpora.bundled.words import CharacterSource, Vocabulary, WordSource
from corpora.cleaning import CharacterFilter
from corpora.corpus import Corpus
from corpora.duplicates import SharedPhrases
from corpora.errors import CorpusError
from corpora.formats.reservoir import read_reservoir_sample
from corpora.languages import Typography
from corpora.partition import partition_corpora
from corpora.settings import BundledWeights, CorpusSettings, TextSettings
from corpora.splits import Split
from corpora.widths import count_columns, truncate_to_columns

MAX_CORPUS_CHARACTERS = 32_000_000
"""Characters of all corpora together that are kept in memory."""

_BUNDLED_SINGLE_WORD_PROBABILITY = 0.1
_SINGLE_WORD_COLUMNS = (2, 6)
_MAX_SOURCE_ATTEMPTS = 50
_MAX_ATTEMPTS_PER_SOURCE = 200
_MAX_LISTED_CHARACTERS = 40
_ALLOW_DUPLICATES = "set `text: {deduplicate_splits: false}` to allow similar text in different splits"

type FilterFactory = Callable[[Typography], CharacterFilter]


class TextSource(Protocol):
    """A corpus, or one kind of bundled text."""

    def sample(self, rng: Random, target_columns: int) -> str:
        """Return non-blank text that is about `target_columns` wide."""


class Label(NamedTuple):
    """The text of a line, and the typography that selects its faces."""

    text: str
    typography: Typography


class TextSampler:
    """Samples labels that contain only the characters allowed for their typography.

    Args:
        settings: Sources, weights and label length.
        get_filter: Returns the allowed characters for a typography.
        split: The split to sample from, or None for all of the text.

    Attributes:
        characters: The characters that labels can contain, plus those of the alphabet.
        undrawable: The characters of the corpora or the alphabet that no font covers.
        notes: Messages for the user about skipped files and text.
        fingerprint: SHA-256 of all content that affects the labels.

    Raises:
        CorpusError: If a corpus cannot be read, or a source has no usable text.
    """

    def __init__(self, settings: TextSettings, get_filter: FilterFactory, split: Split | None = None) -> None:
        self._settings = settings
        self._split = split
        self._bundled_typography = Typography(language=settings.language)
        self._shared_phrases: SharedPhrases | None = None
        self.notes: list[str] = []

        corpus_settings = [corpus for corpus in settings.corpora if corpus.weight]
        corpora = self._load_corpora(corpus_settings, get_filter)
        bundled_fraction = settings.bundled_share if corpora else 1
        self._sources: list[TextSource] = [*corpora]
        self._weights = _scale_weights([corpus.weight for corpus in corpus_settings], 1 - bundled_fraction)
        self.notes += [note for corpus in corpora for note in corpus.notes]
        self.characters = {character for corpus in corpora for character in corpus.characters}
        self.undrawable = {character for corpus in corpora for character in corpus.undrawable}

        hashed_contents = [corpus.fingerprint.encode() for corpus in corpora]
        filters = [get_filter(corpus.typography) for corpus in corpora]
        if bundled_fraction:
            filters.append(get_filter(self._bundled_typography))
            self._add_bundled_sources(filters[-1], bundled_fraction)
            hashed_contents += _read_bundled_files()
        if settings.language and not corpora:
            self.notes.append("The bundled text is Chinese and English. For another language, give --corpus.")
        self._add_alphabet(filters)
        hashed_contents.append("".join(sorted(self.characters)).encode())
        if self._shared_phrases and len(self._shared_phrases.hashes):
            hashed_contents.append(self._shared_phrases.hashes.tobytes())
        self.fingerprint = hashlib.sha256(b"\0".join(hashed_contents)).hexdigest()

    def sample(self, rng: Random) -> Label:
        """Return a random label. It depends only on the constructor's arguments and the state of `rng`.

        Raises:
            CorpusError: If too few labels belong to the split.
        """
        for _ in range(_MAX_SOURCE_ATTEMPTS):
            (source,) = rng.choices(self._sources, self._weights)
            for _ in range(_MAX_ATTEMPTS_PER_SOURCE):
                text = self._sample_text(source, rng)
                if self._is_in_split(text, source):
                    return self._create_label(text, source, rng)
        if isinstance(source, Corpus):
            raise CorpusError(
                f"Nearly all text of {source.path} in this --split also occurs in another split. "
                f"Give a more varied corpus, or {_ALLOW_DUPLICATES}."
            )
        raise CorpusError("The bundled text has too few labels for --split. Widen --alphabet or --length.")

    def _is_in_split(self, text: str, source: TextSource) -> bool:
        if isinstance(source, Corpus):
            return not (self._shared_phrases and self._shared_phrases.is_leaked(text))
        # Bundled text has no lines to partition, so each label is assigned to a split.
        return not self._split or self._split.assign(text) == self._split.name

    def _create_label(self, text: str, source: TextSource, rng: Random) -> Label:
        if not isinstance(source, Corpus):
            return Label(text, self._bundled_typography)
        if (probability := self._settings.random_case) and rng.random() < probability:
            text = source.randomize_case(text, rng)
        return Label(text, source.get_typography(text))

    def _sample_text(self, source: TextSource, rng: Random) -> str:
        min_length, max_length = self._settings.length
        min_columns, max_columns = 2 * min_length, 2 * max_length
        single_word_probability = self._settings.single_word
        if single_word_probability is None:
            allows_single_words = min_length == 1 and not isinstance(source, Corpus)
            single_word_probability = _BUNDLED_SINGLE_WORD_PROBABILITY if allows_single_words else 0
        if rng.random() < single_word_probability:
            words = source.sample(rng, min(rng.randint(*_SINGLE_WORD_COLUMNS), max_columns)).split()
            return truncate_to_columns(rng.choice(words), max_columns)

        target_columns = 2 * rng.randint(min_length, max_length)
        text = source.sample(rng, target_columns)
        if isinstance(source, Corpus):
            return text
        separator = " " if self._settings.spaces else ""
        while min_length > 1 and count_columns(text) < min_columns:
            text += separator + source.sample(rng, target_columns - count_columns(text))
        if count_columns(text) <= max_columns:
            return text
        whole_words = truncate_to_columns(text, max_columns + 1).rpartition(" ")[0]
        if count_columns(whole_words) >= min_columns:
            return whole_words
        return truncate_to_columns(text, max_columns).strip()

    def _load_corpora(self, corpus_settings: list[CorpusSettings], get_filter: FilterFactory) -> list[Corpus]:
        reservoirs = [
            read_reservoir_sample(settings, MAX_CORPUS_CHARACTERS // len(corpus_settings))
            for settings in corpus_settings
        ]
        texts = [reservoir.text for reservoir in reservoirs]
        if self._split:
            texts = self._select_split(self._split, corpus_settings, texts)
        return [
            Corpus(settings, self._settings, get_filter, reservoir, text)
            for settings, reservoir, text in zip(corpus_settings, reservoirs, texts, strict=True)
        ]

    def _select_split(
        self, split: Split, corpus_settings: list[CorpusSettings], texts: list[str]
    ) -> list[str]:
        partition = partition_corpora(
            texts, split, deduplicate=self._settings.deduplicate_splits is not False
        )
        self._shared_phrases = partition.shared_phrases
        skipped_note = f"Skipped {partition.skipped_count:,} lines that have near duplicates in another split"
        if partition.skipped_count:
            self.notes.append(f"{skipped_note}.")
        for settings, text, selected_text in zip(corpus_settings, texts, partition.texts, strict=True):
            if text.strip() and not selected_text.strip():
                message = (
                    f"No line of {settings.path} is in --split {split.name}. Give a corpus with more lines, "
                    f"or change held_out.text from {split.fraction}."
                )
                if partition.skipped_count:
                    message += f" {skipped_note}; {_ALLOW_DUPLICATES}."
                raise CorpusError(message)
        return partition.texts

    def _add_bundled_sources(self, character_filter: CharacterFilter, total_weight: float) -> None:
        candidates = (*(character_filter.alphabet or get_default_alphabet()), " ")
        allowed = {character for character in candidates if character in character_filter}
        weights_by_source = {
            source: weight
            for source, weight in _create_bundled_sources(self._settings.bundled, allowed)
            if weight
        }
        if not weights_by_source:
            raise CorpusError(
                "No bundled text with a weight above 0 can be drawn with these fonts and this alphabet. "
                "Give --corpus, other --fonts, or an --alphabet that the fonts cover."
            )
        self._sources += weights_by_source
        self._weights += _scale_weights(list(weights_by_source.values()), total_weight)
        self.characters |= allowed - {" "}

    def _add_alphabet(self, filters: list[CharacterFilter]) -> None:
        alphabet = filters[0].alphabet or frozenset()
        rejected = sorted(
            character for character in alphabet if not any(character in allowed for allowed in filters)
        )
        self.characters |= alphabet
        self.undrawable.update(rejected)
        if rejected:
            examples = "".join(rejected[:_MAX_LISTED_CHARACTERS])
            self.notes.append(f"{len(rejected):,} characters of the alphabet cannot be drawn: {examples}")


def _create_bundled_sources(weights: BundledWeights, allowed: Set[str]) -> Iterator[tuple[TextSource, float]]:
    """Yield each source with its weight, scaled by how much of its text `allowed` can spell."""
    vocabularies = {language: Vocabulary(language, allowed) for language in ("chinese", "english")}
    grammar = Grammar(vocabularies)
    word_sources: dict[str, WordSource | CharacterSource] = {
        "chinese": WordSource(vocabularies["chinese"], "", "，，，，。。、、：；？！", allowed),
        "english": WordSource(vocabularies["english"], " ", ",,,..:;!?", allowed),
        "characters": CharacterSource(allowed),
    }
    for name, weight in asdict(weights).items():
        source = word_sources.get(name) or TemplateSource(grammar, name, allowed)
        yield source, weight * source.weight_scale


def _read_bundled_files() -> list[bytes]:
    data_files = sorted((files("corpora") / "data").iterdir(), key=lambda file: file.name)
    return [file.read_bytes() for file in data_files if file.name.endswith((".tsv", ".toml"))]


def _scale_weights(weights: list[float], total: float) -> list[float]:
    return [total * weight / sum(weights) for weight in weights]
