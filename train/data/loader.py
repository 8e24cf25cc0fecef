"""The training data loader. Sample n depends only on the data, the seed and n, so a run resumes exactly."""

import itertools
import logging
import math
import shutil
import unicodedata
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import Dataset

from degradations import InputError, Recipe, draw_plan, load_recipe
from synth.shards import Pair, PairSet
from train.config import TrainConfig
from train.data.batches import HostBatch, collate_examples
from train.data.crops import Example, crop_line, crop_pair, crop_word, resize_word_pair
from train.data.sources import DataSource
from train.data.workers import iterate_in_workers
from train.models.config import HR_HEIGHT, MAX_WORD_LENGTH, WORD_HR_SIZE
from train.models.model import Model

logger = logging.getLogger(__name__)

# The first entry of a sample's seed, which keeps the two random streams independent.
_VALIDATION_STREAM = 0
_TRAINING_STREAM = 1
SHARED_MEMORY_PATH = Path("/dev/shm")
BATCHES_IN_FLIGHT = 3  # per worker
BYTES_PER_HR_PIXEL = 5  # HR, the structure mask and LR


class SampleRequest(NamedTuple):
    """A line to load, and the generator of its crop and degradation."""

    source: DataSource
    line_index: int
    rng: np.random.Generator


class BatchLoader(Dataset):
    """A dataset of whole batches, indexed by a range of sample indices.

    Args:
        sources: The datasets to sample from.
        config: Provides the crops, the degradations and the seed.
        model: Provides the alphabet and the scale.
        on_gpu: Whether to pad labels to a fixed length and leave degradation to the device.
    """

    def __init__(
        self, sources: Sequence[DataSource], config: TrainConfig, model: Model, on_gpu: bool
    ) -> None:
        self.sources = sources
        self.crops = config.crops
        self.seed = config.seed
        self.alphabet = model.alphabet
        self.scale = model.scale
        self.on_gpu = on_gpu
        self.has_pairs = any(isinstance(source.dataset, PairSet) for source in sources)
        self.recipes = [load_recipe(degradation.recipe) for degradation in config.degradations]
        # Cumulative probabilities without the final 1, for `searchsorted`.
        self.source_thresholds = np.cumsum([source.probability for source in sources])[:-1]
        self.recipe_thresholds = {}
        for text_width in ("narrow", "wide"):
            weights = np.array(
                [entry.weight if entry.text in ("any", text_width) else 0 for entry in config.degradations]
            )
            self.recipe_thresholds[text_width] = np.cumsum(weights / weights.sum())[:-1]

    def __getitem__(self, sample_indices: range) -> HostBatch | Exception:
        """Return data errors instead of raising them, since a worker would wrap them in a traceback."""
        try:
            return self.load_training_batch(sample_indices)
        except (InputError, OSError) as error:
            return error

    def load_training_batch(self, sample_indices: range) -> HostBatch:
        """Return the augmented samples `sample_indices` of the run's infinite sample sequence."""
        requests = []
        for sample_index in sample_indices:
            rng = np.random.default_rng([_TRAINING_STREAM, self.seed, sample_index])
            source = self.sources[int(self.source_thresholds.searchsorted(rng.random()))]
            requests.append(SampleRequest(source, source.get_training_index(sample_index, self.seed), rng))
        return self._load_batch(requests, is_training=True)

    def load_validation_batches(self, batch_size: int) -> list[HostBatch]:
        """Return all validation lines. Their crops and degradations do not depend on the run's seed."""
        requests = [
            SampleRequest(source, index, np.random.default_rng([_VALIDATION_STREAM, index]))
            for source in self.sources
            for index in source.validation_indices.tolist()
        ]
        return [
            self._load_batch(batch_requests, is_training=False)
            for batch_requests in itertools.batched(requests, batch_size)
        ]

    def iterate_batches(
        self, first_index: int, batch_size: int, stride: int, worker_count: int
    ) -> Generator[HostBatch, None, None]:
        """Yield training batches indefinitely. Close the generator to stop the workers.

        Args:
            first_index: The sample index at which the first batch starts.
            batch_size: Samples per batch.
            stride: The distance between the starts of consecutive batches: `batch_size` × the world size.
            worker_count: The number of worker processes; 0 loads in this process.

        Raises:
            InputError, OSError: A sample cannot be read.
        """
        index_ranges = (range(start, start + batch_size) for start in itertools.count(first_index, stride))
        use_pipes = worker_count > 0 and not self._check_shared_memory(batch_size * worker_count)
        with closing(iterate_in_workers(self, index_ranges, worker_count, self.on_gpu, use_pipes)) as batches:
            for batch in batches:
                if isinstance(batch, Exception):
                    raise batch
                yield batch

    def _check_shared_memory(self, sample_count: int) -> bool:
        """Return whether the prefetched batches fit. Workers hang if it fills up, and Docker gives 64 MB."""
        if not SHARED_MEMORY_PATH.is_dir():
            return True
        required_bytes = BATCHES_IN_FLIGHT * sample_count * self._estimate_sample_bytes()
        free_bytes = shutil.disk_usage(SHARED_MEMORY_PATH).free
        if required_bytes > free_bytes:
            logger.warning(
                f"{SHARED_MEMORY_PATH} has {free_bytes / 1e6:,.0f} MB free, but batches need "
                f"{required_bytes / 1e6:,.0f} MB. Sending them through pipes instead of shared memory, "
                "which is slower. In Docker, raise --shm-size."
            )
        return required_bytes <= free_bytes

    def _load_batch(self, requests: Sequence[SampleRequest], is_training: bool) -> Any:
        examples = []
        plans = []
        for request in requests:
            example = self._load_example(request, is_training)
            recipe = self._sample_recipe(example.text, request.rng)
            plan_seed = int(request.rng.integers(2**62))
            examples.append(example)
            plans.append(draw_plan(recipe, example.hr.shape[:2], self.scale, plan_seed))
        # Fixed shapes avoid recompilation and kernel searches on a GPU; on a CPU, padding only costs time.
        if self.on_gpu:
            max_length = self.crops.slots if self.crops else MAX_WORD_LENGTH
        else:
            max_length = max(1, *(len(example.text) for example in examples))
        degrade_on_device = self.on_gpu and is_training and self.crops is not None and not self.has_pairs
        return collate_examples(examples, plans, self.alphabet, max_length, degrade_on_device)

    def _estimate_sample_bytes(self) -> int:
        pixel_count = HR_HEIGHT**2 * self.crops.length if self.crops else math.prod(WORD_HR_SIZE)
        return BYTES_PER_HR_PIXEL * pixel_count

    def _sample_recipe(self, text: str, rng: np.random.Generator) -> Recipe:
        return self.recipes[self.recipe_thresholds[_classify_text_width(text)].searchsorted(rng.random())]

    def _load_example(self, request: SampleRequest, is_training: bool) -> Example:
        sample = request.source.dataset[request.line_index]
        if self.crops is None:
            return resize_word_pair(sample) if isinstance(sample, Pair) else crop_word(sample, request.rng)
        if isinstance(sample, Pair):
            return crop_pair(sample, self.crops, self.scale, request.rng)
        return crop_line(sample, self.crops, request.rng, augment=is_training)


def _classify_text_width(text: str) -> str:
    """Return "wide" if a quarter of the characters are, so that a Chinese license plate counts as narrow."""
    wide_count = sum(unicodedata.east_asian_width(character) == "W" for character in text)
    return "wide" if 4 * wide_count >= len(text) else "narrow"
