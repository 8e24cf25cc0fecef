"""Parsers for corpus and label file formats."""
