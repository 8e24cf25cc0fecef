"""Measure what the language model changes on rendered and degraded lines: prose, names, codes and amounts.

    python benchmarks/language_model.py [--language de] [--text sentences.txt] [--lines 300]

`line` decodes each line alone, with the language that its own transcript selects. `page` decodes all lines of
a category together with the given language, as in a table on a page of prose. Without --text, prose is
sampled from the word list that the tables come from, which flatters the language model.
"""

import argparse
import string
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

import numpy as np
import wordfreq
from faker import Faker
from rapidfuzz.distance import Levenshtein

from degradations import InputError, degrade
from degradations.images.resizing import resize_to_height
from synth.api import Renderer, load_settings
from synth.shards import Sample
from train.backends import HEAD_PREFIX, TRUNK, Backend, open_backend
from train.decoding import (
    Transcription,
    calibrate_posteriors,
    decode_greedy,
    decode_line,
    decode_page,
    load_language_model,
    resolve_separators,
    select_language_model,
)
from train.models.alphabet import Alphabet
from train.models.config import GENERAL_HEAD
from train.restoration.ctc_steps import merge_steps
from train.restoration.windows import resize_to_model_input, split_into_windows

RECIPE = Path(__file__).parents[1] / "recipes/general/tiny-print.yaml"
NAME_LOCALES = ["en_US", "en_IN", "de_DE", "fi_FI", "id_ID", "it_IT", "nl_NL", "sw", "yo_NG"]
MARGIN = 0.12  # above and below the text, relative to its height
WORDS_PER_LINE = 6
HIGH_CONFIDENCE = 0.9

Steps = tuple[np.ndarray, np.ndarray]


def create_samplers(language: str, text_path: Path | None, rng: Random) -> dict[str, Callable[[], str]]:
    """Return a function that samples one label, for each category."""
    Faker.seed(rng.random())
    faker = Faker(NAME_LOCALES)
    frequencies = wordfreq.get_frequency_dict(language)
    vocabulary = [word for word in frequencies if word.isalpha()]
    cumulative_weights = np.cumsum([frequencies[word] for word in vocabulary]).tolist()
    words = text_path.read_text(encoding="utf-8").split() if text_path else []

    def sample_prose() -> str:
        if not words:
            return " ".join(rng.choices(vocabulary, cum_weights=cumulative_weights, k=WORDS_PER_LINE))
        start = rng.randrange(len(words))
        return " ".join(words[start : start + WORDS_PER_LINE])

    def sample_name() -> str:
        name = f"{faker.first_name()} {faker.last_name()}"
        return rng.choice([name, name, name.upper()])

    def sample_code() -> str:
        uppercase, digits = string.ascii_uppercase, string.digits
        characters = rng.choice(
            [uppercase + 3 * digits, uppercase, digits + "abcdef", string.ascii_letters + digits]
        )
        return "-".join(
            "".join(rng.choices(characters, k=rng.randint(3, 8))) for _ in range(rng.randint(1, 2))
        )

    def sample_amount() -> str:
        amount = (
            f"{rng.choice(['', '', '$', '-', 'EUR '])}{rng.randrange(10 ** rng.randint(2, 8)) / 100:,.2f}"
        )
        return f"{rng.randint(1, 999)}{rng.choice(['', '', '%', 'kg', 'x'])} {amount}"

    return {"prose": sample_prose, "names": sample_name, "codes": sample_code, "amounts": sample_amount}


def crop_to_text(sample: Sample) -> np.ndarray:
    """Return the image with the margins that a line detector leaves, at its original height."""
    boxes = np.array([box for box in sample.boxes if box])
    top, bottom = boxes[:, 1].min(), boxes[:, 3].max()
    margin = MARGIN * (bottom - top)
    crop = sample.image[max(0, round(top - margin)) : round(bottom + margin)]
    return resize_to_height(crop, len(sample.image))


