"""A multi-page TIFF container that becomes a BigTIFF when it passes 4 GiB.

Pillow writes BigTIFF only uncompressed, and tifffile does not write Group 4.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

import numpy as np
from isal import isal_zlib
from PIL.ExifTags import Base as Tag

from train.documents.encoding import encode_group4, select_channels

MAX_CLASSIC_BYTES = 2**32 - 2**26  # offsets have 32 bits; the remainder is for the directories
STRIP_BYTES = 2**20  # uncompressed
DPI_DENOMINATOR = 100
_HEADER_BYTES = 16
_SHORT, _LONG, _RATIONAL, _LONG8 = 3, 4, 5, 16  # field types
_GROUP4, _DEFLATE = 4, 8  # compressions
_PHOTOMETRIC_INTERPRETATIONS = {"1": 0, "L": 1, "RGB": 2}
_HORIZONTAL_PREDICTOR = 2
_INCH = 2

Fields = dict[int, tuple[int, Sequence[int]]]  # the type and the values of each tag


class TiffPage(NamedTuple):
    """A compressed page: its strips, and the fields that do not depend on its position in a file."""

    strips: list[bytes]
    fields: Fields


def encode_tiff_page(pixels: np.ndarray, mode: str, dpi: float | None) -> TiffPage:
    """Compress RGB uint8 `pixels` in `mode`: with Group 4 for "1", and else with Deflate."""
    pixels = select_channels(pixels, mode)
    height, width = pixels.shape[:2]
    channel_count = 3 if mode == "RGB" else 1
    rows_per_strip = height if mode == "1" else max(STRIP_BYTES // (width * channel_count), 1)
    fields: Fields = {
        Tag.ImageWidth: (_LONG, [width]),
        Tag.ImageLength: (_LONG, [height]),
        Tag.BitsPerSample: (_SHORT, [1 if mode == "1" else 8] * channel_count),
        Tag.Compression: (_SHORT, [_GROUP4 if mode == "1" else _DEFLATE]),
        Tag.PhotometricInterpretation: (_SHORT, [_PHOTOMETRIC_INTERPRETATIONS[mode]]),
        Tag.SamplesPerPixel: (_SHORT, [channel_count]),
        Tag.RowsPerStrip: (_LONG, [rows_per_strip]),
    }
    if dpi:
        resolution = _RATIONAL, [round(dpi * DPI_DENOMINATOR), DPI_DENOMINATOR]
        fields |= {Tag.XResolution: resolution, Tag.YResolution: resolution}
        fields[Tag.ResolutionUnit] = _SHORT, [_INCH]
    if mode == "1":
        return TiffPage([encode_group4(pixels)], fields)
    fields[Tag.Predictor] = _SHORT, [_HORIZONTAL_PREDICTOR]
    differences = pixels.copy()
    differences[:, 1:] -= pixels[:, :-1]
    starts = range(0, height, rows_per_strip)
    return TiffPage(
        [isal_zlib.compress(differences[top : top + rows_per_strip].data) for top in starts], fields
    )


@contextmanager
def open_tiff(file: BinaryIO) -> Iterator[Callable[[TiffPage], object]]:
    """Yield a function that appends a page to the new, seekable `file`. Directories are written on exit."""
    container = _Container(file)
    yield container.add_page
    container.finalize()


class _Container:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._pages: list[tuple[Fields, list[int], list[int]]] = []
        file.write(bytes(_HEADER_BYTES))

    def add_page(self, page: TiffPage) -> None:
        offsets = [self._append(strip) for strip in page.strips]
        self._pages.append((page.fields, offsets, list(map(len, page.strips))))

    def finalize(self) -> None:
        is_big = self._file.tell() > MAX_CLASSIC_BYTES
        offset_type = _LONG8 if is_big else _LONG
        next_offset = 0
        for fields, offsets, byte_counts in reversed(self._pages):  # each directory points to the next
            strip_fields: Fields = {
                Tag.StripOffsets: (offset_type, offsets),
                Tag.StripByteCounts: (offset_type, byte_counts),
            }
            next_offset = self._write_directory(fields | strip_fields, next_offset, is_big)
        self._file.seek(0)
        if is_big:
            self._file.write(struct.pack("<2sHHHQ", b"II", 43, 8, 0, next_offset))
        else:
            self._file.write(struct.pack("<2sHL", b"II", 42, next_offset))

    def _append(self, data: bytes) -> int:
        """Write `data`, padded to an even length, and return its offset."""
        offset = self._file.tell()
        self._file.write(data)
        self._file.write(bytes(len(data) % 2))
        return offset

    def _write_directory(self, fields: Fields, next_offset: int, is_big: bool) -> int:
        offset_format = struct.Struct("<Q" if is_big else "<L")
        parts = [struct.pack("<Q" if is_big else "<H", len(fields))]
        for tag, (field_type, values) in sorted(fields.items()):
            data = np.array(values, {_SHORT: "<u2", _LONG8: "<u8"}.get(field_type, "<u4")).tobytes()
            if len(data) > offset_format.size:
                data = offset_format.pack(self._append(data))
            value_count = len(values) // 2 if field_type == _RATIONAL else len(values)
            parts += [struct.pack("<HH", tag, field_type), offset_format.pack(value_count)]
            parts.append(data.ljust(offset_format.size, b"\0"))
        return self._append(b"".join([*parts, offset_format.pack(next_offset)]))
