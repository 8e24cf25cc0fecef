"""Ink spread, dropout and binarizing against SciPy and closed forms, and the recipes that use them."""

import numpy as np
import pytest
from scipy import ndimage

from degradations import degrade
from degradations import operations as ops


@pytest.mark.parametrize("sign, morph", [(1, ndimage.grey_erosion), (-1, ndimage.grey_dilation)])
def test_ink_spread_matches_scipy_morphology_and_interpolates(line, apply_operations, sign, morph):
    image, (y, x) = line[..., 0].astype(float), np.mgrid[-2:3, -2:3]
    cross, octagon = (morph(image, footprint=abs(y) + abs(x) <= radius) for radius in (1, 3))
    assert np.abs(apply_operations(image, ops.InkSpread(2 * sign)) - octagon).max() < 0.01
    assert np.abs(apply_operations(image, ops.InkSpread(0.25 * sign)) - (3 * image + cross) / 4).max() < 0.01


@pytest.mark.parametrize("ink, paper", [(10, 240), (240, 10)])
@pytest.mark.parametrize("fraction, size", [(0, 1), (0.05, 0.5), (0.3, 2)])
def test_dropout_removes_the_expected_fraction_of_ink_only(apply_operations, ink, paper, fraction, size):
    image = np.full((600, 600), float(paper))
    image[:250] = ink
    lost = (apply_operations(image, ops.Dropout(fraction, size, seed=1)) - image) / (paper - ink)
    assert lost[:250].mean() == pytest.approx(fraction, rel=0.1, abs=1e-6)
    assert np.abs(lost[250:]).max() < 1e-6


def test_binarize_separates_sparse_ink_from_paper(apply_operations):
    page = np.random.default_rng(0).normal(220, 4, (200, 200))
    assert apply_operations(page, ops.Binarize(0.5)).min() == 255
    page[:2, :50], page[9, :3] = 100, (135, 150, 185)
    for level, grays in (0.2, [255, 255, 255]), (0.35, [0, 255, 255]), (0.6, [0, 0, 255]):
        result = apply_operations(page, ops.Binarize(level))
        assert result[9, :3].tolist() == grays and not result[:2, :50].any() and result[10:].all()


@pytest.mark.parametrize("seed", range(8))
def test_fax_recipe_is_bilevel_and_keeps_the_text(line, seed):
    fax = degrade(line, "fax", scale=1, seed=seed)
    is_ink = line[..., 1] < 80
    assert set(np.unique(fax)) == {0, 255} and not np.ptp(fax, axis=2).any()
    assert (fax[is_ink] == 0).mean() > 0.75 and (fax[~is_ink] == 255).mean() > 0.9
