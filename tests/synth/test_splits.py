from random import Random

import numpy as np
import pytest
from PIL import Image

from fonts import BUNDLED_FONTS
from synth.api import CorpusError, FontError, InputError, Renderer, load_settings

SPLITS = ("train", "val", "test")


def render_splits(create_settings, count, seeds=(0,)):
    return [
        [sample for seed in seeds for sample in Renderer(create_settings(split), seed).samples(range(count))]
        for split in SPLITS
    ]


def assert_disjoint(groups):
    assert all(groups)
    assert len(set().union(*groups)) == sum(map(len, groups))


def test_splits_share_no_passage_despite_repeats_and_reordering(corpus_settings):
    passages = [" ".join(f"p{number}w{word}" for word in range(12)) for number in range(60)]

    def settings(split):
        lines = passages + [f" {passage.upper()}" for passage in passages]
        Random(split).shuffle(lines)
        return corpus_settings(lines, split=split, height=32, text={"length": [4, 6]})

    groups = [
        {s.label.lower().split("w")[0] for s in group} for group in render_splits(settings, 100, (0, 1))
    ]
    assert_disjoint(groups)
    assert len(groups[0]) > 3 * len(groups[1])


def test_splits_have_different_bundled_labels_and_colors_under_one_seed():
    groups = render_splits(lambda split: load_settings(split=split, height=32, text={"length": [1, 1]}), 120)
    assert_disjoint([{sample.label for sample in group} for group in groups])
    assert sum(a.meta["ink"] == b.meta["ink"] for a, b in zip(*groups[:2], strict=True)) < 3


def test_splits_share_no_background_or_copy_of_one(tmp_path):
    for number in range(10):
        Image.new("RGB", (9, 9), (250, 200 + 5 * (number % 5), 200)).save(tmp_path / f"{number}.png")
    groups = render_splits(
        lambda split: load_settings("paper", split=split, height=32, backgrounds=[str(tmp_path)]), 30
    )
    colors = [{sample.meta["surface_colour"] for sample in group} for group in groups]
    assert_disjoint(colors)
    assert list(map(len, colors)) == [3, 1, 1]


def test_splits_partition_fonts_by_family_and_keep_every_script():
    groups = render_splits(lambda split: load_settings(split=split, height=32, held_out={"fonts": 0.1}), 100)
    families = [{tuple(s.meta["font"].split()[0].split("-")[:2]) for s in group} for group in groups]
    assert_disjoint(
        [
            {family for family in group if family[1] in ("sans", "serif", "humanist", "newspaper")} | {n}
            for n, group in enumerate(families)
        ]
    )
    assert_disjoint([{sample.meta["font"] for sample in group} for group in groups])
    assert [{script for script, _ in group} for group in families] == [{"zh", "latin"}] * 3


def test_splits_reject_inputs_that_are_too_small(corpus_settings, tmp_path):
    rejection_count = 0
    for split in SPLITS:
        try:
            Renderer(corpus_settings(["the only line"], split=split))
        except CorpusError as error:
            rejection_count += "more lines" in str(error)
    assert rejection_count == 2
    Image.fromarray(np.zeros((9, 9), np.uint8)).save(tmp_path / "only.png")
    with pytest.raises(InputError, match="3 different --backgrounds"):
        Renderer(load_settings(split="val", backgrounds=[str(tmp_path)]))
    with pytest.raises(FontError, match="3 families"):
        Renderer(
            load_settings(split="test", held_out={"fonts": 0.1}, fonts=[f"{BUNDLED_FONTS}#zh-kai-regular"])
        )
