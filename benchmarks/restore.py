"""Time line restoration through the Python API and the command.

    python benchmarks/restore.py [--model FILE [--alphabet FILE]]

The prior's cost grows with the characters found, so give a trained model, and its alphabet if it is small.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import Cost, measure_command

from degradations import degrade
from degradations.images import write_png
from synth.api import Renderer, load_settings
from train.restoration import Restorer


def run_restore(*arguments: object) -> Cost:
    return measure_command("marconet", "restore", *arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--api-only", action="store_true")
    parser.add_argument("--alphabet")
    parser.add_argument("--lines", type=int, default=200)
    args = parser.parse_args()
    chinese = dict.fromkeys(["english", "invoices", "receipts", "amounts", "dates", "codes", "plates"], 0)
    renderer = Renderer(
        load_settings("paper", text={"length": [10, 10], "alphabet": args.alphabet, "bundled": chinese})
    )
    lines = [degrade(renderer.sample(index).image, "marconet", seed=index) for index in range(args.lines)]

    restorer = Restorer(args.model)
    for _ in range(2):  # the first round warms up
        start = time.perf_counter()
        results = list(restorer.restore_all(lines))
    rate = len(lines) / (time.perf_counter() - start)
    width, character_count = (
        np.mean([line.shape[1] for line in lines]),
        np.mean([len(r.characters) for r in results]),
    )
    print(
        f"API on {restorer.device}: {rate:.1f} lines/s", f"({width:.0f} px, {character_count:.1f} characters)"
    )

    if args.api_only:
        return
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for index, line in enumerate(lines):
            write_png(directory / "lines" / f"{index}.png", line)
        write_png(directory / "long.png", np.hstack(lines[:40]))
        options = ["--model", args.model or "bundled", "--out", directory / "out", "--overwrite"]
        print("One line:", run_restore(directory / "lines" / "0.png", *options))
        print(f"{len(lines)} lines:", run_restore(directory / "lines", *options))
        print("A line of 400 characters:", run_restore(directory / "long.png", *options))


if __name__ == "__main__":
    main()
