import re
import unicodedata
from collections import Counter
from itertools import accumulate, combinations
from random import Random

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from corpora import (
    BundledWeights,
    CharacterFilter,
    CorpusError,
    TextSampler,
    TextSettings,
    get_default_alphabet,
)
from corpora.widths import count_columns

ALLOW_ALL = CharacterFilter(lambda _: True)


def create_sampler(settings, character_filter=ALLOW_ALL):
    return TextSampler(settings, lambda _: character_filter)


KINDS = BundledWeights.__struct_fields__


def sample_labels(sampler, count=300):
    return [sampler.sample(Random(index)).text for index in range(count)]


def select_bundled_kind(kind):
    return BundledWeights(**{name: int(name == kind) for name in KINDS})


@pytest.fixture(scope="module")
def create_corpus_sampler(write_corpus):
    return lambda text, character_filter=ALLOW_ALL, **options: create_sampler(
        TextSettings((write_corpus(text),), **options), character_filter
    )


@pytest.mark.parametrize("line", ['a\\b/c:*?",', "ab 中\u3000文", "a  b"])
def test_text_sampler_returns_a_short_line_unchanged(create_corpus_sampler, line):
    assert set(sample_labels(create_corpus_sampler(f"\n \n{line}\n"))) == {line}


def test_text_sampler_normalizes_text_and_removes_invisible_characters(create_corpus_sampler):
    assert set(sample_labels(create_corpus_sampler("\ufeffca\u200bfe\u0301\u00a0\x1b[1mx\ufe0f"))) == {
        "café x"
    }


def test_text_sampler_splits_at_and_reports_undrawable_characters(create_corpus_sampler):
    sampler = create_corpus_sampler("甲乙☃丙丁☃", CharacterFilter(lambda character: character != "☃"))
    assert set(sample_labels(sampler)) == {"甲乙", "丙丁"}
    assert "2 that no font draws (☃)" in sampler.notes[0]


def test_text_sampler_removes_the_word_of_an_undrawable_letter(create_corpus_sampler):
    sampler = create_corpus_sampler("we met at l'hôtel after dark\nnaïve.", CharacterFilter(str.isascii))
    assert set(sample_labels(sampler)) == {"we met at", "after dark"}


def test_text_sampler_keeps_or_removes_a_mark_together_with_its_base(create_corpus_sampler):
    assert set(sample_labels(create_corpus_sampler("ab q\u0301c"))) == {"ab q\u0301c"}
    assert set(sample_labels(create_corpus_sampler("\u0301\nab \u0301 cd"))) == {"ab", "cd"}
    in_different_faces = CharacterFilter(lambda cluster: len(cluster) == 1)
    assert set(sample_labels(create_corpus_sampler("ab q\u0301c de", in_different_faces))) == {"ab", "de"}
    assert set(sample_labels(create_corpus_sampler("กาน้ำมา", CharacterFilter("\u0e49".__ne__)))) == {
        "กา",
        "มา",
    }


def test_text_sampler_keeps_joiners_only_inside_arabic_and_indic_words(create_corpus_sampler):
    assert set(sample_labels(create_corpus_sampler("a\u200cb می\u200cروم\u200c"))) == {"ab می\u200cروم"}


@pytest.mark.parametrize(
    "text",
    [
        "ท่าเรือ\nพ.ศ.\nกม.\n" * 9,
        "Tôi muốn mua một chiếc xe đạp mới, in 2024.",
        "Привет, мир. OK",
        "這個國家的經濟發展與社會問題，我們應該認真討論並且尋找解決的辦法。",
    ],
)
def test_text_sampler_rejects_a_mostly_undrawable_corpus(create_corpus_sampler, text):
    with pytest.raises(CorpusError, match=r"fonts cannot draw .*% of it.*Give --fonts"):
        create_corpus_sampler(text, CharacterFilter(set(get_default_alphabet()).issuperset))


def test_text_sampler_allows_an_alphabet_to_exclude_most_of_a_corpus(create_corpus_sampler):
    assert set(
        sample_labels(create_corpus_sampler("Привет, мир. OK", CharacterFilter(str.isascii, frozenset("OK"))))
    ) == {"OK"}


PROSE = [
    "क्षत्रिय स्त्रियाँ राष्ट्रीय विश्वविद्यालय में हिन्दी पढ़ती हैं",
    "เด็กน้อยกำลังเล่นน้ำที่แม่น้ำเจ้าพระยาเมื่อเช้านี้",
    "ٱلْحَمْدُ لِلَّٰهِ رَبِّ ٱلْعَٰلَمِينَ",
    "ព្រះរាជាណាចក្រកម្ពុជា",
]


