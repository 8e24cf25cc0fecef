"""`synthgen export` and `synthgen pack`."""

from pathlib import Path
from typing import Any

import click

from degradations import load_recipe
from degradations.common.console import Command, encoding_option
from synth import api
from synth.cli.options import new_directory_option, shard_set_argument
from synth.tools.export import FORMATS, PAIR_FORMATS

_DEFAULTS = api.Pairing()


@click.command("export", cls=Command, example="synthgen export data/lines --format coco --out coco")
@shard_set_argument
@click.option("--format", "format_name", type=click.Choice(FORMATS), default=FORMATS[0], show_default=True)
@new_directory_option
@click.option(
    "--recipe", metavar="NAME|YAML", help=f"For pairs: the degradation.  [default: {_DEFAULTS.recipe}]"
)
@click.option("--scale", type=int, help=f"For pairs.  [default: {_DEFAULTS.scale}]")
@click.option("--height", type=int, help="For lines: downscale to this height.  [default: the set's]")
@click.option("--seed", type=click.IntRange(min=0), help=f"For pairs.  [default: {_DEFAULTS.seed}]")
@encoding_option
def export_dataset(
    directory: Path,
    format_name: str,
    out: Path,
    height: int | None,
    encoding: str | None,
    **pair_options: Any,
) -> None:
    """Convert a set for PaddleOCR, COCO, Hugging Face, BasicSR or TextZoom.

    DIR is the --out of `synthgen render`: a manifest.json and its shards.
    """
    provided = {name: value for name, value in pair_options.items() if value is not None}
    if provided and format_name not in PAIR_FORMATS:
        raise click.UsageError(
            f"--{next(iter(provided))} applies only to --format {' and '.join(PAIR_FORMATS)}."
        )
    if "recipe" in provided:
        provided["recipe"] = load_recipe(provided["recipe"], encoding)
    shards = api.open_shards(directory)
    api.export(shards, out, format_name, api.Pairing(**provided), progress=True, height=height)
    click.echo(f"Wrote {len(shards):,} {shards.layout}s to {out}.")


@click.command(
    "pack", cls=Command, example="synthgen pack --lr photos/blurred --hr photos/sharp --out data/pairs"
)
@click.option("--lr", type=Path, metavar="DIR", required=True, help="The low-resolution images.")
@click.option("--hr", type=Path, metavar="DIR", required=True, help="The high-resolution images.")
@click.option("--labels", type=Path, metavar="FILE", help="Lines of name, tab, label; or a CSV. Optional.")
@encoding_option
@new_directory_option
def pack_pairs(lr: Path, hr: Path, labels: Path | None, encoding: str | None, out: Path) -> None:
    """Pack your own LR/HR pairs, and any labels, into TextZoom's layout.

    The directories hold PNG, JPEG, WebP, TIFF or other images, which are matched by name.
    """
    pair_count = api.pack(lr, hr, labels, out, encoding, progress=True)
    click.echo(f"Wrote {pair_count:,} pairs to {out}.")
