"""Font discovery, verified character coverage, shaping and rasterization."""

from fonts.catalog import Catalog, find_faces
from fonts.errors import FontError
from fonts.face import Face
from fonts.files import BUNDLED_FONTS
from fonts.font_set import FontSet
from fonts.rasterizer import Cluster, Raster, Rasterizer, get_rasterizer

__all__ = [
    "BUNDLED_FONTS",
    "Catalog",
    "Cluster",
    "Face",
    "FontError",
    "FontSet",
    "Raster",
    "Rasterizer",
    "find_faces",
    "get_rasterizer",
]
