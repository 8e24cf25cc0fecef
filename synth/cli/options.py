"""The options that map to render settings, which `render`, `preview` and `settings` share."""

import glob
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click
import msgspec

from corpora.splits import SplitName
from degradations.common.console import VariadicOption, encoding_option
from synth.settings import PRESETS, Layout, Settings, load_settings

_MAX_AUXILIARY_FILE_BYTES = 4 << 20  # the limit of an alphabet or settings file


def _expand_globs(_: click.Context, __: click.Parameter, patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Expand the patterns that the shell did not, in sorted order.

    An existing path is never a pattern, so `Font[wght].ttf` is safe. A pattern without a match is returned
    unchanged, for its consumer to report.
    """
    paths: list[str] = []
    for pattern in patterns:
        is_literal = Path(pattern).exists() or Path(pattern.rpartition("#")[0] or pattern).exists()
        matches = [] if is_literal else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        paths += matches or [pattern]
    return tuple(paths)


_paths_option = partial(click.option, cls=VariadicOption, metavar="PATH...", callback=_expand_globs)
_fraction_option = partial(click.option, type=float, metavar="FRACTION")

_SETTINGS_OPTIONS = (
    click.option("--layout", type=click.Choice(get_args(Layout)), help="What a sample is.  [default: line]"),
    _paths_option("--corpus", help="Text files, directories or globs.  [default: bundled text]"),
    click.option("--field", multiple=True, metavar="NAME", help="The JSON key or table column to read."),
    encoding_option,
    _paths_option(
        "--fonts", help="Fonts, directories or globs; PATH#NAME selects faces.  [default: bundled]"
    ),
    _paths_option("--backgrounds", help="Images, directories or globs.  [default: generated]"),
    click.option(
        "--alphabet", metavar="FILE", help="The characters that labels may contain, besides spaces."
    ),
    click.option(
        "--length",
        nargs=2,
        type=int,
        metavar="MIN MAX",
        help="Line length in full-width characters; Latin ones count half.  [default: 1 19]",
    ),
    _fraction_option("--balance", help="Of corpus lines, to center on rare characters.  [default: 0]"),
    _fraction_option(
        "--random-case", help="Of corpus lines, to set in lower, upper or title case.  [default: 0]"
    ),
    click.option(
        "--plain", is_flag=True, default=None, help="Omit text that needs shaping, for SR training."
    ),
    click.option("--language", metavar="TAG", help="Such as ja or zh-TW: selects regional faces and forms."),
    _fraction_option("--vertical", help="Of Chinese and Japanese lines, to set top to bottom.  [default: 0]"),
    click.option("--height", type=int, metavar="N", help="Line height in pixels, 24 to 192.  [default: 128]"),
    click.option("--dpi", type=int, metavar="N", help="Page resolution.  [default: 150]"),
    _fraction_option("--perspective", help="Of pages, to show in perspective.  [default: 0]"),
    _fraction_option("--curl", help="Of pages, to curl toward a binding.  [default: 0]"),
    click.option("--degrade", metavar="NAME|YAML", help="Degrade the samples by a recipe, such as capture."),
    click.option(
        "--split",
        type=click.Choice(get_args(SplitName)),
        help="Share no corpus passage or background with the other two splits.",
    ),
    click.option("--preset", type=click.Choice(PRESETS), help="The style of lines.  [default: mixed]"),
    click.option("--config", metavar="YAML", help="Any setting; `synthgen settings` prints them all."),
)

seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**63 - 1), default=0, metavar="N", help="[default: 0]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")
new_directory_option = click.option(
    "--out", type=Path, metavar="DIR", required=True, help="A new or empty directory."
)
shard_set_argument = click.argument("directory", metavar="DIR", type=Path)


def add_settings_options(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate `command` with the options that `build_settings` reads."""
    for option in reversed(_SETTINGS_OPTIONS):
        command = option(command)
    return command


def build_settings(options: dict[str, Any]) -> Settings:
    """Return the settings of `--preset` and `--config`, overridden by the other provided `options`."""

    def get_provided(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names if options[name] not in (None, ())}

    encoding, config = options["encoding"], options["config"]
    load = partial(
        load_settings, options["preset"], config, encoding=get_auxiliary_encoding(config, encoding)
    )
    base = load()
    corpora = [{"path": path} for path in options["corpus"]] or msgspec.to_builtins(base.text.corpora)
    corpus_overrides = get_provided("encoding")
    if options["field"]:
        if not corpora:
            raise click.UsageError("--field applies to a corpus. Add --corpus.")
        corpus_overrides["fields"] = options["field"]
    text = get_provided("alphabet", "language", "plain", "length", "balance", "random_case")
    text["corpora"] = [corpus | corpus_overrides for corpus in corpora]
    if alphabet_encoding := get_auxiliary_encoding(options["alphabet"] or base.text.alphabet, encoding):
        text["alphabet_encoding"] = alphabet_encoding
    page = get_provided("dpi")
    page |= {name: {"chance": chance} for name, chance in get_provided("perspective", "curl").items()}
    overrides = get_provided("layout", "fonts", "backgrounds", "vertical", "height", "degrade", "split")
    if recipe_encoding := get_auxiliary_encoding(options["degrade"] or base.degrade, encoding):
        overrides["degrade_encoding"] = recipe_encoding
    return load(text=text, page=page, **overrides)


def get_auxiliary_encoding(path: str | None, encoding: str | None) -> str | None:
    """Return `encoding` for an alphabet or YAML file, or None if that file is UTF-8."""
    if not path or not encoding or not Path(path).is_file():
        return None
    with Path(path).open("rb") as file, suppress(UnicodeDecodeError):
        if "\0" not in file.read(_MAX_AUXILIARY_FILE_BYTES).decode():
            return None
    return encoding
