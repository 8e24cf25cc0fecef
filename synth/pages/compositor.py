"""Composites a page: paper, shading, rules and text, and the surface around a warped page."""

from random import Random
from typing import Any

import cv2
import numpy as np

from synth.compositing import PhotoPool, colors
from synth.compositing.backgrounds import sample_background
from synth.compositing.compositor import describe_colors, sample_ink
from synth.compositing.pixels import Color, blend_layer
from synth.pages.document import Document, Rectangle
from synth.pages.warp import PageWarp
from synth.settings import PageSettings, Style, Surfaces

_REFERENCE_DPI = 150  # at which textures have the scale of a 128-px line's, and rules are 1 or 2 px wide
_PAPER_LIGHTENING = 0.55  # the paper colors of lines include shadow, which on pages is left to --degrade
_TINTED_PAPER_PROBABILITY = 0.25
_IVORY = (246, 240, 224)
_WHITE = (255, 255, 255)
_SUBPIXEL_BITS = 4
_SHADING_OPACITY = 28  # of 255
_MAX_CURL_SHADOW = 0.3  # the light lost at the binding
_SURROUND_STYLE = Style(surfaces=Surfaces(photo=1, board=1), zoom=(12, 24))


def composite_page(
    coverage: np.ndarray,
    document: Document,
    warp: PageWarp,
    settings: PageSettings,
    photos: PhotoPool | None,
    rng: Random,
) -> tuple[np.ndarray, dict[str, Any]]:
    """Composite the layers of a page.

    Args:
        coverage: The rasterized text, uint8 H×W.
        document: Supplies the rules and the shading.
        warp: The warp with which `coverage` was rasterized.
        settings: Supplies the resolution, the colors and the contrast.
        photos: The images to crop the paper from, or None to generate it.
        rng: The page's random generator.

    Returns:
        The RGB uint8 image, H×W×3, and its colors as entries of `Page.meta`.
    """
    size = document.width, document.height
    scale = settings.dpi / _REFERENCE_DPI
    style = Style(
        surfaces=Surfaces(paper=1),
        surface_colours=settings.surface_colours or (colors.to_hex(_sample_sheet_color(rng)),),
        ink_colours=settings.ink_colours,
    )
    paper = sample_background(style, size, scale, photos, rng)
    ink, _ = sample_ink(style, paper, settings.contrast, rng)
    image = cv2.resize(paper.pixels, size)
    alpha = _draw_graphics(document, warp, scale, rng)
    blend_layer(image, cv2.max(alpha, coverage, alpha), ink)
    if "curl" in warp.strengths:
        _add_curl_shadow(image, warp, rng)
    if warp.strengths:
        is_outside = np.full(coverage.shape, 255, np.uint8)
        outline = _to_fixed_point(warp.transform_rectangles([Rectangle(0, 0, *size)]))
        cv2.fillPoly(is_outside, outline, 0, cv2.LINE_AA, _SUBPIXEL_BITS)
        surround = sample_background(_SURROUND_STYLE, size, scale, None, rng)
        blend_layer(image, is_outside, cv2.resize(surround.pixels, size))
    return image, describe_colors(ink, paper)


def _sample_sheet_color(rng: Random) -> Color:
    """Sample white to ivory, as most sheets are, or a pale tint."""
    if rng.random() < _TINTED_PAPER_PROBABILITY:
        return colors.mix_colors(colors.sample_paper_color(rng), _WHITE, _PAPER_LIGHTENING)
    return colors.mix_colors(_WHITE, _IVORY, rng.random() ** 2)


def _draw_graphics(document: Document, warp: PageWarp, scale: float, rng: Random) -> np.ndarray:
    """Return the alpha of the shading and the rules."""
    alpha = np.zeros((document.height, document.width), np.uint8)
    for polygon in _to_fixed_point(warp.transform_rectangles(document.shading)):
        cv2.fillPoly(alpha, [polygon], _SHADING_OPACITY, cv2.LINE_AA, _SUBPIXEL_BITS)
    thickness = max(round(rng.choice((1, 1, 2)) * scale), 1)
    rules = _to_fixed_point(warp.transform_rectangles(document.rules))
    line_type = cv2.LINE_AA if warp.strengths else cv2.LINE_8
    cv2.polylines(alpha, rules, True, rng.randint(150, 255), thickness, line_type, _SUBPIXEL_BITS)
    return alpha


def _add_curl_shadow(image: np.ndarray, warp: PageWarp, rng: Random) -> None:
    """Darken each column of `image` by the lift of the page's middle row at that column."""
    height, width = image.shape[:2]
    flat_x = np.arange(width, dtype=float)
    image_x = warp.transform_points(flat_x + 0.5j * height).real
    loss = rng.uniform(0.3, 1) * _MAX_CURL_SHADOW * np.interp(flat_x, image_x, warp.compute_lift(flat_x))
    gain = np.rint(255 * (1 - loss)).astype(np.uint8).repeat(3).reshape(1, width, 3)
    cv2.multiply(image, gain.repeat(height, axis=0), image, scale=1 / 255)


def _to_fixed_point(polygons: list[np.ndarray]) -> list[np.ndarray]:
    """Convert coordinates of pixel edges to OpenCV's fixed-point coordinates of pixel centers."""
    return [np.rint((polygon - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32) for polygon in polygons]
