"""Time the public functions, each on an input and on one ten times as large.

python benchmarks/functions.py [--only WORD]
"""

import argparse
import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from time import process_time

import cv2
import numpy as np
from degrade_inputs import make_image
from measuring import print_scaling_table
from PIL import Image

from corpora import get_default_alphabet, match_labels, read_alphabet, read_labels
from degradations import Degrade, Plan, apply_plan, degrade, draw_plan
from degradations.common.filesystem import hash_file
from degradations.images import find_images, read_image, write_png
from degradations.images.resizing import resize_to_height
from synth.api import (
    PageRenderer,
    PairSet,
    Renderer,
    contact_sheet,
    export,
    load_settings,
    pack,
    render,
    summarise,
    verify,
)
from train.data.datasets import PairDataset, RecognitionDataset
from train.decoding import (
    CANDIDATE_COUNT,
    decode_line,
    decode_page,
    load_language_model,
    select_language_model,
)
from train.documents import restore_document
from train.documents.review import encode_review_page, read_corrections
from train.documents.text_formats import build_text_page, write_text_format
from train.layout import find_regions
from train.models.alphabet import Alphabet
from train.restoration import Restorer, restore_page

Jobs = Iterator[tuple[str, Callable[[], object]]]  # each title gives the size at `size_factor` 1
SEEDS = range(20)  # plans differ widely in cost


def iter_image_jobs(size_factor: int) -> Jobs:
    image = make_image(512, 512 * size_factor, seed=3)
    plans = [draw_plan("bsrgan", image.shape[:2], 4, seed) for seed in SEEDS]
    yield "`write_png`, 512²", partial(write_png, "written.png", image)
    write_png("image.png", image)
    yield "`read_image`, 512²", partial(read_image, "image.png")
    yield "`degrade`, 20 of 512²", lambda: [degrade(image, "realesrgan", seed=seed) for seed in SEEDS]
    yield "`apply_plan`, 20 of 512²", lambda: [apply_plan(plan, image) for plan in plans]
    yield "`Degrade`, 20 of 512²", lambda: list(map(Degrade("scan", seed=0), [image] * len(SEEDS)))
    yield (
        "`draw_plan`, 200",
        lambda: [draw_plan("marconet", (128, 512), 4, n) for n in range(200 * size_factor)],
    )
    yield (
        "A plan to JSON and back, 200",
        lambda: [Plan.from_json(p.to_json()) for p in plans * 10 * size_factor],
    )


def iter_text_file_jobs(size_factor: int) -> Jobs:
    names = [Path(f"names/{index}.png") for index in range(2000 * size_factor)]
    Path("names").mkdir()
    for name in names:
        name.touch()
    Path("labels.tsv").write_text("".join(f"{name.name}\t合计 {name.stem}\n" for name in names), "utf-8")
    Path("alphabet.txt").write_text(get_default_alphabet()[: 600 * size_factor], "utf-8")
    yield "`find_images`, 2,000 files", partial(find_images, ["names"])
    yield "`read_labels`, 2,000 rows", partial(read_labels, "labels.tsv")
    yield "`match_labels`, 2,000 rows", partial(match_labels, read_labels("labels.tsv"), names)
    yield "`read_alphabet`, 600 characters", partial(read_alphabet, Path("alphabet.txt"))


def iter_dataset_jobs(size_factor: int) -> Jobs:
    count = 100 * size_factor
    renderer = Renderer(load_settings("scene"), seed=12)
    yield "`Renderer.sample`, 100 lines", lambda: [renderer.sample(index).label for index in range(count)]
    yield (
        "`Renderer.sample`, 20 provided characters",
        partial(renderer.sample, 0, "出口 EXIT 42" * 2 * size_factor),
    )
    yield "`render`, 100 lines", partial(render, "rendered", count, seed=12, workers=1)
    shards = render("lines", count, seed=12).shards
    yield "Reading a `ShardSet`, 100 lines", lambda: [shards[index].label for index in range(count)]
    yield (
        "`contact_sheet`, 10 lines",
        lambda: contact_sheet(shards[index] for index in range(10 * size_factor)),
    )
    yield "`summarise`, 100 lines", partial(summarise, shards)
    yield "`verify`, 100 lines", partial(verify, "lines")
    yield "`export`, 100 lines", partial(export, shards, "coco", "coco")
    for index in range(count):
        write_png(f"hr/{index}.png", image := shards[index].image)
        write_png(f"lr/{index}.png", resize_to_height(image, 32))
    yield "`pack`, 100 pairs", partial(pack, "lr", "hr", None, "pairs")
    pack("lr", "hr", None, "to-read")
    pairs = PairSet("to-read")
    yield "Reading a `PairSet`, 100 pairs", lambda: [pairs[index].label for index in range(count)]


def iter_restoration_jobs(size_factor: int) -> Jobs:
    style = {"neighbours": 0, "surface_colours": ["#f4f4f0"]}
    renderer = Renderer(load_settings("document", look=style), seed=13)
    restorer = Restorer()
    lines = [resize_to_height(renderer.sample(index).image, 16) for index in range(5 * size_factor)]
    restorer.restore(lines[0])  # loads the graph
    yield "`restore_all`, 5 lines", lambda: list(restorer.restore_all(lines))
    yield "`restore`, the same as one line", partial(restorer.restore, np.hstack(lines))
    width = 16 + max(line.shape[1] for line in lines)
    rows = [cv2.copyMakeBorder(line, 8, 8, 8, width - line.shape[1], cv2.BORDER_REPLICATE) for line in lines]
    yield "`restore_page`, the same as a page", partial(restore_page, restorer, np.vstack(rows))
    page = Image.fromarray(np.vstack(rows[:5]))
    page.save("in.pdf", save_all=True, append_images=[page] * (size_factor - 1), resolution=100)
    yield "`restore_document`, 1 page of 5 lines", partial(restore_document, restorer, "in.pdf", "out.pdf")


