import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from degradations import Plan, apply_plan
from degradations.cli import main
from degradations.common.console import Command
from degradations.images import read_image


@pytest.fixture(autouse=True)
def create_inputs(run_command, line):
    Path("in/sub").mkdir(parents=True)
    for name in "a.png", "a.jpg", "测试.png", "sub/b.png":
        Image.fromarray(line[:, :203]).save(f"in/{name}")


def read_files(directory, pattern="*.png"):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() for path in Path(directory).rglob(pattern)
    }


def test_degrade_processes_valid_images_and_lists_failures(run_command):
    Path("in/empty.png").touch()
    result = run_command("in", "--out", "out", "--workers", 2)
    assert result.exit_code == 1
    assert "4 of 5" in result.stdout and "empty.png: it is empty" in result.stderr
    assert set(read_files("out")) == {"a.png", "a.jpg.png", "测试.png", "sub/b.png"}
    assert len(set(read_files("out").values())) == 4
    assert read_image("out/sub/b.png").shape == (24, 50, 3)


def test_degrade_depends_on_the_seed_but_not_on_workers_or_other_images(run_command):
    run_command("in", "--out", "one", "--workers", 1)
    run_command("in", "--out", "two", "--workers", 2)
    run_command("in/测试.png", "--out", "alone")
    run_command("in/测试.png", "--out", "other", "--seed", 1)
    assert read_files("one") == read_files("two")
    assert read_files("one")["测试.png"] == read_files("alone")["测试.png"] != read_files("other")["测试.png"]


def test_degrade_replays_saved_plans(run_command):
    run_command("in", "--out", "out", "--recipe", "bsrgan-camera", "--scale", 3, "--save-plans")
    replayed = apply_plan(Plan.load("out/sub/b.plan.json"), read_image("in/sub/b.png"))
    assert np.array_equal(replayed, read_image("out/sub/b.png"))
    assert run_command("in", "--out", "again", "--replay", "out").exit_code == 0
    assert read_files("again") == read_files("out")


def test_degrade_replays_pairs_from_their_output_directory(run_command):
    run_command("in", "--out", "out", "--recipe", "marconet", "--pairs", "--save-plans")
    target = read_image("out/hr/a.png")
    assert target.shape == (96, 200, 3) and not np.array_equal(target, read_image("in/a.png")[:, :200])
    assert np.array_equal(apply_plan(Plan.load("out/lr/a.plan.json"), target), read_image("out/lr/a.png"))
    assert run_command("in", "--out", "again", "--pairs", "--replay", "out").exit_code == 0
    assert read_files("again") == read_files("out")


def test_degrade_accepts_a_fractional_scale(run_command):
    arguments = ["--scale", "1.5", "--recipe", "phone-photo", "--save-plans", "--contact-sheet", "sheet.png"]
    assert run_command("in/a.png", "--out", "out", *arguments).exit_code == 0
    assert read_image("out/a.png").shape == (64, 135, 3)
    run_command("in/a.png", "--out", "again", "--replay", "out")
    assert read_files("again") == read_files("out")


def test_degrade_updates_a_saved_plan_with_its_image(run_command):
    run_command("in", "--out", "out", "--save-plans")
    run_command("in", "--out", "out", "--seed", 1)
    run_command("in", "--out", "again", "--replay", "out")
    assert read_files("again") == read_files("out") != {}


def test_print_recipe_output_is_equivalent_to_the_name(run_command):
    Path("mine.yaml").write_text(run_command("--recipe", "capture", "--print-recipe").stdout)
    run_command("in", "--out", "named", "--recipe", "capture")
    run_command("in", "--out", "printed", "--recipe", "mine.yaml")
    assert read_files("printed") == read_files("named") != {}


def test_contact_sheet_shows_each_input_beside_its_result(run_command):
    assert run_command("in/a.png", "--out", "out", "--contact-sheet", "sheet.png").exit_code == 0
    sheet = read_image("sheet.png")[22:118]
    assert np.array_equal(sheet[:, 8:208], read_image("in/a.png")[:, :200])
    assert np.array_equal(sheet[::4, 656:856:4], read_image("out/a.png"))


