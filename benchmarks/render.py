"""Time `synthgen render` as a whole command, beside a plain Pillow renderer and, if given, TRDG.

python benchmarks/render.py [--count 2000] [--trdg PATH_TO_ITS_COMMAND]

Lines of 128 px are timed on COUNT lines, and those of 48 px, which are quicker, on five times as many.
"""

import argparse
import io
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from corpora import get_default_alphabet
from fonts import BUNDLED_FONTS
from synth.shards import ShardSet

RENDER_COMMAND = [sys.executable, "-m", "synth.cli", "render"]
CHINESE_FONTS = sorted(BUNDLED_FONTS.glob("zh-*"))
PEER_LINE_COUNT = 200


class Duration(NamedTuple):
    cpu: float
    wall: float


def measure_command(*command: object) -> Duration:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    wall = time.perf_counter() - start
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Duration(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall)


def measure_render(out: Path, count: int, *options: object, workers: int = 1) -> Duration:
    shutil.rmtree(out, ignore_errors=True)
    return measure_command(*RENDER_COMMAND, "--count", count, "--workers", workers, "--out", out, *options)


def measure_pillow(lines: list[str]) -> Duration:
    """A baseline: cached fonts, one draw call on an upscaled patch, PNG in memory, no annotations."""
    rng, noise = Random(0), np.random.default_rng(0)
    fonts = [ImageFont.truetype(file, 105, layout_engine=ImageFont.Layout.BASIC) for file in CHINESE_FONTS]
    cpu, wall = time.process_time(), time.perf_counter()
    for line in lines:
        font = rng.choice(fonts)
        width = round(font.getlength(line)) + 40
        patch = Image.fromarray(noise.integers(140, 170, (13, width // 10, 3), np.uint8))
        image = patch.resize((width, 128), Image.Resampling.BILINEAR)
        ImageDraw.Draw(image).text((20, 64), line, (20, 30, 40), font, "lm")
        image.save(io.BytesIO(), "PNG", compress_level=1)
    return Duration(time.process_time() - cpu, time.perf_counter() - wall)


def measure_trdg(command: str, corpus: Path, fonts: Path, scratch: Path) -> Duration:
    """TRDG with its default noise background and JPEG files, without boxes or startup time."""
    common = [command, "-i", corpus, "-fd", fonts, "--output_dir", scratch / "trdg"]
    common += ["-f", 128, "-t", 1, "-na", 2]
    startup, total = measure_command(*common, "-c", 1), measure_command(*common, "-c", PEER_LINE_COUNT + 1)
    return Duration(total.cpu - startup.cpu, total.wall - startup.wall)


def measure_reading(directory: Path) -> Duration:
    shards = ShardSet(directory)
    cpu, wall = time.process_time(), time.perf_counter()
    for index in Random(0).sample(range(len(shards)), len(shards)):
        shards[index]
    shards.close()
    return Duration(time.process_time() - cpu, time.perf_counter() - wall)


def measure_identities(directory: Path) -> Duration:
    shards = ShardSet(directory)
    cpu, wall = time.process_time(), time.perf_counter()
    shards.identities()
    return Duration(time.process_time() - cpu, time.perf_counter() - wall)


def print_row(name: str, line_count: int, duration: Duration) -> None:
    print(f"| {name} | {line_count / duration.cpu:,.0f} | {line_count / duration.wall:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--trdg", help="the trdg command, installed in an environment of its own")
    arguments = parser.parse_args()
    count = arguments.count
    rng = Random(0)
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        os.environ["SYNTHGEN_CACHE"] = str(scratch / "cache")
        out, corpus = scratch / "set", scratch / "text.txt"
        lines = ["".join(rng.choices(get_default_alphabet()[-6763:], k=10)) for _ in range(count)]
        corpus.write_text("\n".join(lines), "utf-8")
        font_directory = scratch / "fonts"
        font_directory.mkdir()
        for font in CHINESE_FONTS:
            shutil.copy(font, font_directory)
        paper_options = "--preset", "paper", "--corpus", corpus, "--fonts"

        png_config = scratch / "png.yaml"
        png_config.write_text("image_format: png")
        cold, warm = measure_render(out, 10), measure_render(out, 10)
        print(f"10 lines take {warm.wall:.2f} s, or {cold.wall:.2f} s before the font cache is warm.\n")
        print("| Job | Lines per CPU second | Lines per second |\n|---|--:|--:|")
        print_row(
            "Plain Pillow, 10 Chinese characters",
            PEER_LINE_COUNT,
            measure_pillow((lines * PEER_LINE_COUNT)[:PEER_LINE_COUNT]),
        )
        if arguments.trdg:
            print_row(
                "TRDG, 10 Chinese characters",
                PEER_LINE_COUNT,
                measure_trdg(arguments.trdg, corpus, font_directory, scratch),
            )
        measure_render(out, 1, *paper_options, font_directory)  # fills the font cache
        print_row(
            "`paper`, 10 Chinese characters",
            count,
            measure_render(out, count, *paper_options, font_directory),
        )
        print_row("`mixed`", count, measure_render(out, count))
        print_row("Reading `mixed`, in random order", count, measure_reading(out))
        small_jobs = {
            "clean": (),
            "clean, as PNG": ("--config", png_config),
            "`--degrade capture`": ("--degrade", "capture"),
        }
        for name, options in small_jobs.items():
            duration = measure_render(out, 5 * count, "--height", 48, *options)
            size = sum(shard.size for shard in ShardSet(out).manifest.shards) / (5 * count)
            print_row(f"48 px, {name}: {size / 1000:.0f} kB a line", 5 * count, duration)
        print_row("Their `identities()`", 5 * count, measure_identities(out))
        print_row("`mixed`, --workers 2", 2 * count, measure_render(out, 2 * count, workers=2))


if __name__ == "__main__":
    main()
