"""The external OCR engines that measure legibility."""

import os
import re
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from degradations.common.errors import InputError
from degradations.images import encode_png
from degradations.images.resizing import resize_image
from train.common import ocr

RECOGNITION_HEIGHT = 48
MIN_RECOGNITION_WIDTH = 8
TESSERACT_MARGIN = 6  # pixels; it misrecognizes ink that touches the border
_RAW_LINE_MODE = "13"  # Tesseract's page segmentation mode for an image of one line
_LSTM_UNICHARSET_INDEX = 21  # among the components of a .traineddata file
_SPECIAL_TOKEN_COUNT = 3  # a unicharset starts with NULL, Joined and Broken


class OcrEngine(Protocol):
    """A line recognizer that is applied to both the input and the result."""

    family: str  # compared with `Capabilities.related_ocr_engine`
    title: str
    characters: str  # its vocabulary

    def recognize_lines(self, images: Sequence[np.ndarray]) -> list[str]:
        """Return the text of each line image, H×W×3 RGB uint8."""


def create_ocr_engine(name: str) -> OcrEngine | None:
    """Create the engine that `--judge` names.

    Args:
        name: `rapidocr`, `tesseract`, `tesseract:LANGUAGES` as in `tesseract:eng+rus`, or `none`.

    Returns:
        The engine, or None for `none`.

    Raises:
        InputError: The name is unknown, or the program or a language is not usable.
    """
    family, separator, languages = name.partition(":")
    family = family.lower()
    if family == "tesseract":
        return Tesseract(languages or "eng")
    if separator or family not in ("rapidocr", "none"):
        raise InputError(f"--judge is {name}, expected rapidocr, tesseract, tesseract:LANGUAGES or none.")
    return RapidOcr() if family == "rapidocr" else None


class RapidOcr:
    """PP-OCR, as RapidOCR ships it."""

    family = "rapidocr"
    title = "RapidOCR"

    def __init__(self) -> None:
        self.characters = ocr.get_known_characters()

    def recognize_lines(self, images: Sequence[np.ndarray]) -> list[str]:
        with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
            return list(pool.map(ocr.recognize_line, map(_resize_for_recognition, images)))


class Tesseract:
    """The `tesseract` program, with `languages` as in `eng+rus`."""

    family = "tesseract"

    def __init__(self, languages: str) -> None:
        if not shutil.which("tesseract"):
            raise InputError("The `tesseract` program is not on PATH. Install it, or use --judge rapidocr.")
        heading, *installed = _run_tesseract("--list-langs").splitlines()
        data_directory = re.search('"(.*)"', heading)
        if not data_directory:
            raise InputError("Tesseract is older than version 5. Upgrade it, or use --judge rapidocr.")
        self.title = f"Tesseract ({languages})"
        self.characters = ""
        self._languages = languages
        for language in languages.split("+"):
            if language not in installed:
                raise InputError(
                    f"--judge: Tesseract lacks the language `{language}`. Installed: {', '.join(installed)}."
                )
            vocabulary = _read_vocabulary(Path(data_directory[1], f"{language}.traineddata"))
            if not vocabulary:
                raise InputError(
                    f"--judge: Tesseract's `{language}` has no LSTM text recognizer. "
                    "Name a language, as in tesseract:eng."
                )
            self.characters += vocabulary

    def recognize_lines(self, images: Sequence[np.ndarray]) -> list[str]:
        process_count = min(cv2.getNumberOfCPUs(), len(images))
        index_batches = np.array_split(np.arange(len(images)), process_count)
        batches = [[images[index] for index in indices.tolist()] for indices in index_batches]
        with ThreadPoolExecutor(process_count) as pool:
            return [text for texts in pool.map(self._recognize_batch, batches) for text in texts]

    def _recognize_batch(self, images: Sequence[np.ndarray]) -> list[str]:
        padding = [(TESSERACT_MARGIN, TESSERACT_MARGIN), (TESSERACT_MARGIN, TESSERACT_MARGIN), (0, 0)]
        with tempfile.TemporaryDirectory() as directory:
            paths = [Path(directory, f"{index}.png") for index in range(len(images))]
            for path, image in zip(paths, images, strict=True):
                path.write_bytes(encode_png(np.pad(_resize_for_recognition(image), padding, mode="edge")))
            list_path = Path(directory, "list")
            list_path.write_bytes(b"".join(bytes(path) + b"\n" for path in paths))
            output = _run_tesseract(str(list_path), "-", "-l", self._languages, "--psm", _RAW_LINE_MODE)
        return [text.strip() for text in output.split("\f")[: len(images)]]


def _resize_for_recognition(image: np.ndarray) -> np.ndarray:
    width = round(RECOGNITION_HEIGHT * image.shape[1] / len(image))
    return resize_image(image, RECOGNITION_HEIGHT, max(width, MIN_RECOGNITION_WIDTH))


def _run_tesseract(*arguments: str) -> str:
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    process = subprocess.run(
        ["tesseract", *arguments], capture_output=True, env=environment, encoding="utf-8", errors="replace"
    )
    if process.returncode:
        raise InputError(
            f"Tesseract exited with status {process.returncode}: {process.stderr.strip()[-300:]}"
        )
    return process.stdout


def _read_vocabulary(traineddata_path: Path) -> str:
    """Return the characters of the file's LSTM model, or "" if it has none.

    The file starts with its component count and each component's offset, -1 for an absent one.
    A unicharset is a row count, then a row for each token.
    """
    content = traineddata_path.read_bytes()
    if int.from_bytes(content[:4], "little") <= _LSTM_UNICHARSET_INDEX:
        return ""
    (offset,) = struct.unpack_from("<q", content, 4 + 8 * _LSTM_UNICHARSET_INDEX)
    if offset < 0:
        return ""
    header, _, body = content[offset:].partition(b"\n")
    row_count = int(header)
    rows = body.split(b"\n", row_count)[_SPECIAL_TOKEN_COUNT:row_count]
    return b"".join(row.split()[0] for row in rows).decode()
