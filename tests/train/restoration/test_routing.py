import numpy as np
import pytest

from train.models.alphabet import Alphabet
from train.models.config import GuidedConfig
from train.models.scripts import classify_text, find_main_script, get_language_script
from train.restoration.routing import RoutingPolicy, estimate_upside_down_log_odds, select_head

CLASSES = ("none", "upside-down", "Cyrl", "Hani", "Latn", "Thai")
POLICY = RoutingPolicy(GuidedConfig(heads={"Cyrl": "а", "Latn": "a"}, router_classes=CLASSES))


def combine(*windows, aspect_ratio=16):
    """Return the evidence of windows given as probabilities by class."""
    probabilities = [[window.get(name, 1e-4) for name in CLASSES] for window in windows]
    return POLICY.combine_windows(np.log(probabilities), aspect_ratio)


def find_best_head(evidence, prior=None):
    return next(iter(POLICY.list_candidates(evidence, prior)), None)


@pytest.mark.parametrize(("latin_probability", "expected"), [(0.8, "Cyrl"), (0.9999, "Latn")])
@pytest.mark.parametrize("latin_text", ["\ufffd" * 16, "Bblctynana teatp"])
def test_select_head_prefers_words_only_if_the_router_is_in_doubt(latin_text, latin_probability, expected):
    texts = {"Latn": latin_text, "Cyrl": "Выступала театры"}
    alphabet = Alphabet(" ").extend("".join(texts.values()).replace("\ufffd", ""))
    steps = {name: (np.full((16, 1), 0.99), np.c_[alphabet.encode(text)]) for name, text in texts.items()}
    candidates = POLICY.list_candidates(combine({"Latn": latin_probability, "Cyrl": 1 - latin_probability}))
    assert select_head(candidates, steps, alphabet) == expected


@pytest.mark.parametrize(
    ("windows", "head_name"),
    [
        ([{"Latn": 1}] * 3, "Latn"),
        ([{"Latn": 1}, {"Latn": 1}, {"Hani": 1}], "general"),
        ([{"Cyrl": 1}, {"none": 1}], "Cyrl"),
        ([{"Thai": 1}, {"Latn": 1}], None),
        ([{"none": 1}] * 2, None),
        ([{"Thai": 0.6, "Latn": 0.4}], "Latn"),
    ],
)
def test_list_candidates_prefers_the_script_that_any_window_shows(windows, head_name):
    assert find_best_head(combine(*windows)) == head_name


@pytest.mark.parametrize(("general_text", "expected"), [("53\ufffd482", "Latn"), ("531432", "general")])
def test_select_head_rejects_the_general_head_if_it_drops_a_digit(general_text, expected):
    alphabet = Alphabet("0123456789")
    texts = {"Latn": "531482", "general": general_text}
    steps = {name: (np.ones((6, 1)), np.c_[alphabet.encode(text)]) for name, text in texts.items()}
    assert select_head({"Latn": 1, "general": 4}, steps, alphabet) == expected


def test_list_candidates_adds_the_general_head_for_short_latin_lines():
    assert set(POLICY.list_candidates(combine({"Latn": 1}, aspect_ratio=3))) == {"Latn", "general"}
    assert set(POLICY.list_candidates(combine({"Latn": 1}, aspect_ratio=30))) == {"Latn"}


def test_estimate_page_prior_decides_ambiguous_lines_but_not_clear_ones():
    ambiguous = combine({"Latn": 0.8, "Cyrl": 0.2})
    clear = combine({"Latn": 1})
    prior = POLICY.estimate_page_prior([*[combine({"Cyrl": 1})] * 20, ambiguous, clear])
    assert find_best_head(ambiguous) == "Latn"
    assert find_best_head(ambiguous, prior) == "Cyrl"
    assert find_best_head(clear, prior) == "Latn"


def test_estimate_upside_down_log_odds_follows_the_page():
    assert estimate_upside_down_log_odds([combine({"Latn": 1})] * 5) < 0
    assert estimate_upside_down_log_odds([combine({"upside-down": 1})] * 5) > 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Total", "Latn"),
        ("12.50", "Latn"),
        ("iPhone 手机", "Hani"),
        ("カタログ", "Hani"),
        ("❦ ❧", "none"),
        ("ქართული", "Geor"),
    ],
)
def test_classify_text(text, expected):
    assert classify_text(text) == expected


def test_find_main_script_ignores_quoted_letters():
    assert find_main_script({"a": 1000, "π": 5}) == "Latn"
    assert find_main_script({"a": 1000, "π": 500}) == "Grek"


@pytest.mark.parametrize(
    ("tag", "script"),
    [("ru", "Cyrl"), ("sr-Latn", "Latn"), ("zh-TW", "Hani"), ("ja", "Hani"), ("ko", "Hang"), ("??", None)],
)
def test_get_language_script(tag, script):
    assert get_language_script(tag) == script
