"""Previewing, verifying and converting datasets."""
