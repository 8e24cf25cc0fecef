import numpy as np
import pytest

from train.decoding import Transcription, resolve_separators
from train.models.alphabet import Alphabet

ALPHABET = Alphabet("0123456789,.-$ ")


def transcribe(text, confidence=0.9):
    """Return `text` as recognized, with the rest of each separator's probability on the other one."""
    characters = text.replace(" ", "")
    classes = np.zeros((len(characters), 4), int)
    probabilities = np.zeros(classes.shape, np.float32)
    for row, character in enumerate(characters):
        other = {",": ".", ".": ","}.get(character)
        classes[row, :2] = ALPHABET.encode(character + (other or "-"))
        probabilities[row, :2] = (confidence, 1 - confidence) if other else (1, 0)
    follows_space = [text[index - 1] == " " for index, character in enumerate(text) if character != " "]
    return Transcription(np.arange(len(characters)) / 2, classes, probabilities, np.array(follows_space))


def resolve_last(*lines):
    return ALPHABET.decode(resolve_separators(lines, ALPHABET)[-1].classes[:, 0])


@pytest.mark.parametrize(
    ("recognized", "expected"),
    [
        ("2,629.981,089.49", "2,629,981,089.49"),
        ("-$69.558,687.59", "-$69,558,687.59"),
        ("1.234,567,89", "1.234.567,89"),
        ("12.50 1,234.567,890", "12.501,234,567,890"),
    ],
)
def test_resolve_separators_corrects_an_impossible_format(recognized, expected):
    assert resolve_last(transcribe(recognized)) == expected


@pytest.mark.parametrize(
    "text", ["192.168.100.10", "31.12.2024", "1,234", "4.1", "1,23,456.78", "1,2,3", "7.5,8.25"]
)
def test_resolve_separators_keeps_other_numbers_on_a_page_of_amounts(text):
    assert resolve_last(*[transcribe("1,234.50")] * 20, transcribe(text, 0.99)) == text


@pytest.mark.parametrize(("confidence", "expected"), [(0.6, "12,50"), (0.99, "12.50")])
def test_resolve_separators_follows_the_page_only_when_in_doubt(confidence, expected):
    assert resolve_last(*[transcribe("1.234,50")] * 20, transcribe("12.50", confidence)) == expected


def test_resolve_separators_keeps_the_posterior_of_a_lone_decimal():
    (line,) = resolve_separators([transcribe("12.50", 0.6)], ALPHABET)
    assert line.probabilities[2, :2] == pytest.approx([0.6, 0.4], abs=0.01)


def test_resolve_separators_keeps_random_amounts_of_either_convention():
    rng = np.random.default_rng(0)
    for amount in 10 ** rng.uniform(0, 11, 100):
        text = f"{amount:,.2f}".translate(str.maketrans(",.", rng.choice([",.", ".,"])))
        assert resolve_last(transcribe(text, rng.uniform(0.6, 1))) == text
