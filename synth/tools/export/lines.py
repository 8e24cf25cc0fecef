"""Exports lines as image files with labels."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from bidi import get_display

from degradations.common.errors import InputError
from synth.shards import Box, ShardSet
from synth.shards.record import decode_annotations, decode_clusters, decode_image, encode_image
from synth.tools.export.files import (
    CocoImage,
    create_text_file,
    downscale_line,
    to_coco_box,
    write_coco,
    write_image_file,
)

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:Z+-]+)?", re.ASCII)

logger = logging.getLogger(__name__)


class _ExportedLine(NamedTuple):
    file_name: str
    width: int
    height: int
    label: str
    cluster_boxes: list[tuple[str, Box]]
    """Each cluster other than a space, with its box."""


def export_lines(shards: ShardSet, indices: Iterable[int], directory: Path, format: str, height: int) -> None:
    """Write the lines at `indices`, `height` pixels high, as `paddleocr`, `coco` or `imagefolder`."""
    lines = _write_images(shards, indices, directory, height)
    if format == "paddleocr":
        _write_paddleocr(directory, lines, shards)
    elif format == "coco":
        write_coco(directory, map(_to_coco_image, lines), shards.characters)
    else:
        _write_imagefolder(directory, lines)


def _write_paddleocr(directory: Path, lines: Iterable[_ExportedLine], shards: ShardSet) -> None:
    """Labels are in visual order, because PaddleOCR's CTC loss aligns them with the image from the left."""
    has_right_to_left = "right-to-left" in shards.manifest.layouts
    with create_text_file(directory / "labels.txt") as file:
        for line in lines:
            file.write(f"{line.file_name}\t{get_display(line.label) if has_right_to_left else line.label}\n")
    with create_text_file(directory / "dict.txt") as file:
        file.writelines(f"{character}\n" for character in shards.characters)
    if has_right_to_left:
        logger.warning(
            "labels.txt has right-to-left text in visual order, as PaddleOCR's trainer needs. PaddleOCR "
            "reverses its predictions only if the path of dict.txt contains `arabic`."
        )


def _write_imagefolder(directory: Path, lines: Iterable[_ExportedLine]) -> None:
    has_only_dates = True
    with create_text_file(directory / "metadata.jsonl") as file:
        for line in lines:
            has_only_dates = has_only_dates and bool(_ISO_DATE.fullmatch(line.label))
            clusters, boxes = zip(*line.cluster_boxes, strict=True)
            row = {"file_name": line.file_name, "text": line.label, "clusters": clusters, "boxes": boxes}
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
    if has_only_dates:
        raise InputError(
            "Every label is an ISO date, which Hugging Face's reader would convert to a timestamp. Mix in "
            "other text, or choose another --format."
        )


def _to_coco_image(line: _ExportedLine) -> CocoImage:
    entry = {"file_name": line.file_name, "width": line.width, "height": line.height, "text": line.label}
    return CocoImage(
        entry, [{"category": cluster, **to_coco_box(box)} for cluster, box in line.cluster_boxes]
    )


def _write_images(
    shards: ShardSet, indices: Iterable[int], directory: Path, height: int
) -> Iterator[_ExportedLine]:
    is_lossy = shards.manifest.lossy
    for index in indices:
        record = shards.read_record(index)
        label, boxes, structure = decode_annotations(record)
        content = record["image"]
        width = structure.shape[1]
        if height != shards.height:
            image = downscale_line(decode_image(content), height)
            content = encode_image(image, is_lossy)
            width = image.shape[1]
        cluster_boxes = [
            (cluster, _scale_box(box, structure.shape, (height, width)))
            for cluster, box in zip(decode_clusters(record), boxes, strict=True)
            if box
        ]
        file_name = write_image_file(directory, index, content, is_lossy)
        yield _ExportedLine(file_name, width, height, label, cluster_boxes)


def _scale_box(box: Box, old_shape: tuple[int, ...], new_shape: tuple[int, int]) -> Box:
    """Round outward, so that the box still contains all its ink."""
    x0, y0, x1, y1 = box
    old_height, old_width = old_shape
    height, width = new_shape
    return (
        x0 * width // old_width,
        y0 * height // old_height,
        -(-x1 * width // old_width),
        -(-y1 * height // old_height),
    )
