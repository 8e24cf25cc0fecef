"""Running an exported model with ONNX Runtime, without torch."""

import mmap
import threading
from pathlib import Path
from typing import Any

import cv2
import msgspec
import numpy as np
from isal import isal_zlib

from degradations.common.errors import InputError
from train.backends.backend import GENERATOR, IMAGE_OUTPUTS, TRUNK, Arrays, Backend
from train.common.onnx_runtime import create_inference_session, import_onnx_runtime
from train.guidance.glyphs import GlyphTable
from train.models.config import GuidedConfig
from train.models.metadata import CHECKSUM_KEY, ModelMetadata, parse_metadata, require_file

CHECKSUM_DIGITS = 8  # a file ends with the checksum of all that precedes it
# A metadata key that marks graphs whose weights lie in the .safetensors file beside them, and the location
# by which they refer to it.
EXTERNAL_WEIGHTS = "external_weights"
STORED_GLYPH_OUTPUTS = ["glyph_fields", "glyph_boxes"]


class OnnxBackend(Backend):
    """A model of one graph. It runs one window at a time, on the calling thread."""

    def __init__(self, session: Any, metadata: ModelMetadata) -> None:
        super().__init__(metadata)
        self.session = session
        self.supports_text = False  # the graph has no inputs for it

    def run(self, graph_name: str, inputs: Arrays, with_structure: bool = False) -> Arrays:
        return _run_session(self.session, inputs, with_structure)


class GuidedOnnxBackend(Backend):
    """A container whose outputs are serialized graphs. Each is loaded when it is first run."""

    def __init__(self, container: Any, metadata: ModelMetadata, weights_path: Path | None) -> None:
        super().__init__(metadata)
        assert isinstance(metadata.config, GuidedConfig)
        self._container = container
        self._weights_path = weights_path
        self._locks = {output.name: threading.Lock() for output in container.get_outputs()}
        self.sessions: dict[str, Any] = {}
        if characters := metadata.config.stored_glyphs:
            self.glyph_table = GlyphTable.from_arrays(characters, *container.run(STORED_GLYPH_OUTPUTS, {}))

    def run(self, graph_name: str, inputs: Arrays, with_structure: bool = False) -> Arrays:
        self.load_graph(graph_name)
        return _run_session(self.sessions[graph_name], inputs, with_structure)

    def load_graph(self, graph_name: str) -> None:
        with self._locks[graph_name]:
            if graph_name not in self.sessions:
                self.sessions[graph_name] = self._create_session(graph_name)

    def _create_session(self, graph_name: str) -> Any:
        graph = self._container.run([graph_name], {})[0].tobytes()
        if self._weights_path is None:
            return create_inference_session(graph)
        # Passed as memory, since ONNX Runtime rejects external files that are hard or symbolic links.
        try:
            with (
                self._weights_path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as weights,
            ):
                return create_inference_session(graph, external_files={EXTERNAL_WEIGHTS: weights})
        except Exception as error:  # ONNX Runtime's errors have no common base class
            raise InputError(
                f"{self._weights_path} is missing or corrupt. Install or copy it again."
            ) from error


class Format2GuidedBackend(Backend):
    """A `guided` export of format 2: one graph, whose input `reads` selects recognizer or generator."""

    _INPUT_NAMES = (
        ("mask", "present"),
        ("positions", "places"),
        ("nominal_boxes", "usual_boxes"),
        ("confidence", "belief"),
    )
    _RECOGNIZER_OUTPUTS = ("probabilities", "candidates")

    def __init__(self, session: Any, metadata: ModelMetadata) -> None:
        super().__init__(metadata)
        self.session = session

    def run(self, graph_name: str, inputs: Arrays, with_structure: bool = False) -> Arrays:
        if graph_name == TRUNK:
            return {"features": inputs["lr"]}
        if graph_name != GENERATOR:
            outputs = _run_session(self.session, {"lr": inputs["features"], "reads": np.array(True)}, False)
            return {name: outputs[name] for name in self._RECOGNIZER_OUTPUTS}
        inputs = {dict(self._INPUT_NAMES).get(name, name): value for name, value in inputs.items()}
        outputs = _run_session(self.session, inputs | {"reads": np.array(False)}, with_structure)
        outputs["verified_confidence"] = outputs.pop("confidence")
        return {name: value for name, value in outputs.items() if name not in self._RECOGNIZER_OUTPUTS}


def open_onnx_backend(path: Path) -> Backend:
    """Open the export at `path`, or raise `InputError` if it is missing, corrupt or of a newer format."""
    content = require_file(path).read_bytes()
    import_onnx_runtime()  # so that a missing extra is not reported as a corrupt file
    try:
        session = create_inference_session(path)
    except Exception as error:  # ONNX Runtime's errors have no common base class
        raise InputError(f"{path} is corrupt or is not an ONNX model. Export it again.") from error
    header = session.get_modelmeta().custom_metadata_map
    try:
        metadata = parse_metadata(path, header)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is corrupt ({error}). Export it again.") from error
    if header.get(CHECKSUM_KEY) != compute_checksum(content[:-CHECKSUM_DIGITS]):
        raise InputError(f"{path} is corrupt or was edited: its checksum does not match. Export it again.")
    if not isinstance(metadata.config, GuidedConfig):
        return OnnxBackend(session, metadata)
    if session.get_inputs():
        return Format2GuidedBackend(session, metadata)
    return GuidedOnnxBackend(
        session, metadata, path.with_suffix(".safetensors") if EXTERNAL_WEIGHTS in header else None
    )


def compute_checksum(content: bytes) -> str:
    """Return the CRC-32 of `content` as `CHECKSUM_DIGITS` hexadecimal digits."""
    return f"{isal_zlib.crc32(content):0{CHECKSUM_DIGITS}x}"


def _run_session(session: Any, inputs: Arrays, with_structure: bool) -> Arrays:
    if "lr" in inputs:
        inputs = inputs | {"lr": np.ascontiguousarray(inputs["lr"].transpose(0, 3, 1, 2)) / np.float32(255)}
    names = [output.name for output in session.get_outputs() if with_structure or output.name != "structure"]
    return {
        name: _to_uint8_images(value) if name in IMAGE_OUTPUTS and value.size else value
        for name, value in zip(names, session.run(names, inputs), strict=True)
    }


def _to_uint8_images(images: np.ndarray) -> np.ndarray:
    """Convert N×C×H×W in 0–1, with one channel or three, to N×H×W×3 uint8."""
    planes = [[cv2.convertScaleAbs(plane, alpha=255) for plane in image] for image in np.maximum(images, 0)]
    return np.stack([cv2.merge(channels * (3 // len(channels))) for channels in planes])
