"""Rebuild fonts/data/shapes.npz, the references of `fonts.similarity`. Needs apt-get, dpkg and npm."""

import bz2
import re
import string
import tempfile
from pathlib import Path

import numpy as np
import uharfbuzz as hb
from bundle_fonts import fetch_debian_file, fetch_full_npm_font

from corpora import get_default_alphabet
from fonts import BUNDLED_FONTS
from fonts.descriptors import compute_descriptors, normalize_rows
from fonts.files import open_faces
from fonts.similarity import REFERENCE_FILE, References

DIMENSIONS = 64
ASCII = string.ascii_letters + string.digits + string.punctuation
DISTINCT_FROM_THEIR_CAPITALS = "abdefghnqrt"
# Glyphs that legacy fonts map ASCII characters to.
SUBSTITUTED_SYMBOLS = "¥₩£€¢¡¿“”‘’–—…§¶†‡°±×÷∞√∫∑∏∇∂∈∪∩⊂⊃≤≥≠≈←→↑↓↔↕⌊⌋⌈⌉ΓΔΘΛΞΠΣΦΨΩαβγδεζθλμξπσφψω★●■▲♥✓"
ORNATE_FAMILIES = ("dancing-script", "great-vibes", "unifrakturmaguntia")
# Debian package, file and face: Simplified, Traditional and Japanese forms, in three styles.
CHINESE = (
    ("fonts-noto-cjk", "NotoSansCJK-Regular.ttc", 2),
    ("fonts-noto-cjk", "NotoSerifCJK-Regular.ttc", 2),
    ("fonts-noto-cjk", "NotoSansCJK-Bold.ttc", 3),
    ("fonts-noto-cjk", "NotoSerifCJK-Bold.ttc", 0),
    ("fonts-lxgw-wenkai", "LXGWWenKai-Regular.ttf", 0),
)


def compute_font_descriptors(file: Path, index: int, characters: str) -> dict[str, np.ndarray]:
    font = hb.Font(open_faces(file)[index])
    mapped = [character for character in characters if font.get_nominal_glyph(ord(character))]
    return dict(zip(mapped, compute_descriptors(font, mapped), strict=True))


def build_latin_references(download_directory: Path) -> References:
    """Keep one descriptor per face, since a letter has several legitimate forms."""
    files = sorted(BUNDLED_FONTS.glob("*tf")) + [
        fetch_full_npm_font(name, "400-normal", download_directory)[0] for name in ORNATE_FAMILIES
    ]
    faces = [compute_font_descriptors(file, 0, ASCII + "¥") for file in files]
    for name in ("DejaVuSans.ttf", "DejaVuSerif-Bold.ttf"):
        faces.append(
            compute_font_descriptors(
                fetch_debian_file("fonts-dejavu-core", name, download_directory)[0], 0, SUBSTITUTED_SYMBOLS
            )
        )
    variant_pairs = [(letter, letter.upper()) for letter in DISTINCT_FROM_THEIR_CAPITALS]
    return build_references([row for face in faces for row in face.items()], variant_pairs)


def build_chinese_references(download_directory: Path) -> References:
    """Keep one mean descriptor for each GB2312 character and each of its traditional forms."""
    simplified = set(re.findall("[一-鿿]", get_default_alphabet()))
    variants = bz2.decompress(
        fetch_debian_file("unicode-data", "Unihan_Variants.txt.bz2", download_directory)[0].read_bytes()
    )
    variant_pairs = []
    for code, others in re.findall(r"U\+(\w+)\tkTraditionalVariant\t(.*)", variants.decode()):
        character = chr(int(code, 16))
        forms = [chr(int(other[2:], 16)) for other in others.split()]
        if character in simplified:
            variant_pairs += [
                (character, form) for form in forms if "一" <= form <= "鿿" and form not in simplified
            ]
    characters = "".join(sorted(simplified | {form for _, form in variant_pairs}))
    faces = [
        compute_font_descriptors(fetch_debian_file(package, file, download_directory)[0], index, characters)
        for package, file, index in CHINESE
    ]
    rows = [
        (character, np.mean([face[character] for face in faces if character in face], axis=0))
        for character in characters
    ]
    return build_references(rows, variant_pairs)


def build_references(rows: list[tuple[str, np.ndarray]], variant_pairs: list[tuple[str, str]]) -> References:
    characters, descriptors = map(np.array, zip(*sorted(rows, key=lambda row: row[0]), strict=True))
    descriptors = normalize_rows(descriptors)
    mean = descriptors.mean(axis=0)
    axes = np.linalg.svd(descriptors - mean, full_matrices=False).Vh[:DIMENSIONS].T
    shapes = np.rint(127 * normalize_rows((descriptors - mean) @ axes)).astype(np.int8)
    return References(characters, shapes, mean, axes.astype(np.float16), np.array(variant_pairs))


def main() -> None:
    with tempfile.TemporaryDirectory() as download_directory:
        scripts = {
            "latin": build_latin_references(Path(download_directory)),
            "chinese": build_chinese_references(Path(download_directory)),
        }
    arrays = {
        f"{script}_{name}": array
        for script, references in scripts.items()
        for name, array in references._asdict().items()
    }
    np.savez_compressed(REFERENCE_FILE, **arrays)


if __name__ == "__main__":
    main()
