"""This module takes the paths that a user gives, and opens their files within the size limit."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeVar

from signlookup.core import limits
from signlookup.core.errors import BadFileError, LimitError

Name = str | PathLike[str]
Names = Name | Iterable[Name]
Texts = str | Sequence[str]
N = TypeVar("N", str, Name)

HIDDEN = (".", "~$")
"""The names of hidden files and of Excel's lock files start with these."""


class WrongKindError(BadFileError):
    """A file holds something else than was asked for. In a folder, it is passed over."""


def as_list(given: N | Iterable[N] | None) -> list[N]:
    """Make a list of an argument that may be one name, several, or None."""
    if given is None:
        return []
    return [given] if isinstance(given, str | PathLike) else list(given)


def as_paths(given: Names | None) -> list[Path]:
    """Make a list of paths of an argument that may be one name, several, or None."""
    return [Path(name).expanduser() for name in as_list(given)]


def check_size(path: Path) -> None:
    """Refuse a path that is not a file, or that is over the size limit for annotation files."""
    if not path.exists():
        raise BadFileError(path, "no such file")
    if path.is_dir():
        raise BadFileError(path, "is a folder, not a file")
    if path.stat().st_size > limits.MAX_ANNOTATION_BYTES:
        limit = limits.MAX_ANNOTATION_BYTES // 2**20
        raise LimitError(path, f"larger than the limit of {limit} MB for tables and annotations")


def read_text(path: Path) -> str:
    """Read a UTF-8 file within the size limit, with or without a byte order mark."""
    check_size(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        reason = 'not UTF-8 text; save it as UTF-8 (in a spreadsheet, "CSV UTF-8")'
        raise BadFileError(path, reason) from None
