"""The exception for unusable fonts."""

from degradations.common.errors import InputError


class FontError(InputError):
    """A font, face selector or language tag is invalid. The message gives the cause."""
