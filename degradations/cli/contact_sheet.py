"""The contact sheet: a sample of inputs beside their results."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from degradations.cli.job import DegradeJob
from degradations.images import read_image
from degradations.operations import to_snake_case

MAX_ROWS = 16
CELL_HEIGHT = 256
CELL_WIDTH = 640
GAP = 8
CAPTION_HEIGHT = 22


def make_contact_sheet(job: DegradeJob, relative_paths: Mapping[Path, Path]) -> np.ndarray:
    """Return an RGB image with a row for each of up to `MAX_ROWS` evenly spaced inputs.

    Args:
        job: The finished job. Large images are cropped to their center, not resized.
        relative_paths: Maps each input to the path of its result relative to the output directory.
    """
    items = list(relative_paths.items())
    indices = np.linspace(0, len(items) - 1, min(len(items), MAX_ROWS)).round().astype(int)
    return np.vstack([_make_row(job, *items[index]) for index in indices])


def _make_row(job: DegradeJob, source: Path, relative_path: Path) -> np.ndarray:
    hr = read_image(source)
    lr = read_image(job.list_output_paths(relative_path)[0])
    plan = job.get_plan(relative_path, (hr.shape[0], hr.shape[1]))
    rows = _slice_center(lr.shape[0], int(CELL_HEIGHT / plan.scale))
    columns = _slice_center(lr.shape[1], int(CELL_WIDTH / plan.scale))
    lr = cv2.resize(lr[rows, columns], None, fx=plan.scale, fy=plan.scale, interpolation=cv2.INTER_NEAREST)
    top = round(rows.start * plan.scale)
    left = round(columns.start * plan.scale)
    hr = hr[top : top + lr.shape[0], left : left + lr.shape[1]]

    row = Image.new("RGB", (2 * CELL_WIDTH + 3 * GAP, CAPTION_HEIGHT + len(lr) + GAP), "white")
    row.paste(Image.fromarray(hr), (GAP, CAPTION_HEIGHT))
    row.paste(Image.fromarray(lr), (CELL_WIDTH + 2 * GAP, CAPTION_HEIGHT))
    # Pillow's default font has no CJK glyphs, so non-ASCII characters are escaped.
    label = relative_path.as_posix().encode("ascii", "backslashreplace").decode()[-80:]
    operation_names = " > ".join(to_snake_case(type(operation).__name__) for operation in plan.operations)
    draw = ImageDraw.Draw(row)
    draw.text((GAP, 4), label, "black", font_size=12)
    draw.text((CELL_WIDTH + 2 * GAP, 4), operation_names, "black", font_size=12)
    return np.asarray(row)


def _slice_center(length: int, max_length: int) -> slice:
    start = max((length - max_length) // 2, 0)
    return slice(start, start + max_length)
