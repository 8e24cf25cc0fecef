import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import roi_align

from train.models.marconet.regions import (
    compute_frames,
    crop_character_masks,
    crop_regions,
    paste_regions,
    to_corners,
)
from train.models.marconet.transforms import adain


@given(st.integers(0, 1000))
def test_crop_regions_matches_roi_align(seed):
    generator = torch.Generator().manual_seed(seed)
    lines = torch.rand(2, 3, 32, 96, generator=generator)
    frames = torch.rand(2, 4, 4, generator=generator) * torch.tensor([2, 0.2, 0.5, 0.5]) + torch.tensor(
        [0.5, 0.4, 0.2, 0.2]
    )
    expected = roi_align(
        lines, list(to_corners(frames)), 16, spatial_scale=32, sampling_ratio=1, aligned=True
    )
    torch.testing.assert_close(crop_regions(lines, frames, 16), expected, atol=1e-4, rtol=0)


def test_paste_regions_inverts_crop_regions_inside_the_frames():
    lines = torch.rand(1, 2, 32, 96)
    frames = torch.tensor([[[0.5, 0.5, 0.5, 0.5], [2, 0.25, 0.5, 0.5], [1.25, 0.5, 0.5, 0.5]]])
    pasted = paste_regions(crop_regions(lines, frames, 16), frames, torch.tensor([[1, 0.5, 0]]), 32, 96)
    expected = torch.zeros_like(lines)
    expected[..., 8:24, 8:24] = lines[..., 8:24, 8:24]
    expected[..., :16, 56:72] = lines[..., :16, 56:72] / 2
    torch.testing.assert_close(pasted, expected, atol=1e-4, rtol=0)


def test_crop_character_masks_excludes_neighboring_characters():
    structure = torch.zeros(1, 1, 128, 256)
    structure[..., 20:100, 40:50] = 1
    boxes = torch.tensor([[[45, 60, 10, 80]]]) / 128
    isolated = crop_character_masks(structure, compute_frames(boxes), boxes, 64)
    structure[..., 20:100, 54:64] = 1
    assert isolated.sum() > 0
    assert torch.equal(crop_character_masks(structure, compute_frames(boxes), boxes, 64), isolated)


def test_adain_transfers_the_statistics_of_the_style():
    content, style = 3 * torch.randn(2, 4, 32, 32) + 1, 2 * torch.randn(2, 4, 32, 32) - 5
    torch.testing.assert_close(
        torch.std_mean(adain(content, style), (2, 3)), torch.std_mean(style, (2, 3)), atol=1e-2, rtol=0
    )
