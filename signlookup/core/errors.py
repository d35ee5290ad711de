"""This module defines the errors that a user can act on."""

import re
from collections.abc import Sequence
from os import PathLike

from signlookup_index.errors import SignlookupError as SignlookupError

_CALL = re.compile(r"`corpus\.([a-z_.]+)\((?:([a-z_]+)=)?\)`")
_ARGUMENT = re.compile(r"`([a-z_]+)=(?:True|'(\w+)')?`")
_COMMANDS = {
    "add": "index", "import_annotations": "import", "forget_annotations": "import --forget",
    "verdicts.import_files": "verdicts import",
}  # fmt: skip
_FLAGS = {"tiers": "tier", "region_tiers": "region_tier", "words": "word", "within": "in"}


def for_command_line(message: str) -> str:
    """Spell the calls and arguments in a message as commands and flags.

    The library writes them as Python does.

    >>> for_command_line("give `overwrite=True`, `task='tagger'` or `corpus.add(metadata=)`")
    'give --overwrite, --task tagger or `signlookup index --metadata`'
    """

    def flag(name: str, value: str | None = None) -> str:
        return "--" + _FLAGS.get(name, name).replace("_", "-") + (f" {value}" if value else "")

    def command(method: str, name: str | None) -> str:
        words = _COMMANDS.get(method, method).replace(".", " ")
        return f"`signlookup {words} {flag(name)}`" if name else f"`signlookup {words}`"

    message = _CALL.sub(lambda found: command(*found.groups()), message)
    return _ARGUMENT.sub(lambda found: flag(*found.groups()), message)


def check_at_least(least: int, **arguments: int | None) -> None:
    """Refuse an argument that is given and is less than `least`."""
    for name, value in arguments.items():
        if value is not None and value < least:
            raise SignlookupError(f"{name} must be at least {least}, not {value}")


def check_choice(choices: Sequence[str], **arguments: object) -> None:
    """Refuse an argument that is given and is none of the `choices`."""
    for name, value in arguments.items():
        if value is not None and value not in choices:
            raise SignlookupError(f"{name} must be {' or '.join(choices)}, not {value!r}")


def check_min_score(min_score: float | None) -> None:
    """Refuse a threshold that no score can be compared with."""
    if min_score is not None and not 0 <= min_score <= 1:
        raise SignlookupError(f"`min_score=` must be from 0 to 1, not {min_score}")


class BadFileError(SignlookupError):
    """The file at `path` cannot be used, for the given `reason`."""

    def __init__(self, path: str | PathLike[str], reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class NoSigningError(BadFileError):
    """Nobody signs in the footage."""


class LimitError(BadFileError):
    """A file exceeds one of the limits in `signlookup.core.limits`."""
