"""`marconet`."""

from pathlib import Path

import click

from degradations.common.console import Command, Group, overwrite_option, report_user_errors
from degradations.common.errors import InputError
from degradations.common.outputs import reserve_outputs
from train.cli.evaluate import evaluate_command
from train.cli.options import device_option, resolve_model_path
from train.cli.restore import restore
from train.models.metadata import BUNDLED_WEIGHTS


@click.group(cls=Group, commands=[restore, evaluate_command], example="marconet restore scan.pdf --out out")
def main() -> None:
    """Restore text images with a trained model, and measure the result.

    It accepts images, PDFs, TIFFs and datasets, and models as .safetensors or .onnx.
    """


@main.command(
    "styles",
    cls=Command,
    example="marconet styles light.png bold.png --text 2027 --model runs/mine/model.safetensors",
    short_help="Draw other text in a line's style.",
)
@click.argument("line", type=Path)
@click.argument("other_line", type=Path, required=False)
@click.option("--out", type=Path, default="styles.png", show_default=True)
@click.option("--model", type=Path, metavar="FILE", required=True, help="A MARCONet from train-marconet.")
@click.option("--text", help="The text to draw.  [default: LINE's transcription]")
@click.option(
    "--steps", type=click.IntRange(2, 50), default=5, show_default=True, help="Interpolation steps."
)
@device_option
@overwrite_option
@report_user_errors()
def draw_styles(
    line: Path,
    other_line: Path | None,
    out: Path,
    model: Path,
    text: str | None,
    steps: int,
    device: str | None,
    overwrite: bool,
) -> None:
    """Draw text in LINE's style, or interpolate from it to OTHER_LINE's.

    The lines are PNG, JPEG or other images. The model is the .safetensors of a compact, paper or tiny run.
    """
    line_paths = [path for path in (line, other_line) if path]
    if out.suffix.lower() != ".png":
        raise InputError(f"--out is {out}, expected a file name that ends in .png.")
    output = reserve_outputs({out: line}, line_paths, overwrite)[out]

    from degradations.images import encode_png, read_image
    from train.restoration import Restorer
    from train.restoration.styles import draw_style_grid

    restorer = Restorer(resolve_model_path(model), device=device)
    grid = draw_style_grid(restorer, list(map(read_image, line_paths)), text, steps)
    output.write(encode_png(grid))
    click.echo(f"Wrote {out}")


@main.command(
    "export", cls=Command, example="marconet export --model runs/mine/model.safetensors --out mine.onnx"
)
@click.option("--out", type=Path, default="model.onnx", show_default=True)
@click.option(
    "--model", type=Path, metavar="FILE", help="A .safetensors from train-marconet.  [default: bundled]"
)
@overwrite_option
@report_user_errors()
def export_model(out: Path, model: Path | None, overwrite: bool) -> None:
    """Write a model as ONNX, which restores without torch."""
    if out.suffix.lower() != ".onnx":
        raise InputError(f"--out is {out}, expected a file name that ends in .onnx.")
    weights = resolve_model_path(model) or BUNDLED_WEIGHTS
    # The source is identified by path, not content, so a model can be exported again after more training.
    output = reserve_outputs({out: str(weights.resolve())}, [weights], overwrite)[out]

    from train.backends.export import export_onnx, serialize_with_checksum
    from train.models.serialization import load_model

    output.write(serialize_with_checksum(export_onnx(*load_model(weights))))
    click.echo(f"Wrote {out}")


if __name__ == "__main__":
    main()
