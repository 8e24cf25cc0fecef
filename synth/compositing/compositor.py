"""Layer-by-layer compositing of a line."""

import math
from dataclasses import dataclass
from random import Random
from typing import Any, Self

import cv2
import numpy as np

from synth.compositing import colors, distractors
from synth.compositing.backgrounds import Background, sample_background
from synth.compositing.photos import PhotoPool
from synth.compositing.pixels import (
    NOISE_STD,
    REFERENCE_HEIGHT,
    Color,
    Size,
    blend_layer,
    get_line_scale,
    normalize_to_gain,
    sample_noise_like,
    scale_alpha,
    scale_length,
)
from synth.layout import TextMask
from synth.settings import Style

_DARK_INK_SHADOW_OPACITY = 0.3
_MAX_CONTRAST = 230
_GRADIENT_WEIGHTS = np.linspace((1, 0), (0, 1), 16)
_CROSS_KERNEL = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
# Noise cell sizes of uneven ink: blotches, fading (twice as likely), a worn print head, a worn ribbon.
_INK_WEAR_CELL_SIZES = ((6, 6), (120, 60), (120, 60), (5, 200), (400, 5))


@dataclass(frozen=True)
class TextEffects:
    """The effects that need padding or reduce contrast, and are therefore sampled before rasterization.

    `outline` and `shadow` are in pixels. The others are fractions of the contrast lost.
    """

    outline: int
    shadow: int
    uneven_ink: float = 0
    uneven_light: float = 0
    show_through: float = 0

    @classmethod
    def sample(cls, style: Style, height: int, rng: Random) -> Self:
        """Sample for a line `height` pixels high. Omit losses that make `style.contrast` infeasible."""
        scale = height / REFERENCE_HEIGHT
        effects = cls(
            outline=scale_length(style.outline.sample(rng), scale),
            shadow=scale_length(style.shadow.sample(rng), scale),
            uneven_ink=style.uneven_ink.sample(rng),
            uneven_light=style.uneven_light.sample(rng),
            show_through=style.show_through.sample(rng),
        )
        is_feasible = style.contrast / effects.retained_contrast <= _MAX_CONTRAST
        return effects if is_feasible else cls(effects.outline, effects.shadow)

    @property
    def padding(self) -> int:
        """How far the outline and the blurred shadow extend beyond the ink, in pixels."""
        return self.outline + (self.shadow + 1 if self.shadow else 0)

    @property
    def retained_contrast(self) -> float:
        """The fraction of the ink's contrast that remains in the worst case."""
        shadow_loss = _DARK_INK_SHADOW_OPACITY if self.shadow else 0
        losses = self.uneven_ink, self.uneven_light, self.show_through, shadow_loss
        return math.prod(1 - loss for loss in losses)


def composite_line(
    mask: TextMask, style: Style, effects: TextEffects, photos: PhotoPool | None, rng: Random
) -> tuple[np.ndarray, dict[str, Any]]:
    """Composite the background, distractors, shadow, outline and text.

    Args:
        mask: The rasterized text.
        style: The distributions of colors and effects.
        effects: The effects for which `mask` was padded.
        photos: The images to crop the background from, or None to generate it.
        rng: The sample's random generator.

    Returns:
        The RGB uint8 image, of the size of `mask`, and its colors as entries of `Sample.meta`.
    """
    size = mask.coverage.shape[1], len(mask.coverage)
    background = sample_background(style, size, get_line_scale(mask.coverage), photos, rng)
    min_contrast = style.contrast / effects.retained_contrast
    ink, luma_range = sample_ink(style, background, min_contrast, rng)
    is_dark_ink = luma_range[0] == 0

    image = cv2.resize(background.pixels, size, interpolation=cv2.INTER_LINEAR)
    _add_background_effects(
        image, style, abs(colors.compute_luma(background.mean_color) - colors.compute_luma(ink)), rng
    )
    if effects.show_through:
        blend_layer(image, distractors.make_show_through(mask, effects.show_through, rng), ink)
    silhouette = _dilate_coverage(mask.coverage, effects.outline)
    if effects.shadow:
        opacity = _DARK_INK_SHADOW_OPACITY if is_dark_ink else rng.uniform(0.5, 0.95)
        shadow = scale_alpha(_make_shadow(silhouette, effects.shadow, rng), opacity)
        blend_layer(image, shadow, ink if is_dark_ink else (0, 0, 0))
    if effects.outline:
        low, high = (luma_range[1] + min_contrast, 255) if is_dark_ink else (0, luma_range[0] - min_contrast)
        blend_layer(image, silhouette, colors.limit_luma(colors.sample_sign_text_color(rng), low, high, rng))

    fill: Color | np.ndarray = ink
    if rng.random() < style.gradient:
        end_color = colors.limit_luma(colors.sample_uniform_color(rng), *luma_range, rng)
        fill = _make_gradient(ink, end_color, size, rng)
    blend_layer(image, _make_ink_alpha(mask, style, effects.uneven_ink, rng), fill)
    if effects.uneven_light:
        noise = sample_noise_like(image, (rng.uniform(150, 700), 100), rng)
        gain = normalize_to_gain(noise, effects.uneven_light)
        cv2.multiply(image, cv2.cvtColor(gain, cv2.COLOR_GRAY2RGB), image, scale=1 / 255)
    return image, describe_colors(ink, background)


