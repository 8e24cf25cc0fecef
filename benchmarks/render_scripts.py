"""Measure Tesseract's character accuracy on rendered lines of each script.

python benchmarks/render_scripts.py [--count 12] [--height 48] [--psm 7]

It needs Tesseract with the languages below, and uses the tests' sentences and fonts.
"""

import argparse
import subprocess
import tempfile
import tomllib
import unicodedata
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from rapidfuzz.distance import Levenshtein

from fonts import BUNDLED_FONTS
from synth.api import Renderer, Sample, load_settings

FONT_DIRECTORY = Path(__file__).parents[1] / "tests/synth/scripts"
LANGUAGES = ("ara", "heb", "hin", "ben", "tam", "tha", "kor", "jpn", "jpn_vert", "vie", "fra", "ell", "rus")
BLACK_ON_WHITE = {
    "surfaces": {"photo": 0, "paper": 1},
    "surface_colours": ["#ffffff"],
    "ink_colours": ["#000000"],
}
VERTICAL_BLOCK_MODE = "5"


def keep_letters(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c)[0] not in "CZ")


def recognize_lines(samples: list[Sample], language: str, mode: str, file: Path) -> list[str]:
    """Give Tesseract the lines as the pages of one TIFF, so that it starts once."""
    vertical = language.endswith("_vert")
    images = (Image.fromarray(np.rot90(sample.image, -1 if vertical else 0)) for sample in samples)
    first, *others = (ImageOps.expand(image, 16, "white") for image in images)
    first.save(file, save_all=True, append_images=others)
    command = [
        "tesseract",
        str(file),
        "-",
        "-l",
        language,
        "--psm",
        VERTICAL_BLOCK_MODE if vertical else mode,
    ]
    return (
        subprocess.run(command, check=True, capture_output=True).stdout.decode().split("\f")[: len(samples)]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=12)
    parser.add_argument("--height", type=int, default=48)
    parser.add_argument("--psm", default="7", help="Tesseract's mode for rows: 7 finds the line, 13 does not")
    arguments = parser.parse_args()
    sentences = tomllib.loads((FONT_DIRECTORY / "sentences.toml").read_text("utf-8"))
    print("| Language | Character accuracy |\n|---|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for language in LANGUAGES:
            (corpus := Path(scratch, "text.txt")).write_text("\n".join(sentences[language[:3]]), "utf-8")
            settings = load_settings(
                "paper",
                text={"corpora": [{"path": str(corpus)}], "length": [1, 40]},
                fonts=[str(FONT_DIRECTORY), str(BUNDLED_FONTS)],
                look=BLACK_ON_WHITE,
                height=arguments.height,
                vertical=1 if language.endswith("_vert") else 0,
            )
            samples = Renderer(settings).samples(range(arguments.count))
            labels = [keep_letters(sample.label) for sample in samples]
            predictions = map(
                keep_letters, recognize_lines(samples, language, arguments.psm, Path(scratch, "lines.tif"))
            )
            errors = sum(Levenshtein.distance(*pair) for pair in zip(labels, predictions, strict=True))
            print(f"| `{language}` | {1 - errors / sum(map(len, labels)):.1%} |", flush=True)


if __name__ == "__main__":
    main()
