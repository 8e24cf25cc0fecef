"""Turning a missing optional dependency into the command that installs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from degradations.common.errors import InputError

_MODULES_BY_EXTRA = {
    "restore": ("jinja2", "lxml", "onnxruntime", "pi_heif", "pikepdf", "pypdfium2", "rapidfuzz", "rapidocr"),
    "train": ("huggingface_hub", "psutil", "safetensors", "tensorboard", "torch", "torchvision"),
    "onnx": ("onnx", "onnxscript"),
    "parquet": ("pyarrow",),
    "ray": ("ray",),
}


class MissingExtraError(InputError):
    """An optional dependency is not installed. The message gives the pip command."""


@contextmanager
def report_missing_extra(feature: str = "This") -> Iterator[None]:
    """Convert the `ModuleNotFoundError` of an optional dependency. Any other passes through.

    Args:
        feature: Subject of the message, such as "--ray".

    Raises:
        MissingExtraError: "{feature} needs {module}. Run: pip install ...".
    """
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        for extra, modules in _MODULES_BY_EXTRA.items():
            if module in modules:
                raise MissingExtraError(
                    f'{feature} needs {module}. Run: pip install "marconet-toolkit[{extra}]"'
                ) from error
        raise
