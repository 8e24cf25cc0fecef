"""A spatial transformer that corrects the misregistration of real LR/HR pairs, in training only."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from train.models.layers import make_conv, sample_bilinear

POINTS_PER_EDGE = 10
MARGIN = 0.05


class Aligner(nn.Module):
    """Predicts control points and warps by a thin-plate spline. It starts as the identity."""

    spline: Tensor

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        widths = [3, 32, 64, 128, 256, 256, 256]
        self.locate = nn.Sequential()
        for stage, (inputs, outputs) in enumerate(pairwise(widths)):
            self.locate.extend([nn.MaxPool2d(2)] if stage else [])
            self.locate.extend([make_conv(inputs, outputs), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)])
        self.locate.extend([nn.Flatten(), nn.Linear(512, 512), nn.BatchNorm1d(512), nn.ReLU(inplace=True)])
        anchors = torch.cartesian_prod(
            torch.linspace(MARGIN, 1 - MARGIN, POINTS_PER_EDGE), torch.tensor([MARGIN, 1 - MARGIN])
        )
        self.points = nn.Linear(512, anchors.numel())
        nn.init.zeros_(self.points.weight)
        self.points.bias = nn.Parameter(anchors.flatten())
        self.register_buffer("spline", _compute_spline_matrix(anchors, size), persistent=False)

    def forward(self, lr: Tensor) -> Tensor:
        features = self.locate(F.interpolate(lr, (32, 64), mode="bilinear"))
        with torch.autocast(lr.device.type, enabled=False):  # bfloat16 is too coarse for coordinates
            points = self.points(0.1 * features.float()).unflatten(1, (-1, 2))
            grid = (self.spline @ points).unflatten(1, lr.shape[2:])
            return sample_bilinear(lr, 2 * grid - 1)


def _compute_spline_matrix(anchors: Tensor, size: tuple[int, int]) -> Tensor:
    """Return the matrix that maps the displaced `anchors` to the sampling position of every pixel."""

    def compute_basis(points: Tensor) -> Tensor:
        squared = torch.cdist(points, anchors.double()).square()
        return torch.cat([torch.xlogy(squared, squared), torch.ones_like(points[:, :1]), points], 1)

    count = len(anchors)
    at_anchors = compute_basis(anchors.double())
    system = torch.cat([at_anchors, F.pad(at_anchors[:, count:].T, (0, 3))])
    rows, columns = ((torch.arange(length, dtype=torch.float64) + 0.5) / length for length in size)
    pixels = torch.cartesian_prod(rows, columns).flip(1)
    return (compute_basis(pixels) @ torch.linalg.inv(system)[:, :count]).float()
