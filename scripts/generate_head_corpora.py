"""Generate the text on which the script heads and the router are trained. Needs wordfreq and Babel.

python scripts/generate_head_corpora.py data/head-inputs
"""

import sys
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from random import Random
from string import ascii_uppercase, digits

import babel
import wordfreq

ASCII = "".join(map(chr, range(0x21, 0x7F)))
PUNCTUATION = "«»“”„‘’–—…•·°§€£№"
LATIN = "".join(
    character
    for character in map(chr, [*range(0xC0, 0x180), *range(0x218, 0x21C), *range(0x1EA0, 0x1EFA)])
    if character.isalpha() and character not in "ĲĳĿŀŉſĸ"  # these are sequences of other letters, or obsolete
)
# The 2,350 syllables of KS X 1001.
HANGUL = "".join(
    bytes([row, column]).decode("euc_kr") for row in range(0xB0, 0xC9) for column in range(0xA1, 0xFF)
)
LETTERS = {
    "latin": LATIN + "ƠơƯư¡¿ºª¥×±©®½¼¾",
    "cyrillic": "".join(map(chr, range(0x401, 0x460))) + "ҐґҒғҚқҢңҮүҰұҺһӘәӨө",
    "greek": "".join(character for character in map(chr, range(0x386, 0x3CF)) if character.isalpha()),
    "korean": HANGUL,
}
# Each corpus's languages, with their weights.
LANGUAGES = {
    "latin": {"en": 30, "fr": 12, "de": 8, "es": 6, "it": 4, "pt": 4, "pl": 3, "nl": 2, "cs": 2, "tr": 2}
    | dict.fromkeys(["ro", "hu", "sv", "fi", "da", "is", "lt", "lv", "sk", "sh", "id"], 0.8),
    "vietnamese": {"vi": 1},
    "cyrillic": {"ru": 12, "uk": 4, "bg": 2, "mk": 1},
    "greek": {"el": 1},
    "korean": {"ko": 1},
}
UNSUPPORTED_LANGUAGES = "am ar bn bo fa gu he hi hy ka km kn lo ml my pa si ta te th"
ORNAMENTS = "".join(map(chr, [*range(0x2720, 0x2768), *range(0x25A0, 0x25D0), *range(0x2660, 0x2668)]))
MAX_WORD_COUNT = 80_000
# Exponents on word frequencies: running text, and flatter ones that teach rare spellings and names.
FREQUENCY_EXPONENTS = (0.95, 0.8, 0.55)
CHARACTERS_PER_CORPUS = 1_200_000
CHARACTERS_PER_UNSUPPORTED_LANGUAGE = 20_000
GREEK_UNACCENTED = str.maketrans("ΆΈΉΊΌΎΏ", "ΑΕΗΙΟΥΩ")
ELISIONS = {"fr": ("l", "d", "qu", "n", "s", "j"), "it": ("l", "dell", "un")}


@cache
def load_words(language: str, exponent: float) -> tuple[list[str], list[float]]:
    """Return the most frequent words in the language's own script, and their cumulative weights."""
    is_latin = language == "vi" or language in LANGUAGES["latin"]
    entries = [
        (word, 10 ** (-exponent * centibels / 100))
        for centibels, words in enumerate(wordfreq.get_frequency_list(language))
        for word in words
        if word.replace("'", "").isalpha() and (is_latin or not word.isascii())
    ][:MAX_WORD_COUNT]
    return [word for word, _ in entries], list(accumulate(weight for _, weight in entries))


def sample_word(language: str, exponent: float, rng: Random) -> str:
    words, cumulative_weights = load_words(language, exponent)
    # The Korean list holds morphemes, of which a written word has several.
    part_count = rng.choice([1, 2, 2, 3]) if language == "ko" else 1
    word = "".join(rng.choices(words, cum_weights=cumulative_weights, k=part_count))
    if language == "de" and rng.random() < 0.3:  # wordfreq folds ß and the final sigma
        word = word.replace("ss", "ß", 1)
    if language == "el" and word.endswith("σ"):
        word = word[:-1] + "ς"
    if language in ELISIONS and word[0] in "aeiouéè" and rng.random() < 0.3:
        word = rng.choice(ELISIONS[language]) + rng.choice("'’") + word
    return word


