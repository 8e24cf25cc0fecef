"""Image XObjects: their color spaces, masks and integrity, and creating new ones."""

import re
from contextlib import suppress
from typing import Any

import pikepdf
from pikepdf import Dictionary, Name

from train.documents.encoding import EncodedImage

COMPONENT_COUNTS = {"/DeviceGray": 1, "/CalGray": 1, "/DeviceRGB": 3, "/CalRGB": 3, "/DeviceCMYK": 4}
PDFIUM_ONLY_FILTERS = {"/CCITTFaxDecode", "/CCF", "/JBIG2Decode", "/JPXDecode"}  # qpdf cannot decode these
# Entries that do not describe an image's samples, and so also apply to its replacement.
INHERITED_KEYS = ("/SMask", "/OC", "/Intent", "/Interpolate", "/StructParent", "/Metadata")
_JPEG_END = b"\xff\xd9"
_JPEG_PADDING = re.compile(rb"[\x00\r\n ]*(?:\xff\xd9[\x00\r\n ]*)?\Z")
_MAX_PADDING_BYTES = 4096


def list_masks(image: pikepdf.Object) -> list[pikepdf.Object]:
    """Return the soft mask and the stencil mask of `image`, where it has them."""
    return [mask for key in (Name.SMask, Name.Mask) if isinstance(mask := image.get(key), pikepdf.Stream)]


def get_sample_size(image: pikepdf.Object) -> tuple[int, int]:
    """Return the width and height that `image` declares; 0 for a malformed entry."""
    width, height = (image.get(key) for key in (Name.Width, Name.Height))
    return (width, height) if isinstance(width, int) and isinstance(height, int) else (0, 0)


def is_replaceable(image: pikepdf.Object) -> bool:
    """Return whether gray or RGB samples at another resolution can stand for those of `image`.

    That excludes stencils, layers with a stencil or color-key mask, and print colors such as CMYK.
    """
    if image.get(Name.ImageMask) or image.get(Name.SMaskInData) or Name.Mask in image:
        return False
    if any(Name.Matte in mask for mask in list_masks(image)):
        return False
    if Name.ColorSpace not in image:
        return "/JPXDecode" in _list_filters(image)
    color_space = image.ColorSpace
    if _get_family(color_space) == "/Indexed":
        color_space = color_space[1]
    return _count_components(color_space) in (1, 3)


def can_check_stream(image: pikepdf.Object) -> bool:
    """Return whether `is_stream_intact` supports `image`."""
    return isinstance(image, pikepdf.Stream) and PDFIUM_ONLY_FILTERS.isdisjoint(_list_filters(image))


def is_stream_intact(image: pikepdf.Object) -> bool:
    """Return whether `image` decodes without error to all of its rows. Viewers conceal both faults."""
    filters = _list_filters(image)
    with suppress(pikepdf.PikepdfError):
        byte_count = len(image.read_bytes(pikepdf.StreamDecodeLevel.all))
        width, height = get_sample_size(image)
        bit_depth = image.get(Name.BitsPerComponent, 1) * (_count_components(image.get(Name.ColorSpace)) or 1)
        return "/DCTDecode" in filters or byte_count >= height * ((width * bit_depth + 7) // 8)
    if filters != ["/DCTDecode"]:
        return False
    # Some scanners pad a complete JPEG or omit its end marker, which the strict decoder also rejects.
    data = image.read_raw_bytes()
    padding = _JPEG_PADDING.search(data, max(len(data) - _MAX_PADDING_BYTES, 0))
    data = data[: padding.start() if padding else None]
    stuffing = b"\0" if data.endswith(b"\xff") else b""
    with suppress(pikepdf.PikepdfError), pikepdf.new() as scratch:
        stream = scratch.make_stream(data + stuffing + _JPEG_END, Filter=Name.DCTDecode)
        stream.read_bytes(pikepdf.StreamDecodeLevel.all)
        return True
    return False


def create_image_stream(
    pdf: pikepdf.Pdf, image: EncodedImage, original: pikepdf.Object | None = None
) -> pikepdf.Stream:
    """Return a new image XObject in `pdf`.

    Args:
        pdf: The document that will own the stream.
        image: A JPEG, or Group 4 data if its mode is "1".
        original: The image that it replaces, whose `INHERITED_KEYS` are copied.
    """
    entries: dict[str, Any] = {
        "/Type": Name.XObject,
        "/Subtype": Name.Image,
        "/Width": image.width,
        "/Height": image.height,
        "/ColorSpace": Name.DeviceRGB if image.mode == "RGB" else Name.DeviceGray,
        "/BitsPerComponent": 8,
        "/Filter": Name.DCTDecode,
    }
    if image.mode == "1":
        entries["/BitsPerComponent"] = 1
        entries["/Filter"] = Name.CCITTFaxDecode
        entries["/DecodeParms"] = Dictionary(K=-1, Columns=image.width, Rows=image.height)
    if original is not None:
        entries |= {key: original[key] for key in INHERITED_KEYS if key in original}
    return pdf.make_stream(image.data, entries)


def _list_filters(image: pikepdf.Object) -> list[str]:
    filters = image.get(Name.Filter)
    return [str(name) for name in filters.wrap_in_array()] if isinstance(filters, pikepdf.Object) else []


def _get_family(color_space: object) -> str | None:
    if isinstance(color_space, pikepdf.Array) and len(color_space) > 1:
        color_space = color_space[0]
    return str(color_space) if isinstance(color_space, Name) else None


def _count_components(color_space: Any) -> int | None:
    """Return None for Indexed, Lab, Separation, DeviceN and malformed color spaces."""
    family = _get_family(color_space)
    if family == "/ICCBased" and isinstance(color_space, pikepdf.Array):
        profile = color_space[1]
        return profile.get(Name.N) if isinstance(profile, pikepdf.Stream) else None  # type: ignore[return-value]
    return COMPONENT_COUNTS.get(family or "")
