import json
import multiprocessing
import os
import pickle
import subprocess
import sys
from collections import Counter

import cv2
import lmdb
import numpy as np
import pytest

from synth.api import verify
from synth.shards import Annotations, PairSet, ShardError, ShardSet, is_pair_set
from synth.tools.verify import find_annotation_error


def edit_manifest(directory, **changes):
    file = directory / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | changes))


def test_shard_is_readable_by_lmdb_and_opencv(small_set):
    sample = small_set[12]
    small_set.close()
    with (
        lmdb.open(str(small_set.path / "shard-00001"), readonly=True, lock=False) as env,
        env.begin() as shard,
    ):
        image, structure = (
            cv2.imdecode(np.frombuffer(shard.get(key), np.uint8), cv2.IMREAD_UNCHANGED)
            for key in (b"image-000000001", b"structure-000000001")
        )
        assert shard.get(b"num-samples") == b"12"
        assert shard.get(b"label-000000001").decode() == sample.label
        assert [
            box and tuple(box) for box in json.loads(shard.get(b"meta-000000001"))["boxes"]
        ] == sample.boxes
    assert image.shape[0] == 128
    assert np.array_equal(image[..., ::-1], sample.image)
    assert np.array_equal(structure > 0, sample.structure)


def test_shard_set_is_a_sequence_with_character_counts(small_set):
    assert len(list(small_set)) == len(small_set) == 30
    assert small_set[-1].label == small_set[np.int64(29)].label == small_set.annotations(29).label
    assert small_set.characters == Counter(c for sample in small_set for c in sample.label if not c.isspace())
    assert [
        path.name for path in small_set.path.iterdir() if path.is_dir() and "shard-" not in path.name
    ] == []
    with pytest.raises(IndexError):
        small_set[30]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_shard_set_is_readable_in_workers_while_open_twice(small_set, tmp_path, method):
    (tmp_path / "link").symlink_to(small_set.path)
    duplicate = pickle.loads(pickle.dumps(ShardSet(tmp_path / "link")))
    labels = [sample.label for sample in small_set]
    assert [sample.label for sample in duplicate] == labels
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert [sample.label for sample in pool.map(duplicate.__getitem__, range(30))] == labels


def test_shard_set_needs_no_write_access(copied_set):
    before = {path: path.stat().st_mtime_ns for path in copied_set.rglob("*")}
    for path in (copied_set, *before):
        path.chmod(0o555)
    assert len(list(ShardSet(copied_set))) == 30
    assert {path: path.stat().st_mtime_ns for path in copied_set.rglob("*")} == before


def test_shard_set_reads_more_shards_than_open_files(small_set, monkeypatch):
    expected = [small_set[index].label for index in (0, 29)]
    monkeypatch.setattr("synth.shards.lmdb_store._MAX_OPEN_FILES", 1)
    small_set.close()
    assert [small_set[index].label for index in (0, 29, 0, 29)] == expected * 2
    lmdb.open(str(small_set.path / "shard-00000"), readonly=True, lock=False).close()
    with pytest.raises(lmdb.Error, match="already open"):
        lmdb.open(str(small_set.path / "shard-00002"), readonly=True, lock=False)


def test_shards_package_imports_no_renderer():
    code = "import sys, synth.shards; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"corpora", "fonts", "synth.renderer", "torch"}


@pytest.mark.parametrize(
    ("corrupt_set", "message"),
    [
        (lambda directory: os.truncate(directory / "shard-00001/data.mdb", 20000), "shard-00001.*truncated"),
        (lambda directory: (directory / "shard-00002/data.mdb").unlink(), "shard-00002.*missing"),
        (lambda directory: edit_manifest(directory, complete=False), "unfinished"),
        (lambda directory: edit_manifest(directory, format_version=4, shards="changed"), "format 4, newer"),
        (lambda directory: os.truncate(directory / "manifest.json", 50), "corrupt"),
        (lambda directory: (directory / "manifest.json").unlink(), "not a shard set"),
    ],
)
def test_shard_set_rejects_a_corrupt_set_by_name(copied_set, synthgen, corrupt_set, message):
    corrupt_set(copied_set)
    with pytest.raises(ShardError, match=message):
        ShardSet(copied_set)
    assert str(copied_set) in synthgen("verify", copied_set, succeeds=False).output


def test_shard_set_detects_a_flipped_bit_in_a_label(copied_set):
    file = copied_set / "shard-00000/data.mdb"
    file.write_bytes(file.read_bytes().replace(b"=1+2", b"=1+3"))
    with pytest.raises(ShardError, match=r"shard-00000.*altered"):
        list(ShardSet(copied_set))
    assert verify(copied_set) == [f"{file} is altered: its hash differs from the manifest's"]


def test_verify_finds_altered_counts_and_wrong_annotations(small_set, copied_set):
    assert verify(copied_set) == []
    edit_manifest(copied_set, characters={"a": 1})
    assert "character counts" in verify(copied_set)[0]
    ink = np.eye(4, dtype=bool)
    assert find_annotation_error(Annotations("a", [(0, 0, 4, 4)], ink)) is None
    assert "outside" in find_annotation_error(Annotations("a", [(0, 0, 3, 3)], ink))
    assert "tight" in find_annotation_error(Annotations("a", [(0, 0, 4, 3)], ink))
    assert "do not match" in find_annotation_error(Annotations("a ", [(0, 0, 4, 4)], ink))


def test_pair_set_reads_an_external_file_and_detects_truncation(small_set, tmp_path):
    hr = np.full((32, 128, 3), (200, 100, 50), np.uint8)
    with lmdb.open(str(tmp_path), lib_version=0) as env, env.begin(write=True) as file:
        file.put(b"num-samples", b"40")
        for number in range(1, 41):
            file.put(b"image_hr-%09d" % number, cv2.imencode(".png", hr[..., ::-1])[1].tobytes())
            file.put(b"image_lr-%09d" % number, cv2.imencode(".jpg", hr[::2, ::2, ::-1])[1].tobytes())
            file.put(b"label-%09d" % number, b"a b")
    assert is_pair_set(tmp_path)
    assert not any(map(is_pair_set, (small_set.path, small_set.path / "shard-00000")))
    pairs = pickle.loads(pickle.dumps(PairSet(tmp_path)))
    assert (len(pairs), pairs.characters) == (40, {"a": 40, "b": 40})
    assert np.array_equal(pairs[39].hr, hr)
    assert np.allclose(pairs[39].lr, hr[::2, ::2], atol=3)
    (tmp_path / "cut").mkdir()
    (tmp_path / "cut/data.mdb").write_bytes((tmp_path / "data.mdb").read_bytes()[:-9000])
    with pytest.raises(ShardError, match="truncated"):
        PairSet(tmp_path / "cut")
