"""Print docs/commands.md from the commands' own help: `make docs`."""

from collections.abc import Iterator
from typing import Any

from typer.main import get_command

from signlookup_cli.main import app

_WIDTH = 96
_PREFACE = """\
# Commands

Generated from `signlookup COMMAND --help` by `make docs`. Results go to stdout; progress and
warnings go to stderr."""


def help_texts() -> dict[str, str]:
    """The help of every command that can be run, by its command line."""
    return dict(_walk(get_command(app), "signlookup", None))


def _walk(command: Any, name: str, parent: Any) -> Iterator[tuple[str, str]]:
    context = command.context_class(command, parent, name, terminal_width=_WIDTH)
    if not hasattr(command, "commands"):
        yield context.command_path, command.get_help(context)
        return
    for child_name, child in command.commands.items():
        if not child.hidden:
            yield from _walk(child, child_name, context)


def reference() -> str:
    sections = (f"## {name}\n\n```text\n{text}\n```" for name, text in help_texts().items())
    return "\n\n".join([_PREFACE, *sections]) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
