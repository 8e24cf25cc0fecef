"""Time `marconet restore` beside OCRmyPDF on the same PDFs, from start-up to exit.

    python benchmarks/documents.py [--pages N] [--pdf FILE]...

Requires `ocrmypdf` on the PATH. Both programs use all cores, and write a searchable PDF and a text file.
The generated pages are book pages of English prose from Python's own documentation.
"""

import argparse
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from pydoc_data.topics import topics

import cv2
import numpy as np
import pikepdf
from measuring import measure_command
from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein

from fonts import BUNDLED_FONTS

PRINT_DPI = 300
PAGE_SIZE = 1650, 2550  # 5.5 by 8.5 inches
MARGIN = 210
FONT_SIZE = 46  # 11 points
LINE_PITCH = 60
FONT_NAMES = ("latin-old-style.ttf", "latin-newspaper.ttf", "latin-office.ttf")
NOISE_SIGMA = 3
JPEG_QUALITY = 70
# Per job: the resolutions of its pages, and OCRmyPDF's options. It needs oversampling for coarse scans.
JOBS = {"50 to 70 dpi": ((50, 60, 70), ("--oversample", 300)), "sharp, 300 dpi": ((300,), ())}


def iterate_words() -> Iterator[str]:
    prose = " ".join(topics[name] for name in sorted(topics))
    return cycle(word for word in prose.split() if re.fullmatch(r"[A-Za-z]+[,.;]?", word))


def render_page(words: Iterator[str], font_name: str) -> tuple[np.ndarray, str]:
    """Return a gray page at `PRINT_DPI`, and its text."""
    font = ImageFont.truetype(BUNDLED_FONTS / font_name, FONT_SIZE)
    page = Image.new("L", PAGE_SIZE, 245)
    lines = []
    for top in range(MARGIN, page.height - MARGIN, LINE_PITCH):
        line = next(words)
        while font.getlength(longer_line := f"{line} {next(words)}") < page.width - 2 * MARGIN:
            line = longer_line
        ImageDraw.Draw(page).text((MARGIN, top), line, 20, font)
        lines.append(line)
    return np.array(page), "\n".join(lines)


def write_scanned_pdf(path: Path, page_count: int, resolutions: tuple[int, ...]) -> str:
    """Write `page_count` scanned pages at `resolutions` in turn, and return their text."""
    words = iterate_words()
    rng = np.random.default_rng(0)
    texts = []
    for page_index in range(page_count):
        page, text = render_page(words, FONT_NAMES[page_index // len(resolutions) % len(FONT_NAMES)])
        dpi = resolutions[page_index % len(resolutions)]
        page = cv2.resize(page, None, fx=dpi / PRINT_DPI, fy=dpi / PRINT_DPI, interpolation=cv2.INTER_AREA)
        scan = Image.fromarray(rng.normal(page, NOISE_SIGMA).clip(0, 255).astype(np.uint8))
        scan.save(path, resolution=dpi, quality=JPEG_QUALITY, append=page_index > 0)
        texts.append(text)
    return "\n".join(texts)


def format_error_rate(path: Path, expected_text: str | None) -> str:
    """Return the character error rate of the text file `path`, over letters and digits."""
    if expected_text is None:
        return ""
    actual, expected = (
        "".join(filter(str.isalnum, text)) for text in (path.read_text("utf-8"), expected_text)
    )
    return f"{Levenshtein.distance(actual, expected) / len(expected):.2%}"


def compare_programs(title: str, source: Path, peer_options: tuple[object, ...], text: str | None) -> None:
    with tempfile.TemporaryDirectory() as name:
        result = Path(name, source.name)
        sidecar = result.with_suffix(".txt")
        peer_arguments = "--output-type", "pdf", "--sidecar", sidecar, *peer_options, source, result
        commands = {
            "marconet": ("marconet", "restore", source, "--out", name),
            "OCRmyPDF": (shutil.which("ocrmypdf"), *peer_arguments),
        }
        for program, command in commands.items():
            cost = measure_command(*command)
            cells = title, program, f"{cost.seconds:.1f}", f"{cost.cpu_seconds:.1f}", f"{cost.gigabytes:.2f}"
            size = f"{result.stat().st_size / 1e6:.1f}"
            print(f"| {' | '.join(cells)} | {size} | {format_error_rate(sidecar, text)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pages", type=int, default=10, help="pages of each generated PDF")
    parser.add_argument("--pdf", type=Path, action="append", help="a coarse scan to use instead")
    arguments = parser.parse_args()
    if not shutil.which("ocrmypdf"):
        parser.error("ocrmypdf is not on the PATH")
    os.environ.pop("OMP_NUM_THREADS", None)
    # OCRmyPDF sets this itself if there are more pages than cores. Without it, Tesseract's threads spin.
    os.environ.setdefault("OMP_THREAD_LIMIT", "1")
    print("| Input | Program | Seconds | CPU seconds | Largest process, GB | Result, MB | Character errors |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for source in arguments.pdf or ():
        with pikepdf.open(source) as pdf:
            title = f"{source.name}, {len(pdf.pages)} pages"
        compare_programs(title, source, ("--oversample", 300), None)
    if arguments.pdf:
        return
    for description, (resolutions, peer_options) in JOBS.items():
        with tempfile.TemporaryDirectory() as name:
            source = Path(name, "book.pdf")
            text = write_scanned_pdf(source, arguments.pages, resolutions)
            compare_programs(f"{arguments.pages} pages, {description}", source, peer_options, text)


if __name__ == "__main__":
    main()
