"""Measuring the memory that a model needs for inference and training."""

from collections.abc import Callable
from weakref import WeakSet

import torch
from torch import Tensor, nn

from train.models.model import Model

# Multipliers for what is not measured: temporaries, gradients and kernel workspaces.
INFERENCE_HEADROOM = 6
TRAINING_HEADROOM = 1.5


@torch.inference_mode()
def estimate_inference_bytes(model: Model) -> int:
    """Return the bytes that `model` needs per input of maximum width, from its largest activation."""
    sizes = []

    def record_size(_module: nn.Module, _inputs: object, output: object) -> None:
        sizes.append(output.nbytes if isinstance(output, Tensor) else 0)

    capabilities = model.capabilities
    generator = torch.Generator().manual_seed(0)
    with nn.modules.module.register_module_forward_hook(record_size):
        lr = torch.rand(1, 3, capabilities.lr_height, capabilities.max_width, generator=generator)
        model(lr.to(next(model.parameters()).device))
    return INFERENCE_HEADROOM * max(sizes)


def measure_training_bytes(forward: Callable[[], object], networks: nn.Module) -> int:
    """Return the bytes that autograd would save in `forward`, without the parameters of `networks`."""
    seen = WeakSet(parameter.untyped_storage() for parameter in networks.parameters())
    sizes = []

    def record_size(tensor: Tensor) -> None:
        if (storage := tensor.untyped_storage()) not in seen:
            seen.add(storage)
            sizes.append(storage.nbytes())

    with torch.autograd.graph.saved_tensors_hooks(record_size, lambda packed: packed):
        forward()
    return int(TRAINING_HEADROOM * sum(sizes))
