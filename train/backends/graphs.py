"""A model's graphs as functions between named tensors, which the torch backend runs and `export` traces."""

import torch
from torch import Tensor

from train.backends.backend import GENERATOR, HALF_GENERATOR, HEAD_PREFIX, RESTORE, TRUNK
from train.guidance.conditioning import GlyphConditioning
from train.models.guided.model import Guided
from train.models.model import Characters, Model

Tensors = dict[str, Tensor]


def list_graphs(model: Model) -> list[str]:
    """Return the names of the graphs of `model`."""
    if not isinstance(model, Guided):
        return [RESTORE]
    generators = [GENERATOR, HALF_GENERATOR] if model.config.has_half_generator else [GENERATOR]
    return [TRUNK, *(HEAD_PREFIX + name for name in model.recognizer.heads), *generators]


def run_graph(model: Model, graph_name: str, inputs: Tensors, with_structure: bool) -> Tensors:
    """Run one graph of `model`. Images are N×3×H×W in 0–1.

    | Graph | Inputs | Outputs |
    |---|---|---|
    | `RESTORE` | `lr`; for a user's text, `mask`, `classes`, `positions` | `sr`, and those of `Characters` |
    | `TRUNK` | `lr` | `features`, and `script_logits` if there is a router |
    | A head | `features` | Those of `Candidates` |
    | `GENERATOR` | `lr`, and those of `GlyphConditioning` | Those of `GeneratedImages` |
    | `HALF_GENERATOR` | The same | The same, with images of half the size |

    The `structure` output is returned only `with_structure`.
    """
    if not isinstance(model, Guided):
        return _restore(model, inputs, with_structure)
    if graph_name == TRUNK:
        outputs = {"features": model.recognizer.trunk(inputs["lr"])}
        if model.recognizer.router is not None:
            outputs["script_logits"] = model.recognizer.router(outputs["features"])
        return outputs
    if graph_name in (GENERATOR, HALF_GENERATOR):
        conditioning = GlyphConditioning(*(inputs[name] for name in GlyphConditioning._fields))
        outputs = model.generate(inputs["lr"], conditioning, graph_name == HALF_GENERATOR)._asdict()
        return {name: value for name, value in outputs.items() if with_structure or name != "structure"}
    return model.classify(inputs["features"], graph_name.removeprefix(HEAD_PREFIX))._asdict()


def _restore(model: Model, inputs: Tensors, with_structure: bool) -> Tensors:
    options: dict[str, object] = {}
    if with_structure and model.capabilities.supports_text:
        options["with_structure"] = True
    if "classes" in inputs:
        mask = inputs["mask"]
        boxes = inputs["positions"][..., None].expand(-1, -1, 4)
        options["given"] = Characters(mask, inputs["classes"], boxes[..., 0], boxes, torch.zeros_like(mask))
    image, characters, structure = model(inputs["lr"], **options)
    outputs = {"sr": image} | (characters._asdict() if characters else {})
    return outputs if structure is None else outputs | {"structure": structure}
