"""Time each document effect beside Augraphy's nearest one, on an A4 page at 150 dpi and one thread.

    python -m venv /tmp/augraphy && /tmp/augraphy/bin/pip install augraphy
    python benchmarks/degrade_documents.py --augraphy-python /tmp/augraphy/bin/python

Both sides use their default settings. A figure is the median CPU time of a call, sampling included, after
warm-up calls that absorb Augraphy's JIT compilation. Augraphy needs its own environment, because its OpenCV
package conflicts with the headless one.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from degrade_inputs import make_page

# Our step, and Augraphy's class.
EFFECTS = {
    "Shadow": "ShadowCast",
    "Lighting": "LightingGradient",
    "Fold": "Folding",
    "BleedThrough": "BleedThrough",
    "Stain": "Stains",
    "Streaks": "DirtyDrum",
    "Moire": "Moire",
}
RECIPES = "photocopy", "phone-photo", "screen"
WARM_UP_COUNT = 2


def measure_milliseconds(function: Callable[[int], object], call_count: int) -> float:
    durations = []
    for seed in range(WARM_UP_COUNT + call_count):
        start = time.process_time()
        function(seed)
        durations.append(1000 * (time.process_time() - start))
    return statistics.median(durations[WARM_UP_COUNT:])


def measure_ours(name: str, page: np.ndarray, call_count: int) -> float:
    from degradations import Recipe, degrade, steps

    recipe = Recipe([getattr(steps, name)()]) if name in EFFECTS else name
    return measure_milliseconds(lambda seed: degrade(page, recipe, 1, seed), call_count)


def measure_augraphy(name: str, page: np.ndarray, call_count: int) -> float:
    import augraphy

    effect = getattr(augraphy, name)()

    def apply_effect(seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002 (Augraphy uses the global generator)
        effect(page, force=True)

    return measure_milliseconds(apply_effect, call_count)


def run_augraphy(python: str, call_count: int) -> dict[str, float]:
    command = [Path(python).absolute(), Path(__file__).resolve(), "--as-augraphy", f"--calls={call_count}"]
    environment = os.environ | {"NUMBA_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as directory:  # Augraphy writes a cache to its working directory
        return json.loads(subprocess.check_output(command, cwd=directory, env=environment).splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--augraphy-python", metavar="PATH", help="An interpreter that has Augraphy.")
    parser.add_argument("--calls", type=int, default=15, help="Timed calls of each effect.")
    parser.add_argument("--as-augraphy", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    page = make_page()
    if arguments.as_augraphy:
        print(json.dumps({name: measure_augraphy(name, page, arguments.calls) for name in EFFECTS.values()}))
        return
    peer_times = run_augraphy(arguments.augraphy_python, arguments.calls) if arguments.augraphy_python else {}
    print(f"{'CPU ms per page':16}{'ours':>7}{'Augraphy':>10}{'ratio':>8}")
    for name in *EFFECTS, *RECIPES:
        our_time = measure_ours(name, page, arguments.calls)
        peer_time = peer_times.get(EFFECTS.get(name, ""))
        comparison = f"{peer_time:10.1f}{peer_time / our_time:7.1f}×  {EFFECTS[name]}" if peer_time else ""
        print(f"{name:16}{our_time:7.1f}{comparison}", flush=True)


if __name__ == "__main__":
    main()
