import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from msgspec.structs import asdict
from PIL import Image
from rapidfuzz.distance import Levenshtein

from synth.api import InputError, Renderer, load_settings
from synth.settings import PRESETS, Effect, Style
from train.common.ocr import recognize_line

EFFECTS = [name for name, value in asdict(Style()).items() if isinstance(value, Effect)]
SENTENCES = [
    "今天下午三点在会议室讨论新的计划",
    "请把这份文件交给财务部门审核",
    "他每天早上都会去公园跑步",
    "这家商店的水果又新鲜又便宜",
    "科学技术的发展改变了人们的生活",
    "火车将在十分钟以后到达北京南站",
    "我们应该保护环境，节约用水",
    "孩子们正在教室里认真地写作业",
    "The train leaves at 7:45 tomorrow",
    "Please return the books by Friday",
    "Total amount due: $1,284.50",
    "She quickly packed five dozen boxes",
]


def render_samples(settings, count):
    return map(Renderer(settings).sample, range(count))


def to_gray(sample):
    return cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY).astype(float)


def dilate_mask(mask, radius):
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)).view(bool)


@pytest.fixture
def assert_annotations_agree(assert_boxes_match_structure):
    def check(sample):
        assert (len(sample.image), len(sample.boxes)) == (128, len(sample.label))
        assert_boxes_match_structure(sample)

    return check


@pytest.mark.parametrize("preset", PRESETS)
def test_renderer_boxes_are_tight_and_contain_the_structure(preset, assert_annotations_agree):
    styles = set()
    for sample in render_samples(load_settings(preset), 150):
        assert_annotations_agree(sample)
        styles.add(sample.meta["look"])
    assert styles == ({"paper", "document", "scene"} if preset == "mixed" else {preset})


@pytest.mark.parametrize(
    "effect",
    ["stretch", "thickening", "spacing", "slant", "rotation", "perspective", "curve", "wander", "dot_matrix"],
)
def test_renderer_structure_matches_the_image_under_each_geometric_effect(effect, assert_annotations_agree):
    black_on_white = {
        "surfaces": {"photo": 0, "paper": 1},
        "surface_colours": ["#ffffff"],
        "ink_colours": ["#000000"],
    }
    for sample in render_samples(load_settings("paper", look={**black_on_white, effect: {"chance": 1}}), 25):
        assert_annotations_agree(sample)
        assert to_gray(sample)[sample.structure].max() <= 128
        assert to_gray(sample)[~sample.structure].min() >= 120


@pytest.mark.parametrize("name", [*EFFECTS, "gradient", "neighbours", "tight"])
def test_renderer_applies_the_strength_of_every_effect(name):
    def render_images(end):
        # Both ends use the same random numbers for all else, so a difference is the effect's own.
        setting = {"chance": 1, "range": [getattr(Style(), name).range[end]] * 2} if name in EFFECTS else end
        look = {name: setting, "height": [0.7, 0.7]}
        return [sample.image for sample in render_samples(load_settings("paper", look=look), 10)]

    assert not all(map(np.array_equal, render_images(0), render_images(1)))


def test_style_regular_prefers_regular_weights():
    def count_black_faces(chance):
        settings = load_settings("paper", look={"regular": chance}, text={"length": [2, 2]})
        return sum(sample.meta["font"].endswith("Black") for sample in render_samples(settings, 300))

    assert count_black_faces(1) < count_black_faces(0) / 2


def test_renderer_clips_no_ink_at_the_max_size(corpus_settings, assert_annotations_agree):
    always = {name: {"chance": 1} for name in ("outline", "rotation", "perspective", "curve", "thickening")}
    look = {
        **always,
        "height": [1, 1],
        "margin": [0, 0],
        "tight": 1,
        "slant": {"chance": 1, "range": [25, 35]},
    }
    for sample in render_samples(corpus_settings(["Ågjy源_", "(gjy源_|"], "paper", look=look), 80):
        assert_annotations_agree(sample)
        assert sample.structure[2:-2, 2:-2].sum() == sample.structure.sum()


