"""Exports pages as image files with detection labels."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import msgspec
import numpy as np

from degradations.images import decode_png
from synth.shards import PageLine, PageSet, Polygon
from synth.shards.pages import decode_page_meta, join_lines
from synth.tools.export.files import CocoImage, create_text_file, to_coco_box, write_coco, write_image_file

_COCO_CATEGORIES = ("line", "word", "character")


class _ExportedPage(NamedTuple):
    file_name: str
    width: int
    height: int
    template: str
    lines: list[PageLine]


def export_pages(shards: PageSet, indices: Iterable[int], directory: Path, format: str) -> None:
    """Write the pages at `indices` as `paddleocr`, `coco` or `imagefolder`."""
    pages = _write_images(shards, indices, directory)
    if format == "paddleocr":
        with create_text_file(directory / "labels.txt") as file:
            file.writelines(map(_format_paddleocr_row, pages))
    elif format == "coco":
        write_coco(directory, map(_to_coco_image, pages), _COCO_CATEGORIES)
    else:
        with create_text_file(directory / "metadata.jsonl") as file:
            file.writelines(map(_format_imagefolder_row, pages))


def _write_images(shards: PageSet, indices: Iterable[int], directory: Path) -> Iterator[_ExportedPage]:
    for index in indices:
        record = shards.read_record(index)
        lines, meta = decode_page_meta(record)
        height, width = decode_png(record["structure"]).shape
        file_name = write_image_file(directory, index, record["image"], shards.manifest.lossy)
        yield _ExportedPage(file_name, width, height, meta["template"], lines)


def _format_paddleocr_row(page: _ExportedPage) -> str:
    regions = [{"transcription": line.text, "points": line.polygon} for line in page.lines]
    return f"{page.file_name}\t{json.dumps(regions, ensure_ascii=False)}\n"


def _format_imagefolder_row(page: _ExportedPage) -> str:
    """Spaces are left out of `clusters` and `boxes`, so that no Arrow column has nulls."""
    lines = [
        msgspec.to_builtins(line)
        | {
            "clusters": [cluster for cluster in line.clusters if not cluster.isspace()],
            "boxes": list(filter(None, line.boxes)),
        }
        for line in page.lines
    ]
    row = {
        "file_name": page.file_name,
        "text": join_lines(page.lines),
        "template": page.template,
        "lines": lines,
    }
    return json.dumps(row, ensure_ascii=False) + "\n"


def _to_coco_image(page: _ExportedPage) -> CocoImage:
    annotations = []
    for line_index, line in enumerate(page.lines):
        entries = [
            {"category": "line", "text": line.text, "role": line.role, **_to_coco_polygon(line.polygon)}
        ]
        entries += [
            {"category": "word", "text": word.text, **_to_coco_polygon(word.polygon)} for word in line.words
        ]
        for cluster, box in zip(line.clusters, line.boxes, strict=True):
            if box:
                x0, y0, x1, y1 = box
                segmentation = [[x0, y0, x1, y0, x1, y1, x0, y1]]
                entries.append(
                    {
                        "category": "character",
                        "text": cluster,
                        "segmentation": segmentation,
                        **to_coco_box(box),
                    }
                )
        annotations += [entry | {"line_index": line_index} for entry in entries]
    size = {"width": page.width, "height": page.height}
    return CocoImage({"file_name": page.file_name, **size, "text": join_lines(page.lines)}, annotations)


def _to_coco_polygon(polygon: Polygon) -> dict[str, Any]:
    xs, ys = zip(*polygon, strict=True)
    return {
        "segmentation": [[coordinate for point in polygon for coordinate in point]],
        "bbox": [min(xs), min(ys), round(max(xs) - min(xs), 1), round(max(ys) - min(ys), 1)],
        "area": round(cv2.contourArea(np.array(polygon, np.float32)), 1),
    }
