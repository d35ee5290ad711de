"""This is the entry point. Commands import the library only when they run, so help is instant."""

import gc
import io
import logging
import sys
from typing import Annotated

import typer

from signlookup.core.errors import SignlookupError, for_command_line
from signlookup_cli import (
    annotate,
    demo,
    dictionary,
    evaluate,
    index,
    lexicon,
    manage,
    search,
    train,
    verdicts,
)
from signlookup_cli.arguments import PathCommand
from signlookup_cli.console import say
from signlookup_cli.help import CommandGroup

app = typer.Typer(
    cls=CommandGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(demo.demo, index.index, manage.info, search.search, search.link, lexicon.discover),
    *(annotate.annotate, search.serve, lexicon.count, lexicon.concordance, lexicon.audit),
    *(evaluate.evaluate, train.train, manage.export, manage.check, manage.remove),
):
    app.command()(command)
app.command("import")(index.import_annotations)
app.add_typer(dictionary.app, name="dictionary")
app.add_typer(verdicts.app, name="verdicts")
for group in app, dictionary.app, verdicts.app:
    for registered in group.registered_commands:
        registered.cls = PathCommand


def _show_version(asked: bool) -> None:
    """Print the version and stop, if --version was given."""
    if asked:
        from importlib.metadata import version

        print(f"signlookup {version('signlookup')}")
        raise typer.Exit


@app.callback()
def signlookup(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find a sign in sign-language video. `signlookup COMMAND --help` explains each command."""


class _Messages(logging.Handler):
    """This prints the library's messages through the console, so that none tears a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        say(for_command_line(record.getMessage()))


_MESSAGES = _Messages()


def main() -> None:
    """Run the command line, and print an error that the user can act on as one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Glosses come in every script, and a Windows pipe would not take them.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    logging.getLogger("signlookup").setLevel(logging.INFO)
    for package in ("signlookup", "signlookup_index"):
        logging.getLogger(package).addHandler(_MESSAGES)
    try:
        app(prog_name="signlookup", windows_expand_args=False)  # PathCommand expands only paths.
    except SignlookupError as error:
        say(f"error: {for_command_line(str(error))}")
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        say(f"error: {place}{error.strerror or error}")
        sys.exit(1)


def run() -> None:
    """Run `main` in a process of its own, with less of the garbage collection that slows it."""
    # Imports make a great many lasting objects, among which there is no garbage to seek.
    gc.set_threshold(100_000, 3, 10)
    try:
        main()
    finally:
        gc.freeze()
