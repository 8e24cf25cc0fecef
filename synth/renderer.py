"""The line renderer."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from random import Random
from typing import Any, NamedTuple

from msgspec.structs import asdict

from corpora import TextSampler, Typography
from corpora.clusters import is_mark, is_plain, split_clusters
from corpora.languages import detect_languages
from corpora.sampler import Label
from degradations import Recipe
from degradations.common.errors import InputError
from degradations.common.lockstep import Stages, run_in_lockstep
from fonts import Face
from synth.compositing import TextEffects, composite_line
from synth.font_sets import REGULAR_WEIGHT, choose_faces
from synth.inputs import BaseRenderer, RenderInputs
from synth.layout import ShapedLine, TextMask, rasterize_line, shape_line, supports_vertical
from synth.legibility import degrade_legibly
from synth.settings import Settings, Style
from synth.shards import Sample

_MAX_ATTEMPTS_PER_LABEL = 8
_MAX_LABELS_PER_SAMPLE = 8
_MAX_TEXT_LENGTH = 400


class _RasterizedLine(NamedTuple):
    """A line between rasterization and compositing."""

    label: str
    style: Style
    effects: TextEffects
    mask: TextMask
    meta: dict[str, Any]


class Renderer(BaseRenderer[TextSampler]):
    """Renders line `index` as a function of the settings, the seed and `index` alone. It is picklable.

    Args:
        settings: From `load_settings`, with the layout `line`; by default the `mixed` preset.
        seed: The dataset's seed.

    Attributes:
        fingerprints: Content hashes of the settings, text, fonts and backgrounds.

    Raises:
        InputError: An input is unreadable, or the fonts cannot draw the text.
    """

    def __init__(self, settings: Settings | None = None, seed: int = 0) -> None:
        settings = settings or Settings()
        settings.check_layout("line")
        inputs = RenderInputs(settings)
        text = TextSampler(settings.text, inputs.create_character_filter, settings.get_split("text"))
        super().__init__(settings, seed, inputs, text)
        if settings.vertical and not any(supports_vertical(2 * character) for character in self.characters):
            raise InputError("--vertical applies to Chinese and Japanese, and the text has neither. Omit it.")
        self._styles: dict[str, Style] = asdict(settings.looks)
        self._style_names = list(self._styles)
        self._cumulative_weights = list(accumulate(style.weight for style in self._styles.values()))
        if not settings.is_lossy and not is_plain("".join(self.characters)):
            self._notes.append(
                "Some of the text has marks, joins or runs right to left, so a super-resolution model cannot "
                "train on this set. For that, add --plain."
            )

    def sample(self, index: int, text: str | None = None) -> Sample:
        """Render line `index`. A `text` of 1 to 400 characters replaces its label.

        Raises:
            InputError: The fonts cannot draw `text`, or their strokes are too thin for the height.
        """
        return self.samples([index], text)[0]

    def samples(self, indices: Iterable[int], text: str | None = None) -> list[Sample]:
        """As `sample` for each of `indices`, but stage by stage, which uses the CPU's caches better."""
        fixed_label = None if text is None else self._validate_text(text)
        rngs = [self._inputs.create_rng(self.seed, index) for index in indices]
        lines = run_in_lockstep(self._rasterize_line(fixed_label, rng) for rng in rngs)
        samples = list(map(self._composite_sample, lines, rngs))
        if not (recipe := self._inputs.recipe):
            return samples
        return run_in_lockstep(
            _degrade_sample(sample, recipe, rng) for sample, rng in zip(samples, rngs, strict=True)
        )

    def _rasterize_line(self, fixed_label: Label | None, rng: Random) -> Stages[_RasterizedLine]:
        (style_name,) = rng.choices(self._style_names, cum_weights=self._cumulative_weights)
        vertical_probability = self.settings.vertical
        for _ in range(_MAX_LABELS_PER_SAMPLE):
            label = fixed_label or self._text.sample(rng)
            yield
            is_vertical = (
                vertical_probability > 0
                and rng.random() < vertical_probability
                and supports_vertical(label.text)
            )
            for _ in range(_MAX_ATTEMPTS_PER_LABEL):
                if line := (yield from self._try_rasterize(label, style_name, is_vertical, rng)):
                    return line
        raise InputError(
            f"The strokes of {label.text!r} are too thin to binarize at height {self.settings.height}. Give "
            f"heavier fonts, or raise --height, or `height` or `thickening` in `looks.{style_name}`."
        )

    def _try_rasterize(
        self, label: Label, style_name: str, is_vertical: bool, rng: Random
    ) -> Stages[_RasterizedLine | None]:
        style = self._styles[style_name]
        language = label.typography.language
        font_set = self._inputs.font_sets[label.typography]
        graphemes = split_clusters(label.text)
        if len(graphemes) < len(label.text) and not all(
            g.isspace() or font_set.can_draw(g) for g in graphemes
        ):
            return None  # no single face covers some grapheme
        candidate_count = 2 if rng.random() < style.regular else 1
        faces = choose_faces(font_set, graphemes, REGULAR_WEIGHT, candidate_count, rng)
        effects = TextEffects.sample(style, self.settings.height, rng)
        yield
        line = shape_line(graphemes, faces, language, is_vertical)
        yield
        mask = line and rasterize_line(line, style, self.settings.height, effects.padding, rng)
        if not line or not mask:
            return None
        meta: dict[str, Any] = {"look": style_name, "font": faces[0].name, "size": round(mask.font_size, 1)}
        meta |= _build_optional_meta(line, graphemes, faces, language)
        return _RasterizedLine(label.text, style, effects, mask, meta)

    def _composite_sample(self, line: _RasterizedLine, rng: Random) -> Sample:
        photos = self._inputs.choose_photos(rng)
        image, color_meta = composite_line(line.mask, line.style, line.effects, photos, rng)
        return Sample(
            image=image,
            label=line.label,
            structure=line.mask.structure,
            boxes=line.mask.boxes,
            meta=line.meta | color_meta,
            instance_mask=line.mask.instance_mask,
        )

    def _validate_text(self, text: str) -> Label:
        if not text.strip() or len(text) > _MAX_TEXT_LENGTH:
            raise InputError(
                f"`text` must have 1 to {_MAX_TEXT_LENGTH} characters, not only spaces; got {len(text)}."
            )
        language = self.settings.text.language or next(iter(detect_languages(text)), None)
        typography = Typography(language=language)
        character_filter = self._inputs.create_character_filter(typography)
        for character in text:
            if reason := character_filter.get_rejection_reason(character):
                raise InputError(f"Cannot draw {character!r}: it is among the characters {reason}.")
        for cluster in split_clusters(text):
            is_unsupported = len(cluster) > 1 and (
                cluster[0].isspace() or not character_filter.can_draw(cluster)
            )
            if is_unsupported or is_mark(cluster[0]):
                raise InputError(f"Cannot draw {cluster!r}: a mark needs a letter, and a face that has both.")
        return Label(text, typography)


def _degrade_sample(sample: Sample, recipe: Recipe, rng: Random) -> Stages[Sample]:
    height, width = sample.structure.shape
    image = yield from degrade_legibly(sample.image, sample.structure, [(0, 0, width, height)], recipe, rng)
    return replace(sample, image=image)


def _build_optional_meta(
    line: ShapedLine, graphemes: list[str], faces: list[Face], language: str | None
) -> dict[str, Any]:
    """Return the entries of `Sample.meta` that are omitted when they have their default values."""
    meta: dict[str, Any] = {}
    if len(set(faces)) > 1:
        meta["fonts"] = [face.name for face, grapheme in zip(faces, graphemes, strict=True) for _ in grapheme]
    if language:
        meta["language"] = language
    if line.direction != "left-to-right":
        meta["direction"] = line.direction
    if any(len(text) > 1 for text in line.texts):
        meta["clusters"] = line.texts
    return meta
