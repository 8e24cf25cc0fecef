import pytest
import yaml

NAMES = ["a.x", "b.x", "c[wght].x"]


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [*NAMES, "cw.y"]:
        (tmp_path / name).touch()


@pytest.mark.parametrize("option", ["fonts", "backgrounds", "corpus"])
@pytest.mark.parametrize(
    "template", ["{0} a.x b.x c[wght].x", "{0}=a.x b.x {0} c[wght].x", "{0} *.x", "{0} [ab].x c*.x"]
)
def test_path_options_accept_several_paths_and_globs(synthgen, option, template):
    arguments = template.format(f"--{option}").split()
    settings = yaml.safe_load(synthgen("settings", *arguments, "--length", 2, 3).stdout)
    corpus_paths = [corpus["path"] for corpus in settings["text"]["corpora"]]
    assert settings.get(option, corpus_paths) == NAMES
    assert settings["text"]["length"] == [2, 3]


def test_path_options_report_a_pattern_without_matches(synthgen):
    assert "*.ttf" in synthgen("render", "--fonts", "*.ttf", succeeds=False).output


def test_other_options_reject_extra_arguments(synthgen):
    result = synthgen("render", "--fonts", "a.x", "--count", 1, "b.x", succeeds=False)
    assert "extra argument" in result.output
