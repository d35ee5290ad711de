"""This module defines the errors that a user can act on."""

import re
from os import PathLike

from signlookup_index.errors import SignlookupError as SignlookupError

_ARGUMENT = re.compile(r"`(?:corpus\.([a-z_.]+)\()?([a-z_]+)=(?:True|'(\w+)')?\)?`")
_COMMANDS = {"add": "index"}
_FLAGS = {"tiers": "tier", "region_tiers": "region_tier", "words": "word"}


def for_command_line(message: str) -> str:
    """Spell the arguments in a message as flags. The library writes them as Python does.

    >>> for_command_line("give `overwrite=True`, `task='tagger'` or `corpus.add(metadata=)`")
    'give --overwrite, --task tagger or `signlookup index --metadata`'
    """

    def spell(found: re.Match[str]) -> str:
        method, name, value = found.groups()
        flag = "--" + _FLAGS.get(name, name).replace("_", "-") + (f" {value}" if value else "")
        if method:
            return f"`signlookup {_COMMANDS.get(method, method).replace('.', ' ')} {flag}`"
        return flag

    message = message.replace("`corpus.forget_annotations()`", "`signlookup import --forget`")
    return _ARGUMENT.sub(spell, message)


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
