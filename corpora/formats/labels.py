"""Label files: one line per image, with its name and its text."""

import io
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path

from corpora.cleaning import normalize_text
from corpora.formats.tables import TableLayout, detect_layout, iter_rows, read_head_lines
from degradations.common.errors import InputError
from degradations.common.text import read_text

MAX_LABEL_FILE_BYTES = 500 << 20

_NAME_COLUMN = re.compile(r"(image|img|file)?[ _]?(name|file|filename|path|id)?|文件名?|图[片像]名?|路径")
_LABEL_COLUMN = re.compile(r"labels?|text|words|transcription|gt|标签|文本|文字|内容")
_IMAGE_NAME = re.compile(r".+\.(png|jpe?g|webp|tiff?|bmp|gif)", re.IGNORECASE)
_JSON_START = re.compile(r'\[?\{\s*"[^"]+"\s*:')
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')
_EXPECTED_FORMAT = "an image name, a tab (in CSV, a comma) and a one-line label"

type _Row = tuple[int, list[str]]  # line number and cells

logger = logging.getLogger(__name__)


def read_labels(path: str | PathLike[str], encoding: str | None = None) -> dict[str, str]:
    """Return the label of each image name, in file order and in NFC.

    Args:
        path: TSV or CSV file of at most `MAX_LABEL_FILE_BYTES`. A header such as `name, label` is optional,
            and allows additional columns.
        encoding: Codec name, or None to detect it.

    Raises:
        InputError: If the file is malformed or ambiguous, a label is empty, or a name has two labels.
    """
    path = Path(path)
    text = read_text(path, encoding, MAX_LABEL_FILE_BYTES, "a label file")
    rows = _parse_rows(normalize_text(text.replace("\0", "")), path)
    if not rows:
        raise InputError(f"{path} has no labels. Each line must have {_EXPECTED_FORMAT}.")
    _check_empty_labels(rows, path)
    labels: dict[str, str] = {}
    for line_number, cells in rows:
        name, label, *extra_cells = (cell.strip() for cell in [*cells, "", ""])
        if len(label.splitlines()) > 1:
            raise InputError(
                f"{path}, line {line_number}: the label of {name} spans several lines. "
                "Join them, or check for an unclosed quote."
            )
        if not name or not label or any(extra_cells):
            raise InputError(
                f"{path}, line {line_number}: expected {_EXPECTED_FORMAT}. "
                "Additional columns need a header, such as `name, label`."
            )
        if labels.setdefault(name, label) != label:
            raise InputError(f"{path}, line {line_number}: {name} already has a different label. Remove one.")
    return labels


def match_labels(labels: Mapping[str, str], images: Sequence[Path]) -> dict[Path, str]:
    """Return the label of each image, in the order of `labels`. Images without a label are omitted.

    Args:
        labels: The result of `read_labels`. A name matches by the longest trailing path that it shares
            with an image, with or without its extension, so `lr/a.png` also matches `hr/a.jpg`.
        images: Image paths.

    Raises:
        InputError: If a name matches no image or several, or an image gets two different labels.
    """
    images_by_tail: dict[str, list[Path]] = defaultdict(list)
    for image in images:
        for tail in _iter_path_tails(image.absolute().as_posix(), include_stems=True):
            images_by_tail[tail].append(image)
    labels_by_image: dict[Path, str] = {}
    for name, label in labels.items():
        tails = _iter_path_tails(name, include_stems=Path(name).suffix[1:].isalpha())
        matches = next((images_by_tail[tail] for tail in tails if tail in images_by_tail), [])
        if len(matches) != 1:
            matched = f"several images ({', '.join(map(str, matches[:3]))})" if matches else "no image"
            raise InputError(
                f"The label file names `{name}`, which fits {matched}. Each name must match one image."
            )
        if labels_by_image.setdefault(matches[0], label) != label:
            raise InputError(f"The label file has two different labels for {matches[0]}. Remove one.")
    return labels_by_image


def _iter_path_tails(path: str, include_stems: bool) -> Iterator[str]:
    """Yield the trailing components of `path`, longest first."""
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    for start in range(len(parts)):
        tail = "/".join(parts[start:])
        yield tail
        if include_stems and "." in parts[-1]:
            yield tail.rpartition(".")[0]


