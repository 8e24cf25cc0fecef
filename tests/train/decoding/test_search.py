"""The search, against enumeration of every alignment and against closed forms."""

import math
from collections import defaultdict
from itertools import groupby, product

import numpy as np
import pytest

from train.decoding import decode_greedy, decode_line, decoder, lattice, load_language_model
from train.decoding.priors import LINE_START, NeutralPrior, compute_text_weight
from train.models.alphabet import Alphabet


@pytest.fixture
def exact_search(monkeypatch):
    """Turn off pruning and calibration."""
    monkeypatch.setattr(lattice, "BEAM_WIDTH", 10**6)
    for name in ("BEAM_THRESHOLD", "MIN_POSTERIOR"):
        monkeypatch.setattr(lattice, name, 0)
    for name in ("RECOGNIZER_TEMPERATURE", "BLANK_WEIGHT", "PROSE_BLANK_WEIGHT"):
        monkeypatch.setattr(decoder, name, 1)


def decode_dense(rows, alphabet, language_model=None):
    """Decode steps × classes probabilities."""
    rows = np.array(rows, float)
    classes = np.argsort(-rows, kind="stable")
    return decode_line(np.take_along_axis(rows, classes, 1), classes, alphabet, language_model)


def enumerate_alignments(rows, alphabet, prior):
    """Return the posterior of every path."""
    weights = {}
    for path in product(*(np.flatnonzero(row).tolist() for row in rows)):
        text = alphabet.decode(index for index, _ in groupby(path) if index)
        weights[path] = math.prod(rows[range(len(path)), path]) * compute_text_weight(prior, text)
    total = sum(weights.values())
    return {path: weight / total for path, weight in weights.items()}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("tag", "characters"), [(None, "aB1"), ("en", "at "), ("fr", "El'"), ("zh", "中国a")]
)
def test_compute_posteriors_matches_enumeration(exact_search, seed, tag, characters):
    alphabet = Alphabet(characters)
    prior = load_language_model(tag).prose_prior if tag else NeutralPrior()
    rows = np.random.default_rng(seed).dirichlet(np.ones(alphabet.class_count), 5)
    expected = np.zeros((*rows.shape, 2))
    for path, posterior in enumerate_alignments(rows, alphabet, prior).items():
        for step, index in enumerate(path):
            is_onset = step == 0 or path[step - 1] != index
            expected[step, index] += posterior * is_onset, posterior

    steps = [sorted(zip(row, range(len(row)), "_" + characters, strict=True), reverse=True) for row in rows]
    posteriors = lattice.compute_posteriors(lattice.build_lattice(steps, prior, LINE_START))

    actual = [[step[index] for index in range(1, alphabet.class_count)] for step in posteriors]
    np.testing.assert_allclose(actual, expected[:, 1:], atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_decode_line_gives_the_marginals_of_enumeration_across_a_certain_space(exact_search, seed):
    alphabet = Alphabet("thebao ")
    rng = np.random.default_rng(seed)
    rows = np.zeros((11, alphabet.class_count))
    for step, candidates in zip(range(0, 11, 2), ["tb", "hb", "eao", " ", "tb", "oe"], strict=True):
        rows[step, alphabet.encode(candidates)] = rng.dirichlet(np.full(len(candidates), 5))
    rows[1::2, 0] = 1
    model = load_language_model("en")
    prior = model.select_prior(decode_greedy(rows.argmax(1)[:, None], alphabet))
    marginals = defaultdict(float)
    for path, posterior in enumerate_alignments(rows, alphabet, prior).items():
        for step, index in enumerate(path):
            marginals[step, index] += posterior

    transcription = decode_dense(rows, alphabet, model)

    steps = [0, 2, 4, 8, 10]
    np.testing.assert_allclose(transcription.positions * 6, np.add(steps, 0.5))
    assert transcription.follows_space.tolist() == [False, False, False, True, False]
    for step, classes, probabilities in zip(
        steps, transcription.classes, transcription.probabilities, strict=True
    ):
        assert probabilities == pytest.approx([marginals[step, index] for index in classes], abs=1e-6)
        assert probabilities.sum() == pytest.approx(1)
        assert probabilities[0] == probabilities.max()


def test_decode_line_sums_a_spike_that_straddles_two_steps(exact_search):
    transcription = decode_dense([[1, 0], [0.6, 0.4], [0.6, 0.4], [1, 0]], Alphabet("i"))
    assert transcription.classes[:, :2].tolist() == [[1, 0]]
    assert transcription.probabilities[0, :2] == pytest.approx([1 - 0.6**2, 0.6**2])
    assert transcription.positions == pytest.approx([2 / 6])


def test_decode_line_gives_the_posterior_of_a_doubled_letter(exact_search):
    transcription = decode_dense([[0, 1], [0.7, 0.3], [0, 1]], Alphabet("l"))
    assert transcription.probabilities[:, 0] == pytest.approx([1, 0.7])


@pytest.mark.parametrize("row", [[0.6, 0.3, 0.1], [0.6, 0.3]])
def test_decode_line_counts_the_mass_outside_the_candidates(exact_search, row):
    transcription = decode_line(np.array([row]), np.array([[1, 2, 3][: len(row)]]), Alphabet("abc"))
    assert transcription.probabilities[0, :2] == pytest.approx([0.6, 0.3])


def test_calibrate_posteriors_takes_the_square_root_of_the_odds():
    assert decoder.calibrate_posteriors(np.array([0, 0.5, 0.9, 1])) == pytest.approx([0, 0.5, 0.75, 1])


def test_decode_line_skips_the_search_on_certain_steps(monkeypatch):
    monkeypatch.delattr(decoder, "build_lattice")
    path = np.array([[0], [1], [1], [0], [1], [3], [3], [2]])
    transcription = decode_line(np.ones(path.shape), path, Alphabet("ab "), load_language_model("en"))
    assert transcription.classes[:, 0].tolist() == [1, 1, 2]
    assert transcription.follows_space.tolist() == [False, False, True]
    np.testing.assert_allclose(transcription.positions * 6, [2, 4.5, 7.5])
    assert transcription.probabilities.tolist() == [[1, 0, 0, 0]] * 3


@pytest.mark.parametrize("step_count", [0, 5])
def test_decode_line_returns_no_rows_for_a_blank_line(step_count):
    transcription = decode_dense(np.tile([0.99, 0.01], (step_count, 1)), Alphabet("a"))
    assert [column.shape for column in transcription] == [(0,), (0, 4), (0, 4), (0,)]


@pytest.mark.parametrize("tag", [None, "en", "el", "ko", "zh"])
def test_decode_line_returns_distributions_for_long_random_lines(tag):
    alphabet = Alphabet("aetTE1ßΣά가는中国'-.\u0301 ")
    rows = np.random.default_rng(0).dirichlet(np.full(alphabet.class_count, 0.05), 400)
    transcription = decode_dense(rows, alphabet, tag and load_language_model(tag))
    assert len(transcription.positions) > 200
    assert (np.diff(transcription.positions) > 0).all()
    assert (transcription.classes[:, 0] > 0).all()
    assert not np.isin(transcription.classes, alphabet.encode(" ")).any()
    assert (transcription.probabilities >= 0).all()
    assert (np.diff(transcription.probabilities) <= 0).all()
    assert (transcription.probabilities.sum(1) <= 1 + 1e-6).all()
