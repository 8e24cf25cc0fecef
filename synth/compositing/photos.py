"""The user's background images."""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path
from random import Random

import cv2
import numpy as np

from corpora import Split
from degradations.common.console import create_progress_bar
from degradations.common.errors import InputError
from degradations.images import find_images, read_image
from synth.compositing.pixels import Size

_MAX_CACHED_PIXELS = 80_000_000
_MIN_SIDE, _MAX_SIDE = 96, 1024
_HASHED_BYTES = 1 << 16  # different compressed images differ within their first bytes


class PhotoPool:
    """Decodes each image on first use and caches it, downscaled so that all fit in bounded memory.

    Args:
        paths: Image files or directories.
        split: The partition of the images to use, or None for all.

    Attributes:
        notes: A message for each unreadable file encountered so far.
        fingerprint: A content hash of the images in use.

    Raises:
        InputError: No image is readable, or `split` gets none.
    """

    def __init__(self, paths: Sequence[str], split: Split | None = None) -> None:
        files = find_images([Path(path) for path in paths])
        stride = len(files) * _MIN_SIDE**2 // _MAX_CACHED_PIXELS + 1
        progress = create_progress_bar(files[::stride], desc="Reading backgrounds", delay=2, leave=False)
        digests = {file.absolute(): _hash_prefix(file) for file in progress}
        if split and digests:
            selected = split.select_keys(digests.values())  # by content, so that copies share a split
            if not selected:
                raise InputError(
                    f"--split {split.name} needs at least 3 different --backgrounds, got "
                    f"{len(set(digests.values()))}. Add images, or set `held_out: {{backgrounds: 0}}`."
                )
            digests = {file: digest for file, digest in digests.items() if digest in selected}
        self._files = list(digests)
        self._max_side = min(_MAX_SIDE, math.isqrt(_MAX_CACHED_PIXELS // max(len(self._files), 1)))
        self._cache: dict[int, np.ndarray | None] = {}
        self.notes: list[str] = []
        if all(self._load_photo(index) is None for index in range(len(self._files))):
            raise InputError(
                f"No readable image in --backgrounds {' '.join(paths)}. {' '.join(self.notes[:3])}"
            )
        self.fingerprint = hashlib.sha256("".join(digests.values()).encode()).hexdigest()

    def sample_crop(self, size: Size, rng: Random) -> np.ndarray:
        """Return a random RGB crop of `size`, as a new array. A smaller image is stretched."""
        file_count = len(self._files)
        first_index = rng.randrange(file_count)
        candidates = (self._load_photo((first_index + offset) % file_count) for offset in range(file_count))
        photo = next(photo for photo in candidates if photo is not None)
        width, height = min(size[0], photo.shape[1]), min(size[1], photo.shape[0])
        x, y = rng.randint(0, photo.shape[1] - width), rng.randint(0, photo.shape[0] - height)
        return cv2.resize(photo[y : y + height, x : x + width], size)

    def _load_photo(self, index: int) -> np.ndarray | None:
        if index not in self._cache:
            try:
                self._cache[index] = self._downscale_photo(read_image(self._files[index]))
            except InputError as error:
                self._cache[index] = None
                self.notes.append(f"Skipped: {error}")
        return self._cache[index]

    def _downscale_photo(self, photo: np.ndarray) -> np.ndarray:
        height, width = photo.shape[:2]
        scale = min(1, self._max_side / math.sqrt(width * height))
        size = math.ceil(width * scale), math.ceil(height * scale)
        return cv2.resize(photo, size, interpolation=cv2.INTER_AREA)


def _hash_prefix(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.sha256(b"%d %s" % (file.stat().st_size, stream.read(_HASHED_BYTES))).hexdigest()
