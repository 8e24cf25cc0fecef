"""Page layout: text detection, line geometry and reading order. It depends on no restoration model."""

from train.layout.detection import find_page_regions, find_regions
from train.layout.regions import Region

__all__ = ["Region", "find_page_regions", "find_regions"]