@settings(max_examples=40)
@given(st.sampled_from(PROSE), st.integers(1, 8), st.sampled_from([0, 1]), st.sampled_from([0, 1]))
def test_text_sampler_never_splits_a_cluster(create_corpus_sampler, prose, max_length, balance, single_word):
    text = unicodedata.normalize("NFC", prose)
    boundaries = [0, *accumulate(map(len, regex.findall(r"\X", text)))]
    whole_cluster_substrings = {text[start:end] for start, end in combinations(boundaries, 2)}
    sampler = create_corpus_sampler(text, length=(1, max_length), balance=balance, single_word=single_word)
    assert set(sample_labels(sampler, 40)) <= whole_cluster_substrings


def test_text_sampler_keeps_korean_words_whole(create_corpus_sampler):
    words = ["오늘", "아침에", "친구와", "함께", "도서관에서", "재미있는", "책을", "읽었습니다"]
    labels = sample_labels(create_corpus_sampler(" ".join(words * 9), length=(1, 8)))
    assert {word for label in labels for word in label.split()} == set(words)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("東京駅\n東京へ行きます", {}, {"ja"}),
        ("大韓民國\n안녕하세요", {}, {"ko"}),
        ("今天下午三点在会议室讨论新的计划\n奈雪の茶", {}, {None, "ja"}),
        ("東京へ行きます", {"language": "zh-TW"}, {"zh-TW"}),
    ],
)
def test_text_sampler_detects_the_language_unless_it_is_set(create_corpus_sampler, text, options, expected):
    sampler = create_corpus_sampler(text, **options)
    assert {sampler.sample(Random(index)).typography.language for index in range(40)} == expected


def test_text_sampler_rejects_an_empty_corpus_with_counts_by_reason(create_corpus_sampler):
    with pytest.raises(CorpusError, match="0 characters read"):
        create_corpus_sampler("")
    with pytest.raises(CorpusError, match=r"1 that no font draws \(A\); 3 outside the alphabet"):
        create_corpus_sampler("xyx\nA", CharacterFilter(lambda _: False, frozenset("A")))


def test_text_sampler_covers_a_long_line_with_windows(create_corpus_sampler):
    line = "".join(chr(0x4E00 + n) for n in range(2000))
    labels = sample_labels(create_corpus_sampler(line, length=(8, 12)), 3000)
    assert all(label in line for label in labels)
    assert {len(label) for label in labels} == {8, 9, 10, 11, 12}
    assert set("".join(labels)) == set(line)


def test_text_sampler_keeps_latin_words_whole(create_corpus_sampler):
    words = [f"w{n}rd" for n in range(500)]
    assert {
        word for label in sample_labels(create_corpus_sampler(" ".join(words))) for word in label.split()
    } <= set(words)
    assert set(sample_labels(create_corpus_sampler(" ".join(words), single_word=1))) <= set(words)
    assert set(
        sample_labels(create_corpus_sampler(" ".join(words), CharacterFilter(lambda _: True, spaces=False)))
    ) <= set(words)


def test_text_sampler_balance_oversamples_rare_characters(create_corpus_sampler):
    text = "的\n" * 999 + "镕"
    assert sample_labels(create_corpus_sampler(text), 1000).count("镕") < 8
    assert 200 < sample_labels(create_corpus_sampler(text, balance=0.5), 1000).count("镕") < 300


@pytest.mark.parametrize("context", ["的" * 500, "x" * 500, "word " * 100])
def test_text_sampler_balance_keeps_the_sampled_character_in_the_window(create_corpus_sampler, context):
    labels = sample_labels(create_corpus_sampler(f"{context}Z{context}", balance=1), 600)
    assert sum("Z" in label for label in labels) > 0.85 * 600 / len(set(context.strip() + "Z") - {" "})


def test_text_sampler_mixes_sources_by_weight(write_corpus):
    mixed = TextSettings(
        (write_corpus("甲", 3), write_corpus("乙", 1)), select_bundled_kind("dates"), bundled_share=0.2
    )
    counts = Counter(sample_labels(create_sampler(mixed), 2000))
    assert (counts["甲"], counts["乙"]) == pytest.approx((1200, 400), abs=70)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.text("ab 中文\u3000,\n\t☃", max_size=200), st.integers(1, 12), st.floats(0, 1))
