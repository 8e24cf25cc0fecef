"""Converting between uint8 NumPy images and float tensors."""

import numpy as np
import torch
from torch import Tensor


def to_uint8_images(images: Tensor) -> np.ndarray:
    """Convert N×C×H×W `images` in [0, 1], with C = 1 or 3, to N×H×W×3 uint8."""
    levels = (images.detach().float().clamp(0, 1) * 255).round().to(torch.uint8)
    return levels.expand(-1, 3, -1, -1).permute(0, 2, 3, 1).contiguous().cpu().numpy()


def to_float_tensor(images: np.ndarray, device: torch.device) -> Tensor:
    """Convert N×H×W×C uint8 `images` to N×C×H×W in [0, 1], on `device`, in channels-last format."""
    return torch.tensor(images, device=device).permute(0, 3, 1, 2) / 255
