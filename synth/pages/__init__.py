"""Pages: text is sampled, broken into lines, typeset by a template, warped, rasterized and composited."""

from synth.pages.renderer import PageRenderer

__all__ = ["PageRenderer"]
