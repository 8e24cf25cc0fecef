"""`marconet restore`."""

import sys
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
from tqdm import tqdm

from degradations.common.console import (
    Command,
    create_progress_bar,
    encoding_option,
    overwrite_option,
    report_user_errors,
)
from degradations.common.errors import InputError
from degradations.common.filesystem import hash_file
from degradations.common.version import __version__
from train.cli.options import confidence_option, device_option, resolve_model_path
from train.common.signals import EXIT_STATUS_STOPPED, handle_stop_signals

if TYPE_CHECKING:
    from collections.abc import Callable

    from train.documents.batch import BatchRestorer, FileJob, FileOutcome

MAX_LISTED_FILES = 3


class _StopRequestedError(Exception):
    """A stop signal arrived."""


@click.command(
    cls=Command,
    example="marconet restore scan.pdf photos/ --out out",
    short_help="Restore lines, pages and documents.",
)
@click.argument("inputs", nargs=-1, required=True, type=Path)
@click.option(
    "--out",
    "output_directory",
    type=Path,
    required=True,
    metavar="DIR",
    help="For the results and readings.jsonl.",
)
@click.option(
    "--model",
    type=Path,
    metavar="FILE",
    help="A .safetensors from train-marconet, or an .onnx from export.  [default: bundled]",
)
@click.option("--language", metavar="TAG", help="Of the text, such as en or ru.  [default: detected]")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["png", "jpg", "tiff", "pdf"]),
    help="Of the results.  [default: pdf for a PDF, tiff for a TIFF, else png]",
)
@click.option(
    "--text-format",
    type=click.Choice(["txt", "hocr", "alto", "tsv"]),
    default="txt",
    show_default=True,
    help="Of each document's text. The last three have word boxes and confidences.",
)
@click.option(
    "--report", is_flag=True, help="Write an HTML page per document, for reviewing and correcting it."
)
@click.option(
    "--corrections",
    "correction_paths",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="Redraw the lines corrected in this download from a report. Repeatable.",
)
@click.option("--page", "force_pages", is_flag=True, help="Treat every image as a page, even a single line.")
@click.option("--text", help="The correct text of the one input line.")
@click.option(
    "--labels", type=Path, metavar="FILE", help="The correct text of lines: rows of name, tab, text."
)
@encoding_option
@click.option(
    "--explain",
    "explanation_directory",
    type=Path,
    metavar="DIR",
    help="For images of each line's input, boxes, prior and result.",
)
@click.option("--scale", type=int, help="The upscaling factor.  [default: 4; for a page, by its text size]")
@confidence_option
@device_option
@click.option(
    "--workers",
    type=click.IntRange(1),
    metavar="N",
    help="CPU threads.  [default: OMP_NUM_THREADS, or all cores]",
)
@click.option(
    "--invalidate-digital-signatures",
    is_flag=True,
    help="Accept signed PDFs. The results are not validly signed.",
)
@overwrite_option
@report_user_errors()
def restore(
    inputs: tuple[Path, ...],
    output_directory: Path,
    model: Path | None,
    language: str | None,
    output_format: str | None,
    text_format: str,
    report: bool,
    correction_paths: tuple[Path, ...],
    force_pages: bool,
    text: str | None,
    labels: Path | None,
    encoding: str | None,
    explanation_directory: Path | None,
    scale: int | None,
    min_confidence: float,
    device: str | None,
    workers: int | None,
    invalidate_digital_signatures: bool,
    overwrite: bool,
) -> None:
    """Restore and transcribe lines, pages and documents, or directories of them.

    INPUTS are PDF, TIFF, PNG, JPEG, HEIC, WebP, BMP, GIF, AVIF or JPEG 2000 files. Repeating a command skips
    the files that it has finished, unless --overwrite is given.
    """
    import cv2

    from train.documents.batch import BatchRestorer, plan_jobs
    from train.documents.document import DocumentOptions
    from train.documents.review import read_corrections
    from train.restoration import Restorer

    if force_pages and (text is not None or labels or explanation_directory):
        raise InputError("--text, --labels and --explain apply to line images. Omit them, or omit --page.")
    if explanation_directory and explanation_directory.resolve() == output_directory.resolve():
        raise InputError(
            f"--explain {explanation_directory} would overwrite the results. Use another directory."
        )
    suffix = f".{output_format}" if output_format else None
    jobs = plan_jobs(inputs, output_directory, suffix, explanation_directory, overwrite)
    jobs = _assign_texts(jobs, text, labels, encoding)
    if correction_paths:
        corrections = read_corrections(correction_paths, [job.source for job in jobs], encoding)
        jobs = [job._replace(corrections=corrections.get(job.source, {})) for job in jobs]
    model_path = resolve_model_path(model)
    restorer = Restorer(
        model_path,
        device=device,
        scale=scale,
        min_confidence=min_confidence,
        language=language,
        workers=workers,
    )
    cv2.setNumThreads(restorer.workers)
    options = DocumentOptions(overwrite, invalidate_digital_signatures, text_format, report)
    model_hash = model_path and hash_file(model_path)
    settings = restorer.metadata.to_json() + repr(
        (__version__, model_hash, language, scale, min_confidence, force_pages, text_format, report)
    )
    create_batch = partial(
        BatchRestorer, restorer, output_directory, options, settings=settings, force_pages=force_pages
    )
    sys.exit(_run_jobs(create_batch, jobs, output_directory))


