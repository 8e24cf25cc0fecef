"""Rebuild train/guidance/data: the heads' characters that the bundled fonts lack.

Needs apt-get and dpkg, and the libraries of generate_head_corpora.py.
"""

import shutil
import tempfile
from pathlib import Path

from bundle_fonts import fetch_debian_file
from generate_head_corpora import HANGUL, LETTERS, PUNCTUATION

from corpora import get_default_alphabet
from fonts import find_faces
from fonts.subset import write_subset
from train.common.ocr import get_known_characters
from train.guidance.glyphs import REFERENCE_FONT_DIRECTORY

# For each style, its alphabetic face and its CJK collection.
FONT_FILES = {
    "sans": ("Arimo-Regular.ttf", "NotoSansCJK-Regular.ttc"),
    "serif": ("Tinos-Regular.ttf", "NotoSerifCJK-Regular.ttc"),
}


def bundle_subset(package: str, file_name: str, characters: set[str], name: str, scratch: Path) -> set[str]:
    """Write the subset `name` and its license. Return the characters that the face draws."""
    font_path, license_path = fetch_debian_file(package, file_name, scratch)
    face = next(face for face in find_faces([font_path]).faces if "Mono CJK" not in face.name)
    write_subset(face, "".join(sorted(characters)), REFERENCE_FONT_DIRECTORY, name)
    shutil.copy(license_path, REFERENCE_FONT_DIRECTORY / f"{package}.txt")
    return {character for character in characters if character in face.coverage}


def main(scratch: Path) -> None:
    general_characters = set(get_known_characters())
    characters = general_characters.union(PUNCTUATION, *LETTERS.values())
    for style, (alphabetic_file, cjk_file) in FONT_FILES.items():
        covered = bundle_subset("fonts-croscore", alphabetic_file, characters, f"{style}-latin", scratch)
        chinese = general_characters - covered - set(get_default_alphabet())
        bundle_subset("fonts-noto-cjk", cjk_file, chinese, f"{style}-chinese", scratch)
        bundle_subset("fonts-noto-cjk", cjk_file, set(HANGUL), f"{style}-korean", scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch_name:
        main(Path(scratch_name))
