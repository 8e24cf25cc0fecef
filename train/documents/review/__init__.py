"""Reviewing a restored document in a browser, and reading the corrections made there."""

from train.documents.review.corrections import PageCorrections, read_corrections
from train.documents.review.report import REPORT_SUFFIX, encode_review_page, open_review_report

__all__ = ["REPORT_SUFFIX", "PageCorrections", "encode_review_page", "open_review_report", "read_corrections"]
