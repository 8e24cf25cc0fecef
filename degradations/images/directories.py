"""Finding input images, and choosing output paths that conflict with nothing."""

import itertools
import os
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

from degradations.common.errors import InputError
from degradations.common.filesystem import list_files
from degradations.common.outputs import create_source_lookup, normalize_path_key
from degradations.images.files import SUFFIXES, UNSUPPORTED_SUFFIXES

Paths = Iterable[str | os.PathLike[str]]


def find_images(paths: Paths, suffixes: Collection[str] = ()) -> list[Path]:
    """Return the files in `paths` and the images below its directories, without duplicates.

    Args:
        paths: Files and directories. The images of each directory are sorted.
        suffixes: Further suffixes to search for, such as `[".txt"]`.

    Raises:
        InputError: If a path does not exist, or no image is found.
    """
    return list(_find_relative_paths(paths, suffixes))


def plan_outputs(
    inputs: Paths,
    output_directory: str | os.PathLike[str],
    suffixes: Collection[str] = (),
    suffix: str | None = None,
) -> dict[Path, Path]:
    """Map each image of `find_images(inputs)` to `output_directory/<subdirectory>/<stem>.png`.

    If that path belongs to an input or another output, `a.jpg` gets `a.jpg.png`, then `a-2.png`.

    Args:
        inputs: Files and directories.
        output_directory: If it is below an input directory, earlier results in it are not inputs.
        suffixes: Further suffixes to search for, such as `[".pdf"]`. Their outputs keep the suffix.
        suffix: The suffix of every output, if given.

    Raises:
        InputError: If `output_directory` is a file, or as `find_images` does.
    """
    output_directory = Path(output_directory)
    if output_directory.exists() and not output_directory.is_dir():
        raise InputError(f"{output_directory} is a file. Expected a directory for the results.")
    relative_paths = _find_relative_paths(inputs, suffixes, output_directory.resolve())
    used_keys = set(map(normalize_path_key, relative_paths))
    outputs: dict[Path, Path] = {}

    def assign_first_unused(image: Path, candidates: Iterable[Path]) -> None:
        for candidate in candidates:
            if (key := normalize_path_key(candidate)) not in used_keys:
                used_keys.add(key)
                outputs[image] = candidate
                return

    preferred_paths = {}
    for image, relative_path in relative_paths.items():
        input_suffix = relative_path.suffix.lower()
        output_suffix = suffix or (input_suffix if input_suffix in suffixes else ".png")
        preferred_paths[image] = (output_directory / relative_path).with_suffix(output_suffix)
    # Inputs whose suffix is unchanged come first, so that `a.png` keeps its name beside `a.jpg`.
    images = sorted(relative_paths, key=lambda image: image.suffix.lower() != preferred_paths[image].suffix)
    for image in images:
        assign_first_unused(image, [preferred_paths[image]])
    counters: dict[str, Iterator[int]] = {}  # one per preferred path, so that numbering takes linear time
    for image in (image for image in images if image not in outputs):
        path = preferred_paths[image]
        counter = counters.setdefault(normalize_path_key(path), itertools.count(2))
        with_both_suffixes = [path.with_stem(image.name)] if image.suffix.lower() != path.suffix else []
        numbered = (path.with_stem(f"{path.stem}-{number}") for number in counter)
        assign_first_unused(image, itertools.chain(with_both_suffixes, numbered))
    return {image: outputs[image] for image in relative_paths}


def _find_relative_paths(
    paths: Paths, suffixes: Collection[str], output_directory: Path | None = None
) -> dict[Path, Path]:
    """Map each image to its path relative to the directory that was searched."""
    roots = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    searched_suffixes = SUFFIXES.union(UNSUPPORTED_SUFFIXES, suffixes)
    get_source_hashes = create_source_lookup()
    resolve_directory = cache(Path.resolve)

    def is_input(path: Path, root: Path) -> bool:
        if path.suffix.lower() not in searched_suffixes:
            return False
        subdirectories = path.parents[: len(path.parts) - len(root.parts) - 1]
        return not (output_directory in map(resolve_directory, subdirectories) and get_source_hashes(path))

    unique_images: dict[Path, tuple[Path, Path]] = {}
    for root in roots:
        if not root.exists():
            raise InputError(f"{root} does not exist. Expected an image or a directory of images.")
        is_directory = root.is_dir()
        images = sorted(path for path in list_files(root) if is_input(path, root)) if is_directory else [root]
        for image in images:
            relative_path = image.relative_to(root if is_directory else root.parent)
            unique_images.setdefault(resolve_directory(image.parent) / image.name, (image, relative_path))
    if roots and not unique_images:
        expected = " ".join(sorted(SUFFIXES.union(suffixes)))
        raise InputError(f"No images in {', '.join(map(str, roots))}. Expected the suffixes {expected}.")
    return dict(unique_images.values())
