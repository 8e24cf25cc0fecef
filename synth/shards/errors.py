"""The error for an invalid dataset."""

from degradations.common.errors import InputError


class ShardError(InputError):
    """A dataset cannot be read or written. The message names it, the cause and the fix."""
