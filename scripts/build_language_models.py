"""Build the tables in train/decoding/data from wordfreq's word frequencies, in about a minute.

pip install wordfreq==3.1.1
python scripts/build_language_models.py
"""

import unicodedata
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import wordfreq

from train.decoding.estimation import estimate_table
from train.decoding.language_model import TABLE_DIRECTORY
from train.decoding.selection import PROFILE_BUCKET_COUNT, PROFILES_PATH, hash_trigrams

MAX_TOTAL_BYTES = 4_500_000
MAX_TRAINING_WORDS = 150_000  # rarer entries are mostly typos and foreign words
PROFILE_WORD_COUNT = 20_000
PROFILE_SMOOTHING = 0.1  # weight of the uniform distribution, for misrecognized trigrams
PROFILE_COSTS_PER_NAT = 4
# The prefix of Unicode's character names, and the script's most widely used language.
DEFAULT_LANGUAGES = {"LATIN": "en", "CYRILLIC": "ru", "GREEK": "el", "HANGUL": "ko", "CJK": "zh"}


class TableSpec(NamedTuple):
    script: str
    lexicon_size: int
    ngram_count: int


SPECS = {
    "en": TableSpec("LATIN", 120_000, 30_000),
    "de": TableSpec("LATIN", 55_000, 20_000),
    **dict.fromkeys(["es", "fr", "it", "nl", "pl", "pt"], TableSpec("LATIN", 45_000, 15_000)),
    **dict.fromkeys(
        ["ca", "cs", "da", "fi", "hu", "id", "nb", "ro", "sv", "tr"], TableSpec("LATIN", 20_000, 10_000)
    ),
    "vi": TableSpec("LATIN", 12_000, 4_000),
    "ru": TableSpec("CYRILLIC", 80_000, 25_000),
    "uk": TableSpec("CYRILLIC", 45_000, 20_000),
    "bg": TableSpec("CYRILLIC", 20_000, 10_000),
    "el": TableSpec("GREEK", 45_000, 15_000),
    "ko": TableSpec("HANGUL", 30_000, 5_000),
    "zh": TableSpec("CJK", 45_000, 5_000),
}


@cache
def is_word_character(character: str, script: str) -> bool:
    is_letter = character.isalpha() and unicodedata.name(character, "").startswith(script)
    return character == "'" or (is_letter and ord(character) <= 0xFFFF)


def load_frequencies(language: str, script: str) -> dict[str, float]:
    """Return the frequencies of the words written in `script`, in descending order.

    wordfreq folds the final sigma, which is restored here, and ß to ss, which the decoder does too.
    """
    entries = (
        (word[:-1] + "ς" if word.endswith("σ") else word, frequency)
        for word, frequency in wordfreq.get_frequency_dict(language).items()
        if all(is_word_character(character, script) for character in word)
    )
    frequencies = dict(islice(entries, MAX_TRAINING_WORDS))
    wordfreq.get_frequency_dict.cache_clear()
    wordfreq.get_frequency_list.cache_clear()
    return frequencies


def compute_profile(frequencies: dict[str, float]) -> np.ndarray:
    """Return the quantized negative log-probability of each trigram bucket."""
    masses = np.zeros(PROFILE_BUCKET_COUNT)
    for word, frequency in islice(frequencies.items(), PROFILE_WORD_COUNT):
        for bucket in hash_trigrams(word):
            masses[bucket] += frequency
    smoothed = (1 - PROFILE_SMOOTHING) * masses / masses.sum() + PROFILE_SMOOTHING / PROFILE_BUCKET_COUNT
    return (-PROFILE_COSTS_PER_NAT * np.log(smoothed)).round().astype(np.uint8)


def main() -> None:
    TABLE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    profiles = []
    for language, spec in SPECS.items():
        frequencies = load_frequencies(language, spec.script)
        path = TABLE_DIRECTORY / f"{language}.npz"
        np.savez_compressed(path, **estimate_table(frequencies, spec.lexicon_size, spec.ngram_count))
        profiles.append(compute_profile(frequencies))
        print(f"{language}: {path.stat().st_size:,} bytes")
    defaults = [DEFAULT_LANGUAGES[spec.script] for spec in SPECS.values()]
    np.savez_compressed(PROFILES_PATH, tags=list(SPECS), defaults=defaults, costs=profiles)
    total_bytes = sum(path.stat().st_size for path in PROFILES_PATH.parent.rglob("*.npz"))
    print(f"Total: {total_bytes:,} bytes")
    if total_bytes > MAX_TOTAL_BYTES:
        raise SystemExit(
            f"The tables take {total_bytes:,} bytes, expected at most {MAX_TOTAL_BYTES:,}. Reduce SPECS."
        )


if __name__ == "__main__":
    main()
