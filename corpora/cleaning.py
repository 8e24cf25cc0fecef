"""Normalizing text, and splitting it into runs that contain only allowed characters."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from corpora.clusters import BreakFlag, get_break_flags, is_mark, is_plain
from corpora.widths import count_columns

NO_FONT_REASON = "that no font draws"

_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u180b-\u180f\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e0fff]+"
)
_JOINERS = "\u200c\u200d"
# Only inside Arabic and Indic words do joiners change letter forms and belong to the spelling.
_REDUNDANT_JOINERS = re.compile(f"[{_JOINERS}](?:(?<![\u0620-\u0dff].)|(?![\u0620-\u0dff]))")
_ANSI_COLOR_CODE = re.compile("\x1b\\[[0-9;]*m")
_CHUNK_CHARACTERS = 1 << 20
_REMOVED = "\0"
# Bits above those of `BreakFlag`.
_REJECTED_FLAG = 64
_MARK_FLAG = 128
_MIN_FRAGMENT_COLUMNS = 12  # six Chinese characters or two words; shorter fragments count as lost
_MIN_MISSING_SCRIPT_LETTERS = 10  # fonts that lack fewer letters have gaps, but do cover the script
_LOSS_SAMPLE_COUNT = 256
_LOSS_SAMPLE_CHARACTERS = 1024
_MAX_LISTED_CHARACTERS = 12


@dataclass
class RejectionReport:
    """The characters that `extract_runs` removed."""

    counts_by_reason: dict[str, Counter[str]] = field(default_factory=dict)
    lost_fraction: float = 0
    """Fraction of the text that is removed or fragmented because no font covers it, in [0, 1]."""

    def __str__(self) -> str:
        summaries = []
        for reason, counts in self.counts_by_reason.items():
            listed = [
                character if character.isprintable() else f"U+{ord(character):04X}"
                for character, _ in counts.most_common(_MAX_LISTED_CHARACTERS)
            ]
            if len(counts) > len(listed):
                listed.append(f"and {len(counts) - len(listed):,} more")
            summaries.append(f"{counts.total():,} {reason} ({' '.join(listed)})")
        return "; ".join(summaries)


@dataclass(frozen=True)
class CharacterFilter:
    """The characters that a label may contain. Supports `character in character_filter`."""

    can_draw: Callable[[str], bool]
    """Returns whether a single face covers a character or a whole cluster."""
    alphabet: frozenset[str] | None = None
    """The allowed characters, or None for all."""
    spaces: bool = True
    """Whether spaces are allowed."""
    plain: bool = False
    """Whether characters that need shaping are rejected."""

    def __contains__(self, character: str) -> bool:
        return self.get_rejection_reason(character) is None

    def get_rejection_reason(self, character: str) -> str | None:
        """Return why `character` is rejected, as a phrase that follows a count, or None if it is allowed."""
        category = unicodedata.category(character)
        if category == "Zs":
            return None if self.spaces else "spaces"
        if (category[0] in "CZ" and character not in _JOINERS) or character == "\ufffd":
            return "control, private-use or replacement characters"
        if self.plain and not is_plain(character):
            return "that need shaping, which --plain excludes"
        if character in _JOINERS:
            return None
        if self.alphabet is not None and character not in self.alphabet:
            return "outside the alphabet"
        return None if self.can_draw(character) else NO_FONT_REASON


def normalize_text(text: str) -> str:
    """Return `text` in NFC, without invisible characters or ANSI colors, and with U+00A0 as a space."""
    for pattern in (_ANSI_COLOR_CODE, _INVISIBLE, _REDUNDANT_JOINERS):
        text = pattern.sub("", text)
    return unicodedata.normalize("NFC", text.replace("\u00a0", " "))


def to_code_points(text: str) -> np.ndarray:
    """Return `text` as a read-only uint32 array of shape (len(text),), lone surrogates included."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def count_characters(text: str) -> Counter[str]:
    """Return `Counter(text)`, computed with NumPy."""
    counts: Counter[str] = Counter()
    for start in range(0, len(text), _CHUNK_CHARACTERS):
        histogram = np.bincount(to_code_points(text[start : start + _CHUNK_CHARACTERS]))
        counts.update({chr(code): int(histogram[code]) for code in np.flatnonzero(histogram)})
    return counts


