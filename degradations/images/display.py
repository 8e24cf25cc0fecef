"""Converting a decoded file to what a viewer displays: upright, with square pixels, in sRGB and opaque."""

import io
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

MAX_PIXELS = 80_000_000  # an A3 page at 600 dpi has 70 million
TOO_LARGE = f"it is over the limit of {MAX_PIXELS // 10**6} million pixels. Crop or downscale it"

_DPI_RANGE = 10, 100_000  # files without a resolution often say 0 or 1
_PIXEL_ASPECT_RANGE = 1.02, 4.2  # below: rounding; above: beyond any fax mode, so invalid metadata
_TRANSPOSED_ORIENTATIONS = 5, 6, 7, 8  # EXIF orientations
_JFIF_PHYSICAL_UNITS = 1, 2  # inches and centimeters
_WHITE_IS_ZERO = 0  # TIFF PhotometricInterpretation
_SIGNED = 2  # TIFF SampleFormat
_SEPARATE_PLANES = 2  # TIFF PlanarConfiguration

_BACKGROUND_LEVELS = 255, 0, 128
_MIN_CONTRAST = 48  # levels between ink and background
_MAX_HIDDEN_FRACTION = 0.2  # of the ink, so that dark artwork with highlights keeps a white background
_MAX_INK_COVERAGE = 0.75  # a larger opaque area is a page with transparent corners


class DecodedImage(NamedTuple):
    """An image as a viewer displays it, with its file's metadata."""

    pixels: np.ndarray
    """RGB, uint8, H×W×3."""
    dpi: float | None
    """The resolution of both axes, if the file records it."""
    grey: bool
    """Whether the file stores one channel, in which case the three channels of `pixels` are equal."""
    is_bilevel: bool = False
    """Whether the file stores one bit per pixel."""


def convert_for_display(image: Image.Image) -> DecodedImage:
    """Decode the current page of `image`, which is rotated in place by its EXIF orientation.

    Raises:
        ValueError: If the page exceeds `MAX_PIXELS` or has an unsupported sample format.
    """
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(TOO_LARGE)
    dpi, aspect = _get_resolution(image)
    is_bilevel = image.mode == "1"
    profile = image.info.get("icc_profile")
    is_grayscale = Image.getmodebase(image.mode) == "L" and image.mode != "P"
    tags = dict(getattr(image, "tag_v2", {}))
    has_high_bit_depth = max(tags.get(ExifTags.Base.BitsPerSample, (8,))) > 8
    is_planar = not is_grayscale and tags.get(ExifTags.Base.PlanarConfiguration) == _SEPARATE_PLANES
    if has_high_bit_depth and is_planar and image.info["compression"] == "raw":  # Pillow misdecodes these
        raise ValueError("it has 16-bit colors in separate planes. Save it interleaved, or in 8 bits")
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")) or _SIGNED in tags.get(ExifTags.Base.SampleFormat, ()):
        image = _to_8_bits(image, tags)
    if image.has_transparency_data:
        rgba = image.convert("RGBA")
        result = Image.new("RGB", image.size, (_choose_background_level(rgba),) * 3)
        result.paste(_to_srgb(rgba.convert("RGB"), profile), mask=rgba)
    else:
        result = _to_srgb(image, profile)
    if aspect != 1:  # the axis of lower resolution is upscaled, so that no detail is lost
        size = round(result.width * max(1 / aspect, 1)), round(result.height * max(aspect, 1))
        if size[0] * size[1] > MAX_PIXELS:
            raise ValueError(TOO_LARGE)
        result = result.resize(size, Image.Resampling.BICUBIC)
    return DecodedImage(np.array(result), dpi, is_grayscale, is_bilevel)


