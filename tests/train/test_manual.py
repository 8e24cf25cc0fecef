"""Every example of the README, the manual and the commands' help runs, in order, at a small size."""

import configparser
import gzip
import hashlib
import importlib
import inspect
import itertools
import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from fontTools.ttLib import TTCollection, TTFont
from PIL import Image, ImageDraw, ImageFont

import degradations
import degradations.batch
from corpora import read_labels
from degradations.cli import main as degrade
from fonts import BUNDLED_FONTS
from synth.cli import main as synthgen
from train.cli.marconet import main as marconet
from train.cli.train import main as train_marconet

ROOT = Path(__file__).parents[2]
SCRIPT_FONTS = ROOT / "tests" / "synth" / "scripts"
PROGRAMS = {"degrade": degrade, "synthgen": synthgen, "marconet": marconet, "train-marconet": train_marconet}
COMMANDS = PROGRAMS | {
    f"{name} {sub}": command
    for name in ("synthgen", "marconet")
    for sub, command in PROGRAMS[name].commands.items()
}
# docs/degradations.md has tests of its own, which also check what it prints.
PAGES = ["README.md", "degradations/README.md"]
PAGES += sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md") if page.stem != "degradations")
NOT_RUN = (
    "docs/architecture.md",
    "docs/benchmarks.md",
)  # excerpts and long jobs, checked by tests of their own
PUBLIC_MODULES = [
    *(
        "corpora",
        "degradations",
        "fonts",
        "synth.api",
        "train.data.datasets",
        "train.decoding",
        "train.documents",
    ),
    *("train.documents.review", "train.documents.text_formats", "train.engine.run", "train.evaluation"),
    *("train.layout", "train.restoration"),
]
# Rewrites examples that would be slow, or would access files outside the test's directory.
SUBSTITUTIONS = {
    r"^synthgen render(?!.*--count)": "synthgen render --count 12",
    r"--count \d+": "--count 12",
    r'(render\("[\w/]+"), \d+': r"\1, 12",
    r"--minutes \d+ .*--out runs/tables": "--help",
    r" --minutes \d+": "",
    r"--lines 150 --text \S+": "--lines 2 --text LICENSE",
    r"(?=--out data/test-pages)": "--config small-page.yaml ",
    r"^marconet evaluate (?!.*--no-lpips)": "marconet evaluate --no-lpips --limit 2 ",
    r"^torchrun .*--no-python ": "",  # tests/train/engine/test_distributed.py starts ranks
    r" --ray \S+": "",  # and tests/synth/test_ray.py a cluster
    r" /(usr|shared)/": r" \1/",
    r"2027年": "2027",  # the test model's alphabet has only digits
}