@pytest.mark.parametrize("kind", ["black", "white", "halves", "gray", None])
def test_renderer_keeps_the_contrast_of_each_character(tmp_path, kind):
    photo = np.full((40, 40, 3), {"black": 0, "gray": 128}.get(kind, 255), np.uint8)
    photo[:, :20] *= kind != "halves"
    cv2.imwrite(str(tmp_path / "photo.png"), photo)
    for sample in render_samples(load_settings(backgrounds=[str(tmp_path)] if kind else []), 120):
        assert (sample.meta["surface"] == "background") == bool(kind)
        values, around = to_gray(sample), dilate_mask(sample.structure, 3) & ~dilate_mask(sample.structure, 1)
        for x0, y0, x1, y1 in filter(None, sample.boxes):
            near = np.s_[max(y0 - 3, 0) : y1 + 3, max(x0 - 3, 0) : x1 + 3]
            ink, background = values[near][sample.structure[near]], values[near][around[near]]
            assert abs(np.median(ink) - np.median(background)) >= 26, sample.meta


def test_photo_pool_supplies_backgrounds_and_reports_unreadable_files(tmp_path):
    (tmp_path / "bad.jpg").write_text("no image")
    with pytest.raises(InputError, match=r"No readable image.*bad\.jpg"):
        Renderer(load_settings(backgrounds=[str(tmp_path)]))
    Image.new("RGB", (3, 2), (250, 220, 10)).save(tmp_path / "照片.png")
    renderer = Renderer(load_settings("paper", backgrounds=[str(tmp_path)]))
    assert {tuple(renderer.sample(index).image[0, 0]) for index in range(10)} == {(250, 220, 10)}
    assert sum("bad.jpg" in note for note in renderer.notes) == 1


def test_renderer_sample_depends_only_on_settings_seed_and_index():
    renderer = Renderer(seed=5)
    first = renderer.sample(7)
    renderer.sample(3)
    for again in (renderer, pickle.loads(pickle.dumps(renderer))):
        assert np.array_equal(again.sample(7).image, first.image)
    assert Renderer(seed=6).sample(7).label != first.label


def test_renderer_is_thread_safe():
    renderer, interval = Renderer(), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(renderer.sample, range(60)))
    finally:
        sys.setswitchinterval(interval)
    assert all(
        np.array_equal(sample.image, renderer.sample(index).image) for index, sample in enumerate(results)
    )


def test_renderer_renders_or_rejects_the_provided_text():
    renderer = Renderer()
    assert renderer.sample(0, "发票 No.1").label == "发票 No.1"
    with pytest.raises(InputError, match="no font draws"):
        renderer.sample(0, "a☃")


def test_renderer_makes_tight_single_word_crops():
    latin = {"chinese": 0, "characters": 0, "invoices": 0, "plates": 0, "dates": 0, "amounts": 0, "codes": 0}
    look = {"tight": 1, "height": [0.9, 1], "margin": [0, 0.05]}
    results = list(
        render_samples(load_settings("scene", text={"single_word": 1, "bundled": latin}, look=look), 60)
    )
    assert not any(" " in sample.label for sample in results)
    assert np.median([cv2.boundingRect(sample.structure.view(np.uint8))[3] for sample in results]) > 108


@pytest.mark.parametrize("preset", PRESETS[1:])
def test_renderer_labels_match_an_independent_ocr_engine(corpus_settings, preset):
    errors = characters = 0
    for sample in render_samples(corpus_settings(SENTENCES, preset), 30):
        label, prediction = (text.replace(" ", "") for text in (sample.label, recognize_line(sample.image)))
        errors, characters = errors + Levenshtein.distance(label, prediction), characters + len(label)
    assert errors / characters <= 0.05
