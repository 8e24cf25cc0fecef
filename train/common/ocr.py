"""The PP-OCR text detector and recognizer, run directly from the ONNX files in the `rapidocr` package.

The package itself is never imported, so nothing is downloaded. Every function is thread-safe.
"""

import hashlib
import math
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from degradations.common.errors import InputError
from train.common.onnx_runtime import create_inference_session, get_default_thread_count

RAPIDOCR_VERSION = "3.10.1"  # a release that ships both model files
DETECTOR_STRIDE = 32  # both sides of the detector's input are multiples of this
RECOGNIZER_HEIGHT = 48
MIN_RECOGNIZER_WIDTH = 320  # the recognizer was trained on lines padded to this width


class ModelFile(NamedTuple):
    """An ONNX file in `rapidocr/models`."""

    name: str
    sha256: str


DETECTOR_FILE = ModelFile(
    "PP-OCRv6_det_small.onnx", "090f04abcd9d9a7498bc4ebf677e4cb9bdce1fe4197ddb7e529f1ef44e1ff94f"
)
RECOGNIZER_FILE = ModelFile(
    "PP-OCRv6_rec_small.onnx", "6f327246b50388f3c176ae304bd95767ea6dc0c9ae92153ef8cbe210b3c14884"
)

_session_lock = threading.Lock()


def read_model_file(model_file: ModelFile) -> bytes:
    """Return the verified content of `model_file`.

    Raises:
        ModuleNotFoundError: `rapidocr` is not installed.
        InputError: The file is missing, unreadable or has another checksum.
    """
    spec = find_spec("rapidocr")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'rapidocr'", name="rapidocr")
    path = Path(spec.origin).parent / "models" / model_file.name
    fix = f"Run: pip install --force-reinstall --no-deps rapidocr=={RAPIDOCR_VERSION}"
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the OCR model {path}: {error.strerror}. {fix}") from error
    if (sha256 := hashlib.sha256(content).hexdigest()) != model_file.sha256:
        raise InputError(f"The OCR model {path} has SHA-256 {sha256}, expected {model_file.sha256}. {fix}")
    return content


def compute_text_probability(image: np.ndarray, thread_count: int | None = None) -> np.ndarray:
    """Run the detector.

    Args:
        image: H×W×3 RGB uint8. H and W are multiples of `DETECTOR_STRIDE`.
        thread_count: Threads for this call. Defaults to `OMP_NUM_THREADS`, or else to the CPU count.

    Returns:
        H×W float32 in [0, 1]: the probability that each pixel lies in the kernel (the shrunk polygon)
        of a text line.
    """
    session = _get_session(DETECTOR_FILE, thread_count or get_default_thread_count())
    return session.run(None, {"x": _to_input_tensor(image)})[0][0, 0]


def recognize_line(image: np.ndarray) -> str:
    """Return the recognizer's greedy CTC transcription of an H×W×3 RGB uint8 line, using one thread."""
    scaled_width = RECOGNIZER_HEIGHT * (image.shape[1] / image.shape[0])
    padded_width = max(int(scaled_width), MIN_RECOGNIZER_WIDTH)
    width = min(math.ceil(scaled_width), padded_width)
    tensor = np.zeros((1, 3, RECOGNIZER_HEIGHT, padded_width), np.float32)
    tensor[..., :width] = _to_input_tensor(cv2.resize(image, (width, RECOGNIZER_HEIGHT)))
    classes = _get_session(RECOGNIZER_FILE, 1).run(None, {"x": tensor})[0][0].argmax(1)
    is_emitted = (classes != 0) & (np.diff(classes, prepend=0) != 0)
    characters = get_known_characters()
    return "".join(characters[index - 1] for index in classes[is_emitted])


@cache
def get_known_characters() -> str:
    """Return the recognizer's classes after the CTC blank, in order. The last one is the space."""
    metadata = _get_session(RECOGNIZER_FILE, 1).get_modelmeta().custom_metadata_map
    return metadata["character"].replace("\n", "") + " "


def _to_input_tensor(image: np.ndarray) -> np.ndarray:
    """Convert H×W×3 RGB uint8 to 1×3×H×W BGR float32 in [-1, 1]."""
    tensor = image.transpose(2, 0, 1)[None, ::-1].astype(np.float32, order="C")
    tensor /= 127.5
    tensor -= 1
    return tensor


def _get_session(model_file: ModelFile, thread_count: int) -> Any:
    with _session_lock:  # `cache` alone lets concurrent first calls each create a session
        return create_session(model_file, thread_count)


@cache
def create_session(model_file: ModelFile, thread_count: int) -> Any:
    """Return the cached ONNX Runtime session that runs `model_file` on `thread_count` threads."""
    # An arena would never release the activations of the largest page.
    return create_inference_session(read_model_file(model_file), thread_count, use_arena=False)
