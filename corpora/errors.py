"""The exception for unusable text input."""

from degradations.common.errors import InputError


class CorpusError(InputError):
    """A corpus or alphabet is invalid. The message names the file, the cause and the fix."""
