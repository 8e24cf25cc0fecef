"""Finding near-duplicate lines with MinHash, and shared phrases with hashed n-grams.

N-grams are counted in columns, so that a Chinese character weighs as much as two Latin letters.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import batched, islice

import numpy as np
import regex

from corpora.cleaning import iter_line_chunks, to_code_points
from corpora.clusters import can_break
from corpora.widths import count_columns, is_wide

# About three words or eight Chinese characters. Shorter strings recur in unrelated text.
_PHRASE_COLUMNS = 16
# A label counts as leaked if shared phrases cover this much of it.
_MIN_PHRASE_COVERAGE = 0.7

_SHINGLE_COLUMNS = 4
# Amounts, dates and codes that differ in one character are different labels, not duplicates.
_MIN_LETTER_COLUMNS = 8
# Replacing one word of five leaves a Jaccard similarity of about 0.55; unrelated sentences stay below 0.2.
_MIN_JACCARD_SIMILARITY = 0.4
# Only a prefix is compared, because the shingle sets of long unrelated paragraphs converge.
_MAX_COMPARED_CHARACTERS = 256
_SIGNATURE_LENGTH = 64
_BAND_LENGTH = 3
_BATCH_SIZE = 1024  # lines whose shingles fit the CPU cache

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio
_NUMBER = regex.compile(r"(?<![\p{Ll}\d])\d++(?!\p{Ll})")  # but not the digits of a code such as "a1b2"
_SEPARATORS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")


def normalize_for_comparison(line: str) -> str:
    """Return `line` in NFKC and case-folded, with each run of punctuation and spaces as one space."""
    return _SEPARATORS.sub(" ", unicodedata.normalize("NFKC", line).casefold()).strip()


def group_near_duplicates(lines: Sequence[str]) -> np.ndarray:
    """Find the connected components of the near-duplicate relation, in O(N log N) time.

    Args:
        lines: N results of `normalize_for_comparison`. Single words and lines with few letters are not
            compared.

    Returns:
        Integer array of shape (N,): for each line, the lowest index in its component.
    """
    group_ids = np.arange(len(lines))
    line_indices = np.flatnonzero(list(map(_is_comparable, lines)))
    signatures = _compute_signatures([lines[index] for index in line_indices.tolist()])
    for first_rows, second_rows in _iter_candidate_pairs(signatures):
        is_unmerged = group_ids[line_indices[first_rows]] != group_ids[line_indices[second_rows]]
        first_rows, second_rows = first_rows[is_unmerged], second_rows[is_unmerged]
        match_counts = np.count_nonzero(signatures[first_rows] == signatures[second_rows], axis=1)
        is_similar = match_counts >= _MIN_JACCARD_SIMILARITY * _SIGNATURE_LENGTH
        _merge_groups(group_ids, line_indices[first_rows[is_similar]], line_indices[second_rows[is_similar]])
    return group_ids


class SharedPhrases:
    """The n-grams of `_PHRASE_COLUMNS` that two texts have in common."""

    def __init__(self, text: str, other_text: str) -> None:
        """Both texts are results of `normalize_for_comparison`, one per line. Memory grows with `text`."""
        hashes = np.concatenate([np.empty(0, np.uint64), *_iter_phrase_hashes(text)])
        hashes.sort()
        is_shared = np.zeros(len(hashes), bool)
        for other_hashes in _iter_phrase_hashes(other_text):
            other_hashes.sort()  # makes the binary searches cache-friendly
            is_shared[hashes.searchsorted(other_hashes[_is_in_sorted(other_hashes, hashes)])] = True
        self.hashes = hashes[is_shared]
        """Sorted and distinct, uint64."""

    def is_leaked(self, label: str) -> bool:
        """Return whether `label` consists mostly of shared phrases."""
        if not len(self.hashes):
            return False
        columns = _to_columns(normalize_for_comparison(label))
        is_shared = _is_in_sorted(_hash_ngrams(columns, _PHRASE_COLUMNS), self.hashes)
        if not is_shared.any():
            return False
        is_covered = np.convolve(is_shared, np.ones(_PHRASE_COLUMNS, int)) > 0
        return bool(is_covered.mean() >= _MIN_PHRASE_COVERAGE)


def _is_comparable(line: str) -> bool:
    letters = "".join(islice(filter(str.isalpha, line), _MIN_LETTER_COLUMNS))
    has_several_words = " " in line or any(map(can_break, line, line[1:]))
    return has_several_words and count_columns(letters) >= _MIN_LETTER_COLUMNS


def _to_columns(text: str) -> np.ndarray:
    """Return the code points of `text`, with each full-width character repeated."""
    codes = to_code_points(text)
    if text.isascii():
        return codes
    distinct_codes = np.flatnonzero(np.bincount(codes)).tolist()
    is_code_wide = np.zeros(distinct_codes[-1] + 1, bool)
    is_code_wide[distinct_codes] = [is_wide(chr(code)) for code in distinct_codes]
    return np.repeat(codes, 1 + is_code_wide[codes])


def _hash_ngrams(columns: np.ndarray, length: int) -> np.ndarray:
    """Return a uint64 hash of each window of `length` columns, which must be a power of two."""
    hashes = columns.astype(np.uint64)
    for level in range(length.bit_length() - 1):
        half_length = 1 << level
        prefixes = hashes[:-half_length] * _HASH_MULTIPLIER
        hashes = (prefixes ^ (prefixes >> 29)) + hashes[half_length:]
    return hashes


def _hash_line_ngrams(text: str, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes of the n-grams of `text` that contain no newline, and the line index of each."""
    columns = _to_columns(text)
    hashes = _hash_ngrams(columns, length)
    newline_counts = np.append(0, np.cumsum(columns == ord("\n")))
    line_indices = newline_counts[: len(hashes)]
    is_within_line = line_indices == newline_counts[length:]
    return hashes[is_within_line], line_indices[is_within_line]


