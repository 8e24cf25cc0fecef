"""Both wheels contain every file of their packages."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import degradations

ROOT = Path(__file__).parent.parent
PACKAGES = ["corpora", "degradations", "fonts", "synth", "train"]
BUILD_OUTPUTS = {"__pycache__", "build", "degradations.egg-info"}


def install_wheel(project, directory):
    """Build the wheel of `project` from a copy, and return the directory that it is installed in."""
    for name in PACKAGES:
        shutil.copytree(
            ROOT / name, directory / "source" / name, ignore=shutil.ignore_patterns(*BUILD_OUTPUTS)
        )
    for name in "setup.cfg", "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, directory / "source")
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    pip = [sys.executable, "-m", "pip", "install", *options, "--target", directory / "site"]
    subprocess.run([*pip, directory / "source" / project], check=True)
    return directory / "site"


def list_package_files(directory, names):
    paths = (
        path.relative_to(directory)
        for name in names
        for path in (directory / name).rglob("*")
        if path.is_file()
    )
    return {path.as_posix() for path in paths if BUILD_OUTPUTS.isdisjoint(path.parts)}


@pytest.mark.parametrize(
    ("project", "names", "commands"),
    [
        (".", PACKAGES, ["degrade", "marconet", "synthgen", "train-marconet"]),
        ("degradations", ["degradations"], ["degrade"]),
    ],
)
def test_wheel_contains_exactly_its_packages_and_commands(project, names, commands, tmp_path):
    site = install_wheel(project, tmp_path)
    build_files = {f"degradations/{name}" for name in ("LICENSE", "README.md", "pyproject.toml", "setup.cfg")}
    assert list_package_files(site, names) == list_package_files(ROOT, names) - build_files
    assert {path.parent.name for path in site.glob("*/__init__.py")} == set(names)
    assert [path.stem.split("-")[1] for path in site.glob("*.dist-info")] == [degradations.__version__]
    assert sorted(path.stem for path in (site / "bin").iterdir()) == commands
    for command in commands:
        environment = os.environ | {"PYTHONPATH": str(site)}
        output = subprocess.check_output([site / "bin" / command, "--version"], env=environment, text=True)
        assert output == f"{command} {degradations.__version__}\n"
