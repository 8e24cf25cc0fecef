"""Text shaping: converts a label and its faces to glyph clusters in visual order."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Literal, NamedTuple

import regex

from corpora.clusters import is_plain
from corpora.widths import is_wide
from fonts import Cluster, Face, Rasterizer, get_rasterizer
from synth.layout.bidi import compute_visual_order

Direction = Literal["left-to-right", "right-to-left", "vertical"]

# Scripts whose letters connect, cursively or through a headline.
_JOINED = regex.compile(r"[\p{Joining_Type=D}\p{Devanagari}\p{Bengali}\p{Gurmukhi}\p{Tibetan}]")
_VERTICAL_SCRIPTS = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
# What stays upright in vertical text: full-width characters, symbols, and short numbers and acronyms.
_UPRIGHT = regex.compile(r"[\p{ea=W}\p{ea=F}\p{So}\p{No}\p{Nl}×÷±§※]|(?<![!-~])[0-9A-Z]{1,4}(?![!-~])")
# These characters, and brackets and dashes, are upright only if the face has a vertical form for them.
_DIRECTIONAL_CHARACTERS = "ー〜～：；＿＝｜"
_DIRECTIONAL_CATEGORIES = ("Ps", "Pe", "Pd")
_NEUTRAL_SCRIPTS = ("Zyyy", "Zinh", "Zzzz")


class ShapedLine(NamedTuple):
    """A label's clusters after shaping and before placement."""

    clusters: list[tuple[Rasterizer, Cluster]]
    """In visual order: left to right, or top to bottom in vertical text."""
    texts: list[str]
    """The characters of each cluster, in logical order."""
    logical_indices: Sequence[int]
    """For each of `clusters`, its index in `texts`."""
    direction: Direction
    """`right-to-left` if any run is."""
    is_joined: bool = False
    """Whether the letters connect, so that none may be moved independently."""


def supports_vertical(label: str) -> bool:
    """Return whether `label` is mostly Chinese or Japanese and has at least two characters."""
    is_mostly_wide = 2 * sum(map(is_wide, label)) >= len(label)
    return len(label) > 1 and is_mostly_wide and bool(_VERTICAL_SCRIPTS.search(label)) and is_plain(label)


def shape_line(
    graphemes: list[str], faces: Sequence[Face], language: str | None, is_vertical: bool = False
) -> ShapedLine | None:
    """Shape one line.

    Args:
        graphemes: The label's grapheme clusters, in logical order.
        faces: The face of each grapheme.
        language: A BCP 47 tag that selects localized forms, or None.
        is_vertical: Whether to use vertical forms. The label must satisfy `supports_vertical`.

    Returns:
        The shaped line, or None if a cluster other than a space has no glyph.
    """
    label = "".join(graphemes)
    if not is_plain(label):
        return _shape_complex_line(graphemes, faces, language)
    clusters = []
    start = 0
    for face, run in groupby(faces):
        rasterizer = get_rasterizer(face)
        span = range(start, start + len(list(run)))
        clusters += [(rasterizer, cluster) for cluster in rasterizer.shape_plain(label, span, language)]
        start = span.stop
    if is_vertical:  # a vertical line is stored rotated, so its sideways clusters need no change
        for index in (index for match in _UPRIGHT.finditer(label) for index in range(*match.span())):
            rasterizer, sideways = clusters[index]
            clusters[index] = rasterizer, _shape_upright(rasterizer, label, index, language) or sideways
    return ShapedLine(clusters, graphemes, range(len(label)), "vertical" if is_vertical else "left-to-right")


def _shape_upright(rasterizer: Rasterizer, label: str, index: int, language: str | None) -> Cluster | None:
    character = label[index]
    if character.isspace():
        return None
    needs_vertical_form = (
        character in _DIRECTIONAL_CHARACTERS or unicodedata.category(character) in _DIRECTIONAL_CATEGORIES
    )
    return rasterizer.shape_upright(label, index, needs_vertical_form, language)


def _shape_complex_line(
    graphemes: list[str], faces: Sequence[Face], language: str | None
) -> ShapedLine | None:
    """Shape each run of one face, script and direction separately."""
    label = "".join(graphemes)
    offsets = [0, *accumulate(map(len, graphemes))]
    scripts = list(_resolve_scripts(graphemes))
    order = compute_visual_order(graphemes)
    clusters: list[tuple[Rasterizer, Cluster]] = []
    for (face, _, is_reversed), run in groupby(
        order, lambda item: (faces[item[0]], scripts[item[0]], item[1])
    ):
        rasterizer = get_rasterizer(face)
        for first, last in _find_contiguous_ranges([index for index, _ in run], -1 if is_reversed else 1):
            span = range(offsets[first], offsets[last + 1])
            shaped = rasterizer.shape_complex(label, span, set(offsets), is_reversed, language)
            clusters += [(rasterizer, cluster) for cluster in shaped]
    starts = sorted(cluster.start for _, cluster in clusters)
    texts = [label[start:end] for start, end in pairwise([*starts, len(label)])]
    logical_indices = [starts.index(cluster.start) for _, cluster in clusters]
    is_blank = [not cluster.glyphs for _, cluster in clusters]
    if starts[:1] != [0] or is_blank != [texts[index].isspace() for index in logical_indices]:
        return None
    direction: Direction = (
        "right-to-left" if any(is_reversed for _, is_reversed in order) else "left-to-right"
    )
    return ShapedLine(clusters, texts, logical_indices, direction, bool(_JOINED.search(label)))


def _resolve_scripts(graphemes: list[str]) -> Iterator[str]:
    """Yield each grapheme's script. Spaces, digits and punctuation inherit that of the preceding letter."""
    from fontTools.unicodedata import script  # slow to import, and plain text does not need it

    scripts = [script(grapheme[0]) for grapheme in graphemes]
    current = next((name for name in scripts if name not in _NEUTRAL_SCRIPTS), scripts[0])
    for name in scripts:
        current = current if name in _NEUTRAL_SCRIPTS else name
        yield current


def _find_contiguous_ranges(indices: list[int], step: int) -> Iterator[tuple[int, int]]:
    """Yield the min and max of each run of `indices` with the stride `step`.

    Clusters that are adjacent in visual order need not be adjacent in logical order.
    """
    for _, run in groupby(enumerate(indices), lambda pair: pair[1] - step * pair[0]):
        members = [index for _, index in run]
        yield min(members), max(members)
