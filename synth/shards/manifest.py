"""`manifest.json`: the contents of a shard set and the inputs that produced it. Field names are JSON keys."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from degradations.common.outputs import write_atomically
from synth.shards.errors import ShardError
from synth.shards.lmdb_store import DATA_FILE

Layout = Literal["line", "page"]

FORMAT_VERSION = 3
MANIFEST_FILE = "manifest.json"
HR_HEIGHT = 128
"""The height of the lines that super-resolution models train on, in pixels."""


class Shard(msgspec.Struct):
    """One shard's entry. Without a `sha256`, the shard is planned but not written."""

    count: int
    size: int = 0
    sha256: str = ""
    content: int = 0
    """The modular sum of its records' digests, whose total does not depend on the shard size."""


class Manifest(msgspec.Struct, kw_only=True):
    """The content of `manifest.json`. The defaults describe a set of format 1."""

    format_version: int = FORMAT_VERSION
    complete: bool = False
    layout: Layout = "line"
    seed: int
    config: dict[str, Any]
    inputs: dict[str, str]
    """Fingerprints of the settings, text, fonts and backgrounds."""
    height: int = HR_HEIGHT
    """The height of every line image; 0 for pages."""
    damage: str | None = None
    """The recipe that degraded the images."""
    lossy: bool = False
    """Whether the images are JPEG rather than PNG."""
    layouts: dict[str, int] = {}
    """The counts of lines that are `vertical`, partly `right-to-left`, or `clustered` (with a box for several
    characters). A line can be in several counts, and most are in none."""
    characters: dict[str, int] = {}
    """The count of each character other than whitespace."""
    longest_label: int = 0
    """The length of the longest line, in characters; 0 if it was not recorded."""
    unseen: str = ""
    """The characters that the text and fonts offer but no sample contains."""
    fonts: dict[str, int] = {}
    """The count of lines in each face."""
    looks: dict[str, int] = {}
    """The count of lines in each style, or of pages in each template."""
    shards: list[Shard] = []

    def save(self, directory: Path) -> None:
        """Write the manifest into `directory` atomically, in the current format."""
        self.format_version = FORMAT_VERSION
        with write_atomically(directory / MANIFEST_FILE) as file:
            file.write(msgspec.json.format(msgspec.json.encode(self), indent=1))


class _VersionHeader(msgspec.Struct):
    format_version: int


def get_shard_path(directory: Path, shard_index: int) -> Path:
    """Return the LMDB file of the shard with the zero-based `shard_index`."""
    return directory / f"shard-{shard_index:05d}" / DATA_FILE


def read_manifest(directory: Path) -> Manifest:
    """Read the manifest of the shard set in `directory`.

    Raises:
        ShardError: It is missing, corrupt or of a newer format.
    """
    file = directory / MANIFEST_FILE
    if not file.is_file():
        cause = f"it has no {MANIFEST_FILE}" if directory.exists() else "it does not exist"
        raise ShardError(f"{directory} is not a shard set: {cause}. Give the --out of `synthgen render`.")
    content = file.read_bytes()
    try:
        version = msgspec.json.decode(content, type=_VersionHeader).format_version
        if version <= FORMAT_VERSION:
            return msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ShardError(f"{file} is corrupt, or is not the manifest of a shard set: {error}.") from error
    raise ShardError(
        f"{directory} has shard format {version}, newer than this release's {FORMAT_VERSION}. Please upgrade."
    )


def find_size_mismatch(file: Path, shard: Shard) -> str | None:
    """Return a message if `file` is missing or does not have `shard.size` bytes, and otherwise None."""
    if not file.is_file():
        return f"{file} is missing"
    if (size := file.stat().st_size) != shard.size:
        return f"{file} is truncated or altered: it has {size:,} bytes, expected {shard.size:,}"
    return None
