"""Canonical color: each line in a basis whose first axis runs from its background color to its ink color."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

SQUARING_COUNT = 6  # the covariance's 64th power leaves only its principal axis
SHADING_WINDOW = 7  # at half size. What is wider than this is background, not stroke.
CONTRAST_GAIN, MIN_CONTRAST = 1.5, 0.01  # they bring ink to about 1, and keep a blank line's grain small
MIN_TINT = 0.03  # of the contrast
INITIAL_AXIS_WEIGHT = 0.03  # about the chance correlation between glyphs and an image
RIDGE = 0.05  # of the first channel's variance, so that faint noise in the others is not amplified


class CanonicalColor(NamedTuple):
    """Lines in their canonical bases, and the inverse transforms."""

    lines: Tensor  # N×3×H×W, without their mean color, in units of their contrast
    to_rgb: Tensor  # N×3×3: what a change of each channel is in RGB


def apply_band_pass(lines: Tensor) -> Tensor:
    """Return N×C×H×W `lines` at half size, without pixel noise and shading."""
    small = F.avg_pool2d(lines, 2)
    shading = small
    radius = SHADING_WINDOW // 2
    for window, padding in ((SHADING_WINDOW, 1), (radius, 0)), ((1, SHADING_WINDOW), (0, radius)):
        shading = F.avg_pool2d(shading, window, 1, padding, count_include_pad=False)
    return small - shading


class ColorStatistics:
    """The color statistics of a batch of lines."""

    def __init__(self, lr: Tensor) -> None:
        self.centered = lr - lr.mean((2, 3), keepdim=True)
        self.strokes = apply_band_pass(self.centered).flatten(2)
        self.covariance = self.strokes @ self.strokes.mT / self.strokes.shape[2]

    def find_principal_axis(self) -> Tensor:
        """Return the N×3 principal color axis, pointing to the skewed side, which is usually the ink."""
        axis = _compute_principal_axis(self.covariance)
        projections = (axis[:, None] @ self.strokes)[:, 0]
        return axis * _get_sign((projections * projections * projections).sum(1, keepdim=True))

    def find_ink_axis(self, glyph_strokes: Tensor, initial_axis: Tensor) -> Tensor:
        """Return the N×3 color axis that correlates with the glyphs, even under stronger background marks.

        Args:
            glyph_strokes: The band-passed glyph masks, N×1×H/2×W/2.
            initial_axis: N×3; it fixes the sign, and decides where the glyphs match nothing.
        """
        glyphs = F.normalize(glyph_strokes.flatten(1), eps=1e-3)[..., None]
        matched = (self.strokes @ glyphs)[..., 0] / self.strokes.flatten(1).norm(dim=1, keepdim=True).clamp(
            min=1e-6
        )
        against = (matched * initial_axis).sum(1, keepdim=True).clamp(max=0)  # keeps the sign
        return F.normalize(matched + (INITIAL_AXIS_WEIGHT - against) * initial_axis)

    def to_canonical(self, axis: Tensor) -> CanonicalColor:
        """Return the lines in the basis whose first axis is `axis`, N×3.

        The other two channels hold no ink, so their regression on the first is subtracted from it.
        """
        basis = _complete_basis(axis)
        identity = torch.eye(3, device=axis.device)
        covariance = basis.mT @ self.covariance @ basis
        shear = identity[:, :1] * _fit_regression(covariance)[:, None]
        unmix = identity - shear
        variances = ((unmix @ covariance) * unmix).sum(2).clamp(min=0)
        contrast = CONTRAST_GAIN * variances.maximum(variances[:, :1]).sqrt() + MIN_CONTRAST
        lines = (unmix @ basis.mT / contrast[..., None]) @ self.centered.flatten(2)
        # A channel that the input does not use cannot change, so a gray line stays exactly gray.
        strength = lines.square().mean(2)
        used = (strength / (strength + MIN_TINT**2)).sqrt()
        return CanonicalColor(
            lines.view_as(self.centered), basis @ (identity + shear) * (contrast * used)[:, None]
        )


def _fit_regression(covariance: Tensor) -> Tensor:
    """Return the N×3 ridge regression weights of the first channel on the others; its own is 0."""
    first, with_second, with_third, _, second, shared, _, _, third = covariance.flatten(1).unbind(1)
    ridge = RIDGE * first + 1e-6
    second, third = second + ridge, third + ridge
    weights = [
        0 * first,
        third * with_second - shared * with_third,
        second * with_third - shared * with_second,
    ]
    return torch.stack(weights, 1) / (second * third - shared * shared)[:, None]


def _get_sign(values: Tensor) -> Tensor:
    return torch.where(values < 0, -1.0, 1.0)


def _compute_principal_axis(covariance: Tensor) -> Tensor:
    """Use repeated squaring, since ONNX has no eigendecomposition. A constant image gets the gray axis."""
    power = covariance + 1e-9
    for _ in range(SQUARING_COUNT):
        power = power / power.square().sum((1, 2), keepdim=True).sqrt()
        power = power @ power
    longest = power.square().sum(1).argmax(1)
    return F.normalize(power.gather(1, longest[:, None, None].expand(-1, 1, 3))[:, 0])


def _complete_basis(axes: Tensor) -> Tensor:
    """Return orthonormal bases whose first columns are `axes`, by a Householder reflection."""
    identity = torch.eye(3, device=axes.device)
    signs = _get_sign(axes[:, :1])
    normals = F.normalize(axes + identity[0] * signs)
    return (2 * normals[:, :, None] * normals[:, None] - identity) * signs[..., None]
