"""Sampling labels from a user's corpus."""

import hashlib
from collections.abc import Callable
from itertools import filterfalse
from random import Random

import numpy as np

from corpora.casing import CASES, convert_case, get_case_variants
from corpora.cleaning import (
    NO_FONT_REASON,
    CharacterFilter,
    RejectionReport,
    count_characters,
    extract_runs,
    to_code_points,
)
from corpora.clusters import can_break, split_clusters
from corpora.errors import CorpusError
from corpora.formats.reservoir import ReservoirSample
from corpora.languages import Typography, detect_languages, detect_main_language
from corpora.settings import CorpusSettings, TextSettings
from corpora.widths import count_columns, truncate_to_columns

_INDEX_SEGMENT_COUNT = 64
_MAX_LOST_FRACTION = 0.5
_MAX_CHARACTERS_PER_COLUMN = 3  # nonspacing marks occupy no column
_MAX_LISTED_ERRORS = 5


class Corpus:
    """The runs of a corpus that its fonts can draw. Every label is a substring of a run.

    Args:
        settings: Path, language and fonts of the corpus.
        text_settings: Label length, character balancing and case augmentation.
        get_filter: Returns the allowed characters for a typography.
        reservoir: The result of `read_reservoir_sample` for this corpus.
        text: The part of `reservoir.text` to use: all of it, or the lines of one split.

    Raises:
        CorpusError: If no run remains, or if the fonts cannot draw most of `text`.
    """

    def __init__(
        self,
        settings: CorpusSettings,
        text_settings: TextSettings,
        get_filter: Callable[[Typography], CharacterFilter],
        reservoir: ReservoirSample,
        text: str,
    ) -> None:
        min_length, max_length = text_settings.length
        explicit_language = settings.language or text_settings.language
        self.path = settings.path
        self.typography = Typography(
            settings.fonts, explicit_language or detect_main_language(reservoir.text)
        )
        self._filter = get_filter(self.typography)
        runs, rejections = extract_runs(text, self._filter, min_length)
        _validate_runs(runs, rejections, reservoir, settings.path)

        self.notes = _format_notes(rejections, reservoir, settings.path)
        self.fingerprint = hashlib.sha256(runs.encode()).hexdigest()
        self.undrawable = set(rejections.counts_by_reason.get(NO_FONT_REASON, ()))
        self._run_characters = "".join(sorted(filterfalse(str.isspace, count_characters(runs))))
        self.characters = set(self._run_characters)
        if text_settings.random_case:
            variants = get_case_variants(self._run_characters, self.typography.language)
            self.characters.update(filter(self._filter.__contains__, variants))

        languages = [] if explicit_language else detect_languages(self._run_characters)
        self._filters_by_language = {
            language: get_filter(Typography(settings.fonts, language)) for language in languages
        }
        self._text = f"\n{runs}\n"
        self._max_columns = 2 * max_length
        self._balance = text_settings.balance
        self._newline_positions = np.flatnonzero(to_code_points(self._text) == ord("\n"))
        # A long run yields many different windows, and a short run only itself.
        run_lengths = np.diff(self._newline_positions) - 1
        self._cumulative_weights = np.cumsum(np.maximum(run_lengths, max_length))
        self._character_positions = _index_characters(self._text) if self._balance else {}

    def sample(self, rng: Random, target_columns: int) -> str:
        """Return a whole run if it fits the maximum length, else a window of about `target_columns`."""
        newlines = self._newline_positions
        if rng.random() < self._balance:
            position = rng.choice(self._character_positions[rng.choice(self._run_characters)])
            run_index = int(newlines.searchsorted(position)) - 1
        else:
            offset = rng.randrange(int(self._cumulative_weights[-1]))
            run_index = int(self._cumulative_weights.searchsorted(offset, "right"))
            position = rng.randrange(int(newlines[run_index]) + 1, int(newlines[run_index + 1]))
        run = range(int(newlines[run_index]) + 1, int(newlines[run_index + 1]))
        if len(run) <= self._max_columns:
            run_text = self._text[run.start : run.stop]
            if count_columns(run_text) <= self._max_columns:
                return run_text
        return self._sample_window(run, position, target_columns, rng)

    def randomize_case(self, label: str, rng: Random) -> str:
        """Return `label` in a random case, or unchanged if that would be too long or not allowed."""
        converted = convert_case(label, rng.choice(CASES), self.typography.language)
        is_allowed = all(map(self._filter.__contains__, converted)) and all(
            self._filter.can_draw(cluster) for cluster in split_clusters(converted) if len(cluster) > 1
        )
        return converted if is_allowed and count_columns(converted) <= self._max_columns else label

    def get_typography(self, label: str) -> Typography:
        """Return the typography of `label`. Its own kana or hangul override a detected corpus language."""
        if self._filters_by_language:
            for language in detect_languages(label):
                if all(character in self._filters_by_language[language] for character in label):
                    return self.typography._replace(language=language)
        return self.typography

    def _sample_window(self, run: range, position: int, target_columns: int, rng: Random) -> str:
        """Grow a window from `position` by whole words, to the left or right at random."""
        text = self._text
        while text[position].isspace():
            position += 1
        start = self._find_break(position, run.start, step=-1)
        end = self._find_break(position + 1, run.stop, step=1)
        column_count = count_columns(text[start:end])
        left_probability = rng.random()
        if column_count > self._max_columns:
            position = max(start, position - rng.randrange(target_columns // 2))
            return self._truncate_word(run, position, target_columns)
        while column_count < target_columns and (start > run.start or end < run.stop):
            new_start, new_end = start, end
            if end == run.stop or (start > run.start and rng.random() < left_probability):
                new_start = self._find_break(start - 1, run.start, step=-1)
            else:
                new_end = self._find_break(end + 1, run.stop, step=1)
            column_count += count_columns(text[new_start:start] + text[end:new_end])
            if column_count <= self._max_columns:
                start, end = new_start, new_end
        return text[start:end].strip()

    def _truncate_word(self, run: range, position: int, max_columns: int) -> str:
        """Return part of an overlong word, starting with the cluster that contains `position`."""
        word_start = self._find_break(position, run.start, step=-1)
        word_end = self._find_break(position + 1, run.stop, step=1)
        cluster_start = position + 1 - len(split_clusters(self._text[word_start : position + 1])[-1])
        return truncate_to_columns(self._text[cluster_start:word_end], max_columns)

    def _find_break(self, position: int, limit: int, step: int) -> int:
        """Return the nearest break opportunity toward `limit`, searching no farther than a label's length."""
        text = self._text
        for _ in range(_MAX_CHARACTERS_PER_COLUMN * (self._max_columns + 1)):
            if position == limit or can_break(text[position - 1], text[position]):
                break
            position += step
        return position


def _validate_runs(runs: str, rejections: RejectionReport, reservoir: ReservoirSample, path: str) -> None:
    if rejections.lost_fraction > _MAX_LOST_FRACTION:
        raise CorpusError(
            f"The fonts cannot draw {path}: {rejections.lost_fraction:.0%} of it would be removed or "
            f"fragmented, and the limit is {_MAX_LOST_FRACTION:.0%}. Rejected characters: {rejections}. "
            "Give --fonts that cover them, or an --alphabet that excludes them."
        )
    if not runs:
        causes = [str(rejections) or f"{reservoir.total_characters:,} characters read, none visible"]
        causes += list(dict.fromkeys(reservoir.errors))[:_MAX_LISTED_ERRORS]
        raise CorpusError(
            f"The corpus {path} has no usable text: {'; '.join(causes).rstrip('.')}. "
            "Give another corpus, or --fonts and an --alphabet that cover its characters."
        )


def _format_notes(rejections: RejectionReport, reservoir: ReservoirSample, path: str) -> list[str]:
    notes = reservoir.notes + [f"Skipped: {error}" for error in reservoir.errors]
    if not reservoir.is_complete:
        kept_fraction = len(reservoir.text) / reservoir.total_characters
        notes.append(f"{path}: using a uniform sample of {kept_fraction:.1%} of the text.")
    if rejections.counts_by_reason:
        note = f"{path}: text is split at rejected characters: {rejections}."
        if NO_FONT_REASON in rejections.counts_by_reason:
            note += " Other --fonts may cover them."
        notes.append(note)
    return notes


def _index_characters(text: str) -> dict[str, list[int]]:
    """Return the first position of each character in each segment: nearly all positions of a rare one."""
    positions: dict[str, list[int]] = {}
    segment_length = len(text) // _INDEX_SEGMENT_COUNT + 1
    for start in range(0, len(text), segment_length):
        codes, offsets = np.unique(to_code_points(text[start : start + segment_length]), return_index=True)
        for code, offset in zip(codes.tolist(), offsets.tolist(), strict=True):
            positions.setdefault(chr(code), []).append(start + offset)
    return positions
