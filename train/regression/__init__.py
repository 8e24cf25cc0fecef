"""The regression check of fine-tuning: a small bundled test set, scored before and after the run."""

from train.regression.comparison import Regression, find_regressions, format_comparison
from train.regression.scoring import Scores, score_model

__all__ = ["Regression", "Scores", "find_regressions", "format_comparison", "score_model"]
