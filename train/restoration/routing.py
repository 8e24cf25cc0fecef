"""Deciding each line's orientation and script from the router's output and the rest of its page."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from degradations.common.errors import InputError
from train.decoding import compute_language_evidence, decode_greedy
from train.models.alphabet import UNKNOWN, Alphabet
from train.models.config import GENERAL_HEAD, GuidedConfig
from train.models.scripts import (
    HAN,
    HANGUL,
    LATIN,
    NO_TEXT,
    UPSIDE_DOWN,
    get_language_script,
    get_script_name,
)
from train.restoration.ctc_steps import Steps

# A line of any script may have windows of Latin letters or digits, with this relative probability.
LATIN_WINDOW_PROBABILITY = 0.3
# The prior of a class without a head, relative to one with a head. Giving up on a line needs more evidence.
UNSUPPORTED_PRIOR = 0.1
# Where the router is in doubt, its best heads all run, and each of their characters adds to the log-posterior
# this weight times its probability's excess over the break-even point.
MAX_CANDIDATE_COUNT = 2
MIN_POSTERIOR = 0.01
CONFIDENCE_WEIGHT = 0.3
BREAK_EVEN_PROBABILITY = 0.5
# The general head, pretrained on photographs, recognizes short Latin text such as signs better than the Latin
# head does. So on such a line it is a candidate too, with this multiple of the Latin posterior.
MAX_SHORT_ASPECT_RATIO = 8
GENERAL_HEAD_WEIGHT = 4
# A page's prior counts each line's posterior, plus this many lines of the default prior.
DEFAULT_PRIOR_LINE_COUNT = 1.0
PRIOR_ITERATION_COUNT = 4
# The log prior odds that a line is upside down: by itself, and at most on a page of such lines.
UPSIDE_DOWN_LOG_ODDS = -3.0
MAX_UPSIDE_DOWN_LOG_ODDS = 2.0
FULL_HEIGHT_HEADS = frozenset({GENERAL_HEAD, HAN, HANGUL})  # their characters stack many strokes

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


class ScriptEvidence(NamedTuple):
    """The router's output for one line."""

    likelihoods: np.ndarray  # of each router class if the line is upright; they sum to 1
    upside_down_log_odds: float
    is_short: bool

    @property
    def upright_probability(self) -> float:
        """The probability that the line is not upside down, without a prior."""
        return (1 - math.tanh(self.upside_down_log_odds / 2)) / 2


class RoutingPolicy:
    """The decision rules for the router of the model `config`."""

    def __init__(self, config: GuidedConfig) -> None:
        self.classes = config.router_classes
        self.head_names = [config.find_head(script) for script in self.classes]
        prior = np.array([1 if name else UNSUPPORTED_PRIOR for name in self.head_names], float)
        self.default_prior = prior / prior.sum()
        self._is_upside_down = np.equal(self.classes, UPSIDE_DOWN)
        self._is_latin = np.equal(self.classes, LATIN)
        self._is_no_text = np.equal(self.classes, NO_TEXT)

    def combine_windows(self, logits: np.ndarray, aspect_ratio: float) -> ScriptEvidence:
        """Return the evidence of a line of `aspect_ratio` from its windows × classes `logits`."""
        weights = np.exp(logits - logits.max(1, keepdims=True), dtype=float)
        upside_down = weights[:, self._is_upside_down].sum(1)
        weights[:, self._is_upside_down] = 0
        log_odds = np.log(upside_down / weights.sum(1)).mean()
        probabilities = weights / weights.sum(1, keepdims=True) + 1e-12
        # A script must show in one window. The others may also be Latin, or have no text.
        neutral = probabilities[:, self._is_latin | self._is_no_text].sum(1, keepdims=True)
        allowed = probabilities + LATIN_WINDOW_PROBABILITY * neutral * ~self._is_no_text
        log_likelihoods = np.log(allowed).sum(0) + np.log(probabilities / allowed).max(0)
        likelihoods = np.exp(log_likelihoods - log_likelihoods.max())
        return ScriptEvidence(
            likelihoods / likelihoods.sum(), float(log_odds), aspect_ratio <= MAX_SHORT_ASPECT_RATIO
        )

    def estimate_page_prior(self, page: Sequence[ScriptEvidence]) -> np.ndarray:
        """Return the frequency of each class among the lines of `page`, by expectation maximization."""
        prior = self.default_prior
        likelihoods = np.array([line.likelihoods for line in page]).reshape(-1, len(prior))
        for _ in range(PRIOR_ITERATION_COUNT):
            posteriors = likelihoods * prior
            counts = (posteriors / posteriors.sum(1, keepdims=True)).sum(0)
            prior = counts + DEFAULT_PRIOR_LINE_COUNT * self.default_prior
        return prior / prior.sum()

    def list_candidates(self, evidence: ScriptEvidence, prior: np.ndarray | None = None) -> dict[str, float]:
        """Return the heads worth running on a line, with their posteriors.

        It is empty if the line's most probable class has no head. `prior` defaults to `default_prior`.
        """
        posteriors = evidence.likelihoods * (self.default_prior if prior is None else prior)
        posteriors /= posteriors.sum()
        ranking = posteriors.argsort()[::-1]
        if self.head_names[ranking[0]] is None:
            return {}
        candidates = [
            (name, float(posteriors[index])) for index in ranking if (name := self.head_names[index])
        ]
        best = {
            name: posterior
            for name, posterior in candidates[:MAX_CANDIDATE_COUNT]
            if posterior >= MIN_POSTERIOR
        }
        if evidence.is_short and LATIN in best:
            best[GENERAL_HEAD] = best.get(GENERAL_HEAD, 0) + GENERAL_HEAD_WEIGHT * best[LATIN]
        return best


