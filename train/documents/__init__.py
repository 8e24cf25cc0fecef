"""Restoring whole files: PDFs, TIFFs and photographs, page by page with `restore_page`."""

from train.documents.counts import Counts
from train.documents.document import RestoredDocument
from train.documents.pipeline import restore_document

__all__ = ["Counts", "RestoredDocument", "restore_document"]
