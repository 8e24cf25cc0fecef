"""Download the fonts on which the script heads and the router are trained. Needs apt-get, dpkg and npm.

python scripts/gather_head_fonts.py data/head-inputs
"""

import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bundle_fonts import fetch_debian_file

# Google Fonts families by output directory. Noto Sans and Noto Serif are reserved for evaluation.
NPM_FAMILIES = {
    "serif": """
        pt-serif merriweather literata source-serif-4 ibm-plex-serif alegreya vollkorn spectral stix-two-text
        old-standard-tt playfair-display prata eb-garamond cormorant-garamond crimson-pro libre-caslon-text
        gelasio libre-bodoni newsreader cardo sorts-mill-goudy im-fell-english gfs-didot bitter roboto-slab
        piazzolla brygada-1918 gentium-book-plus oranienbaum lora yeseva-one libertinus-serif
    """,
    "sans": """
        pt-sans pt-sans-narrow inter fira-sans fira-sans-condensed source-sans-3 ibm-plex-sans ubuntu lato
        montserrat raleway rubik manrope commissioner alegreya-sans be-vietnam-pro libre-franklin exo-2 play
        comfortaa didact-gothic oswald russo-one arsenal lobster caveat mansalva
    """,
    "monospace": """
        roboto-mono ibm-plex-mono source-code-pro jetbrains-mono fira-mono ubuntu-mono pt-mono anonymous-pro
        space-mono b612-mono vt323 overpass-mono
    """,
    "typewriter": "special-elite cutive-mono courier-prime cutive xanh-mono syne-mono",
    "korean": """
        gowun-batang gowun-dodum gothic-a1 ibm-plex-sans-kr hahmlet song-myung do-hyeon jua black-han-sans
        sunflower gaegu
    """,
}
NPM_STYLES = re.compile(r"_(400Regular|400Regular_Italic|700Bold)\.ttf$")
UNSUPPORTED_SCRIPTS = """
    Arabic Armenian Bengali Devanagari Ethiopic Georgian Gujarati Gurmukhi Hebrew Kannada Khmer Lao Malayalam
    Myanmar Sinhala Tamil Telugu Thai Tibetan
"""
# Output directory, Debian package, and a pattern for its file names.
DEBIAN_FONTS = (
    ("serif", "fonts-dejavu-core", r"DejaVuSerif"),
    ("serif", "fonts-texgyre", r"texgyre(bonum|pagella|schola|termes)-(regular|bold|italic)\.otf"),
    ("serif", "fonts-cmu", r"cmun(rm|bx|ti|orm)\.ttf"),
    ("serif", "fonts-croscore", r"Tinos-(Regular|Bold|Italic)\."),
    ("serif", "fonts-freefont-ttf", r"FreeSerif(Bold)?\."),
    ("sans", "fonts-dejavu-core", r"DejaVuSans(-Bold)?\."),
    ("sans", "fonts-croscore", r"Arimo-(Regular|Bold|Italic)\."),
    ("sans", "fonts-freefont-ttf", r"FreeSans(Bold)?\."),
    ("monospace", "fonts-dejavu-core", r"DejaVuSansMono(-Bold)?\."),
    ("monospace", "fonts-croscore", r"Cousine-(Regular|Bold)\."),
    ("monospace", "fonts-ocr-b", r"OCRB\.otf"),
    ("typewriter", "fonts-texgyre", r"texgyrecursor-(regular|bold)\.otf"),
    ("typewriter", "fonts-cmu", r"cmun(tt|btl)\.ttf"),
    ("typewriter", "fonts-freefont-ttf", r"FreeMono(Bold)?\."),
    ("korean", "fonts-nanum", r"Nanum(Gothic|Myeongjo|BarunGothic|GothicCoding)(Bold)?\.ttf|SquareRoundR"),
    ("korean", "fonts-unfonts-core", r"Un(Batang|Dotum|Graphic|Gungseo|Dinaru|BatangBold)\.ttf"),
    ("cjk", "fonts-noto-cjk", r"NotoSansCJK-|NotoSerifCJK-Regular"),
    (
        "unsupported",
        "fonts-noto-core",
        rf"Noto(Sans|Serif|Naskh|Looped|Rashi)({'|'.join(UNSUPPORTED_SCRIPTS.split())})-(Regular|Bold)\.",
    ),
    ("unsupported", "fonts-dejavu-core", r"DejaVuS(ans|erif)(-Bold)?\."),
    ("unsupported", "fonts-freefont-ttf", r"Free(Sans|Serif)\."),
    ("unsupported", "fonts-tlwg-garuda-ttf", r"Garuda\.ttf"),
    ("unsupported", "fonts-tlwg-kinnari-ttf", r"Kinnari\.ttf"),
    ("unsupported", "fonts-tlwg-loma-ttf", r"Loma\.ttf"),
)
DOWNLOAD_THREAD_COUNT = 6


def copy_npm_family(group: str, family: str, output_directory: Path, scratch_directory: Path) -> None:
    command = ["npm", "pack", "--silent", f"@expo-google-fonts/{family}"]
    archive_name = subprocess.check_output(command, cwd=scratch_directory, text=True).strip()
    with tarfile.open(scratch_directory / archive_name) as archive:
        for member in archive:
            name = Path(member.name).name
            if NPM_STYLES.search(name):
                (output_directory / group / name).write_bytes(archive.extractfile(member).read())
            elif name == "LICENSE_FONT":
                license_text = archive.extractfile(member).read()
                (output_directory / "licenses" / f"{family}.txt").write_bytes(license_text)


def copy_debian_fonts(output_directory: Path, scratch_directory: Path) -> None:
    for group, package, pattern in DEBIAN_FONTS:
        _, license_path = fetch_debian_file(package, "copyright", scratch_directory)
        shutil.copy(license_path, output_directory / "licenses" / f"{package}.txt")
        for path in (scratch_directory / package).rglob("*.[ot]t[fc]"):
            if re.search(pattern, path.name) and not path.is_symlink():
                shutil.copy(path, output_directory / group)


def main(output_directory: Path) -> None:
    for group in (*NPM_FAMILIES, "cjk", "unsupported", "licenses"):
        (output_directory / group).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch_name, ThreadPoolExecutor(DOWNLOAD_THREAD_COUNT) as pool:
        downloads = [pool.submit(copy_debian_fonts, output_directory, Path(scratch_name))]
        downloads += [
            pool.submit(copy_npm_family, group, family, output_directory, Path(scratch_name))
            for group, families in NPM_FAMILIES.items()
            for family in families.split()
        ]
        for download in downloads:
            download.result()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
