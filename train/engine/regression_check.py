"""Reporting whether fine-tuning made a model worse than its initial model."""

import json
import logging
from pathlib import Path

from degradations.common.outputs import write_atomically
from train.regression import find_regressions, format_comparison, score_model

logger = logging.getLogger(__name__)

REPORT_NAME = "regression.json"


class RegressionCheck:
    """Scores the model file `initial_path` on `device` at construction, before training starts."""

    def __init__(self, initial_path: Path, device: str) -> None:
        self.device = device
        self.initial_scores = score_model(initial_path, device)

    def compare(self, model_path: Path) -> None:
        """Score `model_path`, write both scores beside it, and log them. Warn if the model regressed."""
        scores = score_model(model_path, self.device)
        regressions = find_regressions(self.initial_scores, scores)
        report = {
            "before": self.initial_scores,
            "after": scores,
            "regressions": [regression._asdict() for regression in regressions],
        }
        with write_atomically(model_path.with_name(REPORT_NAME)) as file:
            file.write(json.dumps(report, indent=2).encode())
        logger.info(f"Regression set, before -> after: {format_comparison(self.initial_scores, scores)}")
        if regressions:
            details = "".join(f"\n  {regression}" for regression in regressions)
            logger.warning(
                f"{model_path} is worse than the model of --init on the built-in regression set:{details}\n"
                "To keep both abilities, add lines from `synthgen render` to --lmdb, or lower the stages' "
                "`rate`. Otherwise, use this model only for text like its training data."
            )
