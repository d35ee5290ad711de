"""Results go to stdout; progress and warnings to stderr.

Users' text is never read as markup, and its control characters never reach the terminal.
"""

import re
from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.text import Text

# The surrogates stand for those bytes of a file name that are not UTF-8.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\udc80-\udcff]")


def escape_controls(text: str) -> str:
    r"""Spell out each control character, so that ESC is shown as `\x1b`."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", text)


class _EscapingConsole(Console):
    """A console that escapes every string, in tables too. A `Text` is printed as it is."""

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(escape_controls(text), **options)


out = _EscapingConsole(markup=False, highlight=False, emoji=False)
err = _EscapingConsole(stderr=True, markup=False, highlight=False, emoji=False)


def say(message: object) -> None:
    """One unwrapped line on stderr."""
    err.print(str(message), soft_wrap=True)


def show_lines(lines: Iterable[str]) -> None:
    """Print unwrapped lines on stdout."""
    out.print(*lines, sep="\n", soft_wrap=True)
