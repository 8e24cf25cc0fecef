"""Defaults that the commands show in their help, before torch is imported."""

MIN_CONFIDENCE = 0.5
