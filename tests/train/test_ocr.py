import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from degradations import InputError
from train.common import ocr

TELEMETRY_CHECK_SCRIPT = """
import os, sys
def check_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        os._exit(0 if os.environ.get("ORT_DISABLE_TELEMETRY") == "1" else 3)
sys.addaudithook(check_import)
from train.common import ocr
ocr.get_known_characters()
sys.exit(4)
"""


def draw_line(text):
    image = np.full((64, 384, 3), 240, np.uint8)
    cv2.putText(image, text, (20, 44), cv2.FONT_HERSHEY_SIMPLEX, 1, (20, 20, 90), 2, cv2.LINE_AA)
    return image


def test_create_session_disables_telemetry_before_importing_onnxruntime():
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.run([sys.executable, "-c", TELEMETRY_CHECK_SCRIPT], env=environment).returncode == 0


@pytest.mark.parametrize(("content", "message"), [(None, "No such file"), (b"altered", "SHA-256")])
def test_read_model_file_rejects_a_missing_or_altered_file(monkeypatch, tmp_path, content, message):
    (tmp_path / "models").mkdir()
    if content:
        (tmp_path / "models" / ocr.DETECTOR_FILE.name).write_bytes(content)
    monkeypatch.setattr(ocr, "find_spec", lambda _: SimpleNamespace(origin=tmp_path / "__init__.py"))
    with pytest.raises(InputError, match=f"{ocr.DETECTOR_FILE.name}.*{message}.*pip install"):
        ocr.read_model_file(ocr.DETECTOR_FILE)


def test_recognize_line_is_thread_safe_and_creates_one_session():
    texts = [f"Invoice {number}" for number in range(4071, 4077)]
    ocr.create_session.cache_clear()
    with ThreadPoolExecutor(len(texts)) as pool:
        assert list(pool.map(ocr.recognize_line, map(draw_line, texts))) == texts
    assert ocr.create_session.cache_info().misses == 1


@pytest.mark.parametrize(("thread_count", "expected_count"), [(None, 3), (2, 2)])
def test_compute_text_probability_limits_its_threads(monkeypatch, thread_count, expected_count):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    ocr.create_session.cache_clear()
    probability = ocr.compute_text_probability(draw_line("Invoice 4071"), thread_count)
    assert probability[34, 100] > 0.9 > 0.1 > probability[34, 370]
    session = ocr.create_session(ocr.DETECTOR_FILE, expected_count)
    assert ocr.create_session.cache_info().misses == 1
    assert session.get_session_options().intra_op_num_threads == expected_count