def test_degrade_is_idempotent_inside_the_input_directory(run_command):
    run_command("in", "--out", "in/lr")
    first = read_files("in")
    run_command("in", "--out", "in/lr")
    assert read_files("in") == first and len(read_files("in/lr")) == 4


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("in", "--out DIR"),
        ("gone --out out", "gone does not exist"),
        ("in --out out --recipe esrgan", "one of realesrgan"),
        ("in --out out --recipe in/a.png", "not a text file"),
        ("in --out out --recipe in", "no recipe or file `in`"),
        ("in --out out --scale 0", "--scale"),
        ("in --out in/a.png", "is a file"),
        ("in --out in/a.png/out", "in/a.png is a file"),
        ("in --out out --contact-sheet in/a.png", "would replace an input"),
        ("in --out out --contact-sheet out/a.png", "another result"),
        ("in --out out --contact-sheet sheet.jpg", "must end in .png"),
        ("in --out out --replay in --seed 0", "Omit --seed"),
        ("in --out out --replay in", "no plan in/a.plan.json"),
    ],
)
def test_degrade_rejects_invalid_arguments_and_changes_no_file(run_command, arguments, message):
    before = read_files(".")
    result = run_command(*arguments.split())
    assert result.exit_code != 0 and message in result.stderr
    assert read_files(".") == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse these names")
def test_degrade_accepts_long_and_non_utf8_file_names(run_command):
    for name in "n" * 251, os.fsdecode("图".encode("gbk") + b"\xff"):
        shutil.copy("in/a.png", f"in/{name}.png")
    assert run_command("in", "--out", "out", "--contact-sheet", "sheet.png").exit_code == 0
    assert len(read_files("out")) == 6


def test_degrade_pairs_never_replace_inputs(run_command):
    Path("in").rename("hr")
    result = run_command("hr", "--out", ".", "--pairs")
    assert result.exit_code == 1 and "would replace an input" in result.stderr


def test_degrade_reports_a_killed_worker(run_command, monkeypatch):
    monkeypatch.setattr("degradations.common.workers.initialize_worker", exit_abruptly)
    result = run_command("in", "--out", "out", "--workers", 2)
    assert result.exit_code == 1 and "Set --workers below 2" in result.stderr


def exit_abruptly():
    os._exit(9)


@pytest.mark.parametrize(
    "arguments, existing_path",
    [
        ("", "out/sub/b.png"),
        ("--pairs", "out/hr/a.png"),
        ("--save-plans", "out/a.plan.json"),
        ("--contact-sheet sheet.png", "sheet.png"),
    ],
)
def test_degrade_stops_at_an_existing_file_unless_overwrite_is_set(run_command, arguments, existing_path):
    Path(existing_path).parent.mkdir(parents=True, exist_ok=True)
    Path(existing_path).write_bytes(b"existing")
    before = read_files(".", "*.*")
    result = run_command("in", "--out", "out", *arguments.split())
    assert result.exit_code == 1 and existing_path in result.stderr and "--overwrite" in result.stderr
    assert read_files(".", "*.*") == before
    assert run_command("in", "--out", "out", "--overwrite", *arguments.split()).exit_code == 0
    assert Path(existing_path).read_bytes() != b"existing"
    assert run_command("in", "--out", "out", "--seed", 1, *arguments.split()).exit_code == 0


def test_command_escapes_characters_that_the_console_lacks(run_command):
    run = CliRunner(charset="cp1252").invoke
    assert "into \\u56fe" in run(main, ["in", "--out", "图"], catch_exceptions=False).stdout
    assert (
        "\\u56fe" in run(Command("any", help="图", example="any"), ["--help"], catch_exceptions=False).stdout
    )


def test_degrade_keeps_the_physical_size(run_command, line):
    Image.fromarray(line).save("scan.tif", dpi=(300, 300))
    run_command("scan.tif", "--out", "out", "--pairs")
    for name, dpi in ("lr", 75), ("hr", 300):
        assert Image.open(f"out/{name}/scan.png").info["dpi"] == pytest.approx((dpi, dpi), abs=0.02)
