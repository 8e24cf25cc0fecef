"""`marconet evaluate`."""

from pathlib import Path
from typing import Any

import click

from degradations.common.console import Command, encoding_option, overwrite_option, report_user_errors
from train.cli.options import confidence_option, device_option, resolve_model_path


@click.command(
    "evaluate",
    cls=Command,
    example="marconet evaluate data/test --judge tesseract:eng+chi_sim",
    short_help="Score models, and other methods' results.",
)
@click.argument("data", type=Path)
@click.option(
    "--model",
    "models",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="A .safetensors or .onnx model, or `bundled`. Repeat it to compare.  [default: bundled]",
)
@click.option(
    "--results", type=Path, multiple=True, metavar="DIR", help="Another method's images. Repeatable."
)
@click.option("--save-inputs", type=Path, metavar="DIR", help="Only write the cases, for another method.")
@click.option("--out", type=Path, default="evaluation", show_default=True, help="Directory for the reports.")
@click.option(
    "--judge",
    "ocr_engine",
    metavar="ENGINE",
    default="rapidocr",
    show_default=True,
    help="The OCR engine: rapidocr, tesseract, tesseract:LANGUAGES or none.",
)
@click.option(
    "--protocol", type=click.Choice(["lines", "textzoom"]), help="[default: textzoom for word models]"
)
@click.option("--recipe", help="Degrades shards to LR.  [default: marconet; words: capture; pages: scan]")
@click.option(
    "--scale",
    type=click.IntRange(1, 16),
    help="HR size over LR size.  [default: the models', or 4; pages: 2]",
)
@click.option("--limit", type=click.IntRange(1), help="Score only the first samples of each dataset.")
@click.option("--robustness", is_flag=True, help="Add NCAP's light and severe degradations.")
@click.option(
    "--lpips/--no-lpips",
    default=None,
    help="The slowest metric. It downloads VGG-16.  [default: with the `train` extra]",
)
@click.option("--vgg-weights", type=Path, metavar="FILE", help="VGG-16 for LPIPS, instead of the download.")
@confidence_option
@device_option
@encoding_option
@overwrite_option
@report_user_errors()
def evaluate_command(
    data: Path,
    models: tuple[Path, ...],
    save_inputs: Path | None,
    out: Path,
    protocol: str | None,
    recipe: str | None,
    scale: int | None,
    limit: int | None,
    encoding: str | None,
    **options: Any,
) -> None:
    """Score models and directories of results on DATA, in one table.

    DATA is a shard dataset of lines or pages, a pair dataset in TextZoom's layout, or a directory with
    labels.tsv, or with lr/ and hr/.
    """
    from train.evaluation import api

    model_paths = [resolve_model_path(model) for model in models]
    if save_inputs:
        case_count = api.export_cases(
            data,
            save_inputs,
            models=model_paths,
            protocol=protocol,
            recipe=recipe,
            scale=scale,
            limit=limit,
            encoding=encoding,
        )
        click.echo(
            f"Wrote {case_count} cases to {save_inputs}. Restore its lr/, then pass that to --results."
        )
        return
    report = api.evaluate_methods(
        data,
        out,
        models=model_paths,
        protocol=protocol,
        recipe=recipe,
        scale=scale,
        limit=limit,
        encoding=encoding,
        **options,
    )
    click.echo(f"{report.format_summary()}\n\nWrote {out / api.HTML_REPORT_NAME} and {api.JSON_REPORT_NAME}")
