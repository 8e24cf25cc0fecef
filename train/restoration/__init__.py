"""Restoring lines and pages with a trained model."""

from train.restoration.page_results import LineCorrection, PageLine, RestoredPage, Word
from train.restoration.pages import restore_page
from train.restoration.restorer import Restorer
from train.restoration.results import Character, RestoredLine

__all__ = [
    "Character",
    "LineCorrection",
    "PageLine",
    "RestoredLine",
    "RestoredPage",
    "Restorer",
    "Word",
    "restore_page",
]