def read_code_blocks(page, language=r"\w+"):
    return re.findall(rf"```({language})\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def draw_text_image(size, *rows):
    image = Image.new("RGB", size, "white")
    for index, row in enumerate(rows):
        font = ImageFont.truetype(BUNDLED_FONTS / "zh-sans-regular.otf", 26)
        ImageDraw.Draw(image).text((4, 40 * index - 4), row, "black", font)
    return image


def create_parent(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


@pytest.fixture(scope="module")
def user_directory(tmp_path_factory, synth, digits_model):
    """A directory with every file that the examples read but do not create."""
    directory = tmp_path_factory.mktemp("user")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        line = draw_text_image((128, 32), "2 0 5 7")
        page = draw_text_image((200, 120), "", "Total 42.50", "Thank you")
        for name in ["line", "light", "bold", "lines/a", "LINES/a", "photos/sharp/a"]:
            line.save(create_parent(f"{name}.png"))
        line.reduce(2).save(create_parent("photos/blurred/a.png"))
        for side in "sharp", "blurred":
            Image.open(f"photos/{side}/a.png").rotate(180).save(f"photos/{side}/b.png")
        for name in "scan.pdf", "scan.jpg", "fax.tif", "photo.jpg":
            page.save(name)
        ((_, corrections),) = read_code_blocks("docs/review.md", "json")
        scan_hash = hashlib.sha256(Path("scan.pdf").read_bytes()).hexdigest()
        Path("scan.corrections.json").write_text(re.sub("[0-9a-f]{64}", scan_hash, corrections))
        shutil.copy(Path(__file__).with_name("documents") / "rotated.heic", "photo.heic")
        Path("LINES/labels.tsv").write_text("a\t2057\n")
        Path("labels.txt").write_text("a\t2057\nb\t7502\n")

        sentences = tomllib.loads((SCRIPT_FONTS / "sentences.toml").read_text("utf-8"))
        texts = {"arabic.txt": sentences["ara"][0], "urdu.txt": sentences["ara"][0], "taiwan.txt": "今日東京"}
        texts["georgian.txt"] = "ქართული ანბანი"
        for name, text in (texts | {"wiki/a.txt": "Thank you, come again"}).items():
            create_parent(name).write_text(text, encoding="utf-8")
        Path("addresses.txt").write_text("北京市海淀区", encoding="gb18030")
        Path("news.jsonl.gz").write_bytes(gzip.compress(b'{"body": "Prices fell again"}'))
        Path("small-page.yaml").write_text("page: {size: [75, 75], font_size: [9, 10]}")
        Path("my-recipe.yaml").write_text("base: capture")
        shutil.copy(BUNDLED_FONTS / "latin-humanist.ttf", create_parent("usr/share/fonts/a.ttf"))
        for name in "usr/share/fonts/truetype/noto/a.ttf", "nastaliq/a.ttf":
            shutil.copy(SCRIPT_FONTS / "arabic.ttf", create_parent(name))
        shutil.copy(SCRIPT_FONTS / "georgian.ttf", create_parent("georgian-fonts/a.ttf"))
        collection = TTCollection()
        collection.fonts = [
            TTFont(SCRIPT_FONTS / "cjk-JP.otf"),
            TTFont(BUNDLED_FONTS / "zh-sans-regular.otf"),
        ]
        for font, region in zip(collection.fonts, ("JP", "TC"), strict=True):
            for record in font["name"].names:
                record.string = f"Sans {region}" if record.nameID in (1, 16) else record.string
        collection.save("NotoSansCJK-Regular.ttc")
        shutil.copytree(ROOT / "recipes", "recipes")
        synth("render", "--count", 12, "--workers", 1, "--out", "data/lines")
        synth("render", "--count", 2, "--length", 2, 4, "--seed", 1, "--workers", 1, "--out", "data/test")
        shutil.copy(digits_model, create_parent("runs/mine/model.safetensors"))
    return directory


@pytest.fixture
def run_example(user_directory, small_settings, tmp_path, monkeypatch):
    """A function that runs one example command in a copy of `user_directory`."""
    monkeypatch.chdir(shutil.copytree(user_directory, tmp_path / "user"))
    if not shutil.which("tesseract") or b"chi_sim" not in subprocess.check_output(
        ["tesseract", "--list-langs"]
    ):
        monkeypatch.setitem(SUBSTITUTIONS, r"--judge tesseract\S*", "--judge rapidocr")

    def make_training_arguments(arguments):
        options = dict(itertools.pairwise(arguments))
        changes = {"crops": {"length": 1}, "recogniser": {"batch": 2}, "restoration": {"batch": 2}}
        changes = small_settings(options["--preset"]) if "--preset" in options else changes
        Path("small.yaml").write_text(yaml.safe_dump(changes | {"validation_lines": 1}))
        if options.get("--out") == "runs/mine":  # where the other pages find their model
            shutil.rmtree("runs/mine")
        return ["--config", "small.yaml", *arguments, "--steps", "1"]

    def run_line(line):
        program, *arguments = shlex.split(line := apply_substitutions(line), comments=True)
        if program in PROGRAMS:
            arguments = make_training_arguments(arguments) if program == "train-marconet" else arguments
            result = CliRunner().invoke(PROGRAMS[program], arguments, catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
        elif program == "pip":
            directory, _, extra = arguments[1].rstrip("]").partition("[")
            setup = configparser.ConfigParser()
            assert setup.read(ROOT / directory / "setup.cfg", "utf-8")
            assert not extra or extra in setup["options.extras_require"]
        elif program == "other-method":
            shutil.copytree(*arguments)
        elif program == "echo":
            subprocess.run(line, shell=True, check=True)
        else:
            start = {"make": ["make", "--dry-run"], "python": [sys.executable]}[program]
            subprocess.run([*start, *arguments], cwd=ROOT, check=True, capture_output=True)

    return run_line


def apply_substitutions(text):
    for pattern, replacement in SUBSTITUTIONS.items():
        text = re.sub(pattern, replacement, text)
    return text


@pytest.mark.parametrize("page", [page for page in PAGES if read_code_blocks(page) and page not in NOT_RUN])
def test_manual_examples_run(page, run_example):
    variables = {}
    for language, text in read_code_blocks(page):
        if language == "sh":
            for line in re.findall(r"^[^#\n].*", text, re.MULTILINE):
                run_example(line)
        elif language == "python":
            exec(apply_substitutions(text), variables)
        elif language == "yaml":
            Path("example.yaml").write_text(text, encoding="utf-8")
            training = (
                "train-marconet --lmdb data/lines --preset tiny --config example.yaml --out runs/example"
            )
            run_example(
                training if "training" in page else "synthgen preview --config example.yaml --count 4"
            )
        elif language == "json" and "review" in page:  # `user_directory` has saved this example
            assert json.loads(text)["lines"][0]["text"] in Path("out/scan.txt").read_text("utf-8")
        elif language == "json":
            written = json.loads(Path("out/readings.jsonl").read_bytes().splitlines()[0])
            shown = json.loads(text.replace(", ...", ""))
            assert (list(shown), list(shown["characters"][0])) == (
                list(written),
                list(written["characters"][0]),
            )
        elif "\t" in text:
            Path("example.tsv").write_text(text, encoding="utf-8")
            assert read_labels("example.tsv") == dict(row.split("\t") for row in text.splitlines())


@pytest.mark.parametrize("name", COMMANDS)
def test_command_has_a_version_and_an_example_that_runs(name, run_example):
    program, *sub = name.split()
    outputs = [CliRunner().invoke(PROGRAMS[program], [*sub, option]).output for option in ("--version", "-h")]
    assert outputs[0].split()[-1] == degradations.__version__
    example = outputs[1].splitlines()[-1].strip()
    assert example.startswith(name)
    run_example(example)


def test_architecture_page_quotes_the_source():
    ((_, text),) = read_code_blocks("docs/architecture.md", "python")
    for file, quoted in re.findall(r"# (train/\S+\.py).*\n((?:.+\n)+)", text):
        source = (ROOT / file).read_text("utf-8")
        assert all(line.removesuffix(" ...") in source for line in quoted.splitlines()), file


def test_benchmarks_page_uses_options_that_its_scripts_define():
    commands = re.findall(
        r"^python (\S+)(.*)", (ROOT / "docs/benchmarks.md").read_text("utf-8"), re.MULTILINE
    )
    assert commands
    for script, arguments in commands:
        source = (ROOT / script).read_text("utf-8")
        assert [option for option in re.findall(r"--[\w-]+", arguments) if f'"{option}"' not in source] == []


def find_public_objects(dotted_name):
    """Return what `dotted_name` names in the public modules, with or without its package."""
    objects = []
    for module in PUBLIC_MODULES:
        with suppress(AttributeError):
            objects.append(
                attrgetter(dotted_name.removeprefix(f"{module}."))(importlib.import_module(module))
            )
    return objects


def describe_parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [
        (parameter.name, parameter.kind, parameter.default)
        for parameter in parameters
        if parameter.name != "self"
    ]


def test_manual_signatures_match_the_source():
    """A signature starts a line of a `text` block, or lies in the first cell of a table row."""
    checked_names = set()
    mismatches = []
    for page in [*PAGES, "docs/degradations.md"]:
        blocks = "".join(text for _, text in read_code_blocks(page, "text"))
        first_cells = "".join(re.findall(r"^\| (`.*?) \|", (ROOT / page).read_text("utf-8"), re.MULTILINE))
        signatures = re.findall(r"^([\w.]+)(\(.*?\))(?= ->|$)", blocks, re.MULTILINE | re.DOTALL)
        signatures += re.findall(r"`([\w.]+)(\([^`]+\))`", first_cells)
        for name, parameters in signatures:
            if name.startswith(("sample.", "shards.")):  # methods of the example's variables
                continue
            expected = describe_parameters(eval(f"(lambda {parameters[1:-1]}: None)"))
            if expected not in map(describe_parameters, find_public_objects(name)):
                mismatches.append(f"{page}: {name}")
            checked_names.add(name)
    assert mismatches == []
    assert {"Restorer", "restore_document", "train_model", "degrade", "render"} <= checked_names


@pytest.mark.parametrize("page", [*PAGES, "docs/degradations.md", "CHANGELOG.md"])
def test_manual_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text("utf-8")):
        file = (ROOT / page).parent / target if target else ROOT / page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_changelog_starts_with_this_version():
    assert re.findall(r"## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"))[0] == degradations.__version__
