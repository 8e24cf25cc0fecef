import json
import subprocess
import sys

import cv2
import lmdb
import numpy as np
import pytest
from PIL import Image

from synth.api import PairSet, export, load_settings


def read_rows(file):
    return [line.split("\t") for line in file.read_bytes().decode().removesuffix("\n").split("\n")]


def test_export_paddleocr_preserves_images_and_labels(small_set, synthgen, tmp_path):
    synthgen("export", small_set.path, "--out", tmp_path)
    for (name, label), sample in zip(read_rows(tmp_path / "labels.txt"), small_set, strict=True):
        assert label == sample.label
        assert np.array_equal(Image.open(tmp_path / name), sample.image)
    assert [character for (character,) in read_rows(tmp_path / "dict.txt")] == list(small_set.characters)
    assert "holds other files" in synthgen("export", small_set.path, "--out", tmp_path, succeeds=False).output


def test_export_coco_has_a_box_for_each_character(small_set, synthgen, tmp_path):
    synthgen("export", small_set.path, "--format", "coco", "--out", tmp_path)
    coco = json.loads((tmp_path / "annotations.json").read_bytes())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    assert len({annotation["id"] for annotation in coco["annotations"]}) == len(coco["annotations"])
    for image, sample in zip(coco["images"], small_set, strict=True):
        own = [annotation for annotation in coco["annotations"] if annotation["image_id"] == image["id"]]
        assert image["text"] == sample.label
        assert Image.open(tmp_path / image["file_name"]).size == (image["width"], image["height"])
        assert "".join(names[annotation["category_id"]] for annotation in own) == "".join(
            sample.label.split()
        )
        assert [(x, y, x + w, y + h) for x, y, w, h in (a["bbox"] for a in own)] == list(
            filter(None, sample.boxes)
        )