def _assign_texts(
    jobs: "list[FileJob]", text: str | None, labels: Path | None, encoding: str | None
) -> "list[FileJob]":
    if text is not None and (labels or len(jobs) > 1):
        raise InputError("--text corrects one image. For several, use --labels without --text.")
    if not labels:
        return [job._replace(text=text) for job in jobs]
    from corpora import match_labels, read_labels

    texts = match_labels(read_labels(labels, encoding), [job.source for job in jobs])
    return [job._replace(text=texts.get(job.source)) for job in jobs]


def _run_jobs(
    create_batch: "Callable[..., BatchRestorer]", jobs: "list[FileJob]", output_directory: Path
) -> int:
    """Restore `jobs` with progress and a summary, and return the exit status."""
    outcomes = []
    with (
        handle_stop_signals() as stop,
        create_progress_bar(total=len(jobs), unit="file", leave=False, disable=None) as bar,
    ):

        def report_page(page_index: int, page_count: int) -> None:
            if stop.is_set():
                raise _StopRequestedError
            status = f"Page {page_index + 1} of {page_count}" if page_count > 1 else ""
            if status and bar.disable:  # stderr is not a terminal
                click.echo(status, err=True)
            bar.set_postfix_str(status.lower())

        try:
            with (
                closing(create_batch(progress=report_page)) as batch,
                closing(batch.restore_files(jobs)) as results,
            ):
                for outcome in results:
                    outcomes.append(outcome)
                    with tqdm.external_write_mode():
                        _print_outcome(outcome)
                    bar.update()
                    if stop.is_set():
                        raise _StopRequestedError
        except _StopRequestedError:
            click.echo("Stopped. Repeat the command to resume.", err=True)
    _print_summary(outcomes, len(jobs), output_directory)
    return EXIT_STATUS_STOPPED if stop.is_set() else int(any(outcome.error for outcome in outcomes))


def _print_outcome(outcome: "FileOutcome") -> None:
    name = click.format_filename(outcome.source)
    if outcome.line_text is not None:
        click.echo(f"{name}\t{outcome.line_text}")
    if outcome.error:
        click.echo(outcome.error, err=True)
    elif not outcome.is_skipped and (outcome.counts.page_count or not outcome.counts.restored_line_count):
        click.echo(f"{name}: {outcome.counts}.", err=True)


def _print_summary(outcomes: "Sequence[FileOutcome]", job_count: int, output_directory: Path) -> None:
    from train.documents.counts import Counts, format_count
    from train.documents.readings import READINGS_FILE

    messages = []
    total = sum((outcome.counts for outcome in outcomes if not outcome.is_skipped), Counts())
    if skipped_count := sum(outcome.is_skipped for outcome in outcomes):
        skipped = format_count(skipped_count, "file")
        messages.append(f"Skipped {skipped} that an earlier run finished. --overwrite restores them again.")
    if names := [path.name for outcome in outcomes for path in outcome.files]:
        listing = ", ".join(names) if len(names) <= MAX_LISTED_FILES else format_count(len(names), "file")
        messages.append(
            f"Wrote {listing} and {READINGS_FILE} to {click.format_filename(output_directory)}: {total}."
        )
    if total.unrecognized_line_count:
        messages.append(
            "Unrecognized lines have no text. For an unsupported script, see docs/training.md#a-new-script."
        )
    if failure_count := sum(outcome.error is not None for outcome in outcomes):
        messages.append(f"{failure_count} of {format_count(job_count, 'file')} could not be restored.")
    for message in messages:
        click.echo(message, err=True)
