"""Outputs are atomic, and replace only earlier results of the same input."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from degradations import InputError
from degradations.common.outputs import LEDGER, reserve_outputs, stage_directory, write_atomically

JANUARY, FEBRUARY, RESULT = Path("jan/001.png"), Path("feb/001.png"), Path("out/001.txt")


@pytest.fixture(autouse=True)
def create_sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in JANUARY, FEBRUARY:
        path.parent.mkdir()
        path.write_text(path.parent.name)


def write_result(content, source=JANUARY, path=RESULT, **options):
    reserve_outputs({path: source}, **options)[path].write(content)


def list_names(directory="out"):
    return sorted(path.name for path in Path(directory).iterdir())


@pytest.mark.parametrize("source", [JANUARY, JANUARY.parent, "settings"])
def test_reserve_outputs_replaces_only_results_of_the_same_source(source):
    write_result(b"first", source)
    write_result(b"second", source)
    for other in FEBRUARY, FEBRUARY.parent, "other settings":
        with pytest.raises(InputError, match=r"001\.txt exists and is the result of another input"):
            write_result(b"third", other)
    assert RESULT.read_bytes() == b"second" and list_names() == [LEDGER, "001.txt"]


def test_reserve_outputs_identifies_sources_by_content_after_a_move():
    write_result(b"first")
    moved = Path(shutil.move("out", "moved"), RESULT.name)
    write_result(b"second", JANUARY.rename("renamed.png"), moved)
    with pytest.raises(InputError, match="another input"):
        write_result(b"third", FEBRUARY.replace("renamed.png"), moved)


def test_reserve_outputs_protects_an_edited_result():
    write_result(b"first")
    RESULT.write_bytes(b"First")
    with pytest.raises(InputError, match=r"was edited.*--overwrite"):
        write_result(b"second")
    write_result(b"second", overwrite=True)
    assert RESULT.read_bytes() == b"second"


@pytest.mark.parametrize("path", [JANUARY, FEBRUARY, Path("feb"), Path("link/001.PNG")])
def test_reserve_outputs_never_overwrites_inputs_or_directories(path):
    Path("link").symlink_to("jan")
    with pytest.raises(InputError, match="would replace an input"):
        write_result(b"", path=path, inputs=[FEBRUARY], overwrite=True)


@pytest.mark.parametrize("has_links", [True, False])
def test_output_file_keeps_a_file_that_appears_during_the_run(monkeypatch, has_links):
    def reject_link(*_):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(os, "link", reject_link)
    slow, duplicate = reserve_outputs({RESULT: FEBRUARY})[RESULT], reserve_outputs({RESULT: JANUARY})[RESULT]
    write_result(b"january")
    duplicate.write(b"january again")
    with pytest.raises(InputError, match="another input"):
        slow.write(b"february")
    assert RESULT.read_bytes() == b"january again" and list_names() == [LEDGER, "001.txt"]


def test_output_file_supports_concurrent_writers_and_a_corrupt_ledger():
    Path("out").mkdir()
    Path("out", LEDGER).write_bytes(b"\xff0123 45")
    planned = {Path(f"out/{number}"): str(number) for number in range(200)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda output: output.write(bytes(output.path)), reserve_outputs(planned).values()))
    assert all(output.previous_state for output in reserve_outputs(planned).values())


@pytest.mark.parametrize(
    "open_output", [write_atomically, lambda path: reserve_outputs({path: JANUARY})[path].open()]
)
def test_atomic_write_failure_keeps_the_old_file_and_no_temporary_file(open_output):
    write_result(b"old")
    with pytest.raises(OSError, match=r"No space.*001\.txt"), open_output(RESULT) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert RESULT.read_bytes() == b"old" and list_names() == [LEDGER, "001.txt"]


def test_stage_directory_and_reserve_outputs_clean_up_after_a_killed_run():
    script = (
        "import os, pathlib; from degradations.common.outputs import *\n"
        "with stage_directory('set') as staging, write_atomically(pathlib.Path('out/a')):\n"
        "    (staging / 'half').touch(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    with stage_directory("set") as staging:
        (staging / "whole").touch()
    assert list_names("set") == ["whole"]
    (stale_file,) = Path("out").iterdir()
    write_result(b"new")
    assert stale_file.exists()  # it could belong to a running process
    os.utime(stale_file, (0, 0))
    write_result(b"new")
    assert list_names() == [LEDGER, "001.txt"]


def test_stage_directory_removes_only_its_own_files():
    with pytest.raises(KeyboardInterrupt), stage_directory("out") as staging:
        (staging / "ours").touch()
        raise KeyboardInterrupt
    assert not Path("out").exists()
    with pytest.raises(InputError, match="appeared during the run"), stage_directory("out") as staging:
        (staging / "labels.txt").write_text("ours")
        Path("out/labels.txt").write_text("theirs")
    assert list_names() == ["labels.txt"] and Path("out/labels.txt").read_text() == "theirs"


def test_stage_directory_rejects_a_nonempty_or_locked_directory():
    with pytest.raises(InputError, match="holds other files"), stage_directory("jan"):
        pass
    with stage_directory("out") as staging:
        (staging / "a").touch()
        with pytest.raises(InputError, match="Another run"), stage_directory("out"):
            pass
    assert list_names() == ["a"]
