"""A rendered page, its encoding as an LMDB record, and reading a shard set of pages."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from degradations.images import decode_png, encode_png
from synth.shards.lines import ShardSet
from synth.shards.manifest import MANIFEST_FILE, read_manifest
from synth.shards.reader import ShardReader
from synth.shards.record import Box, Record, compute_checksum, decode_image, encode_image

Polygon = list[tuple[float, float]]
"""`(x, y)` in pixels: n points along the top edge from left to right, then n along the bottom edge back."""
Role = Literal["title", "heading", "paragraph", "cell", "key", "value", "footer"]


class Word(msgspec.Struct, frozen=True, gc=False):
    """A maximal run of characters without whitespace."""

    text: str
    polygon: Polygon


class PageLine(msgspec.Struct, frozen=True, kw_only=True):
    """One line of text on a page. Each table cell, key and value is a line of its own."""

    text: str
    """In logical order."""
    polygon: Polygon
    words: list[Word]
    clusters: list[str]
    """As `Sample.clusters`."""
    boxes: list[Box | None]
    """The axis-aligned box of each of `clusters`, tight on its ink, or None for a space."""
    role: Role
    block: int
    """The index of its paragraph, heading, table or form section, in reading order."""
    row: int
    """The index of its row, in reading order. The cells of a table row share one."""
    font: str
    size: float
    """The em in pixels, before any warp."""
    direction: str
    """`left-to-right`, or `right-to-left` if any run is."""

    @property
    def corners(self) -> Polygon:
        """The four corners of `polygon`, clockwise from the top left."""
        middle = len(self.polygon) // 2
        return [self.polygon[index] for index in (0, middle - 1, middle, -1)]

    @property
    def box(self) -> Box:
        """The axis-aligned box around the line's ink."""
        lefts, tops, rights, bottoms = zip(*filter(None, self.boxes), strict=True)
        return min(lefts), min(tops), max(rights), max(bottoms)


@dataclass(frozen=True, eq=False)
class Page:
    """One rendered page with its annotations."""

    image: np.ndarray
    """RGB uint8, H×W×3."""
    structure: np.ndarray
    """Bool H×W: the binarized ink of the text, without rules."""
    lines: list[PageLine]
    """In reading order."""
    meta: dict[str, Any]

    @property
    def text(self) -> str:
        """The text in reading order, with a newline between rows and a tab between the lines of a row."""
        return join_lines(self.lines)

    def to_record(self, index: int, is_lossy: bool) -> Record:
        """Encode the page as sample `index` of its dataset, with a JPEG image if `is_lossy`."""
        record = {
            "image": encode_image(self.image, is_lossy),
            "label": self.text.encode(),
            "structure": encode_png(self.structure),
            "meta": msgspec.json.encode({**self.meta, "lines": self.lines}),
        }
        return record | {"check": compute_checksum(record, index)}


class PageSet(ShardReader):
    """A sequence of `Page`s. See `ShardReader` for its argument and errors."""

    layout = "page"

    def __getitem__(self, index: int) -> Page:
        record = self.read_record(index)
        lines, meta = decode_page_meta(record)
        return Page(decode_image(record["image"]), decode_png(record["structure"]), lines, meta)

    def __iter__(self) -> Iterator[Page]:
        return (self[index] for index in range(len(self)))


def decode_page_meta(record: Record) -> tuple[list[PageLine], dict[str, Any]]:
    """Return `Page.lines` and `Page.meta` without decoding an image."""
    meta = msgspec.json.decode(record["meta"])
    return msgspec.convert(meta.pop("lines"), list[PageLine]), meta


def join_lines(lines: list[PageLine]) -> str:
    """Return the `Page.text` of `lines`."""
    rows = groupby(lines, lambda line: line.row)
    return "\n".join("\t".join(line.text for line in row) for _, row in rows)


def is_page_set(path: str | PathLike[str]) -> bool:
    """Return whether the directory `path` is a shard set of pages. A corrupt manifest raises `ShardError`."""
    return (Path(path) / MANIFEST_FILE).is_file() and read_manifest(Path(path)).layout == "page"


def open_shards(path: str | PathLike[str]) -> ShardSet | PageSet:
    """Open the shard set in the directory `path` with the reader for its layout."""
    return PageSet(path) if is_page_set(path) else ShardSet(path)
