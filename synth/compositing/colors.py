"""Color distributions, and the luma contrast between ink and background."""

from colorsys import hsv_to_rgb
from random import Random

import cv2
import numpy as np

from synth.compositing.pixels import Color

_PAPER_HUES = (0.11, 0.13, 0.09, 0.95, 0.58, 0.33, 0.8)
_INK_HUES = (0.6, 0.64, 0.72, 0.99, 0.05, 0.4)
_BOARD_HUES = (0.0, 0.98, 0.05, 0.09, 0.14, 0.36, 0.55, 0.61)


def sample_uniform_color(rng: Random) -> Color:
    """Sample hue, saturation and value uniformly."""
    return _from_hsv(rng.random(), rng.random(), rng.random())


def sample_paper_color(rng: Random) -> Color:
    """Sample white or a pale tint."""
    if rng.random() < 0.3:  # a scanner clips paper to white
        return _from_hsv(0, 0, min(1, rng.uniform(0.96, 1.04)))
    hue = rng.choice(_PAPER_HUES) + rng.gauss(0, 0.02)
    return _from_hsv(hue, 0.22 * rng.random() ** 2, rng.uniform(0.6, 1))


def sample_print_color(rng: Random) -> Color:
    """Sample a dark gray or, with probability 0.25, the ink of a pen or a stamp."""
    if rng.random() < 0.75:
        return _from_hsv(rng.random(), rng.uniform(0, 0.12), 0.8 * rng.random() ** 2.2)
    hue = rng.choice(_INK_HUES) + rng.gauss(0, 0.02)
    return _from_hsv(hue, rng.uniform(0.3, 0.9), rng.uniform(0.3, 0.85))


def sample_board_color(rng: Random) -> Color:
    """Sample the background color of a photographed sign, plate or package."""
    if rng.random() < 0.45:
        return _from_hsv(rng.gauss(0.08, 0.2), rng.uniform(0, 0.25), rng.uniform(0.05, 0.95))
    hue = rng.choice(_BOARD_HUES) + rng.gauss(0, 0.03)
    return _from_hsv(hue, rng.uniform(0.25, 0.95), rng.uniform(0.25, 0.95))


def sample_sign_text_color(rng: Random) -> Color:
    """Sample the text color of a sign, which is mostly near black or white."""
    if rng.random() < 0.3:
        return sample_board_color(rng)
    return _from_hsv(
        rng.random(), rng.uniform(0, 0.15), rng.choice((rng.uniform(0, 0.3), rng.uniform(0.7, 1)))
    )


def compute_luma(color: Color) -> float:
    """Return the BT.601 luma, from 0 to 255, as OpenCV's grayscale conversion does."""
    return 0.299 * color[0] + 0.587 * color[1] + 0.114 * color[2]


def mix_colors(start: Color, end: Color, fraction: float) -> Color:
    """Interpolate linearly from `start`, at `fraction` 0, to `end`, at 1."""
    red, green, blue = (a + (b - a) * fraction for a, b in zip(start, end, strict=True))
    return red, green, blue


def limit_luma(color: Color, min_luma: float, max_luma: float, rng: Random) -> Color:
    """Return `color` if its luma is in the range, and otherwise a random shade or tint of it that is."""
    luma = compute_luma(color)
    if min_luma - 1e-6 <= luma <= max_luma + 1e-6:
        return color
    target_luma = rng.uniform(min_luma, max_luma)
    if target_luma < luma:
        return mix_colors(color, (0, 0, 0), 1 - target_luma / luma)
    return mix_colors(color, (255, 255, 255), (target_luma - luma) / (255 - luma))


def ensure_contrast(background: np.ndarray, ink: Color, min_contrast: float) -> tuple[float, float]:
    """Return the range of lumas that differ from every pixel of `background` by at least `min_contrast`.

    Args:
        background: RGB uint8. If it leaves no such range, as black with white does, it is faded in place.
        ink: The preferred color. The range is on its side of the background, darker or lighter, if possible.
        min_contrast: In luma levels, of 255.
    """
    darkest, lightest, *_ = cv2.minMaxLoc(cv2.cvtColor(background, cv2.COLOR_RGB2GRAY))
    dark_headroom = darkest - min_contrast
    light_headroom = 255 - lightest - min_contrast
    is_dark_ink = compute_luma(ink) < (darkest + lightest) / 2
    if (dark_headroom if is_dark_ink else light_headroom) < 0:
        is_dark_ink = dark_headroom > light_headroom
    headroom = dark_headroom if is_dark_ink else light_headroom
    if headroom < 0:
        fade = -headroom / (255 - min_contrast - headroom)
        cv2.convertScaleAbs(background, background, 1 - fade, 255 * fade if is_dark_ink else 0)
        headroom = 0
    return (0, headroom) if is_dark_ink else (255 - headroom, 255)


def from_hex(text: str) -> Color:
    """Parse `#rrggbb`."""
    red, green, blue = bytes.fromhex(text[1:])
    return red, green, blue


def to_hex(color: Color) -> str:
    """Format as `#rrggbb`."""
    return "#" + bytes(map(round, color)).hex()


def _from_hsv(hue: float, saturation: float, value: float) -> Color:
    return hsv_to_rgb(hue % 1, saturation, 255 * value)
