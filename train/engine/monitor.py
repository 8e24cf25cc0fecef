"""The outputs that track a run: a progress bar, TensorBoard logs, validation metrics and image grids."""

import json
import logging
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from degradations.common.console import create_progress_bar
from degradations.images import write_png
from train.stages.stage import ValidationResult

logger = logging.getLogger(__name__)

BAR_FORMAT = "{desc}{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


class Monitor:
    """Reports the progress of a run. Only rank 0 has one.

    Args:
        directory: The run directory.
        step: The step at which the run starts or resumes. Later TensorBoard events are purged.
        run_fraction: The initial position of the progress bar.
    """

    def __init__(self, directory: Path, step: int, run_fraction: float) -> None:
        self.directory = directory
        self.writer = SummaryWriter(str(directory / "curves"), purge_step=step + 1)
        # Updates are fractions of 1, so any positive `miniters` would suppress every refresh.
        self.bar = create_progress_bar(
            total=1, initial=min(run_fraction, 1), miniters=0, bar_format=BAR_FORMAT
        )

    def update_progress(self, stage_name: str, run_fraction: float) -> None:
        """Move the progress bar to `run_fraction` and label it with `stage_name`."""
        self.bar.set_description(stage_name, refresh=False)
        self.bar.update(min(run_fraction, 1) - self.bar.n)

    def log_losses(
        self,
        stage_name: str,
        step: int,
        losses: dict[str, float],
        learning_rate: float,
        lines_per_second: float,
    ) -> None:
        """Write a step's loss terms, learning rate and throughput to TensorBoard and the progress bar."""
        scalars = losses | {"rate": learning_rate, "lines_per_second": lines_per_second}
        for name, value in scalars.items():
            self.writer.add_scalar(f"{stage_name}/{name}", value, step)
        self.bar.set_postfix_str(
            f"step {step}, loss {sum(losses.values()):.3f}, {lines_per_second:.0f} lines/s", refresh=False
        )

    def log_validation(self, stage_name: str, step: int, result: ValidationResult) -> None:
        """Write the metrics of `result` to TensorBoard, validation.jsonl and the log, and save its grid."""
        for name, value in result.metrics.items():
            self.writer.add_scalar(f"{stage_name}-validation/{name}", value, step)
        self.writer.flush()
        write_png(self.directory / "sheets" / f"{step:09d}-{stage_name}.png", result.image_grid)
        with (self.directory / "validation.jsonl").open("a") as file:
            print(json.dumps({"stage": stage_name, "step": step, **result.metrics}), file=file)
        summary = "  ".join(f"{name} {value:.3f}" for name, value in result.metrics.items())
        logger.info(f"{stage_name}, step {step}: {summary}")

    def close(self) -> None:
        """Close the progress bar and flush the TensorBoard logs."""
        self.bar.close()
        self.writer.close()
