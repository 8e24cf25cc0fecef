"""A recipe as a callable, for torchvision, albumentations, `datasets` and similar pipelines."""

import sys
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from degradations.common.errors import InputError
from degradations.images.contract import check_image
from degradations.images.display import convert_for_display
from degradations.opencv import apply_plan
from degradations.plan import Plan
from degradations.recipes import RecipeSource, load_recipe


class Degrade:
    """Degrade each image by a newly sampled plan, and return it in its input type.

    It takes a PIL image, an array as `degrade` does, or a tensor of C×H×W or N×C×H×W. Of a tuple or several
    arguments, it changes the first; of a mapping, the value under `key`; of a list of images, each.

    Args:
        recipe: One of `RECIPE_NAMES`, a YAML file or a `Recipe`.
        scale: Input size over output size, 1 to 64. Boxes and masks stay valid only at 1.
        seed: Makes a run repeatable. Each call, image and `DataLoader` worker still gets its own plan;
            workers follow torch's seed as well.
        key: The key of the image in a mapping, such as a row of `datasets`.
    """

    def __init__(
        self,
        recipe: RecipeSource = "realesrgan",
        scale: float = 1,
        seed: int | None = None,
        key: str = "image",
    ) -> None:
        self.recipe = load_recipe(recipe)
        self.scale = scale
        self.seed = seed
        self.key = key
        self._call_count = 0
        self.recipe.draw((1, 1), scale, seed)  # an invalid argument fails here, and not in a worker

    def __call__(self, sample: Any, /, *others: Any, **_: Any) -> Any:
        """Keyword arguments are ignored: albumentations passes some of its own."""
        if others:
            return self(sample), *others
        if isinstance(sample, tuple):
            return self(sample[0]), *sample[1:]
        if isinstance(sample, list):
            return list(map(self, sample))
        if isinstance(sample, Mapping):
            if self.key not in sample:
                raise InputError(
                    f"The sample has no `{self.key}`, only {list(sample)}. Set `key` to one of them."
                )
            return {**sample, self.key: self(sample[self.key])}
        if isinstance(sample, Image.Image):
            decoded = convert_for_display(sample.copy())
            pixels = decoded.pixels[..., 0] if decoded.grey else decoded.pixels
            return Image.fromarray(self._degrade_array(pixels))
        return self._degrade_tensor(sample) if _is_tensor(sample) else self._degrade_array(sample)

    def __repr__(self) -> str:
        return f"Degrade(scale={self.scale}, seed={self.seed})"

    def _degrade_array(self, image: np.ndarray) -> np.ndarray:
        height, width = check_image(image).shape[:2]
        return apply_plan(self._sample_plan(height, width, image[::4].tobytes()), image)

    def _degrade_tensor(self, images: Any) -> Any:
        if images.ndim not in (3, 4) or images.shape[-3] not in (1, 3):
            raise InputError(
                f"The tensor has shape {tuple(images.shape)}. It must be C×H×W or N×C×H×W, with C 1 or 3."
            )
        batch = images.detach().reshape(-1, *images.shape[-3:])
        if batch.is_cpu:
            arrays = (batch.float() if batch.is_floating_point() else batch).movedim(1, 3).numpy()
            result = (
                batch.new_tensor(np.stack(list(map(self._degrade_array, arrays)))).movedim(3, 1).contiguous()
            )
        else:
            from degradations.batch import apply_plans

            result = apply_plans([self._sample_plan(*batch.shape[2:]) for _ in range(len(batch))], batch)
        result = result if images.ndim == 4 else result[0]
        return result.as_subclass(type(images))  # torchvision distinguishes images from masks by their class

    def _sample_plan(self, height: int, width: int, content: bytes = b"") -> Plan:
        if self.seed is None:
            return self.recipe.draw((height, width), self.scale, None)
        # Workers start as copies of one another. Torch's have seeds; others differ only in their images.
        torch_data = sys.modules.get("torch.utils.data")
        worker = torch_data.get_worker_info() if torch_data else None
        self._call_count += 1
        seed = self.seed, worker.seed if worker else 0, self._call_count, zlib.crc32(content)
        return self.recipe.draw((height, width), self.scale, seed)


def _is_tensor(value: object) -> bool:
    """Return whether `value` is a tensor, without importing torch."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)
