"""The `text` section of the render settings."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

Probability = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e12)]
Length = Annotated[int, Meta(ge=1, le=200)]


class CorpusSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """One corpus."""

    path: str
    """Text file or directory."""
    weight: Weight = 1
    """Sampling weight relative to the other corpora."""
    fields: tuple[str, ...] = ()
    """JSON keys or table columns to read. If empty, the prose fields are detected."""
    encoding: str | None = None
    """Codec name, or None to detect it."""
    language: str | None = None
    """BCP 47 tag that overrides `TextSettings.language`."""
    fonts: tuple[str, ...] = ()
    """Font paths that override the global `fonts` setting."""


class BundledWeights(Struct, frozen=True, forbid_unknown_fields=True):
    """Sampling weights of the bundled text sources."""

    chinese: Weight = 32
    characters: Weight = 20
    english: Weight = 22
    invoices: Weight = 6
    receipts: Weight = 7
    amounts: Weight = 4
    dates: Weight = 3
    codes: Weight = 4
    plates: Weight = 2


class TextSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The sources, character set and length of labels."""

    corpora: tuple[CorpusSettings, ...] = ()
    bundled: BundledWeights = BundledWeights()
    bundled_share: Probability = 0
    """Fraction of labels that are bundled text. Without `corpora`, all are."""
    alphabet: str | None = None
    """Path of a file that lists the allowed characters."""
    alphabet_encoding: str | None = None
    language: str | None = None
    """BCP 47 tag that selects regional faces and forms. If None, kana select `ja` and hangul `ko`."""
    plain: bool = False
    """Whether to remove text that needs shaping, so that every character has its own box."""
    spaces: bool = True
    """Whether labels may contain spaces."""
    length: tuple[Length, Length] = (1, 19)
    """Minimum and maximum label length in full-width characters; two narrow characters count as one."""
    single_word: Probability | None = None
    """Fraction of labels that are a single word. If None, 0.1 for bundled text and 0 for corpora."""
    balance: Probability = 0
    """Fraction of corpus labels that are taken around a uniformly sampled character."""

    # UNSET fields are not serialized, so they do not alter the fingerprint of a dataset that omits them.
    random_case: Probability | UnsetType = UNSET
    """Probability that a corpus label is converted to lower, upper or title case. If unset, 0."""
    deduplicate_splits: bool | UnsetType = UNSET
    """Whether near duplicates are confined to one split. If unset, True."""

    def __post_init__(self) -> None:
        if self.length[0] > self.length[1]:
            raise ValueError(f"`length` must be [min, max] with min <= max, got {list(self.length)}")
        if self.corpora and not any(corpus.weight for corpus in self.corpora):
            raise ValueError("At least one of `corpora` must have `weight` > 0, but all weights are 0")
