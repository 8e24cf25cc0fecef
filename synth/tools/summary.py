"""A summary of a shard set, from its manifest alone."""

from collections import Counter
from dataclasses import dataclass

from synth.shards import PageSet, ShardSet


@dataclass(frozen=True)
class Summary:
    """The keys of `synthgen inspect --json`. Most are those of `Manifest`, with descending counts."""

    lines: int
    pages: int
    """0 in a set of lines."""
    shards: int
    bytes: int
    seed: int
    format_version: int
    fingerprint: str
    height: int
    damage: str | None
    split: str | None
    layouts: dict[str, int]
    longest_label: int
    characters: dict[str, int]
    unseen: str
    fonts: dict[str, int]
    looks: dict[str, int]


def summarise(shards: ShardSet | PageSet) -> Summary:
    """Return what `synthgen inspect` shows about `shards`."""
    manifest = shards.manifest
    has_pages = isinstance(shards, PageSet)
    return Summary(
        lines=sum(manifest.fonts.values()) if has_pages else len(shards),
        pages=len(shards) if has_pages else 0,
        shards=len(manifest.shards),
        bytes=sum(shard.size for shard in manifest.shards),
        seed=manifest.seed,
        format_version=manifest.format_version,
        fingerprint=shards.fingerprint,
        height=manifest.height,
        damage=shards.damage,
        split=manifest.config.get("split"),
        layouts=manifest.layouts,
        longest_label=manifest.longest_label,
        characters=_sort_by_count(manifest.characters),
        unseen=manifest.unseen,
        fonts=_sort_by_count(manifest.fonts),
        looks=_sort_by_count(manifest.looks),
    )


def _sort_by_count(counts: dict[str, int]) -> dict[str, int]:
    return dict(Counter(counts).most_common())
