import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import pytest

from synth.api import InputError, ShardError, ShardSet, load_settings, render, verify
from synth.job.task import ShardTask, run_task
from synth.renderer import Renderer

SHORT_LINES = load_settings(text={"length": [1, 4]})
COUNT = 600


def read_records(shards):
    return [shards.read_record(index) for index in range(len(shards))]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def start_render(out, **options):
    arguments = f"render --length 1 4 --count {COUNT} --shard-size 50 --workers 2 --out".split()
    return subprocess.Popen(
        [sys.executable, "-m", "synth.cli", *arguments, out], stderr=subprocess.PIPE, text=True, **options
    )


def wait_for_third_shard(process, out):
    while not (out / "shard-00002").exists():
        assert process.poll() is None
        time.sleep(0.005)


@pytest.fixture(scope="module")
def reference_set(tmp_path_factory):
    return render(tmp_path_factory.mktemp("unbroken"), COUNT, SHORT_LINES, workers=1).shards


def assert_same_records(shards, reference_set):
    assert read_records(shards) == read_records(reference_set)
    assert (shards.fingerprint, shards.characters) == (reference_set.fingerprint, reference_set.characters)


def test_render_is_independent_of_workers_and_shard_size(tmp_path, reference_set):
    assert_same_records(render(tmp_path, COUNT, SHORT_LINES, workers=2, shard_size=77).shards, reference_set)


def test_render_extends_a_set_to_a_higher_count(tmp_path, reference_set):
    small = render(tmp_path, 35, SHORT_LINES, workers=1).shards
    assert small.fingerprint != reference_set.fingerprint
    report = render(tmp_path, COUNT, SHORT_LINES, workers=1)
    assert report.rendered == COUNT - 35
    assert_same_records(report.shards, reference_set)
    assert render(tmp_path, COUNT, SHORT_LINES).rendered == 0


def test_render_rewrites_a_missing_shard(tmp_path):
    before = render(tmp_path, 30, SHORT_LINES, workers=1, shard_size=10).shards
    expected = read_records(before)
    shutil.rmtree(tmp_path / "shard-00001")
    report = render(tmp_path, 30, SHORT_LINES)
    assert (report.rendered, report.shards.characters) == (10, before.characters)
    assert read_records(report.shards) == expected


def test_render_deletes_an_unrecorded_shard(tmp_path):
    manifest = render(tmp_path, 30, SHORT_LINES, workers=1, shard_size=10).shards.manifest
    manifest.shards[1].sha256 = manifest.shards[2].sha256 = ""
    manifest.save(tmp_path)
    render(tmp_path, 30, SHORT_LINES, workers=1)
    assert sorted(path.parent.name for path in tmp_path.rglob("data.mdb")) == ["shard-00000", "shard-00001"]


def test_render_starts_workers_after_opencv_has_used_threads(tmp_path):
    code = (
        "import sys, cv2, numpy, synth.api; cv2.setNumThreads(4);"
        "cv2.resize(numpy.zeros((99, 99)), (999, 999));"
        "synth.api.render(sys.argv[1], 4, workers=2, shard_size=2)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True, timeout=60)
    assert len(ShardSet(tmp_path)) == 4


@pytest.mark.skipif(sys.platform != "linux", reason="the probe reaches the workers by fork")
def test_render_workers_use_one_opencv_thread_whatever_the_default_start_method(tmp_path):
    code = """
import multiprocessing, os, sys, cv2, synth.api, synth.job.local as local
multiprocessing.set_start_method("forkserver")
cv2.setNumThreads(4)
run_task = local.run_task
local.run_task = lambda *args: os.write(1, b"%d " % cv2.getNumThreads()) and run_task(*args)
synth.api.render(sys.argv[1], 4, workers=2, shard_size=2)
"""
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], timeout=60).split() == [b"1", b"1"]


def test_run_task_uses_one_opencv_thread_outside_a_pool(tmp_path):
    original_count = cv2.getNumThreads()
    thread_counts = []
    cv2.setNumThreads(4)
    try:
        task = ShardTask(tmp_path, 0, range(2))
        run_task(Renderer(SHORT_LINES), task, lambda: thread_counts.append(cv2.getNumThreads()))
        assert (thread_counts, cv2.getNumThreads()) == ([1, 1], 4)
    finally:
        cv2.setNumThreads(original_count)


