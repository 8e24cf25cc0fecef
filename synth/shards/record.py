"""A rendered line, and its encoding as an LMDB record."""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import msgspec
import numpy as np
from isal import isal_zlib

from degradations.images import decode_png, encode_png

Box = tuple[int, int, int, int]
"""`(x0, y0, x1, y1)` in pixels, with exclusive ends."""
Record = dict[str, bytes]
"""The stored value of each of `FIELDS` that is present."""

FIELDS = ("image", "label", "structure", "meta", "owners", "check")
DIGEST_MODULUS = 1 << 48  # every JSON parser keeps such an integer exact

_JPEG_SIGNATURE = b"\xff\xd8"
_JPEG_QUALITY = 92


@dataclass(frozen=True, eq=False)
class Sample:
    """One rendered line with its label and annotations."""

    image: np.ndarray
    """RGB uint8, H×W×3."""
    label: str
    structure: np.ndarray
    """Bool H×W: the binarized ink of the labeled text."""
    boxes: list[Box | None]
    """The box of each of `clusters`, or None for a space."""
    meta: dict[str, Any]
    instance_mask: np.ndarray | None = None
    """Uint8 H×W in which cluster i sets `get_instance_bit(i)`; None if no box contains another's ink."""

    @property
    def clusters(self) -> list[str]:
        """The substrings of the label that have one box each: characters, unless marks or ligatures merge."""
        return self.meta.get("clusters") or list(self.label)

    @property
    def direction(self) -> str:
        """`left-to-right`; `right-to-left` if any run is; or `vertical`, stored rotated counterclockwise."""
        return self.meta.get("direction", "left-to-right")

    def character_structures(self) -> list[np.ndarray | None]:
        """Return each cluster's own ink as a bool array of the size of its box, or None for a space."""
        return [box and self._crop_structure(index, box) for index, box in enumerate(self.boxes)]

    def to_record(self, index: int, is_lossy: bool) -> Record:
        """Encode the line as sample `index` of its dataset, with a JPEG image if `is_lossy`."""
        record = {
            "image": encode_image(self.image, is_lossy),
            "label": self.label.encode(),
            "structure": encode_png(self.structure),
            "meta": msgspec.json.encode({**self.meta, "boxes": self.boxes}),
        }
        if self.instance_mask is not None:
            record["owners"] = encode_png(self.instance_mask)
        return record | {"check": compute_checksum(record, index)}

    def _crop_structure(self, index: int, box: Box) -> np.ndarray:
        x0, y0, x1, y1 = box
        if self.instance_mask is None:
            return self.structure[y0:y1, x0:x1].copy()
        return self.instance_mask[y0:y1, x0:x1] & get_instance_bit(index) > 0


class Annotations(NamedTuple):
    """The fields of a `Sample` that are fast to decode."""

    label: str
    boxes: list[Box | None]
    structure: np.ndarray


def get_instance_bit(cluster_index: int) -> int:
    """Return a cluster's bit in the instance mask. Clusters eight apart never overlap, so they share one."""
    return 1 << cluster_index % 8


def decode_sample(record: Record) -> Sample:
    """Invert `Sample.to_record`."""
    label, boxes, structure = decode_annotations(record)
    return Sample(
        image=decode_image(record["image"]),
        label=label,
        structure=structure,
        boxes=boxes,
        meta=msgspec.json.decode(record["meta"]),
        instance_mask=decode_png(record["owners"]) if "owners" in record else None,
    )


def decode_annotations(record: Record) -> Annotations:
    """Decode a line's label, boxes and structure mask."""
    boxes = [box and tuple(box) for box in msgspec.json.decode(record["meta"])["boxes"]]
    return Annotations(record["label"].decode(), boxes, decode_png(record["structure"]))


def decode_clusters(record: Record) -> list[str]:
    """Return `Sample.clusters` without decoding an image."""
    return msgspec.json.decode(record["meta"]).get("clusters") or list(record["label"].decode())


def encode_image(image: np.ndarray, is_lossy: bool) -> bytes:
    """Encode an RGB uint8 image as JPEG if `is_lossy`, and otherwise as PNG."""
    if not is_lossy:
        return encode_png(image)
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))[1].tobytes()


def decode_image(content: bytes) -> np.ndarray:
    """Invert `encode_image`. The caller must have verified the record's checksum."""
    if not content.startswith(_JPEG_SIGNATURE):
        return decode_png(content)
    return np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB))


def compute_checksum(record: Record, index: int) -> bytes:
    """Return the CRC-32 of `index` and the other fields, so that a misplaced record fails too."""
    crc = isal_zlib.crc32(b"%d" % index)
    for field in FIELDS[:-1]:
        crc = isal_zlib.crc32(record.get(field, b""), crc)
    return b"%08x" % crc


def compute_digest(record: Record) -> int:
    """Return the record's term of the sum `Shard.content`."""
    return int.from_bytes(hashlib.sha256(record["check"] + record["meta"]).digest()) % DIGEST_MODULUS
