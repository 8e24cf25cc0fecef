"""Rebuild fonts/data from Debian's and npm's font packages. Needs apt-get, dpkg and npm."""

import subprocess
import tarfile
import tempfile
from pathlib import Path

from corpora import get_default_alphabet
from fonts import BUNDLED_FONTS, find_faces
from fonts.subset import write_subset

# Bundled name: Debian package, file.
CHINESE = {
    "zh-sans-light": ("fonts-noto-cjk-extra", "NotoSansCJK-Light.ttc"),
    "zh-sans-regular": ("fonts-noto-cjk", "NotoSansCJK-Regular.ttc"),
    "zh-sans-black": ("fonts-noto-cjk-extra", "NotoSansCJK-Black.ttc"),
    "zh-serif-regular": ("fonts-noto-cjk", "NotoSerifCJK-Regular.ttc"),
    "zh-serif-bold": ("fonts-noto-cjk", "NotoSerifCJK-Bold.ttc"),
    "zh-kai-regular": ("fonts-lxgw-wenkai", "LXGWWenKai-Regular.ttf"),
}
# Bundled name: Google Fonts family, weight and style.
LATIN = {
    "grotesque": ("arimo", "400-normal"),
    "grotesque-bold": ("arimo", "700-normal"),
    "grotesque-bold-italic": ("arimo", "700-italic"),
    "grotesque-black": ("archivo-black", "400-normal"),
    "screen": ("roboto", "400-normal"),
    "screen-light": ("roboto", "300-normal"),
    "office": ("carlito", "400-normal"),
    "office-bold": ("carlito", "700-normal"),
    "humanist": ("open-sans", "400-normal"),
    "humanist-bold": ("open-sans", "700-normal"),
    "humanist-italic": ("open-sans", "600-italic"),
    "geometric": ("jost", "500-normal"),
    "geometric-wide-bold": ("montserrat", "700-normal"),
    "rounded-bold": ("nunito", "800-normal"),
    "highway": ("overpass", "600-normal"),
    "narrow": ("roboto-condensed", "400-normal"),
    "narrow-plate": ("barlow-condensed", "600-normal"),
    "narrow-gothic": ("oswald", "500-normal"),
    "narrow-black": ("anton", "400-normal"),
    "newspaper": ("tinos", "400-normal"),
    "newspaper-bold": ("tinos", "700-normal"),
    "newspaper-italic": ("tinos", "400-italic"),
    "old-style": ("eb-garamond", "500-normal"),
    "transitional": ("libre-baskerville", "400-normal"),
    "book-bold-italic": ("lora", "700-italic"),
    "didone-bold": ("playfair-display", "700-normal"),
    "heavy-slab": ("alfa-slab-one", "400-normal"),
    "typewriter": ("courier-prime", "400-normal"),
    "fixed": ("cousine", "400-normal"),
    "fixed-bold": ("inconsolata", "700-normal"),
    "fixed-till": ("share-tech-mono", "400-normal"),
    "square": ("orbitron", "600-normal"),
    "casual-bold": ("comic-neue", "700-normal"),
    "handwriting": ("kalam", "400-normal"),
    "script": ("pacifico", "400-normal"),
}
# Beyond the default alphabet: European and Vietnamese Latin, pinyin, accents, Greek and Cyrillic.
EUROPEAN_RANGES = (
    "¡ſ",
    "Ơơ",
    "Ưư",
    "Ǎǜ",
    "Șț",
    "Ạỹ",
    "\u0300\u030c",
    "\u0323\u0328",
    "΄ώ",
    "Ѐџ",
    "Ґғ",
    "Ққ",
    "Ңң",
    "Үҳ",
    "Һһ",
    "Әә",
    "Өө",
)
EUROPEAN = "".join(chr(code) for first, last in EUROPEAN_RANGES for code in range(ord(first), ord(last) + 1))
EUROPEAN += "ẞƏəʻʼ–‚„‹›•‰€₫₴₽№™−"


def fetch_debian_file(package: str, file: str, download_directory: Path) -> tuple[Path, Path]:
    """Return the paths of `file` and of the license in a Debian package."""
    directory = download_directory / package
    if not directory.exists():
        subprocess.run(["apt-get", "download", package], cwd=download_directory, check=True)
        subprocess.run(
            ["dpkg", "-x", next(download_directory.glob(f"{package}_*.deb")), directory], check=True
        )
    return next(directory.rglob(file)), next(directory.rglob("copyright"))


def fetch_npm_font(package: str, style: str, download_directory: Path) -> tuple[Path, Path]:
    """Return Fontsource's basic Latin subset of the font, and its license."""
    directory = unpack_npm_package(f"@fontsource/{package}", download_directory / package)
    return next(directory.rglob(f"{package}-latin-{style}.woff2")), directory / "package" / "LICENSE"


def fetch_full_npm_font(package: str, style: str, download_directory: Path) -> tuple[Path, Path]:
    """Return the font with all its scripts, and its license."""
    weight, _, slope = style.partition("-")
    files = unpack_npm_package(
        f"@expo-google-fonts/{package}", download_directory / f"{package}-whole"
    ).rglob(f"*_{weight}*.ttf")
    font = next(file for file in files if ("Italic" in file.name) == (slope == "italic"))
    return font, fetch_npm_font(package, style, download_directory)[1]


def unpack_npm_package(npm_package: str, directory: Path) -> Path:
    if not directory.exists():
        name = subprocess.check_output(["npm", "pack", "--silent", npm_package], cwd=directory.parent)
        with tarfile.open(directory.parent / name.decode().strip()) as archive:
            archive.extractall(directory, filter="data")
    return directory


def main() -> None:
    license_directory = BUNDLED_FONTS / "licenses"
    license_directory.mkdir(parents=True, exist_ok=True)
    rows = ["| File | Subset of | License |", "|---|---|---|"]
    with tempfile.TemporaryDirectory() as download_directory:
        for table, fetch, prefix, extra_characters in (
            (CHINESE, fetch_debian_file, "", ""),
            (LATIN, fetch_full_npm_font, "latin-", EUROPEAN),
        ):
            for name, (package, variant) in table.items():
                font, license_path = fetch(package, variant, Path(download_directory))
                face = next(face for face in find_faces([font]).faces if "Mono CJK" not in face.name)
                file = write_subset(
                    face, get_default_alphabet() + extra_characters, BUNDLED_FONTS, prefix + name
                )
                (license_directory / f"{package}.txt").write_bytes(license_path.read_bytes())
                rows.append(f"| {file.name} | {face.name} | [OFL 1.1](licenses/{package}.txt) |")
    introduction = (
        "# Bundled fonts\n\n`scripts/bundle_fonts.py` subsets these to the default alphabet. The Latin\n"
        "ones also keep accented Latin, Vietnamese, Greek and Cyrillic, as far as their sources have them.\n"
        "All are renamed, since the SIL Open Font License reserves some names for the unmodified fonts.\n\n"
    )
    (BUNDLED_FONTS / "README.md").write_text(introduction + "\n".join(rows) + "\n", "utf-8")


if __name__ == "__main__":
    main()
