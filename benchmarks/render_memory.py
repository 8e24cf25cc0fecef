"""Measure the peak memory of `synthgen render` on a large corpus and on a large count.

python benchmarks/render_memory.py [--gigabytes 2] [--count 100000]

It needs space in the temporary directory: the corpus, and about 90 kB a line.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from corpora import get_default_alphabet
from synth.shards import ShardSet

SECTION_MARKERS = "甲乙丙丁戊己庚辛壬癸"


def measure_render(name: str, out: Path, *options: object) -> None:
    shutil.rmtree(out, ignore_errors=True)
    command = [sys.executable, "-m", "synth.cli", "render", "--workers", "1", "--out", out, *options]
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{name} failed.")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    cpu = usage.ru_utime + usage.ru_stime
    print(f"| {name} | {megabytes:,.0f} MB | {cpu:.0f} s | {time.perf_counter() - start:.0f} s |", flush=True)


def write_corpus(file: Path, size: float) -> None:
    """Write `size` bytes. Each tenth has its own marker character, which shows where labels come from."""
    rng = Random(0)
    characters = [c for c in get_default_alphabet()[-6763:] if c not in SECTION_MARKERS]
    with file.open("wb") as corpus:
        for marker in SECTION_MARKERS:
            texts = [
                marker.join("".join(rng.choices(characters, k=9)) for _ in range(10)) for _ in range(2000)
            ]
            if file.suffix == ".jsonl":
                texts = [json.dumps({"id": 1, "text": text}, ensure_ascii=False) for text in texts]
            block = "".join(f"{text}\n" for text in texts).encode()
            corpus.writelines([block] * max(round(size / len(SECTION_MARKERS) / len(block)), 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--count", type=int, default=100_000)
    arguments = parser.parse_args()
    print("| Job | Peak memory | CPU time | Time |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        out = Path(directory, "set")
        for corpus in (Path(directory, "corpus.txt"), Path(directory, "corpus.jsonl")):
            write_corpus(corpus, arguments.gigabytes * 1e9)
            name = f"1,000 lines from {arguments.gigabytes:g} GB of `{corpus.suffix}`"
            measure_render(name, out, "--corpus", corpus, "--count", 1000)
            if missing_markers := [
                marker for marker in SECTION_MARKERS if marker not in ShardSet(out).characters
            ]:
                raise SystemExit(f"No label came from {len(missing_markers)} tenths of the corpus.")
            corpus.unlink()
        for count in (arguments.count // 10, arguments.count):
            measure_render(f"{count:,} lines", out, "--count", count)


if __name__ == "__main__":
    main()
