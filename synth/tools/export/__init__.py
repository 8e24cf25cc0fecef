"""Converts a shard set to the formats of other tools."""

from os import PathLike

from degradations.common.console import create_progress_bar
from degradations.common.errors import InputError
from synth.shards import PageSet, ShardSet
from synth.tools.export.lines import export_lines
from synth.tools.export.pages import export_pages
from synth.tools.export.pairs import PAIR_FORMATS, Pairing, export_pairs
from synth.tools.staging import stage_dataset

__all__ = ["FORMATS", "PAIR_FORMATS", "Pairing", "export"]

_IMAGE_FORMATS = ("paddleocr", "coco", "imagefolder")
FORMATS = (*_IMAGE_FORMATS, *PAIR_FORMATS)


def export(
    shards: ShardSet | PageSet,
    out: str | PathLike[str],
    format: str,
    pairing: Pairing | None = None,
    progress: bool = False,
    height: int | None = None,
) -> None:
    """Write a dataset in another tool's format, atomically.

    Args:
        shards: The lines or pages.
        out: A new or empty directory.
        format: One of `FORMATS`. Those in `PAIR_FORMATS` need clean lines.
        pairing: For `PAIR_FORMATS`, how the LR images are made.
        progress: Whether to show a progress bar.
        height: For lines, the height in pixels to downscale the images, or the HR images of pairs, to.

    Raises:
        InputError: An argument does not suit `shards`, or `out` holds other files.
    """
    if format not in FORMATS:
        raise InputError(f"Unknown format `{format}`. Choose from {', '.join(FORMATS)}.")
    pairing = pairing or Pairing()
    if isinstance(shards, ShardSet):
        height = shards.height if height is None else height
        _check_line_arguments(shards, format, pairing, height)
    elif format in PAIR_FORMATS or height is not None:
        option = f"--format {format}" if format in PAIR_FORMATS else "--height"
        raise InputError(
            f"{option} applies only to lines, and {shards.path} holds pages. Export them at their own size "
            f"as one of {', '.join(_IMAGE_FORMATS)}."
        )
    indices = create_progress_bar(
        range(len(shards)), desc="Exporting", unit=f" {shards.layout}s", disable=not progress, delay=1
    )
    with stage_dataset(out) as directory:
        if isinstance(shards, PageSet):
            export_pages(shards, indices, directory, format)
        elif format in PAIR_FORMATS:
            export_pairs(shards, indices, directory, format, pairing, height or shards.height)
        else:
            export_lines(shards, indices, directory, format, height or shards.height)


def _check_line_arguments(shards: ShardSet, format: str, pairing: Pairing, height: int) -> None:
    if not 1 <= height <= shards.height:
        raise InputError(f"--height must be from 1 to the set's own {shards.height}, got {height}.")
    if format in PAIR_FORMATS and (pairing.scale < 1 or height % pairing.scale):
        raise InputError(f"--scale must be a positive divisor of the height, {height}; got {pairing.scale}.")
    if format in PAIR_FORMATS and shards.ground_truth_rejection_reason:
        raise InputError(f"{shards.path} {shards.ground_truth_rejection_reason}")