def select_head(
    posteriors: Mapping[str, float], steps_by_head: Mapping[str, Steps], alphabet: Alphabet
) -> str:
    """Return the best head by its posterior, its characters' confidence, and whether they spell words.

    The probability of a head's best path would not do: on a foreign script, it predicts confident blanks.

    Args:
        posteriors: The result of `RoutingPolicy.list_candidates`.
        steps_by_head: The output of each of those heads.
        alphabet: The characters of its classes.
    """
    if len(posteriors) == 1:
        return next(iter(posteriors))
    texts = {name: decode_greedy(steps_by_head[name][1], alphabet) for name in posteriors}
    # The general head can drop a narrow digit with high confidence.
    if GENERAL_HEAD in texts and _lacks_digit(texts[GENERAL_HEAD], texts.get(LATIN, "")):
        posteriors = {name: posterior for name, posterior in posteriors.items() if name != GENERAL_HEAD}

    def compute_score(name: str) -> float:
        probabilities, classes = (array[:, 0] for array in steps_by_head[name])
        run_starts = np.flatnonzero(np.diff(classes, prepend=-1))
        peaks = np.maximum.reduceat(probabilities, run_starts)[classes[run_starts] != UNKNOWN]
        evidence = compute_language_evidence(texts[name])
        return (
            math.log(posteriors[name]) + evidence + CONFIDENCE_WEIGHT * (peaks - BREAK_EVEN_PROBABILITY).sum()
        )

    return max(posteriors, key=compute_score)


def _lacks_digit(text: str, other: str) -> bool:
    """Return whether `other` has a number that, without one of its digits, is a number of `text`."""
    numbers, other_numbers = (set(_NUMBER.findall(each)) for each in (text, other))
    return any(
        number[:index] + number[index + 1 :] in numbers - other_numbers
        for number in other_numbers - numbers
        for index in range(len(number))
    )


def estimate_upside_down_log_odds(page: Sequence[ScriptEvidence]) -> float:
    """Return the log prior odds that a line is upside down, from the lines of `page` that clearly are."""
    upside_down_count = sum(line.upside_down_log_odds + UPSIDE_DOWN_LOG_ODDS > 0 for line in page)
    fraction = upside_down_count / max(len(page), 1)
    return UPSIDE_DOWN_LOG_ODDS + fraction * (MAX_UPSIDE_DOWN_LOG_ODDS - UPSIDE_DOWN_LOG_ODDS)


def accepts_flat_lines(head_names: Collection[str]) -> bool:
    """Return whether there are `head_names`, and all read lines of `FLAT_LR_HEIGHT`."""
    return bool(head_names) and FULL_HEIGHT_HEADS.isdisjoint(head_names)


def find_language_head(config: GuidedConfig, language: str) -> str:
    """Return the head for the BCP 47 tag `language`, or raise `InputError`."""
    script = get_language_script(language)
    if script is None:
        raise InputError(f"language must be a BCP 47 tag such as en, ru or zh-TW, got {language!r}.")
    head_name = config.find_head(script)
    if head_name is None:
        raise InputError(
            f"language {language!r} uses the {get_script_name(script)} script, for which the model has no "
            "head. To train one, see docs/training.md#a-new-script."
        )
    return head_name
