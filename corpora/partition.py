"""Selecting the lines of one split from the corpora, without leakage through near duplicates."""

import re
from collections.abc import Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from corpora.cleaning import normalize_text
from corpora.duplicates import SharedPhrases, group_near_duplicates, normalize_for_comparison
from corpora.splits import Split, SplitName

_LINE_OR_CELL = re.compile(r"[^\n\r\t]+")
# A phrase that occurs in several splits belongs to the first of them.
_SPLIT_ORDER: tuple[SplitName, ...] = ("train", "val", "test")
_TRAIN_INDEX = _SPLIT_ORDER.index("train")


class Partition(NamedTuple):
    """The part of the corpora that belongs to one split."""

    texts: list[str]
    """The selected lines of each corpus, joined by newlines."""
    skipped_count: int = 0
    """Number of distinct lines that were skipped because a near duplicate is in another split."""
    shared_phrases: SharedPhrases | None = None
    """The phrases of `texts` that belong to another split, or None if they were not computed."""


def partition_corpora(texts: Sequence[str], split: Split, deduplicate: bool) -> Partition:
    """Select the lines and table cells of `split`.

    A line never moves out of the split that `Split.assign` gives it, so identical lines cannot leak even
    between datasets that were rendered from different corpora. Instead, each group of near duplicates gets
    one split, and its members that hash to another split are skipped.

    Args:
        texts: Raw text of each corpus. Near duplicates are found across all of them.
        split: The split to select.
        deduplicate: If False, near duplicates and shared phrases are ignored.
    """
    lines_by_corpus = [_LINE_OR_CELL.findall(normalize_text(text)) for text in texts]
    lines = sorted(set(chain.from_iterable(lines_by_corpus)))
    line_splits = np.array([_SPLIT_ORDER.index(split.assign(line)) for line in lines], np.uint8)
    split_index = _SPLIT_ORDER.index(split.name)
    is_selected = line_splits == split_index
    skipped_count = 0
    shared_phrases = None
    if deduplicate and lines:
        keys = list(map(normalize_for_comparison, lines))
        is_kept = line_splits == _assign_groups(keys, line_splits, split.fraction)
        skipped_count = int(np.count_nonzero(is_selected & ~is_kept))
        is_selected &= is_kept
        if split_index != _TRAIN_INDEX:
            is_in_earlier_split = is_kept & (line_splits < split_index)
            shared_phrases = SharedPhrases(
                "\n".join(compress(keys, is_selected)), "\n".join(compress(keys, is_in_earlier_split))
            )
    selected_lines = set(compress(lines, is_selected))
    selected_texts = ["\n".join(filter(selected_lines.__contains__, lines)) for lines in lines_by_corpus]
    return Partition(selected_texts, skipped_count, shared_phrases)


def _assign_groups(keys: list[str], line_splits: np.ndarray, held_out_fraction: float) -> np.ndarray:
    """Return, for each line, the split index of its near-duplicate group."""
    distinct_keys = sorted(set(keys))
    key_indices = {key: index for index, key in enumerate(distinct_keys)}
    line_key_indices = np.array([key_indices[key] for key in keys])
    key_splits = line_splits[np.unique(line_key_indices, return_index=True)[1]]

    # The first line in sort order decides. That is independent of the hash, so the fractions are preserved.
    group_ids = group_near_duplicates(distinct_keys)
    group_splits = key_splits[group_ids]
    # A group that is larger than a whole held-out split would dominate it, and be missing from training.
    max_held_out_size = max(held_out_fraction * len(distinct_keys), 1)
    is_oversized = np.bincount(group_ids)[group_ids] > max_held_out_size
    has_train_member = np.isin(group_ids, group_ids[key_splits == _TRAIN_INDEX])
    group_splits[is_oversized & has_train_member] = _TRAIN_INDEX
    return group_splits[line_key_indices]
