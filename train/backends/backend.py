"""The interface through which restoration runs a model."""

from abc import ABC, abstractmethod
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager

import numpy as np

from train.common.onnx_runtime import get_default_thread_count
from train.guidance.glyphs import GlyphTable
from train.models.alphabet import Alphabet
from train.models.metadata import ModelMetadata

Arrays = dict[str, np.ndarray]
# The names of the graphs. `guided` has a trunk, heads and a generator; any other model has `RESTORE` alone.
# `graphs.py` defines their inputs and outputs.
RESTORE = "restore"
TRUNK = "trunk"
GENERATOR = "generator"
HALF_GENERATOR = "half_generator"  # if `has_half_generator`
HEAD_PREFIX = "head/"  # followed by the head's name
IMAGE_OUTPUTS = ("sr", "structure")


class Backend(ABC):
    """An open model file."""

    device = "cpu"
    supports_batches = False
    batch_size = 1  # windows per call; on a CPU, one per core is fastest

    def __init__(self, metadata: ModelMetadata) -> None:
        self.metadata = metadata
        self.capabilities = metadata.config.capabilities
        self.alphabet = Alphabet(metadata.alphabet)
        self.supports_text = self.capabilities.supports_text
        self.glyph_table = GlyphTable()
        self.worker_count = get_default_thread_count()

    @abstractmethod
    def run(self, graph_name: str, inputs: Arrays, with_structure: bool = False) -> Arrays:
        """Return the outputs of a graph, by name. It is thread-safe.

        Args:
            graph_name: One of this module's graph names.
            inputs: Batched arrays by name. `lr`, like the `IMAGE_OUTPUTS`, is N×H×W×3 uint8.
            with_structure: Whether to return the `structure` output, if the graph has one.
        """

    def load_graph(self, graph_name: str) -> None:  # noqa: B027 (optional)
        """Prepare `graph_name` for `run`, if the backend loads graphs lazily. It is thread-safe."""

    def open_thread_pool(self) -> AbstractContextManager[Executor]:
        """Return a pool of `worker_count` threads from which to call `run`."""
        return ThreadPoolExecutor(self.worker_count)
