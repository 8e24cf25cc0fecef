"""Checks every byte and every annotation of a shard set."""

from collections import Counter
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from degradations.common.console import create_progress_bar
from degradations.common.filesystem import hash_file
from degradations.images import decode_png
from synth.shards import Annotations, PageSet, ShardError, open_shards
from synth.shards.manifest import MANIFEST_FILE, find_size_mismatch, get_shard_path, read_manifest
from synth.shards.pages import decode_page_meta
from synth.shards.record import Record, decode_annotations, decode_clusters


def verify(path: str | PathLike[str], progress: bool = False) -> list[str]:
    """Check each shard's hash, and each sample's checksum, boxes and structure mask.

    Args:
        path: The directory of a shard set of lines or pages.
        progress: Whether to show progress bars.

    Returns:
        A message for each error found; an empty list if the set is valid.

    Raises:
        ShardError: The manifest is missing, corrupt or of a newer format.
    """
    directory = Path(path)
    if errors := _find_file_errors(directory, progress):  # reading a corrupt LMDB can crash the process
        return errors
    character_counts = Counter[str]()
    try:
        shards = open_shards(directory)
        for index in create_progress_bar(
            range(len(shards)), desc=f"Checking {shards.layout}s", disable=not progress, delay=1, leave=False
        ):
            record = shards.read_record(index)
            character_counts.update("".join(record["label"].decode().split()))
            if isinstance(shards, PageSet):
                error = _find_page_error(record)
            else:
                error = find_annotation_error(decode_annotations(record), decode_clusters(record))
            if error:
                errors.append(f"{shards.layout} {index} {error}")
    except ShardError as read_error:
        return [str(read_error)]
    if character_counts != shards.characters:
        errors.append(f"{directory / MANIFEST_FILE} is altered: its character counts differ from the labels'")
    return errors


def find_annotation_error(annotations: Annotations, clusters: Sequence[str] = ()) -> str | None:
    """Return what is wrong with the boxes of `clusters`, by default the label's characters; or None."""
    label, boxes, structure = annotations
    clusters = clusters or label
    if "".join(clusters) != label or [box is None for box in boxes] != [text.isspace() for text in clusters]:
        return "has boxes that do not match its label"
    unboxed = structure.copy()
    for x0, y0, x1, y1 in filter(None, boxes):
        ink = structure[y0:y1, x0:x1]
        if not ink.size or not all(edge.any() for edge in (ink[0], ink[-1], ink[:, 0], ink[:, -1])):
            return "has a box that is not tight on ink"
        unboxed[y0:y1, x0:x1] = False
    return "has ink outside its boxes" if unboxed.any() else None


def _find_page_error(record: Record) -> str | None:
    lines, _ = decode_page_meta(record)
    label = "".join(line.text for line in lines)
    boxes = [box for line in lines for box in line.boxes]
    clusters = [cluster for line in lines for cluster in line.clusters]
    return find_annotation_error(Annotations(label, boxes, decode_png(record["structure"])), clusters)


def _find_file_errors(directory: Path, progress: bool) -> list[str]:
    shards = read_manifest(directory).shards
    errors = []
    for shard_index, shard in enumerate(
        create_progress_bar(shards, desc="Hashing shards", disable=not progress, delay=1, leave=False)
    ):
        file = get_shard_path(directory, shard_index)
        if not shard.sha256:
            errors.append(f"{file} is not written: the set is unfinished")
        elif mismatch := find_size_mismatch(file, shard):
            errors.append(mismatch)
        elif hash_file(file) != shard.sha256:
            errors.append(f"{file} is altered: its hash differs from the manifest's")
    return errors
