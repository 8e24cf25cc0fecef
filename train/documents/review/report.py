"""The review report: one self-contained HTML file per document, written a page at a time.

Each page is two inert `<script>` elements, one with its lines and one with its images, so the browser
decodes only the images of the page on display.
"""

import base64
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np

from degradations.common.filesystem import hash_file
from degradations.images.resizing import resize_image
from train.documents.review.corrections import FORMAT_VERSION
from train.models.alphabet import UNKNOWN_CHARACTER
from train.restoration.checks import to_rgb
from train.restoration.page_results import LineCorrection, PageLine, RestoredPage

REPORT_SUFFIX = ".review.html"
# Characters below this are marked. On receipts, a higher value adds many marks and few errors.
LOW_CONFIDENCE = 0.9
MAX_IMAGE_PIXELS = 16_000_000  # A4 at 400 dpi; mobile browsers decode nothing much larger
MAX_OUTLINE_SEGMENTS = 8  # per edge of a line
JPEG_QUALITY = 88  # no visible ringing around strokes at the viewer's maximum zoom

_ASSET_DIRECTORY = Path(__file__).with_name("assets")
_SCRIPT_NAMES = ("document.js", "viewer.js", "editor.js", "main.js")
_PAGES_PLACEHOLDER = "<!-- pages -->"


def encode_review_page(
    page_index: int, input_image: np.ndarray, page: RestoredPage, corrections: Sequence[LineCorrection] = ()
) -> bytes:
    """Encode one page of the report. This can run in a worker process.

    Args:
        page_index: The position in the document, from 0.
        input_image: The array that was passed to `restore_page`.
        page: Its result.
        corrections: Those that were applied to it. The report includes them in its next download.

    Returns:
        An HTML fragment for the function that `open_review_report` yields.
    """
    corrected_indices = {_find_nearest_line(page.lines, correction) for correction in corrections}
    metadata = {
        "number": page_index + 1,
        "width": input_image.shape[1],
        "height": input_image.shape[0],
        "lines": [_describe_line(line, index in corrected_indices) for index, line in enumerate(page.lines)],
    }
    images = {"input": _encode_data_url(to_rgb(input_image)), "result": _encode_data_url(page.image)}
    return _encode_json_element("page-data", metadata) + _encode_json_element("page-images", images)


@contextmanager
def open_review_report(file: BinaryIO, source: Path) -> Iterator[Callable[[bytes], object]]:
    """Write the report of the input document `source` to the binary `file`.

    Yields:
        A function that appends a page from `encode_review_page`. Pages without a scan can be skipped.
    """
    script = "\n".join(_read_asset(name) for name in _SCRIPT_NAMES)
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    html = _read_asset("report.html").format(style=_read_asset("style.css"), script=script, hash=script_hash)
    header, footer = html.split(_PAGES_PLACEHOLDER)
    identity = {
        "marconet_corrections": FORMAT_VERSION,
        "document": source.name.encode(errors="replace").decode(),  # a name can hold undecodable bytes
        "sha256": hash_file(source),
    }
    file.write(header.encode() + _encode_json_element("corrections-header", identity))
    yield file.write
    file.write(footer.encode())


def _read_asset(name: str) -> str:
    return (_ASSET_DIRECTORY / name).read_text(encoding="utf-8")


def _find_nearest_line(lines: Sequence[PageLine], correction: LineCorrection) -> int:
    center = np.mean(correction.corners, axis=0)
    return int(np.argmin([np.linalg.norm(line.corners.mean(0) - center) for line in lines]))


def _describe_line(page_line: PageLine, is_corrected: bool) -> dict[str, Any]:
    text = ""
    marks = []
    for character in page_line.line.characters:
        if character.follows_space and text:
            text += " "
        start = _count_utf16_units(text)
        text += character.text
        if character.confidence < LOW_CONFIDENCE or character.text == UNKNOWN_CHARACTER:
            box = [round(float(edge), 1) for edge in character.box]
            marks.append({"start": start, "end": _count_utf16_units(text), "box": box})
    return {
        "corners": page_line.corners.astype(float).round(2).tolist(),
        "outline": _compute_outline(page_line).astype(float).round(1).tolist(),
        "block": int(page_line.block),
        "isCorrected": is_corrected,
        "text": text,
        "marks": marks,
    }


def _compute_outline(page_line: PageLine) -> np.ndarray:
    """Return a polygon that follows a curved line: the top edge forward, then the bottom edge back."""
    corners = page_line.corners
    if page_line.character_corners is None:
        return corners
    stride = len(page_line.character_corners) // MAX_OUTLINE_SEGMENTS + 1
    inner = page_line.character_corners[stride::stride]
    return np.vstack([corners[0], inner[:, 0], corners[1:3], inner[::-1, 3], corners[3]])


def _count_utf16_units(text: str) -> int:
    """JavaScript indexes strings by these."""
    return len(text.encode("utf-16-le")) // 2


def _encode_data_url(image: np.ndarray) -> str:
    height, width = image.shape[:2]
    scale = (MAX_IMAGE_PIXELS / (height * width)) ** 0.5
    if scale < 1:
        image = resize_image(image, max(int(height * scale), 1), max(int(width * scale), 1))
    options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"


def _encode_json_element(class_name: str, value: object) -> bytes:
    """With `<` escaped, no string can close the element or open a comment."""
    content = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" class="{class_name}">{content}</script>\n'.encode()
