"""libjpeg's lossy stages on tensors, with a quality for each image. Entropy coding is omitted."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from degradations.batch.canvas import Selection, get_arange, get_constant, mix_channels, round_up
from degradations.batch.schedule import Call, Group
from degradations.color import LUMA


def prepare_jpeg(group: Group) -> Call:
    """Look up each quality's quantization tables."""
    steps = np.array([_get_quantization_tables(jpeg.quality) for jpeg in group.operations])
    return Call(compress_jpeg, steps=steps, last_chroma_indices=(group.sizes - 1) // 2)


def compress_jpeg(selection: Selection, steps: Tensor, last_chroma_indices: Tensor) -> Tensor:
    """Encode and decode, with 4:2:0 chroma."""
    height, width = selection.extent
    device = steps.device
    images = selection.read_replicated(round_up(selection.extent, 16)).clamp_(0, 255).round_()
    is_color = images.shape[1] == 3
    planes = mix_channels(get_constant(_make_ycbcr_matrix, device), images).round_() if is_color else images
    images = _quantize_blocks(planes[:, :1] - 128, steps[:, :1]).add_(128)
    if is_color:
        chroma = _compress_chroma(planes[:, 1:], steps[:, 1:], last_chroma_indices)
        images = (
            mix_channels(get_constant(_make_chroma_to_rgb_matrix, device), chroma)
            .round_()
            .add_(images)
            .clamp_(0, 255)
        )
    return images[..., :height, :width]


def _compress_chroma(chroma: Tensor, steps: Tensor, last_indices: Tensor) -> Tensor:
    downsampled = _round_like_libjpeg(functional.avg_pool2d(chroma, 2), _make_downsampling_bias)
    indices = torch.minimum(get_arange(max(downsampled.shape[2:]), chroma.device), last_indices[..., None])
    rows = indices[:, :1, : downsampled.shape[2], None].expand_as(downsampled)
    columns = indices[:, 1:, None, : downsampled.shape[3]].expand_as(downsampled)
    # libjpeg pads rows after downsampling, and ignores the padding when it upsamples.
    decoded = _quantize_blocks(downsampled.gather(2, rows), steps).gather(2, rows).gather(3, columns)
    return _round_like_libjpeg(
        functional.interpolate(decoded, scale_factor=2, mode="bilinear"), _make_upsampling_bias
    )


def _round_like_libjpeg(planes: Tensor, bias: Callable[[], np.ndarray]) -> Tensor:
    """Round halves up and down in alternate columns, by `bias`."""
    return planes.unflatten(3, (-1, 2)).add_(get_constant(bias, planes.device)).floor_().flatten(3)


def _quantize_blocks(planes: Tensor, steps: Tensor) -> Tensor:
    """Round each 8×8 block's cosine coefficients to multiples of the N×1×64 steps."""
    count, channels, height, width = planes.shape
    transform = get_constant(_make_dct_matrix, planes.device)
    blocks = planes.reshape(count, channels, height // 8, 8, width // 8, 8).transpose(3, 4)
    # libjpeg keeps coefficients in eighths, and rounds exact halves of a step away from zero.
    eighths = (blocks.reshape(count, -1, 64) @ get_constant(_make_forward_dct_matrix, planes.device)).round_()
    multiples = eighths.div_(steps * 7.99999).round_()
    decoded = torch.bmm(multiples, steps.mT * transform).round_().clamp_(-128, 127)
    return decoded.view(blocks.shape).transpose(3, 4).reshape(planes.shape)


@cache
def _get_quantization_tables(quality: int) -> np.ndarray:
    """Return libjpeg's own luma and chroma tables, 2×64, read from the header of a file that it writes."""
    _, file = cv2.imencode(".jpg", np.zeros((1, 1, 3), np.uint8), [cv2.IMWRITE_JPEG_QUALITY, quality])
    first = file.tobytes().index(b"\xff\xdb")
    return file[first : first + 2 * 69].reshape(2, 69)[:, 5:].astype(np.float32)


def _make_dct_matrix() -> np.ndarray:
    """Return the 64×64 DCT of a flattened block, with coefficients in the tables' zigzag order."""
    cosines = cv2.dct(np.eye(8), flags=cv2.DCT_ROWS).T
    row, stack_field = np.divmod(np.arange(64), 8)
    zigzag = np.lexsort((np.where((row + stack_field) % 2, row, stack_field), row + stack_field))
    return np.kron(cosines, cosines)[zigzag].astype(np.float32)


def _make_forward_dct_matrix() -> np.ndarray:
    return np.ascontiguousarray(_make_dct_matrix().T * 8)


def _make_ycbcr_matrix() -> np.ndarray:
    red, _, blue = np.eye(3, dtype=np.float32) - LUMA
    # Slightly lowered, since libjpeg rounds exact halves of chroma down.
    return np.stack([LUMA, blue / (2 * blue[2]) - 1e-6, red / (2 * red[0]) - 1e-6])


def _make_chroma_to_rgb_matrix() -> np.ndarray:
    return np.linalg.inv(_make_ycbcr_matrix())[:, 1:]


def _make_upsampling_bias() -> np.ndarray:
    return np.array([8 / 16, 7 / 16], np.float32)


def _make_downsampling_bias() -> np.ndarray:
    return np.array([1 / 4, 2 / 4], np.float32)