def test_export_basicsr_lists_its_records(small_set, synthgen, tmp_path):
    synthgen("export", small_set.path, "--format", "basicsr", "--out", tmp_path)
    assert [label for _, label in read_rows(tmp_path / "labels.txt")] == [
        sample.label for sample in small_set
    ]
    for directory, scale in ((tmp_path / "hr.lmdb", 1), (tmp_path / "lr.lmdb", 4)):
        with lmdb.open(str(directory), readonly=True, lock=False) as env, env.begin() as file:
            for (line,), sample in zip(read_rows(directory / "meta_info.txt"), small_set, strict=True):
                image = cv2.imdecode(np.frombuffer(file.get(line.split(".")[0].encode()), np.uint8), 1)
                assert image.shape == (128 // scale, sample.image.shape[1] // scale, 3)
                assert line.split()[1] == str(image.shape).replace(" ", "")


def test_export_textzoom_writes_reproducible_aligned_pairs(small_set, synthgen, tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        options = "--format", "textzoom", "--scale", 2, "--height", 32, "--recipe", "capture", "--seed", seed
        synthgen("export", small_set.path, *options, "--out", tmp_path / name)
    a, b, c = (PairSet(tmp_path / name) for name in "abc")
    assert a.fingerprint == b.fingerprint != c.fingerprint
    for pair, sample in zip(a, small_set, strict=True):
        assert (pair.label, pair.hr.shape) == (sample.label, (32, 2 * pair.lr.shape[1], 3))


def test_export_leaves_no_files_after_an_error(small_set, synthgen, tmp_path):
    synthgen(
        "export",
        small_set.path,
        "--format",
        "textzoom",
        "--scale",
        3,
        "--out",
        tmp_path / "a",
        succeeds=False,
    )
    synthgen("export", small_set.path, "--out", small_set.path / "inside", succeeds=False)
    assert not (tmp_path / "a").exists()
    assert not (small_set.path / "inside").exists()


def test_pack_preserves_pixels_and_labels_and_rejects_a_mismatch(synthgen, tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (2, 32, 64, 3), np.uint8)
    for side, step, suffix in (("hr", 1, "png"), ("lr", 2, "bmp")):
        (tmp_path / side).mkdir()
        for name, image in zip(("测试", "v1.2"), images, strict=True):
            Image.fromarray(image[::step, ::step]).save(tmp_path / side / f"{name}.{suffix}")

    def run_pack(labels, lr="lr", hr="hr", succeeds=False):
        (tmp_path / "labels.txt").write_text(labels, "utf-8")
        paths = "--lr", tmp_path / lr, "--hr", tmp_path / hr, "--labels", tmp_path / "labels.txt"
        return synthgen("pack", *paths, "--out", tmp_path / "out", succeeds=succeeds).output

    both = 'hr/测试.png\ta\\b/c:*?",\nv1.2\t中 文\n'
    assert "have no label or no counterpart: v1.2" in run_pack("测试\tx")
    assert "`gone`, which fits no image" in run_pack(both + "gone\tx")
    assert "Swap" in run_pack(both, lr="hr", hr="lr")
    run_pack(both, succeeds=True)
    for pair, image, label in zip(PairSet(tmp_path / "out"), images, ('a\\b/c:*?",', "中 文"), strict=True):
        assert pair.label == label
        assert np.array_equal(pair.hr, image)
        assert np.array_equal(pair.lr, image[::2, ::2])


def test_preview_uses_shards_or_settings_and_preserves_other_files(small_set, synthgen, tmp_path):
    out = tmp_path / "sheet.png"
    synthgen("preview", small_set.path, "--count", 1, "--out", out)
    image = small_set[0].image
    half = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    assert np.array_equal(np.array(Image.open(out))[12:76, 12:-12], half)
    assert len(synthgen("preview", "--preset", "scene", "--count", 5, "--out", out).stdout.splitlines()) == 5
    Image.fromarray(image).save(out)
    synthgen("preview", "--out", out, succeeds=False)
    assert np.array_equal(Image.open(out), image)
    synthgen("preview", "--count", 1, "--out", out, "--overwrite")


def test_inspect_lists_the_unseen_characters(synthgen, tmp_path):
    (tmp_path / "a.txt").write_text("的\n" * 999 + "镕", "utf-8")
    (tmp_path / "b.txt").write_text("的\n" * 999 + "熔", "utf-8")
    assert (
        "no font draws (镕)"
        in synthgen("preview", "--corpus", tmp_path / "a.txt", "--out", tmp_path / "a.png").stderr
    )
    synthgen("render", "--corpus", tmp_path / "b.txt", "--count", 20, "--out", tmp_path / "set")
    summary = json.loads(synthgen("inspect", tmp_path / "set", "--json").stdout)
    assert (summary["lines"], summary["characters"], summary["unseen"]) == (20, {"的": 20}, "熔")
    assert sum(summary["fonts"].values()) == 20
    assert "Unseen       1 熔" in synthgen("inspect", tmp_path / "set").stdout


def test_load_settings_reads_printed_settings_and_applies_layers_in_order(synthgen, tmp_path):
    config = tmp_path / "a.yaml"
    config.write_text(synthgen("settings", "--preset", "scene", "--length", 2, 5).stdout, "utf-8")
    assert load_settings(config=config) == load_settings("scene", text={"length": [2, 5]})
    assert load_settings("paper", config) == load_settings("paper", text={"length": [2, 5]})
    config.write_text("preset: document\nlook: {contrast: 60, tight: 1}\nlooks: {scene: {contrast: 70}}")
    looks = load_settings(config=config, look={"tight": 0.5}).looks
    assert (looks.paper.weight, looks.paper.contrast, looks.scene.contrast, looks.scene.tight) == (
        0,
        60,
        70,
        0.5,
    )


@pytest.mark.parametrize(
    ("yaml", "message"),
    [
        ("look: {slnat: 1}", "slnat"),
        ("look: {slant: {range: [0, 80]}}", "`slant` is [0.0, 80.0]"),
        ("look: {height: [.nan, 1]}", "`height`"),
        ("look: {ink_colours: [red]}", "ink_colours"),
        ("look: {weight: 0}", "above 0"),
        ("text: {length: [9, 2]}", "length"),
        ("text: {corpora: [{path: nowhere.txt}]}", "nowhere.txt is not a file"),
        ("text: {alphabet: nowhere.txt}", "nowhere.txt"),
        ("fonts: [nowhere]", "nowhere does not exist"),
        ("preset: photo", "Choose from mixed"),
        ("- a", "must be a mapping"),
    ],
)
def test_render_names_an_invalid_setting(synthgen, tmp_path, yaml, message):
    (tmp_path / "a.yaml").write_text(yaml)
    result = synthgen("render", "--config", tmp_path / "a.yaml", "--out", tmp_path / "set", succeeds=False)
    assert message in result.output
    assert not (tmp_path / "set").exists()


def test_export_preserves_a_concurrently_saved_file_after_an_error(small_set, tmp_path, monkeypatch):
    def save_and_interrupt(_):
        (tmp_path / "out/mine.txt").write_text("mine")
        raise KeyboardInterrupt

    monkeypatch.setattr(small_set, "read_record", save_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        export(small_set, tmp_path / "out", "paddleocr")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["mine.txt"]


def test_export_completes_when_repeated_after_a_kill(small_set, synthgen, tmp_path):
    code = (
        "import os, sys, synth.api as api; shards = api.ShardSet(sys.argv[1]);"
        "shards.read_record = lambda _: os._exit(9); api.export(shards, sys.argv[2], 'coco')"
    )
    assert subprocess.run([sys.executable, "-c", code, small_set.path, tmp_path]).returncode == 9
    assert any(tmp_path.iterdir())
    synthgen("export", small_set.path, "--format", "coco", "--out", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["annotations.json", "images"]


@pytest.mark.parametrize("auxiliary_encoding", ["gb18030", "utf-8"])
def test_encoding_option_applies_to_corpus_alphabet_and_config(synthgen, tmp_path, auxiliary_encoding):
    (tmp_path / "语料.txt").write_text("发票 金额", "gb18030")
    (tmp_path / "alphabet.txt").write_text("金额", auxiliary_encoding)
    (tmp_path / "a.yaml").write_text(
        f"text: {{corpora: [{{path: {tmp_path}/语料.txt}}]}}", auxiliary_encoding
    )
    options = (
        "--alphabet",
        tmp_path / "alphabet.txt",
        "--config",
        tmp_path / "a.yaml",
        "--encoding",
        "gb18030",
    )
    assert synthgen("preview", *options, "--count", 1, "--out", tmp_path / "a.png").stdout == "金额\n"


def test_fonts_command_reads_the_alphabet_in_the_provided_encoding(synthgen, tmp_path):
    (tmp_path / "alphabet.txt").write_text("ก", "cp874")
    listed = synthgen("fonts", "--alphabet", tmp_path / "alphabet.txt", "--encoding", "cp874", "--json")
    assert {face["missing"] for face in json.loads(listed.stdout)["faces"]} == {"ก"}


def test_random_case_option_varies_the_case_of_corpus_labels(synthgen, tmp_path):
    (tmp_path / "a.txt").write_text("mIxed")
    options = "--corpus", tmp_path / "a.txt", "--random-case", 1, "--count", 20, "--out", tmp_path / "a.png"
    assert set(synthgen("preview", *options).stdout.split()) == {"mixed", "MIXED", "Mixed"}
