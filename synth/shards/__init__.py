"""The on-disk formats: shard sets of rendered lines or pages, and TextZoom-layout sets of LR/HR pairs."""

from synth.shards.errors import ShardError
from synth.shards.lines import ShardSet
from synth.shards.manifest import HR_HEIGHT
from synth.shards.pages import Page, PageLine, PageSet, Polygon, Word, is_page_set, open_shards
from synth.shards.pairs import Pair, PairSet, is_pair_set
from synth.shards.record import Annotations, Box, Sample

__all__ = [
    "HR_HEIGHT",
    "Annotations",
    "Box",
    "Page",
    "PageLine",
    "PageSet",
    "Pair",
    "PairSet",
    "Polygon",
    "Sample",
    "ShardError",
    "ShardSet",
    "Word",
    "is_page_set",
    "is_pair_set",
    "open_shards",
]
