"""Visualizing the prior: other text in a line's style, and interpolation between two styles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from degradations.common.errors import InputError
from degradations.images.grids import make_image_grid
from degradations.images.resizing import resize_to_height
from train.backends.torch_backend import TorchBackend
from train.common.tensors import to_float_tensor, to_uint8_images
from train.models.alphabet import remove_spaces
from train.models.config import HR_HEIGHT
from train.models.layers import gather_rows
from train.models.marconet.encoder import find_characters
from train.models.marconet.model import Marconet
from train.models.marconet.regions import compute_frames, paste_regions
from train.restoration.correction import CHARACTER_GAP, WORD_GAP
from train.restoration.restorer import Restorer
from train.restoration.windows import split_into_windows

MAX_TEXT_LENGTH = 100


class Style(NamedTuple):
    """The style of a line, independent of its text."""

    w: Tensor  # StyleGAN's latent vector
    stretch: Tensor  # character width and height, relative to the nominal ones


@torch.inference_mode()
def draw_style_grid(
    restorer: Restorer, images: Sequence[np.ndarray], text: str | None, steps: int
) -> np.ndarray:
    """Draw the structure images of `text` in the style of one line, or interpolated between two.

    Args:
        restorer: Holds a MARCONet with a StyleGAN prior, loaded from safetensors.
        images: One or two line images, H×W×3 RGB uint8.
        text: 1 to `MAX_TEXT_LENGTH` characters, or None for the first line's transcription.
        steps: The number of interpolation steps between two lines, at least 2.

    Returns:
        An RGB uint8 grid of one column: the first line, each step, and the second line if there is one.

    Raises:
        InputError: The model has no StyleGAN, a line has no text, or the model cannot draw `text`.
    """
    model = restorer.backend.model if isinstance(restorer.backend, TorchBackend) else None
    if not (isinstance(model, Marconet) and model.generates_structure):
        raise InputError(
            "--model has no style space. Expected the .safetensors file of a MARCONet with a StyleGAN."
        )
    styles = [_extract_style(restorer, model, image) for image in images]
    text = text or restorer.restore(images[0]).text.replace("\ufffd", "")[:MAX_TEXT_LENGTH]
    if missing := model.alphabet.find_missing(text):
        raise InputError(f"--text contains {missing}, which the model's alphabet lacks. Remove them.")
    if not 1 <= len(text.strip()) <= MAX_TEXT_LENGTH:
        raise InputError(f"--text has {len(text.strip())} characters, expected 1 to {MAX_TEXT_LENGTH}.")
    start, end = styles[0], styles[-1]
    rows = [resize_to_height(images[0], HR_HEIGHT)]
    for weight in np.linspace(0, 1, steps if len(styles) > 1 else 1).tolist():
        style = Style(start.w.lerp(end.w, weight), start.stretch.lerp(end.stretch, weight))
        rows.append(_draw_text(model, text, style))
    rows += [resize_to_height(image, HR_HEIGHT) for image in images[1:]]
    return make_image_grid([[row] for row in rows])


def _extract_style(restorer: Restorer, model: Marconet, image: np.ndarray) -> Style:
    window = split_into_windows(restorer.prepare(image).lr, model.capabilities)[0]
    encoding = model.encoder(to_float_tensor(window.lr[None], model.usual_boxes.device))
    cells, mask = find_characters(encoding)
    if not mask.any():
        raise InputError(
            "The model detected no character to take a style from. Pass an image of a text line."
        )
    nominal_boxes = model.usual_boxes[model.encoder.classify(encoding, cells).argmax(-1)][mask]
    stretch = gather_rows(encoding.boxes, cells)[mask].sum(0) / nominal_boxes.sum(0)
    return Style(model.predict_styles(encoding, cells, mask)[mask].mean(0), stretch[2:])


def _draw_text(model: Marconet, text: str, style: Style) -> np.ndarray:
    characters, is_preceded_by_space = remove_spaces(text)
    classes = torch.tensor(model.alphabet.encode(characters), device=style.w.device)
    gaps = torch.from_numpy(np.where(is_preceded_by_space, WORD_GAP, CHARACTER_GAP)).to(style.w)
    sizes = model.usual_boxes[classes, 2:] * style.stretch
    right_edges = (sizes[:, 0] + gaps).cumsum(0)
    center_y = 0.5 + (model.usual_boxes[classes, 1] - 0.5) * style.stretch[1]
    boxes = torch.column_stack([right_edges - sizes[:, 0] / 2, center_y, sizes])[None]
    glyphs = model.generator(model.codebook(classes), style.w.expand(len(classes), -1)).structure.sigmoid()
    width = round((float(right_edges[-1]) + WORD_GAP) * HR_HEIGHT)
    return to_uint8_images(
        paste_regions(glyphs, compute_frames(boxes), torch.ones_like(boxes[..., 0]), HR_HEIGHT, width)
    )[0]
