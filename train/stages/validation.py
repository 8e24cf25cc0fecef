"""Computing recognition and restoration metrics on the validation lines."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from degradations.images.grids import make_image_grid
from train.common.metrics import compute_character_accuracy, compute_psnr, compute_ssim
from train.common.tensors import to_uint8_images
from train.data.batches import DeviceBatch
from train.models.alphabet import Alphabet
from train.models.layers import upscale_bicubic
from train.models.model import Model, Restored
from train.stages.stage import ValidationResult

GRID_ROW_COUNT = 8


def compute_line_accuracies(
    alphabet: Alphabet, classes: Tensor, character_mask: Tensor, batch: DeviceBatch
) -> list[float]:
    """Return the character accuracy of each labeled line of `batch`.

    Args:
        alphabet: Decodes the classes.
        classes: The predicted class indices, N×T.
        character_mask: N×T, true where `classes` holds a character.
        batch: Provides the labels.
    """
    predictions = _decode_rows(alphabet, classes, character_mask)
    labels = _decode_rows(alphabet, batch.classes, batch.character_mask)
    return [
        compute_character_accuracy(prediction, label)
        for prediction, label, is_labeled in zip(predictions, labels, batch.is_labeled.tolist(), strict=True)
        if is_labeled
    ]


def validate_recognition(
    alphabet: Alphabet,
    recognize: Callable[[DeviceBatch], tuple[Tensor, Tensor, Tensor]],
    batches: Iterable[DeviceBatch],
) -> ValidationResult:
    """Return the mean character accuracy on `batches`.

    Args:
        alphabet: Decodes the classes.
        recognize: Returns the recognizer's input images, its N×T classes, and their N×T character mask.
        batches: The validation batches.
    """
    accuracies = []
    grid_rows = []
    for batch in batches:
        images, classes, character_mask = recognize(batch)
        accuracies += compute_line_accuracies(alphabet, classes, character_mask, batch)
        grid_rows += [[image] for image in to_uint8_images(images[:GRID_ROW_COUNT])]
    metrics = {"accuracy": float(np.mean(accuracies))} if accuracies else {}
    image_grid = make_image_grid(grid_rows[:GRID_ROW_COUNT])
    return ValidationResult(metrics, image_grid, error=1 - metrics.get("accuracy", 0))


def validate_restoration(
    model: Model, restore: Callable[[Tensor], Restored], batches: Iterable[DeviceBatch]
) -> ValidationResult:
    """Return PSNR and SSIM beside those of bicubic upscaling. The result's `error` is the mean L1 distance.

    Args:
        model: Provides the scale and the alphabet.
        restore: Runs the model on an LR batch. If it returns characters or a structure mask, the character
            accuracy or the mask's IoU is added.
        batches: The validation batches.
    """
    line_metrics: dict[str, list[float]] = defaultdict(list)
    grid_rows: list[Sequence[np.ndarray]] = []
    for batch in batches:
        image, characters, structure = restore(batch.lr)
        grid_columns = [upscale_bicubic(batch.lr, model.scale), image, batch.hr]
        if characters is not None:
            line_metrics["accuracy"] += compute_line_accuracies(
                model.alphabet, characters.classes, characters.present, batch
            )
        if structure is not None:
            line_metrics["structure_iou"] += _compute_structure_ious(structure, batch)
            grid_columns.append(structure)
        widths = batch.valid_columns.flatten(1).sum(1).int().tolist()
        rows = list(zip(*map(to_uint8_images, grid_columns), strict=True))
        grid_rows += rows[: GRID_ROW_COUNT - len(grid_rows)]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # a GPU is idle meanwhile
            for pixel_metrics in pool.map(_compute_pixel_metrics, rows, widths):
                for name, value in pixel_metrics.items():
                    line_metrics[name].append(value)
    metrics = {name: float(np.nanmean(values)) for name, values in sorted(line_metrics.items()) if values}
    error = metrics.pop("l1")
    return ValidationResult(metrics, make_image_grid(grid_rows), error)


def _decode_rows(alphabet: Alphabet, classes: Tensor, character_mask: Tensor) -> list[str]:
    rows = zip(classes.cpu(), character_mask.cpu(), strict=True)
    return [alphabet.decode(row[mask].tolist()) for row, mask in rows]


def _compute_structure_ious(structure: Tensor, batch: DeviceBatch) -> list[float]:
    predicted = (structure * batch.valid_columns > 0.5).flatten(1)
    target = (batch.structure > 0.5).flatten(1)
    ious = (predicted & target).sum(1) / (predicted | target).sum(1).clamp(min=1)
    return ious[batch.has_boxes].tolist()


def _compute_pixel_metrics(images: Sequence[np.ndarray], width: int) -> dict[str, float]:
    bicubic, restored, target = (image[:, :width] for image in images[:3])
    return {
        "psnr": compute_psnr(restored, target),
        "psnr_bicubic": compute_psnr(bicubic, target),
        "ssim": compute_ssim(restored, target),
        "ssim_bicubic": compute_ssim(bicubic, target),
        "l1": float(np.abs(restored.astype(np.float32) - target).mean()),
    }
