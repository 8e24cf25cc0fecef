"""Running a model file on NumPy arrays, with ONNX Runtime or torch."""

import os
from pathlib import Path

from degradations.common.errors import InputError
from train.backends.backend import GENERATOR, HALF_GENERATOR, HEAD_PREFIX, RESTORE, TRUNK, Arrays, Backend
from train.models.metadata import BUNDLED_GRAPH, BUNDLED_WEIGHTS

__all__ = [
    "GENERATOR",
    "HALF_GENERATOR",
    "HEAD_PREFIX",
    "RESTORE",
    "TRUNK",
    "Arrays",
    "Backend",
    "open_backend",
]


def open_backend(model: str | os.PathLike[str] | None, device: str | None) -> Backend:
    """Open an .onnx file with ONNX Runtime, and any other model file with torch.

    Args:
        model: The file, or None for the bundled model, which uses ONNX Runtime unless `device` is a GPU.
        device: "cpu", "cuda" or "cuda:N". With None, torch uses a GPU if there is one.

    Raises:
        InputError: The file is missing or corrupt, or cannot run on `device`.
    """
    is_cpu = device in (None, "cpu")
    default_path = BUNDLED_GRAPH if is_cpu else BUNDLED_WEIGHTS
    path = default_path if model is None else Path(model)
    if path.suffix.lower() != ".onnx":
        from train.backends.torch_backend import TorchBackend

        return TorchBackend(path, device)
    if not is_cpu:
        raise InputError(
            f"{path} is an ONNX model, which runs on the CPU. For {device}, use its .safetensors file."
        )
    from train.backends.onnx_backend import open_onnx_backend

    return open_onnx_backend(path)
