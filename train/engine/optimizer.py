"""The optimizer of one `Objective`: Adam, optionally with Muon for the weight matrices."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from train.config import StageConfig
from train.engine.muon import Muon

# Learning rate multipliers of the `muon` optimizer. Per-class tables get sparse gradients, so need more.
MUON_MULTIPLIER = 1.5
CLASS_TABLE_MULTIPLIER = 3
MIN_MUON_DIMENSION = 8  # thinner matrices, such as those of input and output layers, use Adam

# The `relative-` optimizers scale each tensor's learning rate by its RMS, clamped to this range, because the
# weight magnitudes of pretrained layers differ widely.
RELATIVE_RMS_RANGE = (0.02, 1)


class Optimizer:
    """Updates parameters without a host synchronization, skipping steps whose gradients are not finite.

    Args:
        modules: The trained modules, each with its multiplier of the learning rate `config.rate`.
        config: The optimizer type, learning rate, betas and gradient clipping norm.
    """

    def __init__(self, modules: Sequence[tuple[nn.Module, float]], config: StageConfig) -> None:
        self.max_gradient_norm = config.clip
        self.parameters = [parameter for module, _ in modules for parameter in module.parameters()]
        muon_parameters = []
        shared_groups = defaultdict(list)
        relative_groups = []
        for module, multiplier in modules:
            learning_rate = config.rate * multiplier
            for name, parameter in module.named_parameters():
                if config.optimiser == "adam":
                    shared_groups[learning_rate].append(parameter)
                elif config.optimiser in ("relative-adam", "relative-muon"):
                    rms = float(parameter.detach().square().mean().sqrt().clamp(*RELATIVE_RMS_RANGE))
                    # A bare linear layer is a classifier, whose rows Muon would couple.
                    is_hidden_matrix = _is_matrix(parameter) and not isinstance(module, nn.Linear)
                    if config.optimiser == "relative-muon" and is_hidden_matrix:
                        muon_parameters.append((parameter, learning_rate * rms))
                    else:
                        relative_groups.append((learning_rate * rms, [parameter]))
                elif _is_class_table(module, name):
                    shared_groups[CLASS_TABLE_MULTIPLIER * learning_rate].append(parameter)
                elif _is_matrix(parameter):
                    muon_parameters.append((parameter, MUON_MULTIPLIER * learning_rate))
                else:
                    shared_groups[learning_rate].append(parameter)
        adam_groups = [*shared_groups.items(), *relative_groups]
        self.learning_rates = [learning_rate for learning_rate, _ in adam_groups]
        self.muon = Muon(muon_parameters)
        self.adam = torch.optim.Adam(
            [{"params": parameters} for _, parameters in adam_groups],
            betas=(float(config.betas[0]), float(config.betas[1])),
            fused=True,
        )

    def clip_gradients(self) -> Tensor:
        """Clip the gradient norm in place, and return a Boolean scalar: whether it is finite."""
        return nn.utils.clip_grad_norm_(self.parameters, self.max_gradient_norm).isfinite()

    def step(self, learning_rate_factor: float, is_finite: Tensor) -> None:
        """Update the parameters and clear their gradients.

        Args:
            learning_rate_factor: The schedule's multiplier, in [0, 1].
            is_finite: A Boolean scalar on the device. If false, parameters and moments are unchanged.
        """
        for group, learning_rate in zip(self.adam.param_groups, self.learning_rates, strict=True):
            group["lr"] = learning_rate_factor * learning_rate
        # The attribute through which torch.amp makes fused Adam skip a step.
        self.adam.found_inf = (~is_finite).float()  # type: ignore[attr-defined]
        self.adam.step()
        self.muon.step(learning_rate_factor, is_finite)
        for parameter in self.parameters:
            parameter.grad = None

    def state_dict(self) -> dict[str, Any]:
        """Return the state for a checkpoint."""
        return {
            "adam": self.adam.state_dict(),
            "muon": self.muon.momenta,
            "learning_rates": self.learning_rates,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`."""
        self.adam.load_state_dict(state["adam"])
        # Those of `relative-adam` depend on the initial weights. None means that they follow from the config.
        self.learning_rates = state["learning_rates"] or self.learning_rates
        for momentum, saved in zip(self.muon.momenta, state["muon"], strict=True):
            momentum.copy_(saved)


def _is_matrix(parameter: Tensor) -> bool:
    return parameter.ndim > 1 and min(parameter.shape[:2]) >= MIN_MUON_DIMENSION


def _is_class_table(module: nn.Module, parameter_name: str) -> bool:
    """Return whether the parameter has one row per class: an embedding, or a layer named `classifier`."""
    return isinstance(module, nn.Embedding) or "classifier" in parameter_name
