"""LR/HR pairs in TextZoom's layout: one LMDB with `image_lr-`, `image_hr-` and `label-` keys."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from degradations.images import encode_png
from synth.shards.errors import ShardError
from synth.shards.identity import HASH_DTYPE, hash_sample, to_hash_array
from synth.shards.lines import ShardSet
from synth.shards.lmdb_store import COUNT_KEY, DATA_FILE, make_key, open_writer, read_field, read_values
from synth.shards.manifest import MANIFEST_FILE

_FIELDS = ("image_lr", "image_hr", "label")
# Exported pairs store their source lines' `identities` and `content_hashes` under these keys.
_IDENTITY_FIELD = "origin"
_CONTENT_HASH_FIELD = "identity"


class Pair(NamedTuple):
    """An LR image and its HR image, both RGB uint8 H×W×3, with their label."""

    lr: np.ndarray
    hr: np.ndarray
    label: str


class PairSet:
    """A sequence of `Pair`s. It holds no handle, so it is picklable and fork-safe.

    Args:
        path: The directory of the `data.mdb`.

    Raises:
        ShardError: It is not in TextZoom's layout, or is truncated.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self._file = self.path.absolute() / DATA_FILE
        count = read_values(self._file, [COUNT_KEY])[0] if is_pair_set(self.path) else None
        if not count or not count.strip().isdigit():
            raise ShardError(
                f"{self.path} is not in TextZoom's layout: a {DATA_FILE} with num-samples, image_lr-, "
                "image_hr- and label- keys. `synthgen pack` makes one."
            )
        self._count = int(count)

    @cached_property
    def characters(self) -> dict[str, int]:
        """The count of each character of the labels, other than whitespace."""
        labels = (self._read_label(index) for index in range(len(self)))
        return dict(sorted(Counter("".join(word for label in labels for word in label.split())).items()))

    @cached_property
    def fingerprint(self) -> str:
        """A content hash of the pairs. Computing it reads the whole file."""
        digest = hashlib.sha256()
        for index in range(len(self)):
            for field in _FIELDS:
                digest.update(self._read_value(field, index))
        return digest.hexdigest()

    def identities(self, count: int | None = None) -> np.ndarray:
        """Return a uint64 identity for each of the first `count` pairs, by default all. No image is decoded.

        Exported pairs have the identities of their source lines. Other pairs have their `content_hashes`.
        """
        if not _has_field(self._file, _IDENTITY_FIELD):
            return self.content_hashes(count)
        return to_hash_array(self._iter_field(_IDENTITY_FIELD, count))

    def content_hashes(self, count: int | None = None) -> np.ndarray:
        """Return the content hashes of exported pairs' source lines, or else hashes of label and HR image."""
        if _has_field(self._file, _CONTENT_HASH_FIELD):
            return to_hash_array(self._iter_field(_CONTENT_HASH_FIELD, count))
        return to_hash_array(
            map(hash_sample, self._iter_field("label", count), self._iter_field("image_hr", count))
        )

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Pair:
        index = range(len(self))[index]
        return Pair(
            self._read_image("image_lr", index), self._read_image("image_hr", index), self._read_label(index)
        )

    def __iter__(self) -> Iterator[Pair]:
        return (self[index] for index in range(len(self)))

    def _iter_field(self, field: str, count: int | None) -> Iterator[bytes]:
        return read_field(self._file, field, len(self) if count is None else min(count, len(self)))

    def _read_value(self, field: str, index: int) -> bytes:
        (value,) = read_values(self._file, [make_key(field, index + 1)])
        if value is None:
            raise self._make_corruption_error(field, index, "is missing")
        return value

    def _read_label(self, index: int) -> str:
        try:
            return self._read_value("label", index).decode()
        except UnicodeDecodeError as error:
            raise self._make_corruption_error("label", index, "is not UTF-8") from error

    def _read_image(self, field: str, index: int) -> np.ndarray:
        content = io.BytesIO(self._read_value(field, index))
        try:
            return np.array(Image.open(content, formats=["PNG", "JPEG"]).convert("RGB"))
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise self._make_corruption_error(field, index, "is not a readable PNG or JPEG") from error

    def _make_corruption_error(self, field: str, index: int, cause: str) -> ShardError:
        key = make_key(field, index + 1).decode()
        return ShardError(f"{self._file} is corrupt: {key} {cause}. Restore it from a copy.")


def is_pair_set(path: str | PathLike[str]) -> bool:
    """Return whether the directory `path` holds an LMDB in TextZoom's layout."""
    file = Path(path) / DATA_FILE
    return file.is_file() and not file.with_name(MANIFEST_FILE).exists() and _has_field(file, "image_hr")


def write_pairs(directory: Path, pairs: Iterable[Pair], source: ShardSet | None = None) -> None:
    """Write `pairs` into `directory`. `source` is the set that they were made from, line by line, if any."""
    hashes = {}
    if source is not None:
        hashes = {_IDENTITY_FIELD: source.identities(), _CONTENT_HASH_FIELD: source.content_hashes()}
    with open_writer(directory / DATA_FILE) as put:
        count = 0
        for count, (lr, hr, label) in enumerate(pairs, 1):
            for field, value in zip(_FIELDS, (encode_png(lr), encode_png(hr), label.encode()), strict=True):
                put(make_key(field, count), value)
            for field, values in hashes.items():
                put(make_key(field, count), values[count - 1].astype(HASH_DTYPE).tobytes())
        put(COUNT_KEY, b"%d" % count)


def _has_field(file: Path, field: str) -> bool:
    return read_values(file, [make_key(field, 1)]) != [None]
