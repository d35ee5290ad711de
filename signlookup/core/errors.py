"""This module defines the errors that a user can act on."""

from os import PathLike

from signlookup_index.errors import SignlookupError as SignlookupError


class BadFileError(SignlookupError):
    """A file that cannot be used, and why."""

    def __init__(self, path: str | PathLike[str], reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class NoSigningError(BadFileError):
    """Footage in which nobody signs."""


class LimitError(BadFileError):
    """A file past one of the limits in `signlookup.core.limits`."""
