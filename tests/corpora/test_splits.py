from itertools import combinations
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz import fuzz, process

from corpora import CharacterFilter, CorpusError, Split, TextSampler, TextSettings
from corpora.bundled.words import load_word_counts
from corpora.duplicates import SharedPhrases, group_near_duplicates
from corpora.partition import partition_corpora

SPLITS = [Split(name, 0.1) for name in ("train", "val", "test")]
WORDS = {language: list(load_word_counts(language))[:3000] for language in ("english", "chinese")}
SEPARATORS = {"english": " ", "chinese": ""}


def generate_sentences(language, count, word_count=7, seed=0):
    rng = Random(seed)
    return [SEPARATORS[language].join(rng.choices(WORDS[language], k=word_count)) for _ in range(count)]


def generate_variants(sentence, rng):
    index = rng.randrange(len(sentence))
    return [
        sentence,
        f"{sentence.title()}!",
        f"{sentence} {rng.randrange(100)}",
        f"{sentence[:index]}x{sentence[index + 1 :]}",
    ]


def create_sampler(corpora, split, **settings):
    return TextSampler(TextSettings(tuple(corpora), **settings), lambda _: CharacterFilter(bool), split)


def sample_labels(sampler, count):
    return {sampler.sample(Random(index)).text for index in range(count)}


def select_lines(lines, split, deduplicate=True):
    return set(partition_corpora(["\n".join(lines)], split, deduplicate).texts[0].splitlines())


def count_similar(queries, choices):
    matches = (process.extractOne(query, choices, scorer=fuzz.ratio, score_cutoff=85) for query in queries)
    return sum(map(bool, matches))


@pytest.mark.parametrize("language", WORDS)
def test_partition_corpora_confines_near_duplicates_to_one_split(language):
    rng = Random(1)
    lines = [
        line for sentence in generate_sentences(language, 300) for line in generate_variants(sentence, rng)
    ]
    train, _, test = (list(select_lines(lines, split, deduplicate=False)) for split in SPLITS)
    assert count_similar(test, train) > len(test) / 2
    subsets = [list(select_lines(lines, split)) for split in SPLITS]
    assert min(map(len, subsets)) >= 20
    assert [count_similar(*pair) for pair in combinations(subsets, 2)] == [0, 0, 0]


@pytest.mark.parametrize("language", WORDS)
@pytest.mark.parametrize("word_count", [1, 7, 300])
def test_partition_corpora_skips_no_unrelated_line(language, word_count):
    lines = generate_sentences(language, 200, word_count)
    for split in SPLITS:
        assert select_lines(lines, split) == select_lines(lines, split, deduplicate=False)


@given(st.lists(st.text("ab 中.", max_size=24), max_size=30), st.randoms())
def test_partition_corpora_never_moves_a_line_and_ignores_line_order(lines, rng):
    for split in SPLITS:
        selected = select_lines(lines, split)
        assert all(split.assign(line) == split.name for line in selected)
        assert select_lines(rng.sample(lines, len(lines)), split) == selected


def test_partition_corpora_compares_lines_across_corpora():
    sentences = generate_sentences("english", 200)
    texts = ["\n".join(sentences), "\n".join(f"{sentence} 7" for sentence in sentences)]
    train, _, test = (partition_corpora(texts, split, deduplicate=True).texts for split in SPLITS)
    assert all(test)
    assert count_similar("\n".join(test).splitlines(), "\n".join(train).splitlines()) == 0


def test_group_near_duplicates_is_transitive():
    words = WORDS["english"][500:540]
    overlapping_lines = [" ".join(words[start : start + 10]) for start in range(30)]
    assert group_near_duplicates(["an unrelated line of text", *overlapping_lines]).tolist() == [0] + [1] * 30


@given(st.text("ab", max_size=60), st.text("ab", max_size=60), st.integers(0, 30))
def test_shared_phrases_agrees_with_substring_search(text, other_text, overlap):
    other_text += text[:overlap]
    phrases = {text[start : start + 16] for start in range(len(text) - 15)}
    shared_phrases = SharedPhrases(text, other_text)
    assert set(filter(shared_phrases.is_leaked, phrases)) == {
        phrase for phrase in phrases if phrase in other_text
    }


def test_text_sampler_excludes_training_phrases_from_held_out_labels(write_corpus):
    rng = Random(2)
    clauses = generate_sentences("english", 5, word_count=8, seed=1)
    lines = [f"{sentence} {rng.choice(clauses)}" for sentence in generate_sentences("english", 300, 20)]
    corpus = write_corpus("\n".join(lines))
    train_text = "\n".join(select_lines(lines, SPLITS[0]))

    def count_leaked_labels(**settings):
        sampler = create_sampler([corpus], SPLITS[2], length=(10, 19), **settings)
        return sum(label in train_text for label in sample_labels(sampler, 300) if len(label) >= 16)

    assert count_leaked_labels(deduplicate_splits=False) > 10
    assert count_leaked_labels() == 0


def test_text_sampler_gives_a_single_template_to_train_unless_duplicates_are_allowed(write_corpus):
    corpora = [write_corpus("\n".join(f"Thank you for your order number {index}" for index in range(200)))]
    assert len(sample_labels(create_sampler(corpora, SPLITS[0]), 1000)) > 140
    with pytest.raises(CorpusError, match=r"near duplicates.*deduplicate_splits: false"):
        create_sampler(corpora, SPLITS[2])
    assert len(sample_labels(create_sampler(corpora, SPLITS[2], deduplicate_splits=False), 200)) > 10


def test_text_sampler_fingerprint_changes_only_if_deduplication_has_an_effect(write_corpus):
    sentences = generate_sentences("chinese", 200)
    for lines, expected_count in ((sentences, 1), ([*sentences, *(f"{line}。" for line in sentences)], 2)):
        corpora = [write_corpus("\n".join(lines))]
        samplers = [create_sampler(corpora, SPLITS[2], deduplicate_splits=value) for value in (False, True)]
        assert len({sampler.fingerprint for sampler in samplers}) == expected_count


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["人民西路12号", "人民西路907号"], [0, 0]),
        (["paid by card 12", "paid by card 907 50"], [0, 0]),
        (["paid by card 12", "1" * 300 + " other words"], [0, 1]),
        (["national", "rational"], [0, 1]),
        (["2024 01 05 12 30 00", "2024 01 05 12 30 01"], [0, 1]),
    ],
)
def test_group_near_duplicates_ignores_numbers_in_phrases_but_not_words_or_dates(lines, expected):
    assert group_near_duplicates(lines).tolist() == expected
