"""Running a safetensors model on a CPU or a GPU."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import torch

from train.backends.backend import IMAGE_OUTPUTS, Arrays, Backend
from train.backends.graphs import run_graph
from train.common.devices import choose_device, get_free_memory
from train.common.tensors import to_float_tensor, to_uint8_images
from train.models.guided.model import Guided
from train.models.memory import estimate_inference_bytes
from train.models.serialization import load_model

MAX_GPU_BATCH_SIZE = 64
GPU_WORKER_COUNT = 3  # so that the host's work on one batch overlaps the device's work on another


class TorchBackend(Backend):
    """On a GPU, its batches are as large as the memory allows."""

    supports_batches = True

    def __init__(self, path: Path, device: str | None) -> None:
        self._device = choose_device(device)
        self.model, metadata = load_model(path)
        super().__init__(metadata)
        if isinstance(self.model, Guided):
            self.glyph_table = self.model.get_glyph_table()
        self.model.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.device = str(self._device)
        self.worker_count = torch.get_num_threads()
        if self._device.type == "cuda":
            self.worker_count = min(self.worker_count, GPU_WORKER_COUNT)
            batch_bytes = get_free_memory(self._device) // self.worker_count
            self.batch_size = min(
                max(batch_bytes // estimate_inference_bytes(self.model), 1), MAX_GPU_BATCH_SIZE
            )

    @torch.inference_mode()
    def run(self, graph_name: str, inputs: Arrays, with_structure: bool = False) -> Arrays:
        tensors = {
            name: to_float_tensor(value, self._device)
            if name == "lr"
            else torch.from_numpy(value).to(self._device)
            for name, value in inputs.items()
        }
        return {
            name: to_uint8_images(value) if name in IMAGE_OUTPUTS else value.cpu().numpy()
            for name, value in run_graph(self.model, graph_name, tensors, with_structure).items()
        }

    @contextmanager
    def open_thread_pool(self) -> Iterator[Executor]:
        """Give each thread one torch thread. More would spin while waiting, and slow down any other job."""
        thread_count = torch.get_num_threads()
        try:
            with ThreadPoolExecutor(
                self.worker_count, initializer=torch.set_num_threads, initargs=(1,)
            ) as pool:
                yield pool
        finally:
            torch.set_num_threads(thread_count)
