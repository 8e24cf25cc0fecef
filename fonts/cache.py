"""An on-disk cache for data derived from font files."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs
import uharfbuzz as hb

from degradations.common.outputs import write_atomically

_CACHE_VERSION = 6  # increment when the coverage checks or the cached fields change


def get_cached_file(font_path: Path, extension: str, compute_content: Callable[[], bytes]) -> Path:
    """Return the path of a cache entry, and create it if it is missing or the font has changed.

    Args:
        font_path: The font file. Its resolved path, size and modification time form the cache key.
        extension: File extension that distinguishes the entries of one font.
        compute_content: Returns the content of the entry.
    """
    status = font_path.stat()
    key = (font_path.resolve(), status.st_size, status.st_mtime_ns, _CACHE_VERSION, hb.version_string())
    path = _get_cache_directory() / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.{extension}"
    if not path.exists():
        content = compute_content()
        with write_atomically(path, durable=False) as file:
            file.write(content)
    return path


def _get_cache_directory() -> Path:
    directory = Path(os.environ.get("SYNTHGEN_CACHE") or platformdirs.user_cache_path("synthgen")) / "fonts"
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    return directory if os.access(directory, os.W_OK) else Path(_get_temporary_directory().name)


@cache
def _get_temporary_directory() -> tempfile.TemporaryDirectory[str]:
    """Return the fallback for a read-only home directory, as in many containers."""
    return tempfile.TemporaryDirectory(prefix="synthgen-")
