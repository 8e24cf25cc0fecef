"""From a reading to the glyphs that guide `guided`. NumPy only, so that restoring needs no torch."""
