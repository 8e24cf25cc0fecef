"""The Muon optimizer: Nesterov momentum with orthogonalized updates."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from train.common.devices import uses_bfloat16

MOMENTUM = 0.95
ADAM_UPDATE_RMS = 0.2  # updates are scaled to this, so that Muon and Adam can share a learning rate
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)  # Jordan's quintic, which maximizes the slope at zero
NEWTON_SCHULZ_STEPS = 5


class Muon:
    """Unlike `torch.optim.Muon`, it accepts convolutions, batches equal shapes, and can skip on the device.

    Args:
        parameters: Pairs of a parameter with at least two dimensions and its learning rate.
    """

    def __init__(self, parameters: Iterable[tuple[nn.Parameter, float]]) -> None:
        self.groups: dict[tuple[torch.Size, float], list[Tensor]] = defaultdict(list)
        for parameter, learning_rate in parameters:
            self.groups[parameter.shape, learning_rate].append(parameter)
        self.momenta = [
            group[0].new_zeros(len(group), *shape).flatten(2) for (shape, _), group in self.groups.items()
        ]

    @torch.no_grad()
    def step(self, learning_rate_factor: float, is_finite: Tensor) -> None:
        """Update at `learning_rate_factor` times the learning rates, if the scalar `is_finite` is true."""
        for ((shape, learning_rate), group), momentum in zip(self.groups.items(), self.momenta, strict=True):
            gradients = torch.stack([parameter.grad for parameter in group]).flatten(2)  # type: ignore[misc]
            gradients = torch.where(is_finite, gradients, momentum)
            momentum.lerp_(gradients, 1 - MOMENTUM)
            updates = orthogonalize(gradients.lerp(momentum, MOMENTUM)) * is_finite
            step_size = learning_rate_factor * learning_rate * ADAM_UPDATE_RMS * max(updates.shape[1:]) ** 0.5
            # With other strides than the parameters', the fused addition would fall back to a loop.
            strided = updates.new_empty_strided((len(group), *shape), (shape.numel(), *group[0].stride()))
            torch._foreach_add_(group, list(strided.copy_(updates.view_as(strided))), alpha=-step_size)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Return the N×R×C `matrices` with their singular values moved near 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT.contiguous()
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if uses_bfloat16(x.device) else x
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x.float()
