"""`synthgen render`."""

from pathlib import Path
from typing import Any

import click

from degradations.common.console import Command
from synth.cli.options import add_settings_options, build_settings, seed_option
from synth.job import render

_POSITIVE = click.IntRange(min=1)
_DEFAULT_COUNTS = {"line": 10_000, "page": 200}


@click.command("render", cls=Command, example="synthgen render --corpus wiki/ --count 10000 --out data/mine")
@add_settings_options
@seed_option
@click.option(
    "--count", type=_POSITIVE, help="Samples in the finished set.  [default: 10000 lines or 200 pages]"
)
@click.option("--workers", type=_POSITIVE, help="[default: all cores]")
@click.option("--shard-size", type=_POSITIVE, help="[default: up to 2000 lines or 100 pages]")
@click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster.")
@click.option("--out", type=Path, metavar="DIR", help="[default: data/lines or data/pages]")
def render_dataset(
    seed: int,
    count: int | None,
    workers: int | None,
    shard_size: int | None,
    ray: str | None,
    out: Path | None,
    **options: Any,
) -> None:
    """Render lines or pages into shards. Repeat the command to resume a set, or raise --count to extend it.

    A corpus is plain text, JSON, JSON Lines, CSV, TSV, Parquet or subtitles, which may be compressed or in a
    zip. Fonts are TrueType, OpenType, WOFF or collections. Backgrounds are PNG, JPEG, WebP or other images.
    """
    settings = build_settings(options)
    unit = f"{settings.layout}s"
    out = out or Path("data", unit)
    count = count or _DEFAULT_COUNTS[settings.layout]
    result = render(
        out, count, settings, seed=seed, workers=workers, shard_size=shard_size, ray=ray, progress=True
    )
    click.echo(f"{out} holds {len(result.shards):,} {unit}, {result.rendered:,} of them new.")
