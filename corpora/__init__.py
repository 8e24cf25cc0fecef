"""Text sources for rendering: corpora, bundled word lists and templates, alphabets and label files."""

from corpora.alphabet import get_default_alphabet, read_alphabet
from corpora.cleaning import CharacterFilter
from corpora.errors import CorpusError
from corpora.formats.labels import match_labels, read_labels
from corpora.languages import Typography
from corpora.sampler import TextSampler
from corpora.settings import BundledWeights, CorpusSettings, TextSettings
from corpora.splits import Split

__all__ = [
    "BundledWeights",
    "CharacterFilter",
    "CorpusError",
    "CorpusSettings",
    "Split",
    "TextSampler",
    "TextSettings",
    "Typography",
    "get_default_alphabet",
    "match_labels",
    "read_alphabet",
    "read_labels",
]