def iter_page_jobs(size_factor: int) -> Jobs:
    """The size is the page's area, at a constant font size."""
    side = 64 * size_factor**0.5
    templates = {"article": 1, "report": 0, "form": 0, "receipt": 0}
    page = {"size": [1.5 * side, side], "dpi": 100, "font_size": [9, 9], "templates": templates}
    settings = load_settings(layout="page", page=page, text={"bundled": {"chinese": 0}})
    renderer = PageRenderer(settings, seed=14)
    image = renderer.sample(0).image
    yield "`PageRenderer.sample`, 96×64 mm", partial(renderer.sample, 1)
    for recipe in "photocopy", "phone-photo", "screen":
        yield f"`degrade` by `{recipe}`, the same", partial(degrade, image, recipe, 1.5, 0)
    pages = render("pages", 1, settings, workers=1).shards
    yield "`export` as `coco`, the same", partial(export, pages, "page-export", "coco")
    restorer = Restorer()
    restored = restore_page(restorer, image)
    yield "`find_regions`, the same", partial(find_regions, image)
    yield "`restore_page`, the same", partial(restore_page, restorer, image)
    yield "`encode_review_page`, the same", partial(encode_review_page, 0, image, restored)
    yield "`build_text_page`, the same", partial(build_text_page, restored.lines, image.shape, 2, 100)
    text_pages = [build_text_page(restored.lines, image.shape, 2, 100)] * 10
    for name in "hocr", "alto", "tsv":
        yield (
            f"`write_text_format` as `{name}`, 10 of them",
            partial(write_text_format, io.BytesIO(), name, text_pages, "a.png"),
        )
    write_png(source := Path("page.png"), image)
    entries = [
        {"page": 1, "text": "Total", "corners": [[index, 0]] * 4} for index in range(1000 * size_factor)
    ]
    content = {
        "marconet_corrections": 1,
        "document": source.name,
        "sha256": hash_file(source),
        "lines": entries,
    }
    Path("corrections.json").write_text(json.dumps(content))
    yield "`read_corrections`, 1,000 lines", partial(read_corrections, ["corrections.json"], [source])


def iter_decoding_jobs(size_factor: int) -> Jobs:
    """Each character has a step with random probabilities, and then a certain blank."""
    words = [word for word in topics["specialnames"].split() if word.isascii() and word.isalpha()]
    text = " ".join(words)[: 400 * size_factor]
    alphabet = Alphabet("".join(map(chr, range(32, 127))))
    rng = np.random.default_rng(0)
    classes = np.zeros((2 * len(text), 1), int)
    classes[::2, 0] = alphabet.encode(text)
    classes = (classes + np.arange(CANDIDATE_COUNT)) % alphabet.class_count
    probabilities = np.eye(1, CANDIDATE_COUNT).repeat(len(classes), 0)
    probabilities[::2] = -np.sort(-rng.dirichlet([3] + [0.05] * (CANDIDATE_COUNT - 1), len(text)))
    model = load_language_model("en")
    select_language_model(words[:100])  # loads the tables
    yield "`select_language_model`, 400 characters", partial(select_language_model, [text])
    yield "`decode_line`, the same", partial(decode_line, probabilities, classes, alphabet, model)
    line_count = 10 * size_factor
    lines = list(zip(np.split(probabilities, line_count), np.split(classes, line_count), strict=True))
    yield "`decode_page`, the same as 10 lines", partial(decode_page, lines, alphabet, model)


def iter_training_data_jobs(size_factor: int) -> Jobs:
    render("training", 20 * size_factor, seed=15, workers=1)
    for dataset in RecognitionDataset("training", recipe="capture"), PairDataset("training"):
        yield (
            f"Reading a `{type(dataset).__name__}`, 20 lines",
            partial(list, map(dataset.__getitem__, range(len(dataset)))),
        )
    words = topics["specialnames"].split()
    rows = np.random.default_rng(0).choice(words, (2000 * size_factor, 12))
    Path("corpus.txt").write_text("\n".join(map(" ".join, rows)), "utf-8")
    settings = load_settings(split="val", text={"corpora": [{"path": "corpus.txt"}]})
    yield "`Renderer` for a split, 2,000 corpus lines", partial(Renderer, settings)


def iter_jobs(size_factor: int) -> Jobs:
    for iter_group in (
        iter_image_jobs,
        iter_text_file_jobs,
        iter_dataset_jobs,
        iter_restoration_jobs,
        iter_page_jobs,
        iter_decoding_jobs,
        iter_training_data_jobs,
    ):
        yield from iter_group(size_factor)


def measure_milliseconds(job: Callable[[], object]) -> str:
    start = process_time()
    job()
    return f"{1000 * (process_time() - start):,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="run only jobs whose title contains this")
    print_scaling_table("CPU milliseconds", iter_jobs, measure_milliseconds, parser.parse_args().only)


if __name__ == "__main__":
    main()
