"""Creating ONNX Runtime sessions."""

import os
from collections.abc import Buffer, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import cv2


def import_onnx_runtime() -> ModuleType:
    """Return the `onnxruntime` module, with its usage telemetry disabled."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def get_default_thread_count() -> int:
    """Return `OMP_NUM_THREADS` if it is set, and otherwise the number of usable CPUs."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() and int(limit) > 0 else cv2.getNumberOfCPUs()


def create_inference_session(
    model: Path | bytes,
    thread_count: int = 1,
    *,
    use_arena: bool = True,
    external_files: Mapping[str, Buffer] | None = None,
) -> Any:
    """Return a CPU session for inputs of varying shapes.

    Args:
        model: An ONNX file, or its content.
        thread_count: Threads for each call.
        use_arena: Whether to reuse memory between calls. It is faster, but is never released.
        external_files: The content of the files that hold the model's external data, by location.
    """
    runtime = import_onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.log_severity_level = 4  # errors are raised, not logged
    options.enable_mem_pattern = False  # it would be planned again for each shape
    options.enable_cpu_mem_arena = use_arena
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if external_files:
        buffers = list(external_files.values())
        sizes = [memoryview(buffer).nbytes for buffer in buffers]
        options.add_external_initializers_from_files_in_memory(list(external_files), buffers, sizes)
    return runtime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)
