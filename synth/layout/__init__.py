"""Converts a label and its faces to a coverage mask, a structure mask and boxes. Color comes later."""

from synth.layout.shaping import ShapedLine, shape_line, supports_vertical
from synth.layout.text_mask import TextMask, rasterize_line

__all__ = ["ShapedLine", "TextMask", "rasterize_line", "shape_line", "supports_vertical"]
