"""Every example in the manual runs, and says what is true."""

import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
import torch

from degradations import RECIPE_NAMES, load_recipe, steps
from degradations.cli import main
from degradations.images import write_png
from degradations.operations import to_snake_case

MANUAL = (Path(__file__).parents[2] / "docs/degradations.md").read_text("utf-8")


def find_code_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


@pytest.fixture(autouse=True)
def create_photos(run_command, line):
    for name in "a", "b":
        write_png(f"photos/{name}.png", line)


def run_python_examples():
    """Return the variables as they stand after each example."""
    variables, after = {}, []
    for block in find_code_blocks("python"):
        exec(block, variables)
        after.append(SimpleNamespace(**variables))
    return after


def test_manual_python_examples_give_lr_and_print_the_plan_shown(capsys):
    first, _, _, custom, plans, pipeline, dataset, batch, _ = run_python_examples()
    assert first.lr.shape == plans.lr.shape == (24, 82, 3)
    assert custom.lr.shape == (64, 218, 3)
    assert [capsys.readouterr().out] == find_code_blocks("text")
    assert pipeline.image.shape == (3, 96, 328) and pipeline.label == "Sharp 42"
    assert dataset.lr.shape == (2, 3, 24, 82) and dataset.target.shape == (2, 3, 96, 328)
    assert batch.lr.shape == (4, 3, 16, 64) and batch.target.shape == (4, 3, 64, 256)


def test_manual_yaml_examples_equal_the_python_examples():
    for text, example in zip(find_code_blocks("yaml"), run_python_examples()[1:3], strict=True):
        Path("recipe.yaml").write_text(text)
        assert load_recipe("recipe.yaml") == example.recipe


def test_manual_basicsr_example_gives_a_new_pair_at_each_iteration():
    model, schedule = run_python_examples()[-1].Degrading(), SimpleNamespace(last_epoch=0)
    vars(model).update(is_train=True, device="cpu", schedulers=[schedule])
    model.opt = {"manual_seed": 0, "rank": 0, "scale": 4}
    data = {"gt": torch.rand(2, 3, 64, 64)}
    model.feed_data(data)
    first, schedule.last_epoch = model.lq, 1
    model.feed_data(data)
    assert first.shape == (2, 3, 16, 16) and not torch.equal(model.lq, first)
    assert model.gt_usm.shape == model.gt.shape and not torch.allclose(model.gt_usm, model.gt)


def test_manual_commands_succeed(run_command):
    lines = [
        line for block in find_code_blocks("sh") for line in block.splitlines() if line.startswith("degrade ")
    ]
    assert [run_command(*shlex.split(line)[1:]).exit_code for line in lines] == [0, 0, 0]


def test_manual_lists_every_recipe_option_step_and_setting():
    for name in [*RECIPE_NAMES, *(option.opts[0] for option in main.params[1:] if option.expose_value)]:
        assert f"`{name}" in MANUAL
    for step in set(steps.AnyStep.__args__) - {steps.compose.Custom}:
        (row,) = re.findall(rf"^\| `{to_snake_case(step.__name__)}` .*", MANUAL, re.MULTILINE)
        assert all(f"`{field.name}`" in row for field in msgspec.structs.fields(step)), row