def recognize_line(backend: Backend, head_name: str, image: np.ndarray) -> Steps:
    windows = split_into_windows(resize_to_model_input(image, backend.capabilities), backend.capabilities)
    outputs = []
    for window in windows:
        features = backend.run(TRUNK, {"lr": window.lr[None]})["features"]
        batch = backend.run(HEAD_PREFIX + head_name, {"features": features})
        outputs.append({name: array[0] for name, array in batch.items()})
    return merge_steps(windows, outputs)


def format_transcription(transcription: Transcription, alphabet: Alphabet) -> str:
    characters = alphabet.decode(transcription.classes[:, 0].tolist())
    pairs = zip(characters, transcription.follows_space, strict=True)
    return "".join(
        f" {character}" if follows_space else character for character, follows_space in pairs
    ).strip()


def compute_error_rate(texts: Sequence[str], labels: Sequence[str]) -> float:
    return 100 * sum(map(Levenshtein.distance, texts, labels)) / sum(map(len, labels))


def compute_confident_error_rate(
    transcriptions: Sequence[Transcription], labels: Sequence[str], alphabet: Alphabet
) -> float:
    """Return the percentage of wrong characters among those with `HIGH_CONFIDENCE` or more."""
    confident_count = wrong_count = 0
    for transcription, label in zip(transcriptions, labels, strict=True):
        is_confident = calibrate_posteriors(transcription.probabilities[:, 0]) >= HIGH_CONFIDENCE
        edits = Levenshtein.editops(
            alphabet.decode(transcription.classes[:, 0].tolist()), label.replace(" ", "")
        )
        confident_count += is_confident.sum()
        wrong_count += sum(is_confident[edit.src_pos] for edit in edits if edit.tag != "insert")
    return 100 * wrong_count / max(confident_count, 1)


def report_category(
    category: str, lines: list[Steps], labels: list[str], alphabet: Alphabet, language: str
) -> None:
    greedy = [decode_greedy(classes, alphabet).strip() for _, classes in lines]
    start = time.process_time()
    as_page = resolve_separators(decode_page(lines, alphabet, load_language_model(language)), alphabet)
    microseconds = 1e6 * (time.process_time() - start) / sum(map(len, labels))
    as_lines = [
        resolve_separators([decode_line(*steps, alphabet, select_language_model([text]))], alphabet)[0]
        for steps, text in zip(lines, greedy, strict=True)
    ]
    texts = [
        greedy,
        *([format_transcription(each, alphabet) for each in result] for result in (as_lines, as_page)),
    ]
    error_rates = " | ".join(f"{compute_error_rate(each, labels):.2f}" for each in texts)
    confident = compute_confident_error_rate(as_lines, labels, alphabet)
    print(f"| {category} | {error_rates} | {confident:.2f} | {microseconds:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", type=Path, help="a guided model; by default the bundled one")
    parser.add_argument("--head", default=GENERAL_HEAD)
    parser.add_argument("--language", default="en")
    parser.add_argument("--text", type=Path, help="UTF-8 prose in that language")
    parser.add_argument("--fonts", nargs="+", help="by default the bundled ones")
    parser.add_argument("--categories", nargs="+", default=["prose", "names", "codes", "amounts"])
    parser.add_argument("--lines", type=int, default=300, help="per category")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    backend = open_backend(args.model, "cpu")
    renderer = Renderer(load_settings("paper", **({"fonts": args.fonts} if args.fonts else {})), args.seed)
    print(f"| Text | CER %, greedy | line | page | Wrong at {HIGH_CONFIDENCE}, % | CPU µs per character |")
    for category in args.categories:
        sample_text = create_samplers(args.language, args.text, Random(args.seed))[category]
        lines, labels = [], []
        for index in range(args.lines):
            try:
                sample = renderer.sample(index, text=sample_text())
            except InputError:  # no font covers the text
                continue
            image = degrade(crop_to_text(sample), str(RECIPE), seed=index)
            lines.append(recognize_line(backend, args.head, image))
            labels.append(sample.label)
        if not lines:
            parser.error(f"No font covers the {category} text. Pass --fonts.")
        report_category(category, lines, labels, backend.alphabet, args.language)


if __name__ == "__main__":
    main()
