"""The file writers that the exports share."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import cv2
import numpy as np

from synth.shards import Box


class CocoImage(NamedTuple):
    """An image's entry in a COCO file, and its annotations, which name their `category`."""

    entry: dict[str, Any]
    annotations: Iterable[dict[str, Any]]


def create_text_file(path: Path) -> TextIO:
    """Open `path` for writing as UTF-8 with Unix newlines."""
    return path.open("w", encoding="utf-8", newline="\n")


def write_image_file(directory: Path, index: int, content: bytes, is_lossy: bool) -> str:
    """Write the encoded image of sample `index`, and return its path relative to `directory`."""
    name = f"images/{index + 1:09d}.{'jpg' if is_lossy else 'png'}"
    (directory / "images").mkdir(exist_ok=True)
    (directory / name).write_bytes(content)
    return name


def downscale_line(image: np.ndarray, height: int, width_multiple: int = 1) -> np.ndarray:
    """Downscale to `height`, and to the nearest proportional width that is a multiple of `width_multiple`."""
    width = max(round(image.shape[1] * height / len(image) / width_multiple), 1) * width_multiple
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def to_coco_box(box: Box) -> dict[str, Any]:
    """Return the `bbox` and `area` of a COCO annotation."""
    x0, y0, x1, y1 = box
    return {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0)}


def write_coco(directory: Path, images: Iterable[CocoImage], categories: Iterable[str]) -> None:
    """Write `annotations.json`, streaming the annotations. Other categories are appended to `categories`."""
    category_ids = {name: category_id for category_id, name in enumerate(categories, 1)}
    entries = []
    annotation_id = 0
    with create_text_file(directory / "annotations.json") as file:
        file.write('{"info": {}, "annotations": [')
        for image_id, image in enumerate(images, 1):
            entries.append({"id": image_id, **image.entry})
            for annotation in image.annotations:
                annotation_id += 1
                category_id = category_ids.setdefault(annotation.pop("category"), len(category_ids) + 1)
                ids = {"id": annotation_id, "iscrowd": 0, "image_id": image_id, "category_id": category_id}
                file.write(("," if annotation_id > 1 else "") + json.dumps(ids | annotation))
        category_entries = [{"id": category_id, "name": name} for name, category_id in category_ids.items()]
        file.write(f'], "images": {json.dumps(entries)}, "categories": {json.dumps(category_entries)}}}\n')