def _check_empty_labels(rows: list[_Row], path: Path) -> None:
    """Report empty labels as such, since the generic format error would blame the delimiter."""
    unlabeled_rows = [
        (line_number, cells[0].strip())
        for line_number, cells in rows
        if cells
        and cells[0].strip()
        and not "".join(cells[1:]).strip()
        and (len(cells) > 1 or _IMAGE_NAME.fullmatch(cells[0].strip()))
    ]
    if len(unlabeled_rows) == len(rows):
        raise InputError(f"{path}: all labels are empty ({len(rows):,} lines). Add the text of each image.")
    if unlabeled_rows:
        line_number, name = unlabeled_rows[0]
        raise InputError(
            f"{path}, line {line_number}: the label of {name} is empty. Add it or remove the line."
        )


def _parse_rows(text: str, path: Path) -> list[_Row]:
    """Return the data rows, with the name in the first cell and the label in the second."""
    if any(_JSON_START.match(cell) for cell in text.lstrip().partition("\n")[0].split("\t")):
        raise InputError(
            f"{path} contains JSON, as text detection labels do. Crop the text lines, and give each a line "
            f"with {_EXPECTED_FORMAT}."
        )
    head_lines = read_head_lines(io.StringIO(text, newline=""))
    layout = detect_layout(head_lines, lambda cells: all(_find_candidate_columns(cells)))
    is_tsv = layout.delimiter == "\t"
    rows = list(iter_rows(io.StringIO(text, newline=""), path, layout, parse_quotes=not is_tsv))
    if is_tsv and _has_spreadsheet_quoting(rows, "\r" in text, path):
        rows = list(iter_rows(io.StringIO(text, newline=""), path, layout))
    if not layout.column_names:
        return _infer_columns_from_image_names(rows, path)
    column_indices = _select_columns(layout, path)
    return [
        (line_number, [cells[index] if index < len(cells) else "" for index in column_indices])
        for line_number, cells in rows
    ]


def _find_candidate_columns(column_names: list[str]) -> tuple[list[int], list[int]]:
    """Return the indices of the possible image name columns, and of the possible label columns."""
    name_indices = [index for index, name in enumerate(column_names) if name and _NAME_COLUMN.fullmatch(name)]
    label_indices = [index for index, name in enumerate(column_names) if _LABEL_COLUMN.fullmatch(name)]
    return name_indices, label_indices


def _select_columns(layout: TableLayout, path: Path) -> tuple[int, int]:
    """Return the index of the image name column, which is an ID only as a last resort, and of the label."""
    name_indices, label_indices = _find_candidate_columns(layout.column_names)
    if len(label_indices) > 1:
        candidates = " or ".join(f"`{layout.column_names[index]}`" for index in label_indices)
        raise InputError(f"{path}: the label column could be {candidates}. Rename or remove all but one.")
    name_index = min(name_indices, key=lambda index: layout.column_names[index].endswith("id"))
    return name_index, label_indices[0]


def _infer_columns_from_image_names(rows: list[_Row], path: Path) -> list[_Row]:
    """Move image names to the first column, and drop a first row that has none as an unknown header."""
    if all(len(cells) == 2 and _IMAGE_NAME.fullmatch(cells[1].strip()) for _, cells in rows):
        rows = [(number, cells if _IMAGE_NAME.fullmatch(cells[0]) else cells[::-1]) for number, cells in rows]
    if len(rows) <= 2:
        return rows
    line_number, first_cells = rows[0]
    is_image = [bool(_IMAGE_NAME.fullmatch(cells[0].strip())) for _, cells in rows]
    if not is_image[0] and all(is_image[1:]) and not re.search(r"\d", first_cells[0]):
        logger.warning("%s: line %d is treated as a header.", path, line_number)
        return rows[1:]
    return rows


def _has_spreadsheet_quoting(rows: list[_Row], has_windows_line_ends: bool, path: Path) -> bool:
    """Return whether the quotes in the TSV `rows` are quoting syntax rather than part of the labels."""
    cells = [(line_number, cell.strip()) for line_number, row in rows for cell in row]
    quoted_cells = [(line_number, cell) for line_number, cell in cells if '"' in cell]
    if not quoted_cells or not all(_QUOTED_CELL.fullmatch(cell) for _, cell in quoted_cells):
        return False
    # Image names do not contain quotes, and labels do not contain doubled ones.
    if all(row[0].startswith('"') for _, row in rows) or any('""' in cell[1:-1] for _, cell in quoted_cells):
        return True
    # Excel quotes exactly the cells that contain the locale's list separator.
    if not any(all(('"' in cell) == (separator in cell) for _, cell in cells) for separator in ",;"):
        return False
    if not has_windows_line_ends:
        line_number, cell = quoted_cells[0]
        raise InputError(
            f"{path}, line {line_number}: are the quotes of {cell} part of the label? If so, write "
            f'""{cell}""; if not, remove them or save the file as CSV.'
        )
    return True
