"""The Python API of `synthgen`. To only read shards, import `synth.shards`, which loads faster."""

from corpora import CorpusError
from degradations.common.errors import InputError
from fonts import FontError
from synth.job import RenderResult, render
from synth.pages import PageRenderer
from synth.renderer import Renderer
from synth.settings import Settings, load_settings
from synth.shards import Page, PageSet, PairSet, Sample, ShardError, ShardSet, open_shards
from synth.tools.export import Pairing, export
from synth.tools.pack import pack
from synth.tools.preview import contact_sheet
from synth.tools.summary import summarise
from synth.tools.verify import verify

__all__ = [
    "CorpusError",
    "FontError",
    "InputError",
    "Page",
    "PageRenderer",
    "PageSet",
    "PairSet",
    "Pairing",
    "RenderResult",
    "Renderer",
    "Sample",
    "Settings",
    "ShardError",
    "ShardSet",
    "contact_sheet",
    "export",
    "load_settings",
    "open_shards",
    "pack",
    "render",
    "summarise",
    "verify",
]
