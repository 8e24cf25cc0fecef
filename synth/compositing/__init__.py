"""Converts a text mask to an RGB image. No effect here moves ink, so boxes and structure stay exact."""

from synth.compositing.compositor import TextEffects, composite_line
from synth.compositing.photos import PhotoPool

__all__ = ["PhotoPool", "TextEffects", "composite_line"]
