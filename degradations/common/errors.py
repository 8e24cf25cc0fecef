"""Errors that the user can fix, and their messages."""

import errno
import os


class InputError(ValueError):
    """A file, image or setting is invalid. The message names it, the cause and the fix."""


def format_os_error(error: OSError) -> str:
    """Return `error` as "{file}: {cause}.", without Python's `[Errno 28]` and quotation marks."""
    if not error.strerror:
        return str(error)
    message = f"{error.strerror}."
    if isinstance(error.filename, str | bytes | os.PathLike):
        message = f"{os.fsdecode(error.filename)}: {message}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        message += " Free some disk space, or write to another disk."
    return message
