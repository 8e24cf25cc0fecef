"""The properties of a set that training and evaluation check: identities, and suitability for SR."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from synth.api import Pairing, PairSet, ShardSet, export, load_settings, render
from synth.shards import Pair
from synth.shards.pairs import write_pairs

RELEASED = Path(__file__).parents[1] / "train/released/format-1/lines"
ONE_LABEL = ["same"]


def test_identities_are_independent_of_count_and_shard_size(corpus_settings, tmp_path):
    settings = corpus_settings(ONE_LABEL)
    short = render(tmp_path / "short", 9, settings, workers=1).shards
    long = render(tmp_path / "long", 20, settings, workers=1, shard_size=4).shards
    other = render(tmp_path / "other", 20, settings, workers=1, seed=1).shards
    assert long.identities().dtype == np.uint64
    assert np.array_equal(short.identities(), long.identities()[:9])
    assert np.array_equal(short.identities(), long.identities(9))
    assert len({*long.identities(), *other.identities()}) == 40


def test_identities_of_exported_pairs_are_those_of_their_lines(small_set, tmp_path):
    export(small_set, tmp_path, "textzoom", Pairing("capture", scale=2), height=32)
    assert np.array_equal(PairSet(tmp_path).identities(), small_set.identities())
    assert np.array_equal(PairSet(tmp_path).content_hashes(), small_set.content_hashes())


def test_identities_are_shared_between_heights_but_not_between_splits(tmp_path):
    def render_identities(name, **changes):
        return render(
            tmp_path / name, 30, load_settings(text={"length": [1, 4]}, **changes)
        ).shards.identities()

    full_height = render_identities("128")
    assert np.array_equal(render_identities("48", height=48, degrade="capture"), full_height)
    assert not np.isin(render_identities("val", height=48, split="val"), full_height).any()


def test_identities_of_other_pairs_hash_the_label_and_hr_image(tmp_path):
    a, b, c = np.random.default_rng(0).integers(0, 256, (3, 8, 8, 3), np.uint8)
    write_pairs(tmp_path, [Pair(a, b, "x"), Pair(c, b, "x"), Pair(a, c, "x"), Pair(a, b, "y")])
    first, same, *others = PairSet(tmp_path).identities()
    assert first == same
    assert len({first, *others}) == 3
    assert PairSet(tmp_path).identities(1).tolist() == [first]


def test_shard_set_of_format_1_suits_sr_and_has_identities():
    shards = ShardSet(RELEASED)
    assert (shards.height, shards.damage, shards.boxed_by_character) == (128, None, True)
    assert shards.unfit_for_sr is None
    assert len(set(shards.identities())) == len(shards)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [("height", 48, "48 px"), ("damage", "capture", "`capture`"), ("layouts", {"vertical": 2}, "2 vertical")],
)
def test_shard_set_explains_its_rejection_for_sr(tmp_path, name, value, reason):
    manifest = ShardSet(shutil.copytree(RELEASED, tmp_path / "set")).manifest
    setattr(manifest, name, value)
    manifest.save(tmp_path / "set")
    assert reason in ShardSet(tmp_path / "set").unfit_for_sr
