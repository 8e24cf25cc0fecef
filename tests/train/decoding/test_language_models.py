"""The bundled language models, on recognizer outputs with known ambiguities."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from train.decoding import (
    decode_line,
    decode_page,
    list_languages,
    load_language_model,
    select_language_model,
)
from train.decoding.language_model import TABLE_DIRECTORY
from train.models.alphabet import Alphabet

SENTENCES = {
    "en": "The committee will meet again next week to discuss the report",
    "de": "Die Rechnung wird Ihnen in den nächsten Tagen zugeschickt",
    "fr": "Nous avons reçu votre lettre et nous vous en remercions",
    "es": "El contrato entra en vigor el primer día del mes siguiente",
    "it": "La riunione è stata rinviata alla prossima settimana",
    "pt": "O pagamento deve ser feito até ao fim do próximo mês",
    "nl": "Wij hebben uw brief ontvangen en zullen snel antwoorden",
    "pl": "Umowa wchodzi w życie z dniem jej podpisania przez strony",
    "fi": "Sopimus tulee voimaan seuraavan kuukauden alussa",
    "vi": "Chúng tôi đã nhận được thư của bạn vào tuần trước",
    "ru": "Договор вступает в силу со дня его подписания",
    "uk": "Договір набирає чинності з дня його підписання",
    "el": "Η σύμβαση ισχύει από την ημέρα της υπογραφής της",
    "ko": "계약은 다음 달부터 효력이 발생합니다",
    "zh": "本合同自双方签字之日起生效",
}


def build_steps(pattern, alphabet, first_probability=0.6):
    """Return a step and a blank for each character. `[ab]` is `a` with `first_probability`, or else `b`."""
    probabilities, classes = [], []
    for ambiguous, certain in re.findall(r"\[(..)\]|(.)", pattern):
        probabilities += [[first_probability, 1 - first_probability] if ambiguous else [1, 0], [1, 0]]
        classes += [alphabet.encode(ambiguous or certain + "_"), [0, 1]]
    return np.array(probabilities, np.float32), np.array(classes)


def create_alphabet(text):
    """`_` stays the blank."""
    return Alphabet("".join(sorted(set(text + " ") - set("[]_"))))


def format_transcription(transcription, alphabet):
    pairs = zip(alphabet.decode(transcription.classes[:, 0]), transcription.follows_space, strict=True)
    return "".join(f" {character}" if follows_space else character for character, follows_space in pairs)


def decode_pattern(pattern, tag, first_probability=0.6):
    alphabet = create_alphabet(pattern)
    steps = build_steps(pattern, alphabet, first_probability)
    return format_transcription(decode_line(*steps, alphabet, tag and load_language_model(tag)), alphabet)


@pytest.mark.parametrize(
    ("tag", "pattern", "expected"),
    [
        ("en", "t[bh]e qu[_i]ck brown f[0o]x", "the quick brown fox"),
        ("en", "INV[0O]ICE", "INVOICE"),
        ("en", "they don’[lt] know", "they don’t know"),
        ("en", "a short para[qg]r-", "a short paragr-"),
        ("en", "ti[0o]n of these words", "tion of these words"),
        ("de", "die gro[Bß]e Stra[Bß]e", "die große Straße"),
        ("fr", "l'[oé]cole est ferm[eé]e", "l'école est fermée"),
        ("ru", "пе[pр]вый ве[цч]ер", "первый вечер"),
        ("el", "ο κόσμο[σς] μας", "ο κόσμος μας"),
        ("el", "ΚΟΣΜΟ[ΞΣ]", "ΚΟΣΜΟΣ"),
        ("vi", "ngư[ởờ]i Vi[ẹệ]t", "người Việt"),
        ("ko", "학교[애에]서 공부[함합]니다", "학교에서 공부합니다"),
        ("zh", "增值税专用发[栗票]", "增值税专用发票"),
        (None, "he[Ll]lo", "hello"),
    ],
)
def test_decode_line_resolves_ambiguities(tag, pattern, expected):
    assert decode_pattern(pattern, tag) == expected


@pytest.mark.parametrize("tag", [None, "en"])
def test_decode_line_prefers_a_digit_in_an_amount(tag):
    assert decode_pattern("1,2[O0]5.00", tag, first_probability=0.52) == "1,205.00"


@pytest.mark.parametrize(
    "pattern",
    ["N[gq]oz[ie] Ok[oa]njo", "X7[Q0]K-[5S]9[B8]2", "1[38],4[56]0.[79]5", "9f[3e]a[0o]c", "ZQ[XA]R"],
)
def test_decode_line_keeps_probable_names_codes_and_amounts(pattern):
    assert decode_pattern(pattern, "en", first_probability=0.9) == re.sub(r"\[(.).\]", r"\1", pattern)


def test_decode_line_is_thread_safe():
    patterns = [re.sub("e", "[ce]", sentence) for sentence in SENTENCES.values()] * 3
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(decode_pattern, patterns, list(SENTENCES) * 3))
    assert texts == list(map(decode_pattern, patterns, list(SENTENCES) * 3))


def test_decode_page_corrects_a_recurring_confusion_in_an_ambiguous_word_but_not_in_amounts():
    patterns = ["th[oe] l[oe]tt[oe]r was s[oe]nt y[oe]st[oe]rday"] * 4 + ["Zab[oe]k", "1[0e]5"]
    alphabet = create_alphabet("".join(patterns))
    lines = [build_steps(pattern, alphabet, first_probability=0.85) for pattern in patterns]
    model = load_language_model("en")
    texts = [format_transcription(each, alphabet) for each in decode_page(lines, alphabet, model)]
    assert format_transcription(decode_line(*lines[4], alphabet, model), alphabet) == "Zabok"
    assert texts == ["the letter was sent yesterday"] * 4 + ["Zabek", "105"]


@pytest.mark.parametrize("tag", [None, "en"])
def test_decode_page_equals_decode_line_without_recurring_corrections(tag):
    patterns = ["t[hb]e first line", "", "the sec[oe]nd line"] * 50  # more steps than the first pass samples
    alphabet = create_alphabet("".join(patterns))
    lines = [build_steps(pattern + " ", alphabet, first_probability=0.9) for pattern in patterns]
    model = tag and load_language_model(tag)
    for steps, transcription in zip(lines, decode_page(lines, alphabet, model), strict=True):
        for actual, expected in zip(transcription, decode_line(*steps, alphabet, model), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("tag", SENTENCES)
def test_select_language_model_identifies_a_sentence(tag):
    assert select_language_model([SENTENCES[tag]]).tag == tag


@pytest.mark.parametrize(("text", "tag"), [("TOTAL", "en"), ("Hcng", "en"), ("Ок", "ru"), ("2024년에", "ko")])
def test_select_language_model_uses_the_default_of_the_script_for_one_word(text, tag):
    assert select_language_model([text]).tag == tag


@pytest.mark.parametrize(
    "texts",
    [
        [],
        ["12,50", "", "---"],
        ["x" * 5000],
        ["ხელშეკრულება ძალაში შედის ხელმოწერის დღიდან"],
        [f"SKU X{index}Q7 AB-{index}K9Z" for index in range(10, 30)],
        [  # Basque has no table
            "Kontratua sinatzen den egunetik aurrera sartuko da indarrean",
            "Zure gutuna jaso dugu eta lehenbailehen erantzungo dizugu",
            "Ordainketa hurrengo hilabetearen amaiera baino lehen egin behar da",
        ],
    ],
)
def test_select_language_model_returns_none_where_no_language_fits(texts):
    assert select_language_model(texts) is None


def test_load_language_model_takes_the_primary_subtag():
    tags = ["pt-BR", "EN_us", "zh-Hant", "no"]
    assert [load_language_model(tag).tag for tag in tags] == ["pt", "en", "zh", "nb"]
    assert [load_language_model(tag) for tag in ("ka", "", "../profiles")] == [None] * 3


def test_tables_fit_their_size_budget_and_all_load():
    assert sum(path.stat().st_size for path in TABLE_DIRECTORY.parent.rglob("*.npz")) <= 4_500_000
    assert {load_language_model(tag).tag for tag in list_languages()} >= SENTENCES.keys()
