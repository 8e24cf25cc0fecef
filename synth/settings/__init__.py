"""The render settings, and their loading from presets and YAML. Field names are YAML keys."""

from synth.settings.load import PRESETS, Layout, Settings, load_settings
from synth.settings.page import PageSettings
from synth.settings.style import Effect, Style, Surfaces

__all__ = ["PRESETS", "Effect", "Layout", "PageSettings", "Settings", "Style", "Surfaces", "load_settings"]
