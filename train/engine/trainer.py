"""The training loop: runs the stages in order, with validation and checkpoints."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event
from time import monotonic
from typing import Any

import msgspec
import numpy as np
import torch
from msgspec.structs import replace

from degradations.common.errors import InputError
from train.common.signals import handle_stop_signals
from train.config import StageConfig, TrainConfig
from train.data.batches import HostBatch
from train.data.loader import BatchLoader
from train.data.recognition import RecognitionLoader
from train.data.sources import DataSource
from train.engine import hardware
from train.engine.checkpoints import CheckpointManager
from train.engine.distributed import DistributedContext
from train.engine.initial_model import InitialModel, create_initial_model
from train.engine.monitor import Monitor
from train.engine.progress import Progress
from train.engine.regression_check import RegressionCheck
from train.engine.train_step import TrainStep
from train.models.metadata import FORMAT, ModelMetadata
from train.models.serialization import save_model
from train.stages.registry import get_training_spec
from train.stages.sequence import PlannedStage, RunInputs, plan_stages
from train.stages.stage import LossTerms, TrainingStage

logger = logging.getLogger(__name__)

LOG_INTERVAL_STEPS = 20  # reading the losses synchronizes the host with the device
MAX_CONSECUTIVE_SKIPS = 20
# `torch.compile` pays off if a stage has this many steps or minutes left.
MIN_COMPILE_STEPS = 5000
MIN_COMPILE_MINUTES = 10


class Trainer:
    """One rank of a training run.

    Args:
        config: The resolved configuration.
        sources: The datasets.
        output_directory: The run directory. It is not accessed before `run`.
        initial_model: The model to fine-tune, or None.
        distributed: This process's device and rank.
        worker_count: The number of data loader processes.
    """

    def __init__(
        self,
        config: TrainConfig,
        sources: Sequence[DataSource],
        output_directory: Path,
        initial_model: InitialModel | None,
        distributed: DistributedContext,
        worker_count: int,
    ) -> None:
        self.last_sync_time = monotonic()
        self.config = config
        self.initial_model = initial_model
        self.distributed = distributed
        self.worker_count = worker_count
        self.checkpoints = CheckpointManager(output_directory)
        self.inputs = RunInputs(config, sources, initial_model.model if initial_model else None)
        self.spec = get_training_spec(config.model)
        torch.manual_seed(config.seed)
        self.model = create_initial_model(self.inputs)
        self.metadata = self._create_metadata()
        loader_class = RecognitionLoader if config.trains_scripts else BatchLoader
        self.loader = loader_class(sources, config, self.model, on_gpu=distributed.device.type == "cuda")
        self.fingerprints = self._compute_fingerprints()
        self.stages = plan_stages(config, self.spec.get_stages(self.model, self.inputs))
        self.progress = Progress()
        self.stage_config = self.stages[0].config  # of the current stage, after fitting its batch to memory
        self.monitor: Monitor | None = None

    @property
    def current_stage(self) -> PlannedStage:
        """The stage that is running."""
        return self.stages[self.progress.stage_index]

    @property
    def run_fraction(self) -> float:
        """The completed fraction of the run."""
        return self.progress.get_run_fraction(self.config)

    def run(self) -> bool:
        """Train, resuming from the latest checkpoint if there is one.

        A complete fine-tuning run ends with a `RegressionCheck`.

        Returns:
            True if the run is complete; False if a signal stopped it, after saving a checkpoint.

        Raises:
            InputError: The run directory is in use or holds a different run, or the loss diverged.
        """
        is_main = self.distributed.is_main
        with ExitStack() as stack:
            stop_event = stack.enter_context(handle_stop_signals())
            checkpoint = None
            if is_main:
                stack.enter_context(self.checkpoints.lock())
                checkpoint = self.checkpoints.load_latest(self.config, self.fingerprints)
            checkpoint = self.distributed.broadcast(checkpoint)
            if checkpoint:
                self.progress = msgspec.convert(checkpoint["progress"], Progress)
            elif is_main:  # DDP broadcasts the weights
                self.spec.initialize_weights(self.model, self.inputs)
            regression_check = self._start_regression_check()
            is_complete = self._run_stages(checkpoint, stop_event)
            if regression_check and is_complete:
                regression_check.compare(self.checkpoints.model_path)
            elif regression_check:
                logger.info("The model is compared with that of --init only when the run is complete.")
            return is_complete

    def _start_regression_check(self) -> RegressionCheck | None:
        if self.initial_model is None or not self.distributed.is_main:
            return None
        start_time = monotonic()
        regression_check = RegressionCheck(self.initial_model.path, str(self.distributed.device))
        self.last_sync_time += monotonic() - start_time  # not charged to `minutes`
        return regression_check

    def _run_stages(self, checkpoint: dict[str, Any] | None, stop_event: Event) -> bool:
        with ExitStack() as stack:
            if self.distributed.is_main:
                monitor = Monitor(self.checkpoints.path, self.progress.step, self.run_fraction)
                self.monitor = stack.enter_context(closing(monitor))
            while self._run_stage(checkpoint, stop_event):
                if self.current_stage is self.stages[-1]:
                    self._save_model()  # `finalize` may have changed the weights
                    return True
                self.progress = self.progress.start_next_stage(self.config)
                checkpoint = None
            return False

    def _create_metadata(self) -> ModelMetadata:
        metadata = ModelMetadata(format=FORMAT, config=self.config.model, alphabet="", data=[], steps=0)
        if self.initial_model:
            metadata = self.initial_model.metadata
        sources = self.inputs.sources
        return replace(
            metadata, config=self.config.model, alphabet=self.model.alphabet.characters
        ).add_training_data(
            [source.record for source in sources],
            np.concatenate([source.training_hashes for source in sources]),
        )

    def _compute_fingerprints(self) -> dict[str, Any]:
        """Return the hashes of the inputs that must be unchanged on resume."""
        return {
            "--lmdb": [[source.record.fingerprint, source.probability] for source in self.inputs.sources],
            "--init": self.initial_model.file_hash if self.initial_model else None,
            "recipes": {
                degradation.recipe: hashlib.sha256(recipe.to_yaml().encode()).hexdigest()[:16]
                for degradation, recipe in zip(self.config.degradations, self.loader.recipes, strict=True)
            },
        }

    def _run_stage(self, checkpoint: dict[str, Any] | None, stop_event: Event) -> bool:
        """Return True if the stage is complete, and False if a signal stopped it."""
        self._seed_torch(self.progress.stage_index)
        stage = self.current_stage.build().to_device(self.distributed.device)
        self.stage_config = self._fit_to_hardware(stage)
        use_compile = self._should_compile() and hardware.can_compile(self.distributed.device)
        train_step = TrainStep(stage, self.stage_config, self.distributed, use_compile)
        if checkpoint:
            train_step.load_state_dict(checkpoint)
        validation_batches = []
        if self.distributed.is_main:
            validation_batches = self.loader.load_validation_batches(self.stage_config.batch)
        is_complete = self._run_steps(train_step, validation_batches, stop_event)
        self._save_checkpoint(train_step)
        if is_complete:
            if self.progress.stage_step % self.config.validate_every:
                self._validate(stage, validation_batches)
            stage.finalize()
        return is_complete

    def _run_steps(
        self, train_step: TrainStep, validation_batches: list[HostBatch], stop_event: Event
    ) -> bool:
        config = self.config
        stage_config = self.stage_config
        progress = self.progress
        end_fraction = self.current_stage.end_fraction
        stride = stage_config.batch * self.distributed.world_size
        first_index = progress.sample_count + stage_config.batch * self.distributed.rank
        stream = self.loader.iterate_batches(first_index, stage_config.batch, stride, self.worker_count)
        checkpoint_seconds = progress.elapsed_seconds
        logged_sample_count = progress.sample_count
        logged_time = monotonic()
        with closing(stream):
            while not progress.has_reached(config, end_fraction):
                stage_fraction = progress.get_stage_fraction(config, end_fraction)
                factor = progress.get_learning_rate_factor(stage_config, stage_fraction)
                batches = [next(stream).to(self.distributed.device) for _ in range(stage_config.accumulate)]
                self._seed_torch(progress.step, self.distributed.rank)
                losses = train_step.step(
                    batches, factor, progress.get_curriculum(stage_config, stage_fraction)
                )
                progress.step += 1
                progress.stage_step += 1
                progress.sample_count += stride * stage_config.accumulate
                if progress.step % LOG_INTERVAL_STEPS == 0:
                    self._check_divergence(train_step)
                    throughput = (progress.sample_count - logged_sample_count) / (monotonic() - logged_time)
                    self._log_losses(losses, factor * stage_config.rate, throughput)
                    logged_sample_count = progress.sample_count
                    logged_time = monotonic()
                if progress.stage_step % config.validate_every == 0:
                    progress.record_validation(self._validate(train_step.stage, validation_batches))
                if self._sync_ranks(stop_event):
                    return False
                if progress.elapsed_seconds - checkpoint_seconds >= 60 * config.checkpoint_minutes:
                    self._save_checkpoint(train_step)
                    checkpoint_seconds = progress.elapsed_seconds
        return True

    def _fit_to_hardware(self, stage: TrainingStage) -> StageConfig:
        """Return the stage's config with a batch size that fits in memory, and log it."""
        device = self.distributed.device
        probe_batch = self.loader.load_training_batch(range(hardware.PROBE_BATCH_SIZE))
        cost = hardware.measure_sample_cost(stage, probe_batch.to(device))
        stage_config = hardware.fit_batch_to_memory(self.current_stage.config, stage, cost, self.distributed)
        if self.distributed.is_main:
            message = hardware.describe_stage(self.current_stage.name, stage_config, self.distributed)
            remaining_steps = (self.current_stage.end_fraction - self.run_fraction) * (self.config.steps or 0)
            if remaining_steps > 0 and device.type == "cpu":
                message += f" {hardware.describe_duration(remaining_steps, stage_config, cost)}"
            logger.info(message)
        return stage_config

    def _seed_torch(self, *indices: int) -> None:
        """Derive torch's seed from the run's seed and `indices`, so that checkpoints need no RNG state."""
        seed_sequence = np.random.SeedSequence([self.config.seed, len(indices), *indices])
        torch.manual_seed(int(seed_sequence.generate_state(1)[0]))

    def _should_compile(self) -> bool:
        config = self.config
        if config.compile is not None:
            return config.compile
        remaining_fraction = self.current_stage.end_fraction - self.run_fraction
        is_long = (
            remaining_fraction * (config.steps or 0) >= MIN_COMPILE_STEPS
            or remaining_fraction * (config.minutes or 0) >= MIN_COMPILE_MINUTES
        )
        is_gpu = self.distributed.device.type == "cuda"
        return is_long and is_gpu and config.model.capabilities.supports_compile

    def _sync_ranks(self, stop_event: Event) -> bool:
        """Add rank 0's elapsed time on every rank, and return whether any rank received a stop signal."""
        now = monotonic()
        own_seconds = now - self.last_sync_time if self.distributed.is_main else 0
        self.last_sync_time = now
        seconds, should_stop = self.distributed.reduce_max(own_seconds, stop_event.is_set())
        self.progress.elapsed_seconds += seconds
        if self.monitor:
            self.monitor.update_progress(self.current_stage.name, self.run_fraction)
        return bool(should_stop)

    def _check_divergence(self, train_step: TrainStep) -> None:
        if train_step.consecutive_skip_count >= MAX_CONSECUTIVE_SKIPS:
            raise InputError(
                f"The loss was not finite in {MAX_CONSECUTIVE_SKIPS} consecutive steps, which were skipped. "
                f"Train again with `{self.current_stage.name}.rate` below {self.stage_config.rate:g}."
            )

    def _log_losses(self, losses: LossTerms, learning_rate: float, lines_per_second: float) -> None:
        if self.monitor:
            values = {name: float(loss) for name, loss in losses.items()}
            self.monitor.log_losses(
                self.current_stage.name, self.progress.step, values, learning_rate, lines_per_second
            )

    def _validate(self, stage: TrainingStage, batches: list[HostBatch]) -> float:
        """Validate on rank 0, and return the error on every rank."""
        error = None
        if self.monitor:
            # Shapes depend on the predictions, so cuDNN must not benchmark kernels for each.
            with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, benchmark=False):
                result = stage.eval().validate(batch.to(self.distributed.device) for batch in batches)
            stage.train()
            self.monitor.log_validation(self.current_stage.name, self.progress.step, result)
            error = result.error
        return self.distributed.broadcast(error)

    def _save_checkpoint(self, train_step: TrainStep) -> None:
        if self.distributed.is_main:
            state = {
                "fingerprints": self.fingerprints,
                "progress": msgspec.to_builtins(self.progress),
                **train_step.state_dict(),
            }
            self.checkpoints.save(state, self.config, self.progress.step)
            if self.current_stage is self.stages[-1]:
                self._save_model()

    def _save_model(self) -> None:
        if self.distributed.is_main:
            metadata = replace(self.metadata, steps=self.metadata.steps + self.progress.step)
            save_model(self.model, self.checkpoints.model_path, metadata)
