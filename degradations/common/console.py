"""What all commands share: option parsing, log output, error messages and progress bars."""

import io
import logging
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click
from tqdm import tqdm

from degradations.common.errors import InputError, format_os_error
from degradations.common.extras import report_missing_extra
from degradations.common.version import __version__

_LOGGER_NAMES = ("corpora", "degradations", "fonts", "synth", "train")
_TERMINAL_REFRESH_SECONDS = 0.1
_LOG_FILE_REFRESH_SECONDS = 30

overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Also replace files that are not earlier results of the same input."
)
encoding_option = click.option(
    "--encoding", metavar="NAME", help="Encoding of text files, such as gb18030.  [default: detected]"
)


class VariadicOption(click.Option):
    """An option of a `Command` that takes every value up to the next option: `--fonts a.ttf b.ttf`.

    It can also be repeated. Its value is a tuple, as with `multiple=True`.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "multiple": True})


class Command(click.Command):
    """A command with `-h`, `--version`, `VariadicOption`s, log output, and an `example` in its help."""

    def __init__(self, *args: Any, example: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.example = example
        self.epilog = f"\b\nExample:\n  {example}"
        self.context_settings["help_option_names"] = ["-h", "--help"]
        click.version_option(__version__, message="%(prog)s %(version)s")(self)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Run the command, and print the toolkit's log records of level INFO and above to stderr."""
        _escape_unencodable_output()
        with _print_log_records():
            return super().main(*args, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse `args`, reading `--fonts a b` as `--fonts a --fonts b` for each `VariadicOption`."""
        flags = {flag for param in self.params if isinstance(param, VariadicOption) for flag in param.opts}
        return super().parse_args(ctx, list(_repeat_variadic_flags(args, flags)))


class Group(Command, click.Group):
    """A `Command` with subcommands."""


@contextmanager
def report_user_errors() -> Iterator[None]:
    """Report `InputError`, `OSError` and missing extras as one message, without a traceback.

    Raises:
        click.ClickException: In place of those errors. Any other exception is a bug, and passes through.
    """
    _escape_unencodable_output()
    try:
        with report_missing_extra():
            yield
    except BrokenPipeError:  # `| head`: click exits quietly
        raise
    except OSError as error:
        raise click.ClickException(format_os_error(error)) from error
    except InputError as error:
        raise click.ClickException(str(error)) from error


def create_progress_bar(items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """Return `tqdm(items, **options)`, refreshed only twice a minute if stderr is not a terminal."""
    interval = _TERMINAL_REFRESH_SECONDS if sys.stderr.isatty() else _LOG_FILE_REFRESH_SECONDS
    return _ProgressBar(items, **{"mininterval": interval, "miniters": 1, **options})


class _ProgressBar(tqdm):
    monitor_interval = 0  # no monitor thread, whose lock a forked worker could inherit while it is held


# tqdm's default lock is shared between processes, which starts a helper process in every command.
tqdm.set_lock(threading.RLock())


class _ConsoleHandler(logging.Handler):
    """Prints records to stderr, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.capitalize()}: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + self.format(record), file=sys.stderr)


@contextmanager
def _print_log_records() -> Iterator[None]:
    handler = _ConsoleHandler()
    previous_levels = {logger: logger.level for logger in map(logging.getLogger, _LOGGER_NAMES)}
    for logger in previous_levels:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        for logger, level in previous_levels.items():
            logger.removeHandler(handler)
            logger.setLevel(level)


def _repeat_variadic_flags(args: list[str], flags: set[str]) -> Iterator[str]:
    remaining = iter(args)
    active_flag = None
    for argument in remaining:
        is_option = argument.startswith("-") and argument != "-"
        if active_flag and not is_option:
            yield active_flag
        yield argument
        if argument == "--":
            yield from remaining
        elif is_option:
            flag, has_value, _ = argument.partition("=")
            active_flag = flag if flag in flags else None
            if active_flag and not has_value and (value := next(remaining, None)) is not None:
                yield value


def _escape_unencodable_output() -> None:
    """Make stdout escape characters that its encoding lacks, as stderr does by default."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors != "backslashreplace":
        sys.stdout.reconfigure(errors="backslashreplace")
