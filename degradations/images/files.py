"""Reading image files."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from degradations.common.errors import InputError
from degradations.images.display import TOO_LARGE, DecodedImage, convert_for_display

FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
SUFFIXES |= {".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".avif"}
# Directory searches include these, so that such files are reported instead of skipped silently.
UNSUPPORTED_SUFFIXES = {".pdf", ".heic", ".heif", ".jxl", ".djvu", ".psd", ".svg", ".eps", ".tga", ".exr"}
UNSUPPORTED_SUFFIXES |= {".dng", ".cr2", ".cr3", ".nef", ".arw"}

# Which of these Pillow raises for corrupt data depends on the format.
_DECODER_ERRORS = OSError, ValueError, SyntaxError, EOFError, TypeError, RuntimeError
_THUMBNAIL_FLAG = 1  # in TIFF's NewSubfileType tag


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """Return the image at `path` as a viewer displays it: upright, with square pixels, in sRGB and opaque.

    Returns:
        RGB, uint8, H×W×3.

    Raises:
        InputError: If the file is missing, corrupt, unsupported or too large, or has several pages.
    """
    return read_picture(path).pixels


def read_picture(path: str | os.PathLike[str]) -> DecodedImage:
    """Return the pixels of `read_image(path)`, with the file's resolution and whether it is grayscale."""
    with _open_image(Path(path)) as image:
        page_indices = _list_page_indices(image)
        if len(page_indices) > 1:
            raise ValueError(f"it has {len(page_indices)} pages, expected 1. Save each page as a file")
        return _decode_page(image, page_indices[0])


def read_pages(path: str | os.PathLike[str], plugin_format: str | None = None) -> Iterator[DecodedImage]:
    """Yield each page of a TIFF, or the single image of any other file, decoded as by `read_picture`.

    Args:
        path: The file.
        plugin_format: Pillow's name for the file's format, such as "HEIF", if a plugin provides it.
    """
    with _open_image(Path(path), plugin_format) as image:
        for page_index in _list_page_indices(image):
            yield _decode_page(image, page_index)


def count_pages(path: str | os.PathLike[str]) -> int:
    """Return the number of pages that `read_pages(path)` yields, or 1 if it would raise."""
    with suppress(InputError), _open_image(Path(path)) as image:
        return len(_list_page_indices(image))
    return 1


@contextmanager
def _open_image(path: Path, plugin_format: str | None = None) -> Iterator[Image.Image]:
    is_unsupported = path.suffix.lower() in UNSUPPORTED_SUFFIXES and not plugin_format
    try:
        # Given a path, Pillow memory-maps an uncompressed TIFF, and then applies its orientation wrongly.
        with path.open("rb") as file:
            if is_unsupported:
                raise Image.UnidentifiedImageError  # a raw photograph would open as its TIFF thumbnail
            with _ignore_warnings():
                image = Image.open(file, formats=(*FORMATS, plugin_format) if plugin_format else FORMATS)
            with image:
                yield image
    except Image.DecompressionBombError as error:
        raise InputError(f"Cannot read {path}: {TOO_LARGE}.") from error
    except Image.UnidentifiedImageError as error:
        if is_unsupported:
            cause = f"{path.suffix[1:].upper()} is not a format that this command reads"
        else:
            cause = "it is empty, corrupt, or in an unsupported format"
        raise InputError(
            f"Cannot read {path}: {cause}. Save it as PNG, JPEG, WebP or TIFF, in 8 or 16 bits."
        ) from error
    except _DECODER_ERRORS as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def _ignore_warnings() -> warnings.catch_warnings:
    """Silence Pillow: `MAX_PIXELS` replaces its size warning, and viewers ignore invalid metadata too."""
    return warnings.catch_warnings(action="ignore")


def _list_page_indices(image: Image.Image) -> list[int]:
    if image.format != "TIFF":
        return [image.tell()]
    with _ignore_warnings():
        page_flags = [
            page.getexif().get(ExifTags.Base.NewSubfileType, 0) for page in ImageSequence.Iterator(image)
        ]
    return [index for index, flags in enumerate(page_flags) if not flags & _THUMBNAIL_FLAG] or [0]


def _decode_page(image: Image.Image, page_index: int) -> DecodedImage:
    with _ignore_warnings():
        image.seek(page_index)
        return convert_for_display(image)
