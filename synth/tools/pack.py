"""Packs a user's LR/HR pairs, and any labels, into TextZoom's layout."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from corpora import match_labels, read_labels
from degradations.common.console import create_progress_bar
from degradations.common.errors import InputError
from degradations.images import find_images, read_image
from synth.shards import Pair
from synth.shards.pairs import write_pairs
from synth.tools.staging import stage_dataset

StrPath = str | PathLike[str]

_MAX_LR_TO_HR_AREA = 2  # real pairs are sometimes of about the same size


def pack(
    lr: StrPath,
    hr: StrPath,
    labels: StrPath | None,
    out: StrPath,
    encoding: str | None = None,
    progress: bool = False,
) -> int:
    """Write the images of two directories as a `PairSet`, atomically.

    Args:
        lr: The directory of LR images.
        hr: The directory of HR images, with the same names.
        labels: A label file. Without one, every label is empty.
        out: A new or empty directory.
        encoding: The encoding of `labels`; by default detected.
        progress: Whether to show a progress bar.

    Returns:
        The number of pairs.

    Raises:
        InputError: A label lacks an image, an image lacks its label or counterpart, or a file is unreadable.
    """
    if labels is None:
        texts = {image.relative_to(hr).with_suffix("").as_posix(): "" for image in find_images([hr])}
    else:
        texts = read_labels(labels, encoding)
    lr_files = _match_files(Path(lr), list(texts))
    hr_files = _match_files(Path(hr), list(texts))

    def read_pairs() -> Iterator[Pair]:
        for name in create_progress_bar(texts, desc="Packing", disable=not progress, unit=" pairs"):
            pair = Pair(read_image(lr_files[name]), read_image(hr_files[name]), texts[name])
            if pair.lr.size > _MAX_LR_TO_HR_AREA * pair.hr.size:
                raise InputError(
                    f"{lr_files[name]} has {pair.lr.size / pair.hr.size:.1f} times the area of its HR image. "
                    "Swap --lr and --hr?"
                )
            yield pair

    with stage_dataset(out) as directory:
        write_pairs(directory, read_pairs())
    return len(texts)


def _match_files(directory: Path, names: list[str]) -> dict[str, Path]:
    images = find_images([directory])
    try:
        matches = match_labels({name: name for name in names}, images)
    except InputError as error:
        raise InputError(f"In {directory}: {error}") from error
    if unmatched := [image.name for image in images if image not in matches]:
        raise InputError(
            f"{len(unmatched):,} images in {directory} have no label or no counterpart: "
            f"{', '.join(unmatched[:5])}. Add those, or move the images away."
        )
    return {name: image for image, name in matches.items()}
