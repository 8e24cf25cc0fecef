"""Exports lines as fixed LR/HR pairs."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2

from degradations import draw_plan, load_recipe, make_pair
from degradations.common.workers import limit_opencv_threads, map_with_prefetch
from degradations.images import encode_png
from degradations.recipes import RecipeSource
from synth.shards import Pair, ShardSet
from synth.shards.lmdb_store import DATA_FILE, open_writer
from synth.shards.pairs import write_pairs
from synth.tools.export.files import create_text_file, downscale_line

PAIR_FORMATS = ("basicsr", "textzoom")


@dataclass(frozen=True)
class Pairing:
    """The degradation that makes each line's LR image: a recipe, the downscaling factor and a seed."""

    recipe: RecipeSource = "marconet"
    scale: int = 4
    seed: int = 0


def export_pairs(
    shards: ShardSet, indices: Iterable[int], directory: Path, format: str, pairing: Pairing, height: int
) -> None:
    """Write a pair for each of `indices`, with an HR image `height` pixels high, in one of `PAIR_FORMATS`."""
    pairs = _generate_pairs(shards, indices, pairing, height)
    if format == "basicsr":
        _write_basicsr(directory, pairs)
    else:
        write_pairs(directory, pairs, source=shards)


def _write_basicsr(directory: Path, pairs: Iterable[Pair]) -> None:
    hr_directory, lr_directory = directory / "hr.lmdb", directory / "lr.lmdb"
    hr_directory.mkdir()
    lr_directory.mkdir()
    with (
        create_text_file(directory / "labels.txt") as labels,
        create_text_file(hr_directory / "meta_info.txt") as hr_info,
        create_text_file(lr_directory / "meta_info.txt") as lr_info,
        open_writer(hr_directory / DATA_FILE) as put_hr,
        open_writer(lr_directory / DATA_FILE) as put_lr,
    ):
        for record_number, (lr, hr, label) in enumerate(pairs, 1):
            key = f"{record_number:09d}"
            labels.write(f"{key}\t{label}\n")
            for image, info, put in ((hr, hr_info, put_hr), (lr, lr_info, put_lr)):
                info.write(f"{key}.png ({image.shape[0]},{image.shape[1]},3) 1\n")
                put(key.encode(), encode_png(image))


def _generate_pairs(
    shards: ShardSet, indices: Iterable[int], pairing: Pairing, height: int
) -> Iterator[Pair]:
    recipe = load_recipe(pairing.recipe)
    thread_count = cv2.getNumberOfCPUs()

    def degrade_line(index: int) -> Pair:
        sample = shards[index]
        image = downscale_line(sample.image, height, pairing.scale)
        plan = draw_plan(recipe, (height, image.shape[1]), pairing.scale, (pairing.seed, index))
        return Pair(*make_pair(plan, image), sample.label)

    with limit_opencv_threads(), ThreadPoolExecutor(thread_count) as pool:
        yield from map_with_prefetch(pool, degrade_line, indices, 2 * thread_count)
