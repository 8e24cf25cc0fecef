import errno
import importlib
import logging
import os
import sys

import click
import pytest
from click.testing import CliRunner

from degradations.common.console import Command, VariadicOption, report_user_errors
from degradations.common.outputs import write_atomically


@click.command(cls=Command, example="")
@click.option("--fonts", cls=VariadicOption)
@click.option("--out")
@click.argument("inputs", nargs=-1)
def print_arguments(fonts, out, inputs):
    click.echo(repr((fonts, out, inputs)))


def invoke_as_command(function):
    return CliRunner().invoke(Command("command", callback=report_user_errors()(function), example=""))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", ((), None, ())),
        ("--fonts a b c", (("a", "b", "c"), None, ())),
        ("x --fonts=a b --out o y --fonts c", (("a", "b", "c"), "o", ("x", "y"))),
        ("--fonts -a b -- x --fonts y z", (("-a", "b"), None, ("x", "--fonts", "y", "z"))),
    ],
)
def test_variadic_option_takes_values_up_to_the_next_option(arguments, expected):
    assert CliRunner().invoke(print_arguments, arguments).output.strip() == repr(expected)


def test_variadic_option_requires_a_value():
    assert "requires an argument" in CliRunner().invoke(print_arguments, "--fonts").output


def test_command_prints_log_records_only_while_it_runs():
    logger = logging.getLogger("synth.job")

    def log_messages():
        logger.debug("hidden")
        logger.info("%d lines", 3)
        logger.warning("no font")

    for _ in range(2):
        assert invoke_as_command(log_messages).stderr == "3 lines\nWarning: no font\n"
    assert not logger.isEnabledFor(logging.INFO)


def test_report_user_errors_names_the_file_on_a_full_disk(tmp_path):
    def fill_disk():
        with write_atomically(tmp_path / "a.png"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    result = invoke_as_command(fill_disk)
    assert result.exit_code == 1
    assert result.stderr.startswith(f"Error: {tmp_path / 'a.png'}: No space left on device. Free some")


def test_report_user_errors_gives_the_install_command_of_a_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    result = invoke_as_command(lambda: importlib.import_module("ray"))
    assert result.stderr == 'Error: This needs ray. Run: pip install "marconet-toolkit[ray]"\n'


def test_report_user_errors_passes_other_import_errors_through():
    result = invoke_as_command(lambda: importlib.import_module("degradations.missing"))
    assert isinstance(result.exception, ModuleNotFoundError)
