"""Rebuild the tiny fonts in tests/synth/scripts from Debian's Noto packages. Needs apt-get and dpkg."""

import string
import tempfile
import tomllib
from pathlib import Path

from bundle_fonts import fetch_debian_file

from fonts import find_faces
from fonts.subset import write_subset

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "tests/synth/scripts"
SCRIPTS = ("Arabic", "Hebrew", "Devanagari", "Bengali", "Tamil", "Thai", "Georgian")
GEORGIAN_LETTERS = "".join(map(chr, range(0x10D0, 0x10F1)))


def main() -> None:
    sentences = tomllib.loads((OUTPUT_DIRECTORY / "sentences.toml").read_text("utf-8"))
    characters = "".join(sentence for group in sentences.values() for sentence in group) + GEORGIAN_LETTERS
    with tempfile.TemporaryDirectory() as download_directory:
        for script in SCRIPTS:
            font, noto_license = fetch_debian_file(
                "fonts-noto-core", f"NotoSans{script}-Regular.ttf", Path(download_directory)
            )
            write_subset(find_faces([font]).faces[0], characters, OUTPUT_DIRECTORY, script.lower())
        # Pillow draws a line with one face, so lines of mixed direction need a face with several scripts.
        font, dejavu_license = fetch_debian_file(
            "fonts-dejavu-core", "DejaVuSans.ttf", Path(download_directory)
        )
        write_subset(
            find_faces([font]).faces[0], "".join(sentences["hard"]) + string.digits, OUTPUT_DIRECTORY, "mixed"
        )
        font, cjk_license = fetch_debian_file(
            "fonts-noto-cjk", "NotoSansCJK-Regular.ttc", Path(download_directory)
        )
        for region in ("SC", "JP", "KR"):
            face = find_faces([f"{font}#Sans CJK {region}"]).faces[0]
            file = write_subset(
                face, "".join(sentences["jpn"] + sentences["kor"]), OUTPUT_DIRECTORY, f"cjk {region}"
            )
            file.replace(OUTPUT_DIRECTORY / f"cjk-{region}.otf")
        for name, file in (("noto", noto_license), ("dejavu", dejavu_license), ("noto-cjk", cjk_license)):
            (OUTPUT_DIRECTORY / f"licence-{name}.txt").write_bytes(file.read_bytes())


if __name__ == "__main__":
    main()
