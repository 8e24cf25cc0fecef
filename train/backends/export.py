"""Exporting a model as one ONNX file that accepts lines of any width."""

import logging
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import onnxscript  # noqa: F401  (torch would report it missing only deep inside the export)
import torch
from msgspec.structs import replace
from onnx import helper, numpy_helper
from torch import nn
from torch.nn import functional as F

from train.backends.backend import GENERATOR, HALF_GENERATOR, RESTORE, TRUNK
from train.backends.graphs import Tensors, list_graphs, run_graph
from train.backends.onnx_backend import CHECKSUM_DIGITS, STORED_GLYPH_OUTPUTS, compute_checksum
from train.decoding import Transcription
from train.guidance.conditioning import build_conditioning
from train.models.config import FLAT_LR_HEIGHT
from train.models.guided.model import Guided, move_conditioning
from train.models.metadata import CHECKSUM_KEY, FORMAT, METADATA_KEY, ModelMetadata
from train.models.model import Model

HALF_SUFFIX = ".half"
# Sizes of the example input that no other dimension has.
_EXAMPLE_WIDTH_STEPS = 11
_EXAMPLE_CHARACTER_COUNT = 7


class GraphModule(nn.Module):
    """One graph. For `RESTORE`, a line is first padded or stretched to a width that the model accepts."""

    def __init__(self, model: Model, graph_name: str) -> None:
        super().__init__()
        self.model = model
        self.graph_name = graph_name

    def forward(self, inputs: Tensors) -> Tensors:
        if self.graph_name != RESTORE:
            return run_graph(self.model, self.graph_name, inputs, with_structure=True)
        capabilities = self.model.capabilities
        scale = capabilities.scale
        lr = inputs["lr"]
        height, width = lr.shape[2:]
        if capabilities.max_stretched:
            lr = F.interpolate(lr, (height, capabilities.max_width), mode="bicubic")
        else:
            step_count = (width + capabilities.width_step - 1) // capabilities.width_step
            lr = lr[..., torch.arange(step_count * capabilities.width_step).clamp(max=width - 1)]
        outputs = run_graph(self.model, RESTORE, {"lr": lr}, with_structure=False)
        if capabilities.max_stretched:
            image = F.interpolate(outputs["sr"], (height * scale, width * scale), mode="bicubic")
        else:
            image = outputs["sr"][..., torch.arange(width * scale)]
        return outputs | {"sr": image.clamp(0, 1)}


def export_onnx(model: Model, metadata: ModelMetadata) -> onnx.ModelProto:
    """Return `model`, which is on the CPU, as an ONNX model with `metadata`."""
    graphs = {name: trace_graph(model, name) for name in list_graphs(model)}
    for graph in graphs.values():
        compact_graph(graph.graph)
    return package_graphs(graphs, model, metadata)


def package_graphs(
    graphs: Mapping[str, onnx.ModelProto], model: Model, metadata: ModelMetadata
) -> onnx.ModelProto:
    """Return the one graph of `model` or, for `guided`, a container whose outputs are its serialized graphs.

    A runtime loads all the subgraphs of a model at once. From the container, it can load only those it needs.
    """
    exported = next(iter(graphs.values()))
    if isinstance(model, Guided):
        arrays = {name: np.frombuffer(graph.SerializeToString(), np.uint8) for name, graph in graphs.items()}
        if model.config.stored_glyphs:
            arrays |= {name: model.get_buffer(name).numpy() for name in STORED_GLYPH_OUTPUTS}
        tensors = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
        outputs = [helper.make_tensor_value_info(each.name, each.data_type, each.dims) for each in tensors]
        container = helper.make_graph([], "guided", [], outputs, tensors)
        exported = helper.make_model(
            container, ir_version=exported.ir_version, opset_imports=exported.opset_import
        )
    metadata_json = replace(metadata, format=FORMAT).to_json()
    helper.set_model_props(exported, {"alphabet": metadata.alphabet, METADATA_KEY: metadata_json})
    return exported


def serialize_with_checksum(exported: onnx.ModelProto) -> bytes:
    """Return the file's content. Protobuf merges appended messages, so the checksum can come last."""
    entry = onnx.StringStringEntryProto(key=CHECKSUM_KEY, value="0" * CHECKSUM_DIGITS)
    content = exported.SerializeToString() + onnx.ModelProto(metadata_props=[entry]).SerializeToString()
    return content[:-CHECKSUM_DIGITS] + compute_checksum(content[:-CHECKSUM_DIGITS]).encode()


def trace_graph(model: Model, graph_name: str) -> onnx.ModelProto:
    """Return one graph of `model`. Its weights keep their names, with the prefix `model.`."""
    module = GraphModule(model, graph_name).eval().requires_grad_(False)
    inputs, dynamic_shapes = _create_example_inputs(model, graph_name)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter's, about its own internals
        program = torch.onnx.export(
            module,
            (),
            kwargs={"inputs": inputs},
            input_names=list(inputs),
            output_names=list(module(inputs)),
            dynamic_shapes={"inputs": dynamic_shapes},
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    return program.model_proto


def compact_graph(graph: onnx.GraphProto) -> None:
    """Remove the exporter's stack traces, and store in float16 the matrices that lose nothing by it."""
    del graph.value_info[:], graph.metadata_props[:]
    for part in (*graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    for tensor in graph.initializer:
        value = numpy_helper.to_array(tensor)
        name = tensor.name
        with np.errstate(over="ignore"):
            is_exact = (
                value.dtype == np.float32 and value.ndim > 1 and (value.astype(np.float16) == value).all()
            )
        if is_exact:
            tensor.CopyFrom(numpy_helper.from_array(value.astype(np.float16), name + HALF_SUFFIX))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))


def _create_example_inputs(model: Model, graph_name: str) -> tuple[Tensors, dict[str, Any]]:
    """Return example inputs of a graph, and their dynamic dimensions."""
    height = model.capabilities.lr_height
    if not isinstance(model, Guided):
        return {"lr": torch.rand(1, 3, height, 5 * height + 3)}, {"lr": {3: torch.export.Dim("width")}}
    steps = torch.export.Dim("steps")
    lr = torch.rand(1, 3, height, _EXAMPLE_WIDTH_STEPS * model.capabilities.width_step)
    inputs = {"lr": lr}
    shapes = {"lr": {3: model.capabilities.width_step * steps}}
    if graph_name in (GENERATOR, HALF_GENERATOR):
        column = np.ones((_EXAMPLE_CHARACTER_COUNT, 1), int)
        transcription = Transcription(column[:, 0], column, column, column[:, 0])
        conditioning = build_conditioning([transcription], model.alphabet, model.get_glyph_table())
        inputs |= move_conditioning(conditioning, lr.device)._asdict()
        characters = torch.export.Dim("characters")
        shapes |= {name: {1: characters} for name in conditioning._fields}
    elif graph_name == TRUNK:
        shapes["lr"][2] = 2 * torch.export.Dim("row_pairs", min=FLAT_LR_HEIGHT // 2, max=height // 2)
    else:
        features = model.recognizer.trunk(lr).contiguous()
        inputs = {"features": features}
        shapes = {
            "features": {2: torch.export.Dim.DYNAMIC, 3: features.shape[3] // _EXAMPLE_WIDTH_STEPS * steps}
        }
    return inputs, shapes
