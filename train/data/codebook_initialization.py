"""Initializing MARCONet's codebook from the mean glyph of each character in the data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from degradations.common.console import create_progress_bar
from synth.shards import ShardSet
from train.data.crops import get_visible_characters, to_center_boxes
from train.data.sources import DataSource
from train.models.alphabet import Alphabet
from train.models.marconet.model import Marconet
from train.models.marconet.regions import compute_frames, crop_character_masks
from train.models.model import Model

SAMPLES_PER_CLASS = 8
MAX_LINES_PER_DATASET = 20_000
PATCH_SIZE = 6
GLYPH_SIZE = 8 * PATCH_SIZE  # a code is an 8×8 map
FREQUENCY_COUNT = 3  # per axis
COMPONENT_COUNT = 8  # of the 3×3 DCT components; 8×8×8 values fill a code
MEAN_COVERAGE = 0.3  # the typical fraction of foreground pixels in a frame


class GlyphStatistics(NamedTuple):
    """One row per class."""

    is_observed: Tensor
    codes: Tensor
    mean_boxes: Tensor


@torch.no_grad()
def initialize_codebook(model: Marconet, sources: Sequence[DataSource], base_model: Model | None) -> None:
    """Set the code and mean box of each class that `base_model` lacks. This shortens the prior's training."""
    first_new_class = base_model.alphabet.class_count if base_model else 1
    if first_new_class < model.alphabet.class_count:
        is_observed, codes, mean_boxes = compute_glyph_statistics(sources, model.alphabet)
        is_observed[:first_new_class] = False
        model.usual_boxes[is_observed] = mean_boxes[is_observed]
        if model.has_codebook:
            model.codebook.weight[is_observed] = codes[is_observed]


def compute_glyph_statistics(sources: Sequence[DataSource], alphabet: Alphabet) -> GlyphStatistics:
    """Average about `SAMPLES_PER_CLASS` occurrences of each class of `alphabet` in the shard `sources`."""
    counts = np.zeros(alphabet.class_count)
    glyph_sums = torch.zeros(alphabet.class_count, 1, GLYPH_SIZE, GLYPH_SIZE)
    box_sums = torch.zeros(alphabet.class_count, 4)
    for source in sources:
        assert isinstance(source.dataset, ShardSet)
        dataset_classes = np.array(alphabet.encode(source.dataset.characters), dtype=int)
        indices = source.training_indices[:MAX_LINES_PER_DATASET].tolist()
        for index in create_progress_bar(indices, desc="averaging glyphs", unit="line", leave=False, delay=2):
            if (counts[dataset_classes] >= SAMPLES_PER_CLASS).all():
                break
            label, line_boxes, structure = source.dataset.annotations(index)
            characters, corners, _ = get_visible_characters(label, line_boxes)
            classes = np.array(alphabet.encode(characters), dtype=int)
            is_needed = counts[classes] < SAMPLES_PER_CLASS
            if is_needed.any():
                boxes = torch.from_numpy(to_center_boxes(corners[is_needed], len(structure))).float()[None]
                mask = torch.from_numpy(structure.astype(np.float32))[None, None]
                rows = torch.from_numpy(classes[is_needed])
                glyph_sums.index_add_(
                    0, rows, crop_character_masks(mask, compute_frames(boxes), boxes, GLYPH_SIZE)
                )
                box_sums.index_add_(0, rows, boxes[0])
                np.add.at(counts, classes[is_needed], 1)
    divisor = torch.from_numpy(counts).float().clamp(min=1)[:, None]
    return GlyphStatistics(
        is_observed=torch.from_numpy(counts > 0),
        codes=_encode_glyphs(glyph_sums / divisor[..., None, None]),
        mean_boxes=box_sums / divisor,
    )


def _encode_glyphs(glyphs: Tensor) -> Tensor:
    """Return the lowest DCT components of each of a glyph's 8×8 patches.

    Unlike principal components, the basis does not depend on the data, so a codebook can be extended.
    """
    frequencies = torch.arange(FREQUENCY_COUNT)[:, None]
    cosines = torch.cos(torch.pi * frequencies * (torch.arange(PATCH_SIZE) + 0.5) / PATCH_SIZE)
    cosines = torch.nn.functional.normalize(cosines)
    basis = (cosines[:, None, :, None] * cosines[None, :, None, :]).flatten(0, 1)[:COMPONENT_COUNT, None]
    components = torch.nn.functional.conv2d(glyphs - MEAN_COVERAGE, basis, stride=PATCH_SIZE)
    return components.permute(0, 2, 3, 1).flatten(1)
