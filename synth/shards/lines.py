"""Reading a shard set of lines."""

from collections.abc import Iterator
from itertools import islice

import msgspec
import numpy as np

from synth.shards.identity import hash_sample, to_hash_array
from synth.shards.manifest import HR_HEIGHT
from synth.shards.reader import ShardReader
from synth.shards.record import Annotations, Sample, decode_annotations, decode_sample


class _StyleField(msgspec.Struct):
    style: str = msgspec.field(name="look")


class ShardSet(ShardReader):
    """A sequence of `Sample`s. See `ShardReader` for its argument and errors."""

    layout = "line"

    @property
    def height(self) -> int:
        """The height of every image, in pixels."""
        return self.manifest.height

    @property
    def boxed_by_character(self) -> bool:
        """Whether every line is horizontal, left to right, and has one box per character."""
        return not self.manifest.layouts

    @property
    def unfit_for_sr(self) -> str | None:
        """Why a super-resolution model cannot train on the set, as a predicate to follow `path`; or None."""
        if self.height != HR_HEIGHT and not self.damage:
            return f"has lines {self.height} px high, not {HR_HEIGHT}. Render it without --height."
        if self.ground_truth_rejection_reason:
            return self.ground_truth_rejection_reason
        if not self.boxed_by_character:
            kinds = " and ".join(f"{count:,} {kind}" for kind, count in self.manifest.layouts.items())
            return (
                f"has {kinds} lines, but the model needs one box for each character, running left to right. "
                "Render it with --plain and without --vertical."
            )
        return None

    def identities(self, count: int | None = None) -> np.ndarray:
        """Return a uint64 identity for each of the first `count` lines, by default all. No image is read.

        It hashes the label, style, index, seed, split and fonts. So it is the same at every `--height`, with
        or without `--degrade`, and in the pairs that `export` makes of the line.
        """
        manifest = self.manifest
        source = f"{manifest.seed} {manifest.config.get('split')} {manifest.inputs.get('fonts')}"
        decode_meta = msgspec.json.Decoder(_StyleField).decode
        fields = zip(self._iter_field("label"), self._iter_field("meta"), strict=True)
        return to_hash_array(
            hash_sample(label, f"{source} {index} {decode_meta(meta).style}".encode())
            for index, (label, meta) in enumerate(islice(fields, count))
        )

    def content_hashes(self, count: int | None = None) -> np.ndarray:
        """As `identities`, but of the label and all of `meta`. Model files of release 0.2.0 record these."""
        hashes = map(hash_sample, self._iter_field("label"), self._iter_field("meta"))
        return to_hash_array(islice(hashes, count))

    def __getitem__(self, index: int) -> Sample:
        return decode_sample(self.read_record(index))

    def __iter__(self) -> Iterator[Sample]:
        return (self[index] for index in range(len(self)))

    def annotations(self, index: int) -> Annotations:
        """Return the label, boxes and structure mask of line `index`, without decoding its image."""
        return decode_annotations(self.read_record(index))
