"""Merge the heads and the router of several models that share a trunk, and write train/bundled.

    python scripts/bundle_model.py MODEL.safetensors...

The weights are stored once: the ONNX graphs refer to them in the safetensors file. When a graph is loaded,
its wide convolutions are quantized to 8 bits. That makes them 1.7 times as fast, and changes the recognition
accuracy by about half a point either way.
"""

import json
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from msgspec.structs import replace
from onnx.external_data_helper import set_external_data

from degradations import degrade
from degradations.common.outputs import write_atomically
from synth.api import Renderer, load_settings
from train.backends import Arrays
from train.backends.export import (
    HALF_SUFFIX,
    compact_graph,
    package_graphs,
    serialize_with_checksum,
    trace_graph,
)
from train.backends.graphs import list_graphs
from train.backends.onnx_backend import EXTERNAL_WEIGHTS
from train.common.onnx_runtime import import_onnx_runtime
from train.guidance.conditioning import build_conditioning
from train.models.guided.model import Guided
from train.models.metadata import BUNDLED_GRAPH, BUNDLED_WEIGHTS, ModelMetadata
from train.models.registry import build_model
from train.models.serialization import load_model, save_model

WINDOW = 32  # line heights; most lines of a page fit, so that no overlap is computed twice
HEADER_LENGTH_BYTES = 8
CALIBRATION_LINE_COUNT = 96
CALIBRATION_WIDTH = 192
MIN_QUANTIZED_CHANNELS = 16
# Parts of the names of the layers that stay in float32: the trunk's first ones, where faint print would be
# lost; the one that sets the result's levels; and those too small to gain.
UNQUANTIZED_LAYERS = (
    *(f"trunk.{index}." for index in range(5)),
    "residual",
    "gate",
    "modulation",
    "reduce",
    "shortcut",
)


def merge_models(paths: Sequence[Path]) -> tuple[Guided, ModelMetadata]:
    """Return a model with every head and router of `paths`, and the other weights of the first."""
    models, all_metadata = zip(*map(load_model, paths), strict=True)
    general_alphabet = models[0].recognizer.get_head().alphabet
    heads = {script: characters for model in models for script, characters in model.config.heads.items()}
    alphabet = general_alphabet.extend("".join(heads.values()))
    config = replace(
        models[0].config,
        window=WINDOW,
        heads=heads,
        added_character_count=alphabet.class_count - general_alphabet.class_count,
        router_classes=max((model.config.router_classes for model in models), key=len),
        stored_glyphs="",
        has_half_generator=any(model.config.has_half_generator for model in models),
    )
    merged = build_model(config, alphabet)
    for model in reversed(models):
        weights = {name: value for name, value in model.state_dict().items() if not name.startswith("glyph_")}
        merged.load_state_dict(weights, strict=False)
    # The heads' datasets are recorded by fingerprint only: their line hashes would add 4 MB to the package.
    shared_hashes = all_metadata[0].line_hashes
    for metadata in all_metadata:
        shared_hashes = np.intersect1d(shared_hashes, metadata.line_hashes)
    records = [record for metadata in all_metadata for record in metadata.data]
    metadata = replace(all_metadata[0], config=config, alphabet=alphabet.characters, packed_line_hashes=b"")
    return merged, metadata.add_training_data(records, shared_hashes)


@torch.no_grad()
def generate_calibration_inputs(model: Guided) -> Iterator[Arrays]:
    renderer = Renderer(load_settings("mixed"))
    for index in range(CALIBRATION_LINE_COUNT):
        image = degrade(renderer.sample(index).image, ("capture", "marconet")[index % 2], seed=index)
        lr = image[:, :CALIBRATION_WIDTH].transpose(2, 0, 1)[None] / np.float32(255)
        lr = np.pad(lr, [(0, 0)] * 3 + [(0, -lr.shape[3] % model.capabilities.width_step)], "edge")
        transcriptions = model.transcribe(torch.from_numpy(lr))
        conditioning = build_conditioning(transcriptions, model.alphabet, model.get_glyph_table())
        features = model.recognizer.trunk(torch.from_numpy(lr)).contiguous().numpy()
        yield {"lr": lr, "features": features, **conditioning._asdict()}


def quantize_graph(graph: onnx.ModelProto, calibration_inputs: Iterable[Arrays]) -> onnx.ModelProto:
    import_onnx_runtime()
    from onnxruntime import quantization

    input_names = [value.name for value in graph.graph.input]
    feeds = ({name: inputs[name] for name in input_names} for inputs in calibration_inputs)

    class CalibrationReader(quantization.CalibrationDataReader):
        def get_next(self) -> Arrays | None:
            return next(feeds, None)

    weight_names = {
        tensor.name
        for tensor in graph.graph.initializer
        if len(tensor.dims) == 4 and min(tensor.dims[:2]) >= MIN_QUANTIZED_CHANNELS
        if not any(part in tensor.name for part in UNQUANTIZED_LAYERS)
    }
    for node in graph.graph.node:
        if node.op_type == "Gelu":
            node.attribute[0].s = b"tanh"  # faster, with an error below the quantization's
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "graph.onnx")
        quantization.quantize_static(
            graph,
            path,
            CalibrationReader(),
            nodes_to_quantize=[
                node.name for node in graph.graph.node if weight_names.intersection(node.input)
            ],
            per_channel=True,
            reduce_range=True,  # or sums overflow on processors without VNNI
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"AddQDQPairToWeight": True},  # keeps the stored weights unchanged
        )
        return onnx.load(path)


def externalize_weights(graph: onnx.GraphProto, weights_file: bytes) -> None:
    """Replace each initializer that is also in the safetensors content `weights_file` by a reference."""
    data_start = HEADER_LENGTH_BYTES + int.from_bytes(weights_file[:HEADER_LENGTH_BYTES], "little")
    header = json.loads(weights_file[HEADER_LENGTH_BYTES:data_start])
    for tensor in graph.initializer:
        if entry := header.get(tensor.name.removeprefix("model.").removesuffix(HALF_SUFFIX)):
            start, end = (data_start + offset for offset in entry["data_offsets"])
            if tensor.name.endswith(HALF_SUFFIX) and weights_file[start:end] == tensor.raw_data:
                set_external_data(tensor, EXTERNAL_WEIGHTS, start, end - start)
                tensor.ClearField("raw_data")


def main(paths: Sequence[Path]) -> None:
    model, metadata = merge_models(paths)
    save_model(model, BUNDLED_WEIGHTS, metadata)
    model, metadata = load_model(BUNDLED_WEIGHTS)
    calibration_inputs = list(generate_calibration_inputs(model))
    graphs = {
        name: quantize_graph(trace_graph(model, name), calibration_inputs) for name in list_graphs(model)
    }
    for graph in graphs.values():
        compact_graph(graph.graph)
        externalize_weights(graph.graph, BUNDLED_WEIGHTS.read_bytes())
    exported = package_graphs(graphs, model, metadata)
    exported.metadata_props.add(key=EXTERNAL_WEIGHTS)
    with write_atomically(BUNDLED_GRAPH) as file:
        file.write(serialize_with_checksum(exported))


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
