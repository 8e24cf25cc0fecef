"""Selects the faces for each text source, by its own fonts, its language and the split."""

import hashlib
import re
from collections import defaultdict
from random import Random

from corpora import Split, Typography
from fonts import Face, FontError, FontSet, find_faces, get_rasterizer
from fonts.regions import get_regions, strip_region
from synth.settings import Settings

REGULAR_WEIGHT = 400
BOLD_WEIGHT = 700

_STYLE_SUFFIX = re.compile(
    r"\b((extra|ultra|semi|demi) ?)?(thin|light|regular|book|medium|bold|black|heavy|italic|oblique|condensed"
    r"|narrow|mono|ui)+\b"
)
_SCRIPT_PROBES = "中한عאकকதกA"  # a face's primary script is that of the first of these that it covers


class FontSetCache:
    """Maps a `Typography` to its `FontSet`, which is created on first access."""

    def __init__(self, settings: Settings) -> None:
        self._default_paths = settings.fonts
        self._font_sets: dict[Typography, FontSet] = {}
        self._notes: dict[str, None] = {}  # an ordered set
        self._families: set[str] | None = None
        self._split = settings.get_split("fonts")
        if self._split:
            path_groups = {corpus.fonts or settings.fonts for corpus in settings.text.corpora}
            if settings.text.bundled_share or not path_groups:
                path_groups.add(settings.fonts)
            faces = [face for paths in sorted(path_groups) for face in find_faces(paths).faces]
            self._families = _select_families(self._split, faces)

    def __getitem__(self, typography: Typography) -> FontSet:
        if typography not in self._font_sets:
            paths = typography.fonts or self._default_paths
            self._font_sets[typography] = self._create_font_set(paths, typography.language)
        return self._font_sets[typography]

    @property
    def fingerprint(self) -> str:
        """A content hash of the font sets created so far."""
        parts = [(typography.language, fonts.fingerprint) for typography, fonts in self._font_sets.items()]
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def collect_notes(self, characters: set[str]) -> list[str]:
        """Return warnings about skipped fonts, and about invalid glyphs for any of `characters`."""
        glyph_notes = {}
        for face in (face for fonts in self._font_sets.values() for face in fonts.faces):
            if invalid := "".join(c for c in face.coverage.invalid_characters if c in characters):
                glyph_notes[face.path, face.index] = (
                    f"{face.name} ({face.path.name}) has an empty, broken or borrowed glyph for "
                    f"{len(invalid):,} characters, and does not draw them: {invalid[:30]}"
                )
        return [*self._notes, *glyph_notes.values()]

    def _create_font_set(self, paths: tuple[str, ...], language: str | None) -> FontSet:
        catalog = find_faces(paths, language)
        skipped = [f"Skipped the font {file}: {reason}." for file, reason in catalog.skipped.items()]
        self._notes |= dict.fromkeys(skipped)
        if not catalog.faces:
            raise FontError(
                f"No usable font in {', '.join(paths)}. {' '.join(skipped[:10])} "
                "Give TrueType, OpenType or WOFF files with outlines."
            )
        faces = [
            face for face in catalog.faces if self._families is None or _get_family(face) in self._families
        ]
        if self._split and not faces:
            raise FontError(
                f"No font is left for --split {self._split.name}: held_out.fonts needs at least 3 families "
                "per script. Add --fonts, or set `held_out: {fonts: 0}`."
            )
        preferred_regions = get_regions(language)
        available_regions = {face.region for face in faces} - {None}
        region = next((region for region in preferred_regions if region in available_regions), None)
        if preferred_regions and available_regions and not region:
            note = (
                f"No face is made for `{language}`, so Chinese characters take another region's forms. "
                "Give --fonts for that language."
            )
            self._notes[note] = None
        fallback_faces = {face for face in faces if region and face.region not in (None, region)}
        return FontSet(faces, fallback_faces)


def choose_faces(
    font_set: FontSet, graphemes: list[str], target_weight: int, candidate_count: int, rng: Random
) -> list[Face]:
    """Return the nearest to `target_weight` of `candidate_count` assignments of faces to `graphemes`."""
    candidates = [font_set.choose(graphemes, rng) for _ in range(candidate_count)]
    return min(candidates, key=lambda faces: abs(get_rasterizer(faces[0]).weight - target_weight))


def _get_family(face: Face) -> str:
    """Return the face's name without weight, style and region, so that a family stays in one split."""
    name = strip_region(face.name).casefold().replace("-", " ")
    return " ".join(_STYLE_SUFFIX.sub("", name).split())


def _select_families(split: Split, faces: list[Face]) -> set[str]:
    """Partition the families of each script separately, so that every split covers every script."""
    family_scripts: dict[str, int] = {}
    for face in faces:
        family = _get_family(face)
        script = next((index for index, probe in enumerate(_SCRIPT_PROBES) if probe in face.coverage), -1)
        family_scripts[family] = min(script, family_scripts.get(family, script))
    script_families = defaultdict(list)
    for family, script in family_scripts.items():
        script_families[script].append(family)
    return {family for families in script_families.values() for family in split.select_keys(families)}
