import itertools
import os
import signal
import subprocess
import sys
from contextlib import closing, suppress

import cv2
import psutil
import pytest

from train.data import workers
from train.data.workers import iterate_in_workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")

# Its batches fill the pipe, so a worker that only notices the dead parent would block while flushing.
TRAINER_SCRIPT = """
import itertools, os, time
from train.data.workers import iterate_in_workers

class LargeBatches:
    def __getitem__(self, key):
        return os.getpid(), bytes(1_000_000)

if __name__ == "__main__":
    batches = iterate_in_workers(LargeBatches(), itertools.count(), 2, pin_memory=False, use_pipes=True)
    print(next(batches)[0], next(batches)[0], flush=True)
    time.sleep(120)
"""


class ProcessIds:
    def __getitem__(self, key):
        return os.getpid()


def start_workers(dataset):
    return closing(iterate_in_workers(dataset, itertools.count(), 2, pin_memory=False, use_pipes=False))


def test_iterate_in_workers_does_not_pickle_the_dataset():
    class Unpicklable(ProcessIds):
        def __reduce__(self):
            raise AssertionError("the dataset was pickled")

    with start_workers(Unpicklable()) as batches:
        assert len({os.getpid(), next(batches), next(batches)}) == 3


def test_iterate_in_workers_limits_opencv_to_one_thread():
    class ThreadCounts:
        def __getitem__(self, key):
            return cv2.getNumThreads()

    thread_count = cv2.getNumThreads()
    cv2.setNumThreads(3)
    try:
        with start_workers(ThreadCounts()) as batches:
            assert next(batches) == 1
    finally:
        cv2.setNumThreads(thread_count)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_iterate_in_workers_survives_stop_signals_and_ends_workers_on_close(signal_number):
    with start_workers(ProcessIds()) as batches:
        worker_ids = {next(batches), next(batches)}
        for worker_id in worker_ids:
            os.kill(worker_id, signal_number)
        assert set(itertools.islice(batches, 20)) == worker_ids
    assert not any(map(psutil.pid_exists, worker_ids))


def test_iterate_in_workers_survives_sigterm_during_worker_startup(monkeypatch):
    monkeypatch.setattr(workers, "initialize_worker", lambda: os.kill(os.getpid(), signal.SIGTERM))
    with start_workers(ProcessIds()) as batches:
        assert len(set(itertools.islice(batches, 4))) == 2
    assert signal.SIGTERM not in signal.pthread_sigmask(signal.SIG_BLOCK, [])


def test_iterate_in_workers_leaves_no_worker_after_the_trainer_is_killed(tmp_path):
    script = tmp_path / "trainer.py"
    script.write_text(TRAINER_SCRIPT)
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as trainer:
        processes = [psutil.Process(int(worker_id)) for worker_id in trainer.stdout.readline().split()]
        trainer.kill()
        try:
            assert len(processes) == 2
            trainer.communicate(timeout=20)  # returns once every worker has closed the inherited stdout
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