def sample_ink(
    style: Style, background: Background, min_contrast: float, rng: Random
) -> tuple[Color, tuple[float, float]]:
    """Return an ink color with `min_contrast` on `background`, which may be faded, and its luma range."""
    if style.ink_colours:
        ink = colors.from_hex(rng.choice(style.ink_colours))
    else:
        ink = background.sample_ink_color(rng)
    luma_range = colors.ensure_contrast(background.pixels, ink, min_contrast)
    return colors.limit_luma(ink, *luma_range, rng), luma_range


def describe_colors(ink: Color, background: Background) -> dict[str, Any]:
    """Return the color entries of a sample's `meta`."""
    return {
        "ink": colors.to_hex(ink),
        "surface": background.kind,
        "surface_colour": colors.to_hex(background.mean_color),
    }


def _add_background_effects(image: np.ndarray, style: Style, text_contrast: float, rng: Random) -> None:
    if grain_std := style.grain.sample(rng):
        cell_size = rng.uniform(2, 5)
        gain = grain_std / NOISE_STD
        grain = cv2.cvtColor(sample_noise_like(image, (cell_size, cell_size), rng), cv2.COLOR_GRAY2RGB)
        cv2.addWeighted(image, 1, grain, gain, -128 * gain, image)
    if density := style.specks.sample(rng):
        distractors.add_specks(image, density, rng)
    if opacity := style.stamp.sample(rng):
        distractors.add_stamp(image, min(opacity, text_contrast / 255), rng)  # never stronger than the text


def _make_ink_alpha(mask: TextMask, style: Style, max_loss: float, rng: Random) -> np.ndarray:
    """Return the alpha of everything in the text's color: the text, adjacent lines and rules."""
    alpha = mask.coverage.copy()
    if rng.random() < style.neighbours:
        distractors.add_adjacent_lines(alpha, mask, rng)
    if thickness := scale_length(style.rules.sample(rng), get_line_scale(alpha)):
        distractors.add_rules(alpha, mask, thickness, rng)
    if max_loss:
        gain = normalize_to_gain(sample_noise_like(alpha, rng.choice(_INK_WEAR_CELL_SIZES), rng), max_loss)
        cv2.multiply(alpha, gain, alpha, scale=1 / 255)
    return alpha


def _dilate_coverage(coverage: np.ndarray, radius: int) -> np.ndarray:
    """Dilate by an octagon, which approximates a disk at this size and is much faster."""
    if not radius:
        return coverage
    side = 2 * (radius * 2 // 5) + 1
    dilated = cv2.dilate(coverage, np.ones((side, side), np.uint8))
    return cv2.dilate(dilated, _CROSS_KERNEL, iterations=radius - side // 2)


def _make_shadow(silhouette: np.ndarray, offset: int, rng: Random) -> np.ndarray:
    shadow = np.roll(silhouette, (offset, rng.randint(-offset, offset)), axis=(0, 1))
    return cv2.blur(shadow, (3, 3)) if rng.random() < 0.5 else shadow


def _make_gradient(start: Color, end: Color, size: Size, rng: Random) -> np.ndarray:
    stops = np.rint(_GRADIENT_WEIGHTS @ (start, end)).astype(np.uint8)
    return cv2.resize(stops[:, None] if rng.random() < 0.7 else stops[None], size)
