"""Compressing restored pages. A mode is one of Pillow's: "1", "L" or "RGB"."""

import io
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, TiffImagePlugin

from degradations.common.errors import InputError
from degradations.images import DecodedImage

JPEG_QUALITY = 90  # no visible ringing around strokes
MAX_JPEG_SIDE = 65_500
BILEVEL_THRESHOLD = 128


class EncodedImage(NamedTuple):
    """Compressed pixels with their dimensions."""

    data: bytes
    width: int
    height: int
    mode: str


def get_image_mode(image: DecodedImage) -> str:
    """Return the mode in which the result of `image` is stored: that of the input."""
    if image.is_bilevel:
        return "1"
    return "L" if image.grey else "RGB"


def select_channels(pixels: np.ndarray, mode: str) -> np.ndarray:
    """Return RGB `pixels` as they are for the mode "RGB", and else as H×W gray."""
    return pixels if mode == "RGB" else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def encode_jpeg(pixels: np.ndarray, dpi: float | None = None) -> bytes:
    """Return RGB or H×W gray uint8 `pixels` as a JPEG file without chroma subsampling.

    Raises:
        InputError: If a side exceeds `MAX_JPEG_SIDE`.
    """
    if (side := max(pixels.shape)) > MAX_JPEG_SIDE:
        raise InputError(f"A side of {side:,} pixels exceeds JPEG's {MAX_JPEG_SIDE:,}. Use --format png.")
    file = io.BytesIO()
    resolution = (dpi or 0, dpi or 0)
    Image.fromarray(pixels).save(
        file, "JPEG", quality=JPEG_QUALITY, subsampling=0, optimize=True, dpi=resolution
    )
    return file.getvalue()


def encode_group4(gray: np.ndarray) -> bytes:
    """Threshold H×W uint8 `gray`, and return it as CCITT Group 4 data in which 0 is white."""
    file = io.BytesIO()
    Image.fromarray(gray < BILEVEL_THRESHOLD).save(file, "TIFF", compression="group4", strip_size=gray.size)
    file.seek(0)
    tags = TiffImagePlugin.TiffImageFile(file).tag_v2
    (offset,) = tags[TiffImagePlugin.STRIPOFFSETS]
    (byte_count,) = tags[TiffImagePlugin.STRIPBYTECOUNTS]
    return file.getvalue()[offset : offset + byte_count]


def encode_pdf_image(pixels: np.ndarray, mode: str) -> EncodedImage:
    """Return RGB uint8 `pixels` in `mode`: as Group 4 data for "1", and else as a JPEG."""
    pixels = select_channels(pixels, mode)
    data = encode_group4(pixels) if mode == "1" else encode_jpeg(pixels)
    return EncodedImage(data, pixels.shape[1], len(pixels), mode)
