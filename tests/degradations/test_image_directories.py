from pathlib import Path

import pytest

from degradations import InputError
from degradations.common.outputs import reserve_outputs
from degradations.images import find_images, plan_outputs


@pytest.fixture
def create_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def touch(*names):
        for path in map(Path, names):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()

    return touch


def get_planned_outputs(inputs, out):
    return {image.as_posix(): output.as_posix() for image, output in plan_outputs(inputs, out).items()}


def test_find_images_sorts_and_skips_hidden_files(create_files):
    create_files(
        "in/b.PNG", "in/a.jpg", "in/sub/c.tif", "in/._a.jpg", "in/.cache/d.png", "in/notes.txt", "scan"
    )
    Path("in/sub/loop").symlink_to("..")
    actual = find_images(["in", "scan", "in/a.jpg"])
    assert [path.as_posix() for path in actual] == ["in/a.jpg", "in/b.PNG", "in/sub/c.tif", "scan"]


def test_plan_outputs_gives_unique_paths(create_files):
    create_files("in/a.jpg", "in/a.png", "in/a-2.jpg", "in/sub/v1.2.jpg", "more/A.png")
    assert get_planned_outputs(["in", "more"], "out") == {
        "in/a-2.jpg": "out/a-2.png",
        "in/a.jpg": "out/a.jpg.png",
        "in/a.png": "out/a.png",
        "in/sub/v1.2.jpg": "out/sub/v1.2.png",
        "more/A.png": "out/A-3.png",
    }


@pytest.mark.parametrize("out", ["in", "link"])
def test_plan_outputs_never_replaces_inputs(create_files, out):
    create_files("in/a.png", "in/b.jpg")
    Path("link").symlink_to("in")
    assert get_planned_outputs(["in"], out) == {"in/a.png": f"{out}/a-2.png", "in/b.jpg": f"{out}/b.png"}


def test_plan_outputs_skips_only_earlier_results_below_the_input_directory(create_files):
    create_files("in/a.png", "in/b.png", "in/out/b.png")
    reserve_outputs({Path("in/out/a.png"): Path("in/a.png")})[Path("in/out/a.png")].write(b"ours")
    expected = {"in/a.png": "in/out/a.png", "in/b.png": "in/out/b-2.png", "in/out/b.png": "in/out/out/b.png"}
    assert get_planned_outputs(["in"], "in/out") == expected


@pytest.mark.parametrize(
    "inputs, out, message",
    [
        ("gone", "out", "gone does not exist"),
        ("in", "out", "No images in in"),
        ("a.png", "a.png", "is a file"),
    ],
)
def test_plan_outputs_rejects_invalid_paths(create_files, inputs, out, message):
    create_files("in/notes.txt", "a.png")
    with pytest.raises(InputError, match=message):
        plan_outputs([inputs], out)


def test_plan_outputs_numbers_equal_names_in_linear_time(create_files, monkeypatch):
    create_files(*(f"{number}/scan.png" for number in range(300)))
    lookups = []
    monkeypatch.setattr(
        "degradations.images.directories.normalize_path_key", lambda p: lookups.append(p) or str(p)
    )
    outputs = get_planned_outputs(map(str, range(300)), "out")
    assert list(outputs.values()) == ["out/scan.png", *(f"out/scan-{number}.png" for number in range(2, 301))]
    assert len(lookups) < 5 * 300


def test_plan_outputs_keeps_additional_suffixes(create_files):
    create_files("in/a.xps", "in/a.jpg", "more/a.XPS")
    outputs = plan_outputs(["in", "more"], "out", [".xps"])
    assert [path.name for path in outputs.values()] == ["a.png", "a.xps", "a-2.xps"]
