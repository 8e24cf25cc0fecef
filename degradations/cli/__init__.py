"""The `degrade` command."""

from pathlib import Path

import click
import cv2
from click.core import ParameterSource

from degradations.cli.contact_sheet import make_contact_sheet
from degradations.cli.job import DegradeJob, DegradeTask, run_job
from degradations.common.console import Command, encoding_option, overwrite_option, report_user_errors
from degradations.common.outputs import Source, reserve_outputs
from degradations.images import encode_png, plan_outputs
from degradations.plan import MAX_SCALE
from degradations.recipes import RECIPE_NAMES, load_recipe


@click.command(
    cls=Command,
    example="degrade photos --recipe bsrgan --scale 2 --out lr",
    context_settings={"show_default": True},
)
@click.argument("inputs", metavar="INPUT...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--out", "output_directory", metavar="DIR", type=click.Path(path_type=Path), help="Output directory."
)
@click.option(
    "--recipe", metavar="NAME|YAML", default="realesrgan", help=f"A YAML file, or {', '.join(RECIPE_NAMES)}."
)
@click.option(
    "--scale",
    metavar="N",
    default=4,
    type=click.FloatRange(1, MAX_SCALE),
    help="HR size over LR size, such as 4 or 1.5.",
)
@click.option("--seed", metavar="N", default=0, help="With an image's path, it determines that image's plan.")
@click.option("--pairs", is_flag=True, help="Write training pairs: LR to DIR/lr, its ground truth to DIR/hr.")
@click.option("--save-plans", is_flag=True, help="Write <stem>.plan.json beside each LR image.")
@click.option(
    "--replay",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Apply the plans saved in this directory instead of sampling new ones.",
)
@click.option(
    "--contact-sheet",
    "sheet_path",
    metavar="PNG",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write an image grid of some inputs beside their results.",
)
@overwrite_option
@encoding_option
@click.option("--workers", metavar="N", type=click.IntRange(1), help="Processes.  [default: one per core]")
@click.option("--print-recipe", is_flag=True, help="Print the recipe as YAML, for editing, and exit.")
def main(
    inputs: tuple[Path, ...],
    output_directory: Path | None,
    recipe: str,
    scale: float,
    seed: int,
    pairs: bool,
    save_plans: bool,
    replay: Path | None,
    sheet_path: Path | None,
    overwrite: bool,
    encoding: str | None,
    workers: int | None,
    print_recipe: bool,
) -> None:
    """Degrade images, or directories of them, to DIR/<subdirectory>/<stem>.png.

    INPUT is a PNG, JPEG, WebP, TIFF, BMP, GIF, PNM, JPEG 2000 or AVIF file.
    """
    with report_user_errors():
        if print_recipe:
            click.echo(load_recipe(recipe, encoding).to_yaml(), nl=False)
            return
        if not inputs or output_directory is None:
            raise click.UsageError("INPUT and --out are required: degrade INPUT... --out DIR")
        if replay:
            _reject_with_replay("recipe", "scale", "seed")
        if sheet_path and sheet_path.suffix.lower() != ".png":
            raise click.UsageError(f"--contact-sheet must end in .png, got {sheet_path}.")
        job = DegradeJob(
            recipe=load_recipe(recipe, encoding),
            scale=scale,
            seed=seed,
            output_directory=output_directory,
            pairs=pairs,
            save_plans=save_plans,
            replay=replay,
        )
        relative_paths = {
            image: output.relative_to(output_directory)
            for image, output in plan_outputs(inputs, output_directory).items()
        }
        output_paths = {image: job.list_output_paths(path) for image, path in relative_paths.items()}
        planned: list[tuple[Path, Source]] = [
            (path, image) for image, paths in output_paths.items() for path in paths
        ]
        if sheet_path:
            planned.append((sheet_path, "\n".join(str(path.resolve()) for path in inputs)))
        outputs = reserve_outputs(planned, overwrite=overwrite)

        tasks = [
            DegradeTask(image, relative_paths[image], [outputs[path] for path in paths])
            for image, paths in output_paths.items()
        ]
        failures = run_job(job, tasks, workers or cv2.getNumberOfCPUs())
        succeeded = {image: path for image, path in relative_paths.items() if image not in failures}
        if sheet_path and succeeded:
            outputs[sheet_path].write(encode_png(make_contact_sheet(job, succeeded)))
    destination = click.format_filename(output_directory)
    click.echo(f"Degraded {len(succeeded):,} of {len(tasks):,} images into {destination}")
    if failures:
        raise click.ClickException("\n  ".join([f"{len(failures):,} failed:", *failures.values()]))


def _reject_with_replay(*parameter_names: str) -> None:
    for name in parameter_names:
        if click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"The plans of --replay already determine the {name}. Omit --{name}.")