def test_text_sampler_returns_substrings_within_the_maximum_length(
    create_corpus_sampler, text, max_length, balance
):
    text += "a"
    for label in sample_labels(
        create_corpus_sampler(
            text,
            CharacterFilter(lambda _: True, frozenset("ab中文,")),
            length=(1, max_length),
            balance=balance,
        ),
        30,
    ):
        assert label in text
        assert label == label.strip() != ""
        assert count_columns(label) <= 2 * max_length
        assert not set(label) & set("\n\t☃")


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        ("chinese", "的"),
        ("english", r"\bthe\b"),
        ("invoices", "发票"),
        ("receipts", "TOTAL"),
        ("amounts", r"\d\.\d\d"),
        ("dates", r"\d{4}年\d+月"),
        ("codes", r"[A-Z]-\d{3}"),
        ("plates", "[京沪粤][A-Z]"),
    ],
)
def test_text_sampler_generates_each_kind_of_bundled_text(kind, pattern):
    labels = "\n".join(sample_labels(create_sampler(TextSettings(bundled=select_bundled_kind(kind))), 1500))
    assert re.search(pattern, labels)
    assert not re.search(r"\{(\d+-\d+|digit|price|chinese)", labels)
    assert unicodedata.is_normalized("NFC", labels)


@pytest.mark.parametrize(
    "alphabet", ["0123456789一二三人大中国上下天地山水日月年发票金元", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "镕"]
)
def test_text_sampler_covers_a_small_alphabet_with_bundled_text(alphabet):
    labels = sample_labels(
        create_sampler(TextSettings(), CharacterFilter(lambda _: True, frozenset(alphabet))), 500
    )
    counts = Counter("".join(labels).replace(" ", ""))
    assert set(counts) == set(alphabet)
    assert min(counts.values()) > counts.total() / len(alphabet) / 6


def test_text_sampler_gives_few_random_strings_for_an_ascii_alphabet():
    alphabet = frozenset(map(chr, range(0x21, 0x7F)))
    labels = sample_labels(create_sampler(TextSettings(), CharacterFilter(lambda _: True, alphabet)), 1000)
    assert set("".join(labels)) == {*alphabet, " "}
    assert sum(bool(re.search(r"[<=>^`{|}~]", label)) for label in labels) < len(labels) / 10


@pytest.mark.parametrize("kind", KINDS)
def test_text_sampler_keeps_bundled_text_within_the_length(kind):
    sampler = create_sampler(TextSettings(bundled=select_bundled_kind(kind), length=(8, 10)))
    widths = [count_columns(label) for label in sample_labels(sampler)]
    assert min(widths) >= 15
    assert max(widths) <= 20


def test_text_sampler_averages_ten_chinese_characters_by_default():
    widths = [count_columns(label) / 2 for label in sample_labels(create_sampler(TextSettings()), 2000)]
    assert 8.5 < sum(widths) / len(widths) < 11


@pytest.mark.parametrize(
    ("line", "language", "expected"),
    [
        (
            "don't miss the 3rd (Act)",
            None,
            {"don't miss the 3rd (act)", "DON'T MISS THE 3RD (ACT)", "Don't Miss The 3rd (Act)"},
        ),
        ("große Straße", None, {"große straße", "GROSSE STRASSE", "Große Straße"}),
        ("Iğdır ili", "tr", {"ığdır ili", "IĞDIR İLİ", "Iğdır İli"}),
        ("Москва 中文", None, {"москва 中文", "МОСКВА 中文", "Москва 中文"}),
    ],
)
def test_text_sampler_random_case_converts_labels(create_corpus_sampler, line, language, expected):
    sampler = create_corpus_sampler(line, random_case=1, language=language)
    assert set(sample_labels(sampler, 60)) == expected
    assert sampler.characters >= set("".join(expected)) - {" "}


def test_text_sampler_random_case_is_a_probability(create_corpus_sampler):
    labels = sample_labels(create_corpus_sampler("mIxEd", random_case=0.3), 1000)
    assert labels.count("mIxEd") == pytest.approx(700, abs=50)


def test_text_sampler_random_case_respects_the_alphabet_fonts_and_length(create_corpus_sampler):
    for character_filter in (CharacterFilter(lambda _: True, frozenset("abA")), CharacterFilter("B".__ne__)):
        assert set(sample_labels(create_corpus_sampler("ab", character_filter, random_case=1))) == {
            "ab",
            "Ab",
        }
    assert set(sample_labels(create_corpus_sampler("maße", random_case=1, length=(1, 2)))) == {"maße", "Maße"}
