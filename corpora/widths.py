"""Text width in columns: 2 for a full-width character, 0 for a nonspacing mark, and 1 otherwise."""

from functools import cache
from unicodedata import category, east_asian_width

from corpora.clusters import split_clusters


@cache
def is_wide(character: str) -> bool:
    """Return whether `character` is full-width, as Chinese characters are."""
    return east_asian_width(character) in ("W", "F")


def count_columns(text: str) -> int:
    """Return the width of `text` in columns."""
    return len(text) if text.isascii() else sum(map(_count_character_columns, text))


def truncate_to_columns(text: str, max_columns: int) -> str:
    """Return the longest prefix of whole clusters within `max_columns`, but at least one cluster."""
    end = 0
    column_count = 0
    for cluster in split_clusters(text):
        column_count += count_columns(cluster)
        if column_count > max_columns and end:
            break
        end += len(cluster)
    return text[:end]


@cache
def _count_character_columns(character: str) -> int:
    if category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if is_wide(character) else 1
