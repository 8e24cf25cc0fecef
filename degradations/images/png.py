"""The PNG writer: Up-filtered rows through ISA-L's deflate.

OpenCV's writer takes four times as long for files of the same size, which would halve the renderer's speed.
Shard hashes depend on the exact bytes that `encode_png` returns.
"""

import os
import struct
from itertools import pairwise
from pathlib import Path

import numpy as np
from isal import isal_zlib

from degradations.common.outputs import write_atomically
from degradations.images.contract import check_image

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">IIBBBBB")
_COLOR_TYPE_GRAY = 0
_COLOR_TYPE_RGB = 2
_UP_FILTER = 2
_METERS_PER_INCH = 0.0254
# Byte offsets in a file without a resolution: the body of IHDR, the end of IHDR, and the body of IDAT.
_HEADER_START = 16
_HEADER_END = 33
_PIXEL_DATA = slice(41, -16)


def encode_png(image: np.ndarray, dpi: float | None = None) -> bytes:
    """Return `image` as the content of a PNG file.

    Args:
        image: RGB (H×W×3) or grayscale (H×W, H×W×1), as uint8, uint16, or floats in 0-1, which are rounded to
            8 bits. An H×W bool array is stored with one bit per pixel.
        dpi: Resolution to record, if any.

    Raises:
        InputError: If `image` has another shape, dtype or range.
    """
    rows, bit_depth = _pack_rows(image)
    height, width = image.shape[:2]
    filtered = np.empty((height, rows.shape[1] + 1), np.uint8)
    filtered[:, 0] = _UP_FILTER
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    color_type = _COLOR_TYPE_RGB if image.shape[2:] == (3,) else _COLOR_TYPE_GRAY
    header = _HEADER.pack(width, height, bit_depth, color_type, 0, 0, 0)
    # A mask is small at any compression level.
    pixel_data = _deflate_rows(filtered.reshape(-1).data, level=0 if bit_depth == 1 else 1)
    chunks = [*_make_chunk(b"IHDR", header), *_make_chunk(b"IDAT", pixel_data), *_make_chunk(b"IEND", b"")]
    return _add_resolution(b"".join([_SIGNATURE, *chunks]), dpi)


def decode_png(content: bytes) -> np.ndarray:
    """Return the uint8 or bool array from which `encode_png` made `content`, without a `dpi`.

    It reads no other PNG file, and verifies no chunk checksum. Use `read_image` for users' files.
    """
    width, height, bit_depth, color_type, *_ = _HEADER.unpack_from(content, _HEADER_START)
    inflated = isal_zlib.decompress(content[_PIXEL_DATA], bufsize=height * (width * 3 + 1))
    rows = np.frombuffer(inflated, np.uint8).reshape(height, -1)[:, 1:].copy()
    for previous_row, row in pairwise(rows):  # several times faster than cumsum
        row += previous_row
    if bit_depth == 1:
        return np.unpackbits(rows, axis=1, count=width).view(bool)
    return rows.reshape(height, width, 3) if color_type == _COLOR_TYPE_RGB else rows


def write_png(path: str | os.PathLike[str], image: np.ndarray, dpi: float | None = None) -> None:
    """Write `encode_png(image, dpi)` to `path` atomically, replacing any file and creating directories."""
    with write_atomically(Path(path), durable=False) as file:
        file.write(encode_png(image, dpi))


def _add_resolution(content: bytes, dpi: float | None) -> bytes:
    """Return the PNG file `content`, which records no resolution, with `dpi` recorded unless it is None."""
    if dpi is None:
        return content
    pixels_per_meter = round(dpi / _METERS_PER_INCH)
    chunk = _make_chunk(b"pHYs", struct.pack(">IIB", pixels_per_meter, pixels_per_meter, 1))
    return b"".join([content[:_HEADER_END], *chunk, content[_HEADER_END:]])


def _pack_rows(image: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the bytes of each row, and the bit depth."""
    if isinstance(image, np.ndarray) and image.dtype == bool and image.ndim == 2:
        return np.packbits(image, axis=1), 1
    rows = check_image(image).reshape(len(image), -1)
    if rows.dtype == np.uint16:
        return rows.astype(">u2", order="C").view(np.uint8), 16
    if rows.dtype.kind == "f":
        rows = np.rint(rows.clip(0, 1) * 255).astype(np.uint8)
    return rows, 8


def _deflate_rows(content: memoryview, level: int) -> bytes:
    # Without a short first block, ISA-L's output occasionally varies with memory addresses.
    stream = isal_zlib.compressobj(level)
    first_block = stream.compress(content[:8]) + stream.flush(isal_zlib.Z_SYNC_FLUSH)
    return b"".join((first_block, stream.compress(content[8:]), stream.flush()))


def _make_chunk(chunk_type: bytes, body: bytes) -> tuple[bytes, ...]:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(chunk_type))
    return struct.pack(">I", len(body)), chunk_type, body, struct.pack(">I", checksum)
