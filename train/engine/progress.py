"""The counters of a run, and the learning rate schedules that follow from them."""

import math

import msgspec

from train.config import StageConfig, TrainConfig

# Fractions of a stage.
LINEAR_DECAY_FRACTION = 0.7  # `linear` decays to zero over this final part
HALVING_FRACTION = 0.8  # `halve` halves the learning rate at this point
CURRICULUM_FRACTION = 1 / 6  # teacher forcing is phased out over this initial part
PLATEAU_VALIDATION_COUNT = 3  # `plateau` halves after this many validations without improvement


class Progress(msgspec.Struct):
    """The non-tensor state of a run. Field names are checkpoint keys: see `migrate_checkpoint`."""

    stage_index: int = 0
    step: int = 0
    stage_step: int = 0
    stage_start_fraction: float = 0
    sample_count: int = 0  # over all ranks; also the index of the next sample
    elapsed_seconds: float = 0
    best_error: float = math.inf
    plateau_length: int = 0  # validations since `best_error` improved or the learning rate was halved
    halving_count: int = 0

    def get_run_fraction(self, config: TrainConfig) -> float:
        """Return the completed fraction of `config.steps` or `config.minutes`. It may exceed 1."""
        if config.steps:
            return self.step / config.steps
        return self.elapsed_seconds / 60 / (config.minutes or 1)

    def has_reached(self, config: TrainConfig, end_fraction: float) -> bool:
        """Return whether the stage that ends at `end_fraction` is over. Every stage takes at least a step."""
        rounding_tolerance = 1e-12
        return self.stage_step > 0 and self.get_run_fraction(config) >= end_fraction - rounding_tolerance

    def get_stage_fraction(self, config: TrainConfig, end_fraction: float) -> float:
        """Return the completed fraction, in [0, 1], of the stage that ends at `end_fraction` of the run."""
        completed = max(self.get_run_fraction(config) - self.stage_start_fraction, 0)
        return min(completed / max(end_fraction - self.stage_start_fraction, 1e-9), 1)

    def start_next_stage(self, config: TrainConfig) -> "Progress":
        """Return the progress at the start of the next stage: the same totals and a reset schedule."""
        return Progress(
            stage_index=self.stage_index + 1,
            step=self.step,
            stage_start_fraction=self.get_run_fraction(config),
            sample_count=self.sample_count,
            elapsed_seconds=self.elapsed_seconds,
        )

    def get_learning_rate_factor(self, config: StageConfig, stage_fraction: float) -> float:
        """Return the multiplier of `config.rate`, in [0, 1], from the warmup and the schedule."""
        decay = {
            "linear": (1 - stage_fraction) / LINEAR_DECAY_FRACTION,
            "plateau": 0.5**self.halving_count,
            "halve": 1 if stage_fraction < HALVING_FRACTION else 0.5,
            "constant": 1,
        }[config.schedule]
        return min((self.stage_step + 1) / config.warmup, decay, 1)

    def get_curriculum(self, config: StageConfig, stage_fraction: float) -> float:
        """Return a value from 0 (ground-truth labels and boxes) to 1 (the model's own predictions)."""
        return min(self.stage_step / config.warmup, stage_fraction / CURRICULUM_FRACTION, 1)

    def record_validation(self, error: float) -> None:
        """Update the `plateau` schedule with a validation `error`."""
        self.plateau_length = 0 if error < self.best_error else self.plateau_length + 1
        self.best_error = min(error, self.best_error)
        if self.plateau_length == PLATEAU_VALIDATION_COUNT:
            self.halving_count += 1
            self.plateau_length = 0
