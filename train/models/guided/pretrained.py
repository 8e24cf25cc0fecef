"""The recognizer's initial weights, from the ONNX file in RapidOCR's package."""

from collections.abc import Iterator

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor

from train.common.ocr import RECOGNIZER_FILE, read_model_file
from train.models.guided.recognizer import Recognizer


@torch.no_grad()
def load_pretrained(recognizer: Recognizer) -> None:
    """Load the published weights into a `recognizer` whose only head has RapidOCR's classes."""
    for parameter, value in zip(recognizer.parameters(), _extract_weights(), strict=True):
        parameter.copy_(value.reshape(-1) if parameter.ndim == 1 else value)


def _extract_weights() -> list[Tensor]:
    """Return each layer's weight and bias in execution order, with BatchNorm folded in."""
    weights: list[Tensor] = []
    for node, values in _iter_weighted_nodes():
        if node.op_type == "BatchNormalization":
            gain, bias, mean, variance = values
            epsilon = next(attribute.f for attribute in node.attribute if attribute.name == "epsilon")
            gain = gain / (variance + epsilon).sqrt()
            weights[-1:] = weights[-1] * gain[:, None, None, None], bias - mean * gain
        else:
            weights.append(values[0].T if node.op_type == "MatMul" else values[0])
    return weights


def _iter_weighted_nodes() -> Iterator[tuple[onnx.NodeProto, list[Tensor]]]:
    graph = onnx.load_from_string(read_model_file(RECOGNIZER_FILE)).graph
    initializers = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    # The other initializers are shapes and scalar constants.
    parameters = {
        name: value for name, value in initializers.items() if value.is_floating_point() and value.numel() > 1
    }
    for node in graph.node:
        if values := [parameters[name] for name in node.input if name in parameters]:
            yield node, values
