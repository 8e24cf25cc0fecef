"""Files of earlier releases still open, and rendering is stable within a renderer version.

After incrementing `RENDERER_VERSION`, run this file as a script to pin the new lines.
"""

import json
from pathlib import Path

import cv2
import numpy as np

from synth.api import Renderer, ShardSet, verify
from synth.inputs import RENDERER_VERSION

PINNED = Path(__file__).parent / "pinned"
THUMBNAIL = (64, 16)


def render_pinned_lines():
    samples = Renderer().samples(range(40))
    properties = [
        [
            sample.label,
            sample.meta["font"],
            sample.meta["ink"],
            round(sample.meta["size"]),
            sample.image.shape[1],
        ]
        for sample in samples
    ]
    thumbnails = [cv2.resize(sample.image, THUMBNAIL, interpolation=cv2.INTER_AREA) for sample in samples]
    return {"version": RENDERER_VERSION, "lines": properties}, np.vstack(thumbnails)


def test_renderer_output_is_stable_within_a_renderer_version():
    properties, thumbnails = render_pinned_lines()
    assert properties == json.loads((PINNED / "drawing.json").read_bytes())
    assert (
        np.abs(thumbnails.astype(int) - cv2.imread(str(PINNED / "drawing.png"))).max() <= 3
    )  # processors round


def test_shard_set_opens_format_2(assert_boxes_match_structure):
    shards = ShardSet(PINNED / "format-2")
    assert verify(shards.path) == []
    assert (shards.manifest.format_version, shards.height, shards.damage) == (2, 32, "capture")
    assert {("|".join(sample.clusters), sample.direction) for sample in shards} == {
        ("ا|ل|س|لا|م| |ع|ل|ي|ك|م", "right-to-left"),
        ("क्षे|त्र", "left-to-right"),
        ("東|京|へ", "vertical"),
    }
    assert shards.content_hashes(1).tolist() == [297408202525627438]
    for sample in shards:
        assert_boxes_match_structure(sample)


if __name__ == "__main__":
    properties, thumbnails = render_pinned_lines()
    (PINNED / "drawing.json").write_text(json.dumps(properties, ensure_ascii=False), "utf-8")
    cv2.imwrite(str(PINNED / "drawing.png"), thumbnails)