def test_render_reports_through_logging_or_say(tmp_path, corpus_settings, caplog):
    settings = corpus_settings(["one two three four ☃"])
    (note,) = render(tmp_path / "logged", 1, settings).notes
    assert [record.message for record in caplog.records if record.levelname == "WARNING"] == [note]
    messages = []
    render(tmp_path / "said", 1, settings, say=messages.append)
    assert messages[0] == note
    assert messages[1].startswith("Rendering 1 lines")


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers through /proc")
@pytest.mark.parametrize("kill_target", ["job", "worker", "interrupt"])
def test_render_resumes_a_killed_run(tmp_path, reference_set, kill_target):
    process = start_render(
        tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    )
    wait_for_third_shard(process, tmp_path)
    worker = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[-1])
    os.kill(
        worker if kill_target == "worker" else process.pid,
        signal.SIGINT if kill_target == "interrupt" else signal.SIGKILL,
    )
    _, errors = process.communicate(timeout=60)  # ends only once the workers, which share the pipe, are gone
    assert process.returncode != 0
    assert "Traceback" not in errors
    assert ("A worker was killed" in errors) == (kill_target == "worker")
    with pytest.raises(ShardError, match="unfinished"):
        ShardSet(tmp_path)
    assert_same_records(render(tmp_path, COUNT, SHORT_LINES, workers=1).shards, reference_set)
    assert not list(tmp_path.rglob("*.unfinished"))


def test_render_reports_a_full_disk_and_resumes(tmp_path, reference_set):
    render(tmp_path, 20, SHORT_LINES, workers=1)
    process = start_render(
        tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
    )
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 1
    assert "free space and repeat" in errors
    assert "Traceback" not in errors
    report = render(tmp_path, COUNT, SHORT_LINES, workers=1)
    assert report.rendered == COUNT - 20
    assert_same_records(report.shards, reference_set)


def test_render_locks_its_output_directory(tmp_path):
    process = start_render(tmp_path)
    wait_for_third_shard(process, tmp_path)
    process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(InputError, match="Another run is writing"):
            render(tmp_path, COUNT, SHORT_LINES)
    finally:
        process.send_signal(signal.SIGCONT)
    process.communicate(timeout=60)
    assert verify(tmp_path) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--seed", 1], "differs in its seed"),
        (["--preset", "scene"], "differs in its settings"),
        (["--count", 3], "more than --count 3"),
        (["--count", 10**10, "--shard-size", 10**6], "need about"),
        (["--count", 10**10], "limit of 100,000 shards"),
    ],
)
def test_render_rejects_a_conflicting_command_without_changes(tmp_path, synthgen, arguments, message):
    synthgen("render", "--count", 5, "--out", tmp_path)
    before = read_files(tmp_path)
    assert message in synthgen("render", "--count", 9, "--out", tmp_path, *arguments, succeeds=False).output
    assert read_files(tmp_path) == before


def test_render_compares_inputs_by_content(tmp_path, corpus_settings):
    render(tmp_path, 5, corpus_settings(["one"]))
    assert render(tmp_path, 6, corpus_settings(["one"])).rendered == 1
    with pytest.raises(ShardError, match="differs in its text"):
        render(tmp_path, 7, corpus_settings(["eno"]))


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_render_rejects_a_directory_of_other_files(tmp_path, synthgen, name):
    (tmp_path / name).write_text("{}")
    synthgen("render", "--count", 5, "--out", tmp_path, succeeds=False)
    assert read_files(tmp_path) == {tmp_path / name: b"{}"}


def test_render_estimates_the_disk_usage(tmp_path, synthgen):
    messages = synthgen("render", "--count", 200, "--workers", 1, "--out", tmp_path).stderr
    size = json.loads(synthgen("inspect", tmp_path, "--json").stdout)["bytes"]
    assert float(messages.split("about ")[1].split(" MB")[0]) == pytest.approx(size / 1e6, rel=0.3)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_render_accepts_paths_that_are_not_utf_8(tmp_path, synthgen):
    directory = tmp_path / os.fsdecode("语料".encode("gbk"))
    directory.mkdir()
    (directory / "a.txt").write_text("one")
    settings = load_settings(text={"corpora": [{"path": str(directory / "a.txt")}]})
    assert render(directory / "set", 1, settings).shards[0].label == "one"
    synthgen("settings", "--corpus", directory)


def test_render_is_independent_of_the_locale(tmp_path, corpus_settings):
    settings = corpus_settings(["发票 é"])
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    corpus = settings.text.corpora[0].path
    for arguments in (["render", "--corpus", corpus, "--count", "3", "--out"], ["inspect"]):
        subprocess.run(
            [sys.executable, "-m", "synth.cli", *arguments, tmp_path / "a"], env=environment, check=True
        )
    assert ShardSet(tmp_path / "a").fingerprint == render(tmp_path / "b", 3, settings).shards.fingerprint
