"""Render the regression set in train/regression/data from the bundled fonts and text."""

import csv

from msgspec.structs import asdict
from PIL import Image

from synth.api import Renderer, load_settings
from train.regression.scoring import DATA_DIRECTORY, LABELS_PATH

GROUP_SOURCES = {
    "English": {"english"},
    "Chinese": {"chinese"},
    "numeric": {"amounts", "dates", "codes"},
}
LINES_PER_GROUP = 16
LENGTH_RANGE = (3, 6)  # in full-width characters
SEED = 982_451_653  # a seed that no training set is likely to use
WEBP_QUALITY = 90  # the decoded image is the ground truth, so compression adds no error


def create_renderer(sources: set[str], seed: int) -> Renderer:
    all_sources = asdict(load_settings("mixed").text.bundled)
    weights = {name: float(name in sources) for name in all_sources}
    return Renderer(load_settings("mixed", text={"bundled": weights, "length": LENGTH_RANGE}), seed)


def main() -> None:
    for path in DATA_DIRECTORY.glob("*.webp"):
        path.unlink()
    rows = []
    for group_index, (group, sources) in enumerate(GROUP_SOURCES.items()):
        samples = create_renderer(sources, SEED + group_index).samples(range(LINES_PER_GROUP))
        for index, sample in enumerate(samples):
            name = f"{group.lower()}-{index:02d}.webp"
            Image.fromarray(sample.image).save(DATA_DIRECTORY / name, quality=WEBP_QUALITY, method=6)
            rows.append((name, group, sample.label))
    with LABELS_PATH.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, csv.excel_tab, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
