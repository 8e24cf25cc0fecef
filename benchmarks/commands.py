"""Time the commands around datasets and models, each on an input and on one ten times as large.

    python benchmarks/commands.py [--only WORD] [--marconet runs/mine/model.safetensors]

Rendering, degrading, restoring and training have benchmarks of their own.
"""

import argparse
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measuring import measure_command, print_scaling_table

from degradations.images import write_png
from degradations.images.resizing import resize_to_height
from fonts import BUNDLED_FONTS
from synth.api import render


def iter_jobs(size_factor: int, model_path: Path | None) -> Iterator[tuple[str, str]]:
    """Yield each job's title, which gives its size at `size_factor` 1, and command. Creates the inputs."""
    shards = render("lines", 200 * size_factor, seed=11).shards
    yield "`preview`, 12 lines", f"synthgen preview lines --count {12 * size_factor}"
    yield "`inspect`, 200 lines", "synthgen inspect lines"
    yield "`verify`, 200 lines", "synthgen verify lines"
    for format_name in "paddleocr", "coco", "imagefolder", "basicsr", "textzoom":
        yield (
            f"`export --format {format_name}`, 200 lines",
            f"synthgen export lines --format {format_name} --out {format_name}",
        )
    for index in range(100 * size_factor):
        write_png(f"hr/{index}.png", image := shards[index].image)
        write_png(f"lr/{index}.png", resize_to_height(image, 32))
    yield "`pack`, 100 pairs", "synthgen pack --lr lr --hr hr --out pairs"
    Path("faces").mkdir()
    for file in sorted(BUNDLED_FONTS.glob("latin-*.ttf"))[: 3 * size_factor]:
        shutil.copy(file, "faces")
    yield "`fonts`, 3 new Latin faces", "synthgen fonts faces"
    yield "`subset`, the same", "synthgen subset faces --out small"
    for ocr_engine in "none", "rapidocr", "tesseract:eng+chi_sim":
        options = f"--limit {10 * size_factor} --no-lpips --judge {ocr_engine} --overwrite"
        yield f"`evaluate --judge {ocr_engine}`, 10 lines", f"marconet evaluate lines {options}"
    if model_path:
        options = f"--model {model_path} --text {'2027' * size_factor} --steps {2 * size_factor}"
        yield "`styles`, 4 characters in 2 steps", f"marconet styles lr/0.png lr/1.png {options}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="run only jobs whose title contains this")
    parser.add_argument("--marconet", type=Path, help="a model whose alphabet has the digits, for `styles`")
    args = parser.parse_args()
    model_path = args.marconet and args.marconet.resolve()

    def measure_job(command: str) -> str:
        cost = measure_command(*command.split())
        return f"{cost.cpu_seconds:.1f} s, {cost.gigabytes:.2f} GB"

    print_scaling_table(
        "CPU time and peak memory", partial(iter_jobs, model_path=model_path), measure_job, args.only
    )


if __name__ == "__main__":
    main()
