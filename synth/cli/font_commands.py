"""`synthgen fonts` and `synthgen subset`."""

import json
import logging
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from corpora import get_default_alphabet, read_alphabet
from degradations.common.console import Command, create_progress_bar, encoding_option
from degradations.common.outputs import stage_directory
from fonts import Face, FontError, find_faces
from synth.cli.options import json_option, new_directory_option

_MAX_LISTED_CHARACTERS = 20

logger = logging.getLogger(__name__)
_alphabet_option = click.option(
    "--alphabet", type=Path, metavar="FILE", help="[default: GB2312, ASCII and Chinese punctuation]"
)


@click.command("fonts", cls=Command, example="synthgen fonts /usr/share/fonts")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@_alphabet_option
@encoding_option
@click.option("--language", metavar="TAG", help="Such as ja or zh-TW: selects among regional variants.")
@json_option
def list_fonts(
    paths: tuple[str, ...], language: str | None, alphabet: Path | None, encoding: str | None, as_json: bool
) -> None:
    """Show the verified coverage of each face in PATH, or of each bundled face, or why it is skipped.

    PATH is a TrueType, OpenType or WOFF file, a collection, or a directory of them.
    """
    characters = _load_characters(alphabet, encoding)
    catalog = find_faces(paths, language)
    faces = [_describe_face(face, characters) for face in catalog.faces]
    if as_json:
        click.echo(
            json.dumps(
                {"faces": faces, "skipped": catalog.skipped, "twins": catalog.skipped_variants}, indent=1
            )
        )
    else:
        click.echo(f"{'Draws':>7}  {'Alphabet':>8}  Face")
        for face in faces:
            click.echo(_format_face(face, len(characters)))
        for file, reason in catalog.skipped.items():
            click.echo(f"Skipped {file}: {reason}")
        for variant in catalog.skipped_variants:
            click.echo(f"Skipped {variant} for another regional variant; --language or PATH#NAME selects it")
    if not faces:
        raise FontError(f"No usable font in {', '.join(paths)}.")


@click.command("subset", cls=Command, example="synthgen subset /usr/share/fonts --out small")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@_alphabet_option
@encoding_option
@new_directory_option
def subset_fonts(paths: tuple[str, ...], alphabet: Path | None, encoding: str | None, out: Path) -> None:
    """Write renamed copies of fonts that contain only an alphabet, and print the source of each.

    PATH is a TrueType, OpenType or WOFF file, a collection, or a directory of them.
    """
    from fonts.subset import write_subset  # fontTools' subsetter is slow to import

    characters = _load_characters(alphabet, encoding)
    catalog = find_faces(paths)
    faces = {f"face-{face.coverage.file_hash[:10]}-{face.index}": face for face in catalog.faces}
    with stage_directory(out) as directory:
        for family, face in create_progress_bar(faces.items(), desc="Subsetting", unit=" faces", delay=1):
            try:
                tqdm.write(f"{write_subset(face, characters, directory, family).name}\t{face.path}")
            except FontError as error:
                catalog.skipped[str(face.path)] = str(error)
        for file, reason in catalog.skipped.items():
            logger.warning("Skipped %s: %s", file, reason)
        if not any(directory.iterdir()):
            raise FontError(f"No font in {', '.join(paths)} draws any of the alphabet.")


def _load_characters(alphabet: Path | None, encoding: str | None) -> str:
    return read_alphabet(alphabet, encoding) if alphabet else get_default_alphabet()


def _describe_face(face: Face, characters: str) -> dict[str, Any]:
    return {
        "name": face.name,
        "path": str(face.path),
        "index": face.index,
        "draws": len(face.coverage),
        "missing": "".join(character for character in characters if character not in face.coverage),
        "false_claims": face.coverage.invalid_characters,
    }


def _format_face(face: dict[str, Any], alphabet_size: int) -> str:
    remarks = "".join(
        f"; {remark} {face[key]}"
        for key, remark in (("missing", "lacks"), ("false_claims", "maps but cannot draw"))
        if 0 < len(face[key]) <= _MAX_LISTED_CHARACTERS
    )
    coverage = (alphabet_size - len(face["missing"])) * 1000 // alphabet_size / 1000  # 100% only if complete
    return f"{face['draws']:7,}  {coverage:8.1%}  {face['name']} ({Path(face['path']).name}){remarks}"
