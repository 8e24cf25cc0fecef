"""Assigning text, images and fonts to the train, validation and test splits by hash."""

import hashlib
from collections.abc import Iterable
from typing import Literal, NamedTuple

SplitName = Literal["train", "val", "test"]

_HASH_BYTES = 8


class Split(NamedTuple):
    """One of three disjoint subsets of the inputs."""

    name: SplitName
    fraction: float
    """Fraction that `val` and `test` each receive, in (0, 0.5). `train` receives the remainder."""

    def assign(self, text: str) -> SplitName:
        """Return the split of `text`. It depends only on the content, ignoring case and spacing."""
        return _get_split_name(_hash_to_unit_interval(" ".join(text.casefold().split())), self.fraction)

    def select_keys(self, keys: Iterable[str]) -> set[str]:
        """Return the `keys` in this split. They are ranked by hash, so three or more fill every split."""
        ranked_keys = sorted(set(keys), key=_hash_to_unit_interval)
        key_count = len(ranked_keys)
        held_out_count = min(max(round(self.fraction * key_count), 1), (key_count - 1) // 2)
        return {
            key
            for rank, key in enumerate(ranked_keys)
            if _get_split_name((rank + 0.5) / key_count, held_out_count / key_count) == self.name
        }


def _get_split_name(position: float, held_out_fraction: float) -> SplitName:
    if position < held_out_fraction:
        return "val"
    return "test" if position >= 1 - held_out_fraction else "train"


def _hash_to_unit_interval(key: str) -> float:
    digest = hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=_HASH_BYTES).digest()
    return int.from_bytes(digest) / 256**_HASH_BYTES
