"""Measure RapidOCR's character accuracy on the lines of each preset.

python benchmarks/render_legibility.py [--count 300] [--corpus PATH] [--height 128] [--degrade RECIPE]
"""

import argparse

from rapidfuzz.distance import Levenshtein

from synth.api import Renderer, load_settings
from synth.settings import PRESETS
from train.common.ocr import recognize_line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--corpus", help="default: the bundled text, with its rare characters and codes")
    parser.add_argument("--height", type=int, default=128)
    parser.add_argument("--degrade")
    arguments = parser.parse_args()
    text = {"corpora": [{"path": arguments.corpus}]} if arguments.corpus else {}
    print("| Preset | Character accuracy |\n|---|--:|")
    for seed, preset in enumerate(PRESETS[1:]):
        error_count = character_count = 0
        settings = load_settings(preset, text=text, height=arguments.height, degrade=arguments.degrade)
        for sample in map(Renderer(settings, seed).sample, range(arguments.count)):
            prediction = recognize_line(sample.image)
            label = "".join(sample.label.split())
            error_count += Levenshtein.distance(label, "".join(prediction.split()))
            character_count += len(label)
        print(f"| `{preset}` | {1 - error_count / character_count:.1%} |", flush=True)


if __name__ == "__main__":
    main()
