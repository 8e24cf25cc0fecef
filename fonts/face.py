"""Font faces and their character coverage, as plain data."""

from bisect import bisect_right
from pathlib import Path

import msgspec


class Coverage(msgspec.Struct, frozen=True):
    """The characters that a face draws correctly. Supports `character in coverage` and `len`."""

    range_bounds: tuple[int, ...]
    """Sorted code points: alternately the start and the exclusive end of a covered range."""
    invalid_characters: str
    """Characters in the cmap whose glyph is empty, corrupt, a placeholder or another character's."""
    file_hash: str
    """SHA-256 of the font file."""

    def __contains__(self, character: str) -> bool:
        return bisect_right(self.range_bounds, ord(character)) % 2 == 1

    def __len__(self) -> int:
        return sum(self.range_bounds[1::2]) - sum(self.range_bounds[::2])


class Face(msgspec.Struct, frozen=True, eq=False):
    """One style of one font file."""

    name: str
    """Family and style, such as "Noto Sans CJK SC Bold"."""
    path: Path
    index: int
    """Index in a font collection; 0 for a single font."""
    instance: int | None
    """Index among the named instances of a variable font, or None for a static font."""
    coverage: Coverage
    region: str | None = None
    """The regional glyph forms of a CJK face: SC, TC, HK, JP or KR."""
