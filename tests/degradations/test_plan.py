import json
import pickle

import numpy as np
import pytest

from degradations import InputError, Plan, apply_plan, draw_plan
from degradations import operations as ops

PLAN = Plan(
    9, 16, 2, (ops.Blur(7, 1.5, 0.5, 30), ops.Resize(4, 8, "area"), ops.GaussianNoise(5, 7)), (ops.Jpeg(90),)
)


def test_plan_prints_one_operation_per_line():
    assert str(PLAN).splitlines() == [
        "9×16 to 4×8 (scale 2)",
        "  target: jpeg quality=90",
        "  blur size=7 sigma_x=1.5 sigma_y=0.5 angle=30",
        "  resize height=4 width=8 method=area",
        "  gaussian_noise sigma=5 seed=7",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_plan_load_accepts_boms_and_crlf(tmp_path, encoding):
    (tmp_path / "plan.json").write_text(PLAN.to_json(), encoding, newline="\r\n")
    assert Plan.load(tmp_path / "plan.json") == PLAN


def test_plan_pickles():
    assert pickle.loads(pickle.dumps(PLAN)) == PLAN


def test_draw_plan_differs_for_each_seed():
    seeds = [0, 1, -1, 2**80, (0, 1), (1, 0), (0, 0), (1, 23), (12, 3)]
    assert len({draw_plan("realesrgan", (64, 64), seed=seed) for seed in seeds}) == len(seeds)
    same = [5, np.int64(5), [5], np.array([5]), np.array(5)]
    assert len({draw_plan("realesrgan", (64, 64), seed=seed) for seed in same}) == 1


def test_plan_noise_is_stable_across_releases():
    """Users keep plans to freeze validation sets, so these numbers may change only with `version`."""
    lr = apply_plan(Plan(1, 6, 1, (ops.GaussianNoise(20, seed=1),)), np.full((1, 6), 128, np.uint8))
    assert lr.tolist() == [[123, 113, 155, 157, 131, 147]]


def test_apply_plan_rejects_another_size(line):
    with pytest.raises(InputError, match=r"for a 9×16 image.*96×328"):
        apply_plan(PLAN, line)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"version": 2}, "version"),
        ({"operations": []}, "Add a resize to .4, 8."),
        ({"operations": [{"op": "exec"}]}, "'exec'"),
        ({"operations": [{"op": "jpeg", "quality": 0}]}, "quality"),
        ({"operations": [{"op": "sinc", "size": 8, "cutoff": 1}]}, "odd size"),
        ({"operations": [{"op": "sinc", "size": 99_999, "cutoff": 1}]}, "<= 101"),
        ({"operations": [{"op": "defocus", "radius": float("nan")}]}, "radius"),
        ({"operations": [{"op": "resize", "height": 99_999, "width": 99_999, "method": "area"}]}, "limit"),
        ({"target_operations": [{"op": "resize", "height": 4, "width": 8, "method": "area"}]}, "resized"),
    ],
)
def test_from_json_rejects_invalid_plans(change, message):
    with pytest.raises(InputError, match=f"p.json.*{message}"):
        Plan.from_json(json.dumps(json.loads(PLAN.to_json()) | change), "p.json")


@pytest.mark.parametrize(
    "text", ["", "[]", PLAN.to_json()[:-9], "[" * 50_000, " " * 300_000, b"\xff\x00\xfe"], ids=range(6)
)
def test_from_json_rejects_other_content(text):
    with pytest.raises(InputError, match=r"p\.json is"):
        Plan.from_json(text, "p.json")


def test_from_json_rejects_duplicate_keys():
    with pytest.raises(InputError, match="`quality` is set twice"):
        Plan.from_json(PLAN.to_json().replace('"quality": 90', '"quality": 90, "quality": 20'))


def test_from_json_accepts_integral_floats():
    assert Plan.from_json(json.dumps(json.loads(PLAN.to_json(), parse_int=float))) == PLAN
