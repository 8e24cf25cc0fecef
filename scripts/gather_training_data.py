"""Gather the extra fonts and real sentences of the general model's recipe. Needs apt-get, dpkg and npm.

python scripts/gather_training_data.py data/inputs
"""

import re
import shutil
import sys
import tempfile
from html import unescape
from pathlib import Path

from bundle_fonts import fetch_debian_file, fetch_npm_font

from corpora import get_default_alphabet
from fonts import find_faces
from fonts.subset import write_subset

DEBIAN_FONTS = {
    "fonts-noto-cjk-extra": [
        *("NotoSansCJK-DemiLight.ttc", "NotoSansCJK-Medium.ttc"),
        *("NotoSerifCJK-Light.ttc", "NotoSerifCJK-Black.ttc"),
    ],
    "fonts-lxgw-wenkai": ["LXGWWenKai-Bold.ttf"],
    "fonts-arphic-gbsn00lp": ["gbsn00lp.ttf"],
    "fonts-arphic-gkai00mp": ["gkai00mp.ttf"],
    "fonts-arphic-uming": ["uming.ttc"],
    "fonts-wqy-zenhei": ["wqy-zenhei.ttc"],
    "fonts-wqy-microhei": ["wqy-microhei.ttc"],
    "fonts-smiley-sans": ["SmileySans-Oblique.ttf"],
}
NPM_FAMILIES = """
    zcool-xiaowei zcool-qingke-huangyou ma-shan-zheng
    lato source-sans-3 pt-sans pt-sans-narrow inter poppins raleway ubuntu fira-sans work-sans libre-franklin
    archivo-narrow barlow rubik cabin titillium-web exo-2 josefin-sans quicksand saira-condensed teko
    fjalla-one yanone-kaffeesatz merriweather pt-serif crimson-text libre-caslon-text source-serif-4 gelasio
    bodoni-moda roboto-slab arvo bitter zilla-slab abril-fatface roboto-mono ibm-plex-mono source-code-pro
    space-mono anonymous-pro ubuntu-mono b612-mono cutive-mono vt323 special-elite lobster dancing-script
    caveat courgette righteous
"""
LATIN_STYLES = re.compile(r"-latin-(300-normal|400-normal|400-italic|700-normal|900-normal)\.woff2$")
# Whole faces, for the languages beyond the default alphabet.
WORLD_FONTS = {
    "fonts-noto-cjk": ["NotoSansCJK-Regular.ttc", "NotoSerifCJK-Regular.ttc", "NotoSansCJK-Bold.ttc"],
    "fonts-lxgw-wenkai": ["LXGWWenKai-Regular.ttf"],
    "fonts-croscore": ["Arimo-Regular.ttf", "Arimo-Bold.ttf", "Tinos-Regular.ttf", "Cousine-Regular.ttf"],
}
HAN, KANA_OR_HAN, LATIN = "[一-鿿]", "[ぁ-ヿ一-鿿]", "[a-zß-ž ]"
# Corpus: the letters that its prose is made of, and its Debian packages. The Chinese Debian Reference is left
# out, since test sets quote it.
MANUALS = {
    "chinese": (HAN, ["libreoffice-help-zh-cn"]),
    "english": (LATIN, ["debian-reference-en"]),
    "traditional": (HAN, ["libreoffice-help-zh-tw"]),
    "japanese": (KANA_OR_HAN, ["libreoffice-help-ja"]),
    "european": (LATIN, ["libreoffice-help-fr", "libreoffice-help-de", "libreoffice-help-pl"]),
}
MIN_SENTENCE_LENGTH, MIN_LETTER_FRACTION = 12, 0.7  # the rest is menus, commands and untranslated text


def gather_fonts(output_directory: Path, scratch_directory: Path) -> None:
    fonts = [
        (package, *fetch_debian_file(package, file, scratch_directory))
        for package, files in DEBIAN_FONTS.items()
        for file in files
    ]
    for family in NPM_FAMILIES.split():
        regular, license_path = fetch_npm_font(family, "400-normal", scratch_directory)
        files = sorted(regular.parent.glob("*-chinese-simplified-400-normal.woff2")) or [
            file for file in sorted(regular.parent.iterdir()) if LATIN_STYLES.search(file.name)
        ]
        fonts += [(family, file, license_path) for file in files]
    (output_directory / "licences").mkdir(parents=True)
    (output_directory / "fonts").mkdir()
    (output_directory / "alphabet.txt").write_text(get_default_alphabet(), encoding="utf-8")
    for index, (package, file, license_path) in enumerate(fonts):
        (output_directory / "licences" / f"{package}.txt").write_bytes(license_path.read_bytes())
        face = min(find_faces([file]).faces, key=lambda face: len(face.name))  # not a collection's Mono
        write_subset(face, get_default_alphabet(), output_directory / "fonts", f"extra-{index:03d}")


def gather_world_fonts(output_directory: Path, scratch_directory: Path) -> None:
    (output_directory / "world-fonts").mkdir()
    for package, files in WORLD_FONTS.items():
        for file in files:
            font, license_path = fetch_debian_file(package, file, scratch_directory)
            shutil.copy(font, output_directory / "world-fonts")
            shutil.copy(license_path, output_directory / "licences" / f"{package}.txt")


def gather_sentences(output_directory: Path, scratch_directory: Path) -> None:
    for language, (letters, packages) in MANUALS.items():
        paragraphs = set()
        for package in packages:
            _, license_path = fetch_debian_file(package, "copyright", scratch_directory)
            (output_directory / "licences" / f"{package}.txt").write_bytes(license_path.read_bytes())
            for page in (scratch_directory / package).rglob("*.html"):
                for markup in re.findall(r"<p\b[^>]*>(.*?)</p>", page.read_text(encoding="utf-8"), re.DOTALL):
                    paragraphs.add(" ".join(unescape(re.sub(r"<[^>]*>", "", markup)).split()))
        prose = (text for text in paragraphs if is_prose(text, letters))
        (output_directory / f"{language}.txt").write_text("\n".join(sorted(prose)), encoding="utf-8")


def is_prose(text: str, letters: str) -> bool:
    return len(text) >= MIN_SENTENCE_LENGTH and len(re.findall(letters, text)) > MIN_LETTER_FRACTION * len(
        text
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        gather_fonts(Path(sys.argv[1]), Path(directory))
        gather_world_fonts(Path(sys.argv[1]), Path(directory))
        gather_sentences(Path(sys.argv[1]), Path(directory))
