"""The 64-bit hashes by which training and evaluation detect leakage between datasets."""

import hashlib
from collections.abc import Iterable

import numpy as np

HASH_DTYPE = np.dtype("<u8")


def hash_sample(label: bytes, discriminator: bytes) -> bytes:
    """Return the 8-byte hash of `label` and of `discriminator`, which separates samples with one label."""
    return hashlib.blake2b(label + b"\0" + discriminator, digest_size=HASH_DTYPE.itemsize).digest()


def to_hash_array(hashes: Iterable[bytes]) -> np.ndarray:
    """Convert results of `hash_sample` to a uint64 array."""
    return np.fromiter(hashes, f"V{HASH_DTYPE.itemsize}").view(HASH_DTYPE)
