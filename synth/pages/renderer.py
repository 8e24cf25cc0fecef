"""The page renderer."""

from collections.abc import Iterable
from random import Random
from typing import Any

from msgspec.structs import asdict

from degradations.common.errors import InputError
from degradations.common.lockstep import run_in_lockstep
from synth.inputs import BaseRenderer, RenderInputs
from synth.layout.text_mask import STRUCTURE_THRESHOLD
from synth.legibility import degrade_legibly
from synth.pages.blocks import Typesetter
from synth.pages.compositor import composite_page
from synth.pages.document import Rectangle
from synth.pages.rasterization import rasterize_text, to_polygon
from synth.pages.templates import TEMPLATES
from synth.pages.text import PageTextSampler
from synth.pages.warp import PageWarp
from synth.settings import Settings
from synth.shards import Page

_MAX_ATTEMPTS = 8


class PageRenderer(BaseRenderer[PageTextSampler]):
    """Renders page `index` as a function of the settings, the seed and `index` alone. It is picklable.

    Args:
        settings: From `load_settings(layout="page")`, which is also the default.
        seed: The dataset's seed.

    Attributes:
        fingerprints: Content hashes of the settings, text, fonts and backgrounds.

    Raises:
        InputError: An input is unreadable, the fonts cannot draw the text, or a setting is only for lines.
    """

    def __init__(self, settings: Settings | None = None, seed: int = 0) -> None:
        settings = settings or Settings(layout="page")
        settings.check_layout("page")
        inputs = RenderInputs(settings)
        super().__init__(settings, seed, inputs, PageTextSampler(settings, inputs.create_character_filter))

    def sample(self, index: int) -> Page:
        """Render page `index`.

        Raises:
            InputError: The fonts repeatedly give glyphs that are blank or extend past the page.
        """
        rng = self._inputs.create_rng(self.seed, index)
        weights = asdict(self.settings.page.templates)
        (template,) = rng.choices(list(weights), list(weights.values()))
        for _ in range(_MAX_ATTEMPTS):
            if page := self._try_render(template, rng):
                return page
        raise InputError(
            f"Page {index} has glyphs that are blank or extend past its edge in {_MAX_ATTEMPTS} attempts. "
            "Give other --fonts, or raise --dpi."
        )

    def samples(self, indices: Iterable[int]) -> list[Page]:
        """Render the page of each of `indices`."""
        return [self.sample(index) for index in indices]

    def _try_render(self, template: str, rng: Random) -> Page | None:
        settings = self.settings.page
        typesetter = Typesetter(settings, self._text.start_page(rng), self._inputs.font_sets, rng)
        TEMPLATES[template](typesetter)
        document = typesetter.document
        warp = PageWarp(settings, document.width, document.height, rng)
        if not (rasterized := rasterize_text(document, warp)):
            return None
        coverage, lines = rasterized
        structure = coverage >= STRUCTURE_THRESHOLD
        photos = self._inputs.choose_photos(rng)
        image, color_meta = composite_page(coverage, document, warp, settings, photos, rng)
        if recipe := self._inputs.recipe:
            line_boxes = [line.box for line in lines]
            (image,) = run_in_lockstep([degrade_legibly(image, structure, line_boxes, recipe, rng)])
        (outline,) = warp.transform_rectangles([Rectangle(0, 0, document.width, document.height)])
        meta: dict[str, Any] = {
            "template": template,
            "dpi": settings.dpi,
            "direction": "right-to-left" if document.is_right_to_left else "left-to-right",
            "outline": to_polygon(outline),
            "warp": {name: round(strength, 4) for name, strength in warp.strengths.items()},
        }
        return Page(image, structure, lines, meta | color_meta)
