"""Options that several commands share."""

from pathlib import Path

import click

from train.common.defaults import MIN_CONFIDENCE

BUNDLED_NAME = "bundled"


def resolve_model_path(path: Path | None) -> Path | None:
    """Return the value of `--model` as `Restorer` expects it: None for `bundled`, otherwise `path`."""
    return None if path == Path(BUNDLED_NAME) else path


device_option = click.option(
    "--device", help="cpu, cuda or cuda:N.  [default: a GPU for torch models, if available]"
)
confidence_option = click.option(
    "--min-confidence",
    default=MIN_CONFIDENCE,
    show_default=True,
    help="Characters below this confidence keep the bicubically upscaled input. 0 disables gating.",
)
