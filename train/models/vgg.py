"""The ImageNet VGG networks, for the perceptual loss and LPIPS."""

from pathlib import Path

import huggingface_hub
import safetensors
from torch import nn
from torchvision.models import vgg

from degradations.common.errors import InputError


def load_vgg_features(name: str, path: Path | None) -> nn.Sequential:
    """Return the frozen convolutional layers of a VGG network, with torchvision's weights.

    Args:
        name: "vgg16" or "vgg19".
        path: A safetensors file. None downloads it from Hugging Face, or uses the cached copy.

    Raises:
        InputError: The download failed, or `path` does not hold these weights.
    """
    repository = f"timm/{name}.tv_in1k"
    advice = f"Fetch model.safetensors from huggingface.co/{repository} and pass its path"
    if path is None:
        try:
            path = Path(huggingface_hub.hf_hub_download(repository, "model.safetensors"))
        except Exception as error:  # its HTTP client's errors, such as a proxy's, have no common class
            raise InputError(f"Cannot download the weights of {name}. {advice}.") from error
    features = vgg.make_layers(vgg.cfgs[{"vgg16": "D", "vgg19": "E"}[name]])
    try:
        with safetensors.safe_open(path, "pt") as weights:
            features.load_state_dict(
                {key: weights.get_tensor(f"features.{key}") for key in features.state_dict()}
            )
    except (safetensors.SafetensorError, RuntimeError, OSError) as error:
        raise InputError(f"{path} does not hold the weights of {name}. {advice}.") from error
    return features.eval().requires_grad_(False)
