"""Selecting a torch device, and querying its memory and precision."""

import re

import psutil
import torch

from degradations.common.errors import InputError

USABLE_MEMORY_FRACTION = 0.8  # of the free memory, because allocators fragment it


def choose_device(name: str | None) -> torch.device:
    """Return the device `name`: "cpu", "cuda" or "cuda:N". None selects a GPU if there is one.

    Raises:
        InputError: `name` has another form, or names a GPU that does not exist.
    """
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", name):
        raise InputError(f"device must be cpu, cuda or cuda:N, got `{name}`.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"There is no {name}: torch detects {torch.cuda.device_count()} GPUs. Use another device, or cpu."
        )
    return device


def get_free_memory(device: torch.device) -> int:
    """Return the number of bytes that batches may use on `device`."""
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available
    return int(USABLE_MEMORY_FRACTION * free)


def uses_bfloat16(device: torch.device) -> bool:
    """Return whether `device` supports bfloat16 natively. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()  # older torch releases have no public API for this
