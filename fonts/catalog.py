"""Resolving font paths to usable faces."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import uharfbuzz as hb

from degradations.common.console import create_progress_bar
from degradations.common.filesystem import list_files
from fonts.coverage import load_coverage
from fonts.errors import FontError
from fonts.face import Face
from fonts.files import BUNDLED_FONTS, open_faces
from fonts.regions import JAPANESE, SIMPLIFIED, get_regions, infer_region, parse_region, strip_region

_SUPPORTED_SUFFIXES = {".ttf", ".otf", ".ttc", ".otc", ".woff", ".woff2"}
_UNSUPPORTED_SUFFIXES = {".otb", ".bdf", ".pcf", ".fon", ".pfb"}  # listed so that they are reported
_HAN_CODE_POINTS = range(0x4E00, 0xA000)
# OpenType name IDs: the typographic name, then the legacy one.
_FAMILY_NAME_IDS = (16, 1)
_STYLE_NAME_IDS = (17, 2)
_MAX_LISTED_FACES = 30


@dataclass
class Catalog:
    """The result of `find_faces`."""

    faces: list[Face] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason why a file is unusable, by path."""
    skipped_variants: list[str] = field(default_factory=list)
    """Names of the regional variants that were skipped in favor of the language's region."""


class _Candidate(NamedTuple):
    """A face whose coverage has not been checked yet."""

    name: str
    path: Path
    face_index: int
    instance: int | None
    has_han: bool
    region: str | None


def find_faces(sources: Sequence[str | PathLike[str]] = (), language: str | None = None) -> Catalog:
    """Find the usable faces in `sources`, without duplicates.

    Args:
        sources: Font files or directories, each optionally followed by `#NAME` or `#INDEX` to select
            faces. If empty, the bundled fonts.
        language: BCP 47 tag that selects among regional variants. The default is Simplified Chinese.

    Raises:
        FontError: If a source does not exist, a selector matches no face, or `language` is invalid.
    """
    catalog = Catalog()
    regions = (*get_regions(language), SIMPLIFIED)
    candidates = [
        candidate
        for source in sources or [BUNDLED_FONTS]
        for candidate in _select_candidates(str(source), regions, catalog)
    ]
    faces_by_content: dict[tuple[str, int, int | None], Face] = {}
    for candidate in create_progress_bar(
        candidates, desc="Checking fonts", disable=None, delay=2, leave=False
    ):
        try:
            coverage = load_coverage(candidate.path, candidate.face_index)
        except FontError as error:
            catalog.skipped[str(candidate.path)] = str(error)
            continue
        face = Face(
            name=candidate.name,
            path=candidate.path.absolute(),
            index=candidate.face_index,
            instance=candidate.instance,
            coverage=coverage,
            region=candidate.region or infer_region(coverage),
        )
        faces_by_content.setdefault((coverage.file_hash, face.index, face.instance), face)
    catalog.faces = list(faces_by_content.values())
    return catalog


def _select_candidates(source: str, regions: tuple[str, ...], catalog: Catalog) -> list[_Candidate]:
    location = source
    selector = ""
    if "#" in source and not Path(source).exists():
        location, selector = source.rsplit("#", 1)
    candidates = []
    for path in _list_font_files(Path(location)):
        try:
            candidates += _read_candidates(path)
        except (FontError, OSError) as error:
            catalog.skipped[str(path)] = str(error)
    if not selector:
        return _drop_regional_variants(candidates, regions, catalog)
    words = set(selector.casefold().split())
    selected = [
        candidate
        for candidate in candidates
        if selector == str(candidate.face_index) or words <= set(candidate.name.casefold().split())
    ]
    if not selected:
        names = ", ".join(candidate.name for candidate in candidates[:_MAX_LISTED_FACES])
        raise FontError(f"{location} has no face `{selector}`. Its faces: {names or 'none'}.")
    return selected


def _list_font_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise FontError(f"{path} does not exist. Give a font file or a directory of fonts.")
    suffixes = _SUPPORTED_SUFFIXES | _UNSUPPORTED_SUFFIXES
    return [file for file in list_files(path) if file.suffix.lower() in suffixes and file.is_file()]


def _read_candidates(path: Path) -> list[_Candidate]:
    candidates = []
    for face_index, face in enumerate(open_faces(path)):
        family = _get_name(face, *_FAMILY_NAME_IDS) or path.stem.encode(errors="replace").decode()
        has_han = any(code in _HAN_CODE_POINTS for code in face.unicodes)
        styles: dict[int | None, str] = {
            index: _get_name(face, instance.subfamily_name_id)
            for index, instance in enumerate(face.named_instances)
        }
        for instance, style in (styles or {None: _get_name(face, *_STYLE_NAME_IDS)}).items():
            name = f"{family} {style}".strip()
            region = parse_region(name) if has_han else None  # in a Latin face, SC means small caps
            candidates.append(_Candidate(name, path, face_index, instance, has_han, region))
    return candidates


def _get_name(face: hb.Face, *name_ids: int) -> str:
    """Return the first of the names that exists, in English so that the locale has no effect."""
    return next(filter(None, (face.get_name(name_id, "en") for name_id in name_ids)), "")


def _drop_regional_variants(
    candidates: list[_Candidate], regions: tuple[str, ...], catalog: Catalog
) -> list[_Candidate]:
    """Of faces whose names differ only in the region, keep the first available one of `regions`."""
    regions_by_name = defaultdict(set)
    for candidate in candidates:
        regions_by_name[strip_region(candidate.name)].add(candidate.region)
    kept_candidates = []
    for candidate in candidates:
        available_regions = regions_by_name[strip_region(candidate.name)]
        if candidate.has_han and SIMPLIFIED in available_regions:
            # The Japanese variant of Source Han has no region in its name.
            available_regions = {region or JAPANESE for region in available_regions}
            candidate = candidate._replace(region=candidate.region or JAPANESE)
        best_region = next((region for region in regions if region in available_regions), None)
        if candidate.region and best_region and candidate.region != best_region:
            catalog.skipped_variants.append(candidate.name)
        else:
            kept_candidates.append(candidate)
    return kept_candidates