def iter_line_chunks(text: str) -> Iterator[str]:
    """Yield `text` in chunks of whole lines, about a million characters each, to bound temporary memory."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _CHUNK_CHARACTERS) + 1 or len(text)
        yield text[start:end]
        start = end


def extract_runs(
    text: str, character_filter: CharacterFilter, min_length: int
) -> tuple[str, RejectionReport]:
    """Normalize `text`, and split it at line ends, tabs and rejected characters.

    A rejected character is removed with its cluster, or with its word in a script that has spaces.

    Args:
        text: Raw text.
        character_filter: The allowed characters.
        min_length: Shorter runs are dropped. In full-width characters; 1 keeps all runs.

    Returns:
        The runs, one per line, and a report of what was removed.
    """
    text = normalize_text(text)
    counts = count_characters(text)
    report = RejectionReport()
    rejected = set()
    for character, count in counts.items():
        if reason := character_filter.get_rejection_reason(character):
            rejected.add(character)
            if not character.isspace():
                report.counts_by_reason.setdefault(reason, Counter())[character] = count
    if undrawable := set(report.counts_by_reason.get(NO_FONT_REASON, ())):
        report.lost_fraction = _estimate_lost_fraction(text, counts, undrawable)

    text = text.translate({ord(character): "\n" for character in rejected if character.isspace()})
    flag_table = _build_flag_table(counts, rejected)
    min_columns = 2 * min_length
    chunks = []
    for chunk in iter_line_chunks(text):
        runs = list(_split_runs(_mask_rejected(chunk, flag_table, character_filter.can_draw)))
        if min_length > 1 and (too_short := "".join(run for run in runs if count_columns(run) < min_columns)):
            report.counts_by_reason.setdefault("in runs below the minimum length", Counter()).update(
                too_short
            )
            runs = [run for run in runs if count_columns(run) >= min_columns]
        chunks.append("\n".join(filter(None, runs)))
    return "\n".join(filter(None, chunks)), report


def _build_flag_table(characters: Iterable[str], rejected: set[str]) -> np.ndarray:
    """Return the flags of `characters` as a uint8 array indexed by code point."""
    flag_table = np.zeros(0x110000, np.uint8)
    for character in characters:
        flags = get_break_flags(character)
        if character in rejected and not character.isspace():
            flags |= _REJECTED_FLAG
        if is_mark(character):
            flags |= _MARK_FLAG
        flag_table[ord(character)] = flags
    flag_table[ord("\n")] = BreakFlag.SPACE
    return flag_table


def _mask_rejected(text: str, flag_table: np.ndarray, can_draw: Callable[[str], bool]) -> str:
    """Replace each rejected character, and the rest of its cluster or word, with `_REMOVED`."""
    codes = to_code_points(text)
    flags = flag_table[codes]
    if not (flags & (_REJECTED_FLAG | _MARK_FLAG)).any():
        return text
    before, after = flags[:-1], flags[1:]
    joins = after & BreakFlag.JOINS_PREVIOUS | before & BreakFlag.JOINS_NEXT | before & after & BreakFlag.WORD
    joins_previous = np.append(False, (joins > 0) & ((before | after) & BreakFlag.SPACE == 0))
    is_combining = flags & _MARK_FLAG > 0
    lacks_base = is_combining & ~joins_previous
    is_rejected = (flags & _REJECTED_FLAG > 0) | lacks_base

    # A mark and the character before it must come from the same face.
    mark_indices = np.flatnonzero(is_combining & ~is_rejected)
    packed_pairs = codes[mark_indices - 1].astype(np.int64) << 32 | codes[mark_indices]
    unique_pairs, pair_indices = np.unique(packed_pairs, return_inverse=True)
    is_pair_drawable = [can_draw(chr(pair >> 32) + chr(pair & 0xFFFFFFFF)) for pair in unique_pairs.tolist()]
    is_rejected[mark_indices] = ~np.array(is_pair_drawable, bool)[pair_indices]

    segment_ids = np.cumsum(~joins_previous)
    is_segment_rejected = np.zeros(segment_ids[-1] + 1, bool)
    is_segment_rejected[segment_ids[is_rejected]] = True
    masked_codes = np.where(is_segment_rejected[segment_ids], np.uint32(ord(_REMOVED)), codes)
    return masked_codes.tobytes().decode("utf-32-le", "surrogatepass")


def _split_runs(masked_text: str) -> Iterator[str]:
    for line in masked_text.split("\n"):
        if _REMOVED in line:  # punctuation whose words were removed is dropped too
            yield from (run.strip() for run in line.split(_REMOVED) if any(map(str.isalnum, run)))
        else:
            yield line.strip()


def _estimate_lost_fraction(text: str, characters: Iterable[str], undrawable: set[str]) -> float:
    """Estimate `RejectionReport.lost_fraction` from evenly spaced samples of `text`."""
    stride = _LOSS_SAMPLE_CHARACTERS * (len(text) // (_LOSS_SAMPLE_COUNT * _LOSS_SAMPLE_CHARACTERS) + 1)
    sample = "".join(text[start : start + _LOSS_SAMPLE_CHARACTERS] for start in range(0, len(text), stride))
    masked_sample = _mask_rejected(sample, _build_flag_table(characters, undrawable), lambda _: True)
    lost_count = masked_sample.count(_REMOVED)
    if sum(map(str.isalpha, undrawable)) >= _MIN_MISSING_SCRIPT_LETTERS:
        affected_lines = (line for line in masked_sample.split("\n") if _REMOVED in line)
        runs = (run for line in affected_lines for run in line.split(_REMOVED))
        fragments = (run for run in runs if count_columns(run) < _MIN_FRAGMENT_COLUMNS)
        lost_count += sum(map(_count_visible_characters, fragments))
    return lost_count / max(_count_visible_characters(sample), 1)


def _count_visible_characters(text: str) -> int:
    return len("".join(text.split()))
