import numpy as np
import pytest
import safetensors.torch
import torch
from scipy.ndimage import gaussian_filter
from scipy.special import softmax
from scipy.stats import entropy
from torchvision.models import vgg
from torchvision.ops import generalized_box_iou_loss

from degradations import InputError
from train.models.marconet.regions import to_corners
from train.models.vgg import load_vgg_features
from train.stages.losses import compute_giou_loss, compute_hinge_loss, compute_mixed_loss, compute_pixel_loss
from train.stages.perceptual import PerceptualLoss
from train.stages.word_losses import compute_gradient_loss, compute_triplex_ssim


def test_compute_mixed_loss_averages_label_and_distillation_losses():
    student, teacher = torch.randn(2, 1, 3, 7)
    soft = entropy(softmax(teacher / 3, -1), softmax(student / 3, -1), axis=-1)[0, :2].mean()
    loss = compute_mixed_loss(torch.tensor(2.0), student, teacher, torch.tensor([[True, True, False]]))
    assert float(loss) == pytest.approx(1 + 4.5 * soft, rel=1e-4)


def test_compute_hinge_loss_ignores_padding_and_logits_beyond_the_margin():
    logits = torch.tensor([[2.0], [0.5], [-9], [-3], [0], [9]])
    assert compute_hinge_loss(logits, torch.tensor([[1, 1, 0]])) == (0 + 0 + 0.5 + 1) / 2


def test_compute_giou_loss_matches_torchvision():
    first, second = to_corners(torch.rand(2, 200, 4) + 0.05)
    torch.testing.assert_close(
        compute_giou_loss(first, second), generalized_box_iou_loss(first, second), atol=1e-4, rtol=0
    )


def test_compute_triplex_ssim_matches_its_formula():
    x, y, z = images = torch.rand(3, 2, 3, 20, 24)

    def mean(image):
        return gaussian_filter(image.double().numpy(), 1.5, mode="constant", radius=5, axes=(2, 3))

    pairs = [(x, y), (y, z), (z, x)]
    luminance = (sum(mean(a) * mean(b) for a, b in pairs) + 1e-4) / (sum(mean(a) ** 2 for a in images) + 1e-4)
    covariances = sum(mean(a * b) - mean(a) * mean(b) for a, b in pairs)
    variances = sum(mean(a * a) - mean(a) ** 2 for a in images)
    assert float(compute_triplex_ssim(x, y, z)) == pytest.approx(
        np.mean(luminance * (covariances + 9e-4) / (variances + 9e-4)), abs=1e-4
    )
    assert float(compute_triplex_ssim(x, x, x)) == pytest.approx(1, abs=1e-4)


def test_compute_gradient_loss_matches_its_formula():
    image = torch.rand(1, 3, 9, 12)
    dy, dx = (
        part[..., 1:-1, 1:-1]
        for part in np.gradient(np.pad(image, [(0, 0), (0, 0), (1, 1), (1, 1)]), axis=(2, 3))
    )
    expected = np.mean(np.sqrt(dy**2 + dx**2 + 1e-6) - 1e-3)
    assert float(compute_gradient_loss(image, torch.zeros_like(image))) == pytest.approx(expected, rel=1e-4)


def test_perceptual_loss_uses_the_given_weights_and_ignores_padding(tmp_path):
    stored = vgg.make_layers(vgg.cfgs["D"])
    safetensors.torch.save_file(stored.state_dict(prefix="features."), tmp_path / "vgg")
    features = load_vgg_features("vgg16", tmp_path / "vgg")
    assert torch.equal(features[28].weight, stored[28].weight)
    with pytest.raises(InputError, match="does not hold the weights of vgg19"):
        load_vgg_features("vgg19", tmp_path / "vgg")

    loss = PerceptualLoss(features)
    target = torch.rand(1, 3, 16, 160)
    image = target.clone()
    valid = (torch.arange(160) < 32).float()[None, None, None]
    image[..., 128:] = 0
    assert loss(image, target, valid) == 0
    assert loss(image, target, torch.ones_like(valid)) > 0


def test_compute_pixel_loss_matches_l1_and_mse_in_value_and_gradient():
    error = torch.randn(2, 3, 4, 10, generator=torch.Generator().manual_seed(0), requires_grad=True)
    valid = (torch.arange(10) < torch.tensor([10, 3])[:, None, None, None]).float()
    valid_errors = error.masked_select(valid > 0)
    actual = compute_pixel_loss(error, valid, 2, 5)
    expected = 2 * valid_errors.abs().mean() + 5 * valid_errors.square().mean()
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(3 * loss, error) for loss in (actual, expected)))
