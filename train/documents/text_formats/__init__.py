"""Recognized text with word boxes and confidences: hOCR, ALTO and TSV, laid out as Tesseract's."""

from train.documents.text_formats.structure import TextPage, build_text_page
from train.documents.text_formats.writers import TEXT_FORMAT_SUFFIXES, write_text_format

__all__ = ["TEXT_FORMAT_SUFFIXES", "TextPage", "build_text_page", "write_text_format"]
