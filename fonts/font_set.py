"""Selecting faces that cover a text."""

import hashlib
from collections.abc import Container, Sequence
from random import Random

import numpy as np

from fonts.face import Face

_BLOCK_SIZE = 256  # code points whose masks are computed together
_ALL_FACES_MASK = -1
_JOINERS = "\u200c\u200d"  # they affect adjacent characters, and need no glyph


class FontSet:
    """Faces indexed by coverage. Subsets are bit masks, so selection time barely depends on their number.

    Args:
        faces: The faces to select from.
        fallback_faces: Those of `faces` that are used only for clusters that no other face covers.
    """

    def __init__(self, faces: Sequence[Face], fallback_faces: Container[Face] = ()) -> None:
        self.faces = list(faces)
        self._preferred_mask = sum(
            1 << index for index, face in enumerate(faces) if face not in fallback_faces
        )
        self._range_bounds = [np.array(face.coverage.range_bounds) for face in faces]
        self._masks_by_block: dict[int, list[int]] = {}
        self._masks_by_cluster: dict[str, int] = {}

    @property
    def fingerprint(self) -> str:
        """SHA-256 that identifies the faces by content, regardless of their paths."""
        keys = [(face.coverage.file_hash, face.index, face.instance) for face in self.faces]
        return hashlib.sha256(repr((keys, self._preferred_mask)).encode()).hexdigest()

    def can_draw(self, cluster: str) -> bool:
        """Return whether a single face covers all characters of `cluster`."""
        return bool(self._get_cluster_mask(cluster))

    def choose(self, clusters: Sequence[str], rng: Random) -> list[Face]:
        """Return a face for each cluster: the same random face if one covers all, else a greedy cover.

        Args:
            clusters: Spaces, and at least one cluster for which `can_draw` is true.
            rng: Selects uniformly among the suitable faces.
        """
        faces_by_cluster: dict[str, Face] = {}
        pending = {cluster: self._get_cluster_mask(cluster) for cluster in clusters if not cluster.isspace()}
        while pending:
            candidates_mask = _ALL_FACES_MASK
            for mask in pending.values():
                if candidates_mask & mask:  # otherwise this cluster is left for a later iteration
                    candidates_mask &= mask
            index = _sample_set_bit(candidates_mask, rng)
            face = self.faces[index]
            faces_by_cluster |= {cluster: face for cluster, mask in pending.items() if mask >> index & 1}
            pending = {cluster: mask for cluster, mask in pending.items() if cluster not in faces_by_cluster}
        primary_face = next(iter(faces_by_cluster.values()))
        return [faces_by_cluster.get(cluster, primary_face) for cluster in clusters]

    def _get_cluster_mask(self, cluster: str) -> int:
        if (mask := self._masks_by_cluster.get(cluster)) is None:
            mask = (1 << len(self.faces)) - 1
            for character in cluster:
                if character not in _JOINERS:
                    mask &= self._get_character_mask(character)
            self._masks_by_cluster[cluster] = mask = (mask & self._preferred_mask) or mask
        return mask

    def _get_character_mask(self, character: str) -> int:
        block, offset = divmod(ord(character), _BLOCK_SIZE)
        if block not in self._masks_by_block:
            codes = np.arange(block * _BLOCK_SIZE, (block + 1) * _BLOCK_SIZE)
            is_covered = [bounds.searchsorted(codes, "right") % 2 for bounds in self._range_bounds]
            packed = np.packbits(np.array(is_covered, bool).T, axis=1, bitorder="little")
            self._masks_by_block[block] = [int.from_bytes(row.tobytes(), "little") for row in packed]
        return self._masks_by_block[block][offset]


def _sample_set_bit(mask: int, rng: Random) -> int:
    for _ in range(rng.randrange(mask.bit_count())):
        mask &= mask - 1  # clears the lowest set bit
    return (mask & -mask).bit_length() - 1
