import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import pytest

from degradations.common.workers import WorkerKilledError, map_with_prefetch, open_process_pool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks and sends POSIX signals")

# No `__main__` guard: under forkserver or spawn, each worker would run the script again and fail.
FORK_AFTER_THREADED_WORK = """
import cv2, numpy as np
from degradations.common.workers import open_process_pool

cv2.setNumThreads(4)
cv2.GaussianBlur(np.zeros((2000, 2000, 3), np.uint8), (9, 9), 2)
with open_process_pool(2) as pool:
    print(list(pool.map(abs, [-1, -2])), end=" ")
print(cv2.getNumThreads())
"""
KILL_PARENT = """
import os, signal
from degradations.common.workers import open_process_pool

with open_process_pool(2) as pool:
    print(pool.submit(abs, -1).result(), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


def run_script(directory, source):
    """Return the script's output, once it and all of its workers have closed the pipe."""
    script = directory / "script.py"
    script.write_text(source)
    process = subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, start_new_session=True)
    try:
        return process.communicate(timeout=60)[0].decode().strip()
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        raise


def test_open_process_pool_forks_after_opencv_has_used_its_threads(tmp_path):
    assert run_script(tmp_path, FORK_AFTER_THREADED_WORK) == "[1, 2] 4"


def test_open_process_pool_workers_exit_when_the_parent_is_killed(tmp_path):
    assert run_script(tmp_path, KILL_PARENT) == "1"


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_open_process_pool_workers_use_one_thread_and_ignore_sigint(start_method, monkeypatch):
    monkeypatch.setenv("OPENCV_FOR_THREADS_NUM", "3")
    with open_process_pool(1, start_method=start_method) as pool:
        assert pool.submit(cv2.getNumThreads).result() == 1
        assert pool.submit(signal.getsignal, signal.SIGINT).result() == signal.SIG_IGN


def test_open_process_pool_runs_the_initializer(tmp_path):
    with open_process_pool(1, os.chdir, (tmp_path,)) as pool:
        assert pool.submit(os.getcwd).result() == str(tmp_path)


def test_open_process_pool_reports_a_killed_worker():
    with pytest.raises(WorkerKilledError, match="--workers"), open_process_pool(2) as pool:
        pool.submit(os._exit, 1).result()


def test_map_with_prefetch_keeps_order_and_bounds_the_tasks_consumed():
    tasks = iter(range(100))
    with ThreadPoolExecutor(2) as pool:
        results = map_with_prefetch(pool, str, tasks, 3)
        assert [next(results), next(results)] == ["0", "1"]
    assert next(tasks) == 5
