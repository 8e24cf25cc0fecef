"""Scoring restored text images, always beside the unprocessed input."""

from train.evaluation.api import evaluate_methods, export_cases
from train.evaluation.report import EvaluationReport

__all__ = ["EvaluationReport", "evaluate_methods", "export_cases"]
