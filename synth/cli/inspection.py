"""`synthgen preview`, `inspect`, `verify` and `settings`."""

import json
import logging
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import click
import yaml

from degradations import load_recipe
from degradations.common.console import Command, overwrite_option
from degradations.common.outputs import reserve_outputs
from degradations.images import encode_png
from synth import api
from synth.cli.options import (
    add_settings_options,
    build_settings,
    get_auxiliary_encoding,
    json_option,
    seed_option,
    shard_set_argument,
)
from synth.job.run import format_size
from synth.job.task import create_renderer

_DEFAULT_PREVIEW_COUNTS = {"line": 12, "page": 4}
_MAX_PREVIEW_COUNTS = {"line": 200, "page": 16}
_MAX_LISTED_CHARACTERS = 100
_MAX_LISTED_ERRORS = 50

logger = logging.getLogger(__name__)


@click.command("preview", cls=Command, example="synthgen preview --preset scene --out scene.png")
@click.argument("directory", metavar="[DIR]", type=Path, required=False)
@add_settings_options
@seed_option
@click.option("--count", type=click.IntRange(min=1), help="[default: 12 lines or 4 pages]")
@click.option(
    "--recipe", metavar="NAME|YAML", default="capture", show_default=True, help="For the degraded copy."
)
@click.option("--out", type=Path, metavar="PNG", default="preview.png", show_default=True)
@overwrite_option
def preview_samples(
    directory: Path | None,
    seed: int,
    count: int | None,
    recipe: str,
    out: Path,
    overwrite: bool,
    **options: Any,
) -> None:
    """Draw samples with their annotations, structure mask and a degraded copy: from DIR, or from settings.

    DIR is the --out of `synthgen render`: a manifest.json and its shards.
    The options read the same files as those of `render`.
    """
    if out.suffix.lower() != ".png":
        raise click.UsageError(f"--out must be a .png file, got {out}.")
    output = reserve_outputs({out: "preview"}, map(Path, options["backgrounds"]), overwrite)[out]
    degradation = load_recipe(recipe, get_auxiliary_encoding(recipe, options["encoding"]))
    samples: list[api.Sample | api.Page]
    if directory:
        if provided := [
            name for name, value in options.items() if value not in (None, ()) and name != "encoding"
        ]:
            option = provided[0].replace("_", "-")
            raise click.UsageError(f"{directory} is rendered already, so --{option} cannot apply. Omit one.")
        shards = api.open_shards(directory)
        count = min(_resolve_preview_count(count, shards.layout), len(shards))
        samples = [shards[step * len(shards) // count] for step in range(count)]
        is_degraded = bool(shards.damage)
    else:
        settings = build_settings(options)
        count = _resolve_preview_count(count, settings.layout)
        renderer = create_renderer(settings, seed)
        samples = [*renderer.samples(range(count))]
        is_degraded = bool(settings.degrade)
        for note in renderer.notes:
            logger.warning(note)
    output.write(encode_png(api.contact_sheet(samples, None if is_degraded else degradation, seed)))
    for sample in samples:
        click.echo(f"{sample.text}\n" if isinstance(sample, api.Page) else sample.label)
    logger.info("Wrote %s.", out)


@click.command("inspect", cls=Command, example="synthgen inspect data/lines")
@shard_set_argument
@json_option
def inspect_dataset(directory: Path, as_json: bool) -> None:
    """Show a set's size, characters, fonts and styles.

    DIR is the --out of `synthgen render`: a manifest.json and its shards.
    """
    summary = api.summarise(api.open_shards(directory))
    if as_json:
        click.echo(json.dumps(asdict(summary), indent=1))
        return
    characters = summary.characters
    unseen = f"{len(summary.unseen):,} {summary.unseen[:_MAX_LISTED_CHARACTERS]}"
    if len(summary.unseen) > _MAX_LISTED_CHARACTERS:
        unseen += f" and {len(summary.unseen) - _MAX_LISTED_CHARACTERS:,} more; see --json"
    condition = f"degraded by {summary.damage}" if summary.damage else "clean"
    rows = {
        "Pages": summary.pages and f"{summary.pages:,}",
        "Lines": f"{summary.lines:,} in {summary.shards:,} shards, seed {summary.seed}",
        "Split": summary.split,
        "Images": condition if summary.pages else f"{summary.height} px high, {condition}",
        "Layouts": _format_counts(summary.layouts, 3),
        "Labels": summary.longest_label and f"up to {summary.longest_label} characters",
        "Size": format_size(summary.bytes),
        "Fingerprint": summary.fingerprint,
        "Characters": f"{sum(characters.values()):,} drawn, {len(characters):,} distinct",
        "Commonest": _format_counts(characters, 10),
        "Rarest": _format_counts(dict(reversed(characters.items())), 10),
        "Unseen": unseen,
        "Templates" if summary.pages else "Looks": _format_counts(summary.looks, 4),
        "Fonts": f"{len(summary.fonts)}: {_format_counts(summary.fonts, 8)}",
    }
    click.echo("\n".join(f"{name:13}{value}" for name, value in rows.items() if value))


@click.command("verify", cls=Command, example="synthgen verify data/lines")
@shard_set_argument
def verify_dataset(directory: Path) -> None:
    """Check every shard's hash, and every sample's checksum, boxes and structure mask.

    DIR is the --out of `synthgen render`: a manifest.json and its shards.
    """
    if errors := api.verify(directory, progress=True):
        fix = "Delete any corrupt shard, then repeat the render command to write what is missing."
        raise click.ClickException("\n".join([f"{directory} is invalid:", *errors[:_MAX_LISTED_ERRORS], fix]))
    click.echo(f"{directory} is valid.")


@click.command("settings", cls=Command, example="synthgen settings --preset document")
@add_settings_options
def print_settings(**options: Any) -> None:
    """Print every setting as YAML, to edit and pass to --config.

    The options read the same files as those of `render`.
    """
    settings = build_settings(options).to_dict()
    click.echo(
        yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, allow_unicode=True), nl=False
    )


def _resolve_preview_count(count: int | None, layout: str) -> int:
    if count and count > _MAX_PREVIEW_COUNTS[layout]:
        raise click.UsageError(
            f"--count must be at most {_MAX_PREVIEW_COUNTS[layout]} for {layout}s, got {count}."
        )
    return count or _DEFAULT_PREVIEW_COUNTS[layout]


def _format_counts(counts: dict[str, int], limit: int) -> str:
    text = ", ".join(f"{name} {count:,}" for name, count in islice(counts.items(), limit))
    return f"{text}, ..." if len(counts) > limit else text
