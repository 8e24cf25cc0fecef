"""Render English lines with TRDG for `ocr.py`. It runs in TRDG's environment, and imports nothing of ours.

python benchmarks/ocr_trdg.py OUTPUT_DIRECTORY --count N

TRDG's command fixes most options for a whole run. Here each line samples its own, as if many runs were mixed.
"""

import argparse
import random
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path

import cv2
from PIL import Image, ImageFont
from trdg.data_generator import FakeTextDataGenerator
from trdg.string_generator import create_strings_from_dict, create_strings_randomly
from trdg.utils import load_dict, load_fonts

HEIGHTS = 16, 32  # the smaller one gives the JPEG artifacts and upscaling of low-resolution text
MAX_LABEL_LENGTH = 16
MAX_BLUR_RADIUS = 1 / 12  # of the height

_NOISE, _WHITE, _QUASICRYSTAL, _PHOTO = range(4)
_BACKGROUND_WEIGHTS = {_NOISE: 50, _WHITE: 35, _QUASICRYSTAL: 1, _PHOTO: 14}
_DISTORTION_WEIGHTS = (88, 4, 4, 4)  # none, sine, cosine, random
_CASE_CONVERSIONS = (str.lower, str.title, str.upper)


@cache
def load_cached_font(font: str, size: int) -> ImageFont.FreeTypeFont:
    """Replace `ImageFont.truetype` by a font that memoizes its glyphs. The pixels are the same."""
    face = ImageFont.FreeTypeFont(font, size)
    face.getlength = cache(face.getlength)
    face.getsize = cache(face.getsize)
    get_mask = cache(face.getmask2)
    # `ink` affects only color fonts.
    face.getmask2 = lambda *arguments, ink, start, **options: get_mask(*arguments, start=(*start,), **options)
    return face


def sample_label(words: list[str]) -> str:
    """Return words of TRDG's dictionary in a random case, its random digits, or its random characters."""
    kind = random.choices(("words", "digits", "characters"), (70, 20, 10))[0]
    if kind == "words":
        label = random.choice(_CASE_CONVERSIONS)(create_strings_from_dict(2, True, 1, words)[0])
    else:
        is_mixed = kind == "characters"
        label = create_strings_randomly(2, True, 1, let=is_mixed, num=True, sym=is_mixed, lang="en")[0]
    return label if len(label) <= MAX_LABEL_LENGTH and label.isascii() else sample_label(words)


def render_line(label: str, font: str) -> Image.Image | None:
    """Return the line with random options, or None if TRDG rejects it for low contrast."""
    height = random.choice(HEIGHTS)
    background = random.choices(list(_BACKGROUND_WEIGHTS), list(_BACKGROUND_WEIGHTS.values()))[0]
    ink_colors = ("#000000,#404040", "#d0d0d0,#ffffff") if background == _PHOTO else ("#000000,#909090",)
    return FakeTextDataGenerator.generate(
        index=0,
        text=label,
        font=font,
        out_dir=None,
        size=height,
        extension=None,
        skewing_angle=random.choice((0, 0, 3)),
        random_skew=True,
        blur=MAX_BLUR_RADIUS * height,
        random_blur=True,
        background_type=background,
        distorsion_type=random.choices(range(4), _DISTORTION_WEIGHTS)[0],
        distorsion_orientation=random.randrange(3),
        is_handwritten=False,
        name_format=0,
        width=-1,
        alignment=0,
        text_color=random.choice(ink_colors),
        orientation=0,
        space_width=random.uniform(0.8, 1.5),
        character_spacing=random.choice((-2, 0, 0, 0, 0, 0, 2, 6)) * height // 32,
        margins=[random.randint(0, height // 8) for _ in range(4)],
        fit=random.random() < 0.9,
        output_mask=False,
        word_split=False,
        image_dir=str(files("trdg") / "images"),
        stroke_width=random.choices((0, height // 32), (9, 1))[0],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--count", type=int, required=True)
    arguments = parser.parse_args()
    ImageFont.truetype = load_cached_font
    random.seed(0)
    cv2.setRNGSeed(0)
    fonts = sorted(load_fonts("en"))
    words = load_dict(str(files("trdg") / "dicts" / "en.txt"))
    labels = [sample_label(words) for _ in range(arguments.count)]

    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    for index, label in enumerate(labels):
        image = None
        while image is None:
            with suppress(OSError):  # FreeType cannot stroke a few of the glyphs
                image = render_line(label, random.choice(fonts))
        image.save(arguments.output_directory / f"{index}.jpg")  # TRDG's default format and quality
    (arguments.output_directory / "labels.txt").write_text("\n".join(labels), "utf-8")


if __name__ == "__main__":
    main()