def _get_resolution(image: Image.Image) -> tuple[float | None, float]:
    """Return the higher of the two resolutions, and the pixel aspect ratio (height / width) when upright."""
    if _has_placeholder_resolution(image):
        return None, 1
    dpi_x, dpi_y = map(float, image.info.get("dpi", (0, 0)))
    if not all(_DPI_RANGE[0] <= side <= _DPI_RANGE[1] for side in (dpi_x, dpi_y)):
        return None, 1
    if image.getexif().get(ExifTags.Base.Orientation) in _TRANSPOSED_ORIENTATIONS:
        dpi_x, dpi_y = dpi_y, dpi_x
    is_anisotropic = _PIXEL_ASPECT_RANGE[0] < max(dpi_x / dpi_y, dpi_y / dpi_x) < _PIXEL_ASPECT_RANGE[1]
    # PNG and BMP store whole pixels per meter, in which 300 dpi is 299.9994.
    return round(max(dpi_x, dpi_y), 1), dpi_x / dpi_y if is_anisotropic else 1


def _has_placeholder_resolution(image: Image.Image) -> bool:
    """Return whether `image` is a JPEG without a resolution. With EXIF data, Pillow reports 72 dpi."""
    if image.format not in ("JPEG", "MPO") or image.info.get("jfif_unit") in _JFIF_PHYSICAL_UNITS:
        return False
    return not all(
        tag in image.getexif() for tag in (ExifTags.Base.XResolution, ExifTags.Base.ResolutionUnit)
    )


def _to_8_bits(image: Image.Image, tags: dict) -> Image.Image:
    """Rescale grayscale of more than 8 bits, which Pillow's own conversion would clip to white."""
    bits = tags.get(ExifTags.Base.BitsPerSample, (16,))[0]
    values = np.asarray(image)
    if image.mode != "F" and (bits > 16 or _SIGNED in tags.get(ExifTags.Base.SampleFormat, ())):
        raise ValueError("its samples are signed or 32-bit, so white is unknown. Save it in 8 or 16 bits")
    white = 1 if image.mode == "F" else 2**bits - 1
    if not (values.min() >= 0 and values.max() <= white):
        raise ValueError(f"its values are not within 0-{white}, so white is unknown. Save it in 8 or 16 bits")
    levels = np.rint(values * np.float32(255 / white)).astype(np.uint8)
    is_negative = tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO
    gray = Image.fromarray(~levels if is_negative else levels)
    if "transparency" in image.info:
        gray.putalpha(Image.fromarray(values != image.info["transparency"]))
    return gray


def _choose_background_level(rgba: Image.Image) -> int:
    """Return the first of `_BACKGROUND_LEVELS` on which the opaque pixels of `rgba` stay visible."""
    alpha = rgba.getchannel("A")
    opaque_alpha = (alpha.getextrema()[1] + 1) // 2 or 1  # type: ignore[operator]
    histogram = np.array(
        rgba.convert("L").histogram(alpha.point(lambda value: 255 * (value >= opaque_alpha)))
    )
    hidden_counts = [
        histogram[abs(np.arange(256) - level) < _MIN_CONTRAST].sum() for level in _BACKGROUND_LEVELS
    ]
    if _MAX_INK_COVERAGE * alpha.width * alpha.height < histogram.sum() > hidden_counts[0]:
        return _BACKGROUND_LEVELS[0]
    suitable_levels = (
        level
        for level, count in zip(_BACKGROUND_LEVELS, hidden_counts, strict=True)
        if count <= _MAX_HIDDEN_FRACTION * histogram.sum()
    )
    return next(suitable_levels, _BACKGROUND_LEVELS[0])


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode not in ("RGB", "CMYK", "L"):
        image = image.convert("RGB")
    if profile:
        with suppress(ImageCms.PyCMSError, OSError):  # viewers ignore a profile that is corrupt or mismatched
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if "sRGB" not in ImageCms.getProfileDescription(source):
                srgb = ImageCms.createProfile("sRGB")
                image = ImageCms.profileToProfile(image, source, srgb, outputMode="RGB") or image
    return image if image.mode == "RGB" else image.convert("RGB")
