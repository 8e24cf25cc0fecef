"""LPIPS 0.1 on VGG-16 (Zhang et al., 2018), with its authors' linear weights."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch.nn import functional

from train.common.devices import choose_device
from train.common.tensors import to_float_tensor
from train.models.vgg import load_vgg_features

LINEAR_WEIGHTS_PATH = Path(__file__).with_name("data") / "lpips-vgg.safetensors"
BLOCK_SLICES = (slice(0, 4), slice(4, 9), slice(9, 16), slice(16, 23), slice(23, 30))  # end at a ReLU
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
NORM_EPSILON = 1e-10
MIN_SIDE = 16  # VGG halves an image four times


class Lpips:
    """The perceptual distance between images and their ground truth.

    Args:
        vgg_weights: VGG-16 as safetensors, or None to download it.
        device_name: `cpu`, `cuda` or `cuda:N`, or None for a GPU if there is one.

    Raises:
        InputError: The weights cannot be downloaded or loaded, or the device does not exist.
    """

    def __init__(self, vgg_weights: Path | None, device_name: str | None) -> None:
        self._device = choose_device(device_name)
        self._backbone = load_vgg_features("vgg16", vgg_weights)
        self._backbone.to(self._device).to(memory_format=torch.channels_last)
        self._linear_weights = safetensors.torch.load_file(LINEAR_WEIGHTS_PATH, str(self._device))
        self._mean = torch.tensor(IMAGENET_MEAN, device=self._device)[:, None, None]
        self._std = torch.tensor(IMAGENET_STD, device=self._device)[:, None, None]

    @torch.inference_mode()
    def __call__(self, images: Sequence[np.ndarray], ground_truth: np.ndarray) -> list[float]:
        """Return each image's distance, or NaN if a side is under `MIN_SIDE`. All are H×W×3 RGB uint8."""
        if min(ground_truth.shape[:2]) < MIN_SIDE:
            return [float("nan")] * len(images)
        features = (to_float_tensor(np.stack([ground_truth, *images]), self._device) - self._mean) / self._std
        distances = torch.zeros(len(images), device=self._device)
        for index, block_slice in enumerate(BLOCK_SLICES):
            features = self._backbone[block_slice](features)
            unit_features = functional.normalize(features, dim=1, eps=NORM_EPSILON)
            channel_errors = (unit_features[1:] - unit_features[:1]).square().mean((2, 3))
            distances += channel_errors @ self._linear_weights[f"lin{index}"]
        return distances.tolist()