def _iter_phrase_hashes(text: str) -> Iterator[np.ndarray]:
    return (_hash_line_ngrams(chunk, _PHRASE_COLUMNS)[0] for chunk in iter_line_chunks(text))


def _is_in_sorted(values: np.ndarray, sorted_values: np.ndarray) -> np.ndarray:
    if not len(sorted_values):
        return np.zeros(len(values), bool)
    return sorted_values.take(sorted_values.searchsorted(values), mode="clip") == values


def _compute_signatures(lines: list[str]) -> np.ndarray:
    """Return MinHash signatures of shape (len(lines), `_SIGNATURE_LENGTH`), truncated to uint16."""
    # Multiplication by an odd number permutes the 32-bit integers.
    seeds = np.arange(1, _SIGNATURE_LENGTH + 1, dtype=np.uint64) * _HASH_MULTIPLIER
    multipliers = ((seeds ^ (seeds >> 29)) * _HASH_MULTIPLIER >> 32).astype(np.uint32) | 1
    signatures = [np.empty((0, _SIGNATURE_LENGTH), np.uint16)]
    for batch in batched(lines, _BATCH_SIZE):
        # Lines that differ only in numbers are duplicates.
        text = "\n".join(_NUMBER.sub("0", line)[:_MAX_COMPARED_CHARACTERS] for line in batch)
        hashes, line_indices = _hash_line_ngrams(text, _SHINGLE_COLUMNS)
        shingles = (hashes * _HASH_MULTIPLIER >> 32).astype(np.uint32)
        line_starts = line_indices.searchsorted(np.arange(len(batch)))
        minima = [np.minimum.reduceat(shingles * multiplier, line_starts) for multiplier in multipliers]
        signatures.append(np.stack(minima, axis=1).astype(np.uint16))
    return np.concatenate(signatures)


def _iter_candidate_pairs(signatures: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each band of the signatures, yield the row indices of consecutive members of each bucket."""
    for start in range(0, _SIGNATURE_LENGTH - _BAND_LENGTH + 1, _BAND_LENGTH - 1):
        buckets = np.zeros(len(signatures), np.uint64)
        for values in signatures[:, start : start + _BAND_LENGTH].T:
            buckets = buckets << 16 | values
        order = buckets.argsort(kind="stable")
        is_same_bucket = np.diff(buckets[order]) == 0
        yield order[:-1][is_same_bucket], order[1:][is_same_bucket]


def _merge_groups(group_ids: np.ndarray, first_indices: np.ndarray, second_indices: np.ndarray) -> None:
    """Vectorized union-find: update `group_ids` in place so that each pair of indices is in one group."""
    while not np.array_equal(first_ids := group_ids[first_indices], second_ids := group_ids[second_indices]):
        np.minimum.at(group_ids, np.maximum(first_ids, second_ids), np.minimum(first_ids, second_ids))
        while not np.array_equal(root_ids := group_ids[group_ids], group_ids):
            group_ids[:] = root_ids