def sample_number(rng: Random) -> str:
    """Return an amount, a date, a code or an integer."""
    separators = rng.choice([",.", ",.", ",.", ".,", " ,"])
    amount = f"{rng.randrange(10 ** rng.randint(2, 9)) / 100:,.2f}".translate(str.maketrans(",.", separators))
    date_parts = [str(rng.randint(1850, 2040)), f"{rng.randint(1, 12):02}", f"{rng.randint(1, 31):02}"]
    date = rng.choice("-./").join(date_parts[:: rng.choice([1, -1])])
    code = "".join(rng.choices(ascii_uppercase + 3 * digits + "--/", k=rng.randint(3, 10)))
    integer = str(rng.randrange(10 ** rng.randint(1, 6)))
    signed = rng.choice(["-{}", "${}", "€{}", "£{}", "+{}", "({})", "{}%"]).format(amount)
    return rng.choice([amount, amount, amount, signed, date, code, code, integer, integer])


def sample_sentence(languages: dict[str, float], letters: str, rng: Random) -> str:
    (language,) = rng.choices(list(languages), list(languages.values()))
    exponent = rng.choice(FREQUENCY_EXPONENTS)
    # French, and much old print, puts a space before high punctuation.
    gap = " " if rng.random() < (0.5 if language == "fr" else 0.1) else ""
    random_word_probability = 0.15 if language == "ko" else 0.012
    words = []
    for _ in range(rng.randint(4, 16)):
        word = sample_word(language, exponent, rng)
        draw = rng.random()
        if draw < 0.03:
            word = sample_number(rng)
        elif draw < 0.05:
            word = sample_word("en", FREQUENCY_EXPONENTS[-1], rng).title()
        elif draw < 0.065:
            word += rng.choice("--—/") + sample_word(language, exponent, rng)
        elif draw < 0.07:
            word = rng.choice(ASCII + PUNCTUATION) + rng.choice(["", word])
        elif draw < 0.07 + random_word_probability:  # gives every letter of the alphabet a minimum count
            word = "".join(rng.choices(letters, k=rng.randint(1, 4)))
        if rng.random() < 0.12:
            word = word[0].upper() + word[1:]
        if rng.random() < 0.025:
            word = rng.choice(["({})", '"{}"', "“{}”", "«{}»", "‘{}’", "[{}]", "— {}", "{}-"]).format(word)
        if rng.random() < 0.11:
            word += gap + rng.choice(",,,,,,..;:")
        words.append(word)
    sentence = " ".join(words) + gap + rng.choice(".....?!:")
    if rng.random() < 0.1:
        return sentence.upper().translate(GREEK_UNACCENTED)
    return sentence[0].upper() + sentence[1:]


def sample_table_row(rng: Random) -> str:
    return " ".join(sample_number(rng) for _ in range(rng.randint(3, 8)))


def sample_phrase(words: Sequence[str], rng: Random) -> str:
    return " ".join(rng.choices(words, k=rng.randint(3, 10))) + rng.choice(["", ".", ","])


def sample_ornaments(rng: Random) -> str:
    pattern = rng.choices(ORNAMENTS, k=rng.choice([1, 2, 12]))
    return rng.choice(["", " "]).join(rng.choices(pattern, k=12))


def write_corpus(path: Path, sample_line: Callable[[Random], str], character_count: int) -> None:
    rng = Random(path.name)
    with path.open("w", encoding="utf-8") as file:
        while character_count > 0:
            character_count -= file.write(unicodedata.normalize("NFC", sample_line(rng)) + "\n")


def main(output_directory: Path) -> None:
    (output_directory / "unsupported-text").mkdir(parents=True, exist_ok=True)
    for name, letters in LETTERS.items():
        (output_directory / f"{name}-alphabet.txt").write_text(ASCII + PUNCTUATION + letters, "utf-8")
    for name, languages in LANGUAGES.items():
        sample_line = partial(sample_sentence, languages, LETTERS.get(name, LATIN))
        write_corpus(
            output_directory / f"{name}.txt", sample_line, CHARACTERS_PER_CORPUS * (1 + (name == "latin"))
        )
    write_corpus(output_directory / "tables.txt", sample_table_row, CHARACTERS_PER_CORPUS // 3)
    write_corpus(output_directory / "ornaments.txt", sample_ornaments, CHARACTERS_PER_UNSUPPORTED_LANGUAGE)
    for language in ("ja", "zh"):
        words = load_words(language, 1)[0][:3000]
        write_corpus(
            output_directory / f"{language}.txt",
            lambda rng, words=words: sample_phrase(words, rng).replace(" ", ""),
            3 * CHARACTERS_PER_UNSUPPORTED_LANGUAGE,
        )
    for language in UNSUPPORTED_LANGUAGES.split():
        locale = babel.Locale(language)
        names = [*locale.territories.values(), *locale.languages.values(), *locale.currencies.values()]
        words = sorted({word for name in names for word in name.split() if not word.isascii()})
        path = output_directory / "unsupported-text" / f"{language}.txt"
        write_corpus(path, partial(sample_phrase, words), CHARACTERS_PER_UNSUPPORTED_LANGUAGE)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
