import numpy as np
import pytest

from train.documents.pdf.layer_agreement import should_keep_layer
from train.restoration import Character, RestoredLine
from train.restoration.page_results import PageLine

TEXTS = ["Invoice number 204817", "Contract reference 553190", "Account balance 718264"]


def create_line(text, confidence=0.99):
    characters = [
        Character(character, (0, 0, 1, 1), confidence, False) for character in text.replace(" ", "")
    ]
    return PageLine(
        np.zeros((4, 2)), RestoredLine(np.zeros((1, 1, 3)), characters, 1, is_recognized=bool(text))
    )


@pytest.mark.parametrize(
    ("layer_text", "expected"),
    [
        ("".join(TEXTS), True),
        ("".join(reversed(TEXTS)), True),
        ("".join(TEXTS).replace("553190", "558190"), True),
        ("Invoice number 913052 Contract reference 627481 Account balance 305947", False),
        (TEXTS[0], False),
        ("x", False),
    ],
)
def test_should_keep_layer_requires_agreement(layer_text, expected):
    assert should_keep_layer(layer_text, list(map(create_line, TEXTS))) == expected


def test_should_keep_layer_keeps_the_layer_of_an_unrecognized_page():
    assert should_keep_layer("Счёт на оплату номер", [create_line(""), create_line(""), create_line("N2 17")])
    assert should_keep_layer("Proofread text of a faint page", [create_line(text, 0.5) for text in TEXTS])
    assert not should_keep_layer("x", [create_line(text, 0.5) for text in TEXTS])
