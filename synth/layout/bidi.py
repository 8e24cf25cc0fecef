"""The visual order of bidirectional text."""

import re
from collections.abc import Sequence

from bidi import get_base_level, get_display

# Unicode's tag characters mirror ASCII. The bidirectional algorithm ignores them but moves them with the
# preceding character, so an index encoded in tags shows where a cluster moved and whether it was reversed.
_TO_TAGS = {ord(character): 0xE0000 + ord(character) for character in "<>0123456789"}
_FROM_TAGS = {tag: code for code, tag in _TO_TAGS.items()}
_TAGS = re.compile("[\U000e0030-\U000e003e]+")
_MARKER = re.compile(r"<(\d+)>|>(\d+)<")
_DIRECTION_MARKS = "\u200e\u200f"  # one terminates the line, or the last tags would count as trailing space


def compute_visual_order(clusters: Sequence[str]) -> list[tuple[int, bool]]:
    """Apply the Unicode bidirectional algorithm, with the first letter's direction as the base direction.

    Args:
        clusters: The clusters of one line, in logical order.

    Returns:
        From left to right, each cluster's index in `clusters` and whether it is in a right-to-left run.
    """
    tagged = "".join(cluster + f"<{index}>".translate(_TO_TAGS) for index, cluster in enumerate(clusters))
    displayed = get_display(tagged + _DIRECTION_MARKS[get_base_level(tagged)])
    markers = _MARKER.findall("".join(_TAGS.findall(displayed)).translate(_FROM_TAGS))
    return [(int(forward or backward[::-1]), not forward) for forward, backward in markers]


def is_right_to_left(text: str) -> bool:
    """Return whether the base direction of `text`, which is that of its first letter, is right to left."""
    return get_base_level(text) == 1
