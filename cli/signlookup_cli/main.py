"""The entry point. Commands import the library only when they run, so that help is instant."""

import atexit
import gc
import io
import logging
import os
import sys
from contextlib import suppress

import typer

from signlookup import SignlookupError
from signlookup_cli import (
    annotate,
    counting,
    demo,
    dictionary,
    discover,
    evaluate,
    importing,
    index,
    link,
    manage,
    search,
    serve,
    train,
    verdicts,
)
from signlookup_cli.arguments import PathCommand
from signlookup_cli.console import say

app = typer.Typer(
    help="Find a sign in sign-language video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    index.index,
    search.search,
    evaluate.evaluate,
    manage.info,
    manage.remove,
    manage.export,
    manage.check,
    train.train,
    link.link,
    counting.concordance,
    counting.count,
    serve.serve,
    annotate.annotate,
    discover.discover,
    discover.audit,
):
    app.command()(command)
app.command("import")(importing.import_annotations)
app.add_typer(dictionary.app, name="dictionary")
app.add_typer(verdicts.app, name="verdicts")
for group in app, dictionary.app, verdicts.app:
    for registered in group.registered_commands:
        registered.cls = PathCommand


class _Warnings(logging.Handler):
    """Through the console, so that a warning does not tear a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


_WARNINGS = _Warnings(logging.WARNING)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Glosses come in every script, and a Windows pipe would not take them.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    for package in ("signlookup", "signlookup_index"):
        logging.getLogger(package).addHandler(_WARNINGS)
    try:
        app(prog_name="signlookup", windows_expand_args=False)  # PathCommand expands only paths.
    except SignlookupError as error:
        say(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        say(f"error: {place}{error.strerror or error}")
        sys.exit(1)


def run() -> None:
    """`main` in a process of its own, spared the housekeeping that slows a search."""
    # Imports make a great many lasting objects, in which there is no garbage to seek.
    gc.set_threshold(100_000, 3, 10)
    status: list[int] = []
    atexit.register(_leave, status)  # The first to be registered is the last to be run.
    try:
        main()
    except SystemExit as stop:
        status += [stop.code] if isinstance(stop.code, int) else []
        raise


def _leave(status: list[int]) -> None:
    """Without taking every module apart. If output cannot be written, Python says so itself."""
    with suppress(OSError, ValueError, AttributeError):
        sys.stdout.flush()
        sys.stderr.flush()
        if status:
            os._exit(status[0])
