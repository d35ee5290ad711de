"""`signlookup import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from signlookup import SignlookupError
from signlookup_cli import options
from signlookup_cli.console import say
from signlookup_cli.progress import several, showing_progress

if TYPE_CHECKING:
    from signlookup.annotations.file_import import FileReport
    from signlookup.annotations.mirror import ImportReport


def import_annotations(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH...]",
            help="ELAN files, tables, subtitles, videos with subtitles inside, or their folders."
            " Default: all that was imported before.",
        ),
    ] = None,
    kind: Annotated[
        Literal["glosses", "text"] | None,
        typer.Option("--as", help="What the files hold. Default: known by type, column or tier."),
    ] = None,
    tier: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="A tier of glosses. Default: known by its name."),
    ] = None,
    text_tier: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="A tier of text. Default: those named as translations."),
    ] = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="A placeholder: no sign, but its time is glossed."),
    ] = None,
    language: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CODE",
            help="Of the subtitles inside videos, take this language, such as spa. Default: all.",
        ),
    ] = None,
    partial: Annotated[
        bool | None,
        typer.Option(
            "--partial/--complete",
            help="Whether only some signs are glossed, so that they give no rates and no truth.",
            show_default=False,
        ),
    ] = None,
    forget: Annotated[
        bool, typer.Option("--forget", help="Drop what came from these files or folders.")
    ] = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Store your glosses, translations and subtitles in the index, for searches to use.

    The index remembers each file and folder with its options. With no path, it brings them all up
    to date. Your files are not touched.

    \b
    Examples:
      signlookup import elan/ subtitles/
      signlookup import elan/ --tier "*IDgloss" --skip "INDECIPHERABLE*"
      signlookup import news.mkv --language spa
      signlookup import
    """
    from signlookup import Corpus
    from signlookup.annotations import mirror

    corpus = Corpus(index, database=database)
    if forget:
        if kind or tier or text_tier or skip or language or partial is not None or not paths:
            raise SignlookupError("--forget takes paths, and no option that says what to import")
        say(f"forgot what came from {several(len(mirror.forget(corpus.store, paths)), 'file')}")
        return
    with showing_progress(resumable=False) as progress:
        report = corpus.import_annotations(
            paths or None, kind, tier, text_tier, skip or (), progress,
            languages=language or (), partial=partial,
        )  # fmt: skip
    show_changes(report, everything=bool(paths))
    if paths and len(report.files) + len(report.skipped) > 1:
        skipped = f"; {len(report.skipped)} skipped" if report.skipped else ""
        say(f"imported {_held(report.files)} from {several(len(report.files), 'file')}{skipped}")
    if report.skipped:
        raise typer.Exit(1)
    if not paths:
        say("the index is up to date with your files")


def show_changes(report: "ImportReport", *, everything: bool = False) -> None:
    """Print a line for each file that has changed or gone or, with `everything`, for every file."""
    for file in report.files:
        taken = ", ".join(file.tiers or file.languages)
        line = f"{file.path}: {_held([file])}" + (f" ({taken})" if taken else "")
        if file.added or file.removed:
            say(line if file.new else f"{line}; {file.added} added and {file.removed} removed")
        elif everything:
            say(line if file.new else f"{line}; unchanged")
    for path, count in report.deleted.items():
        say(f"{path}: has been deleted; {several(count, 'annotation')} removed")


def _held(files: "list[FileReport]") -> str:
    counts = [
        (sum(file.glosses for file in files), "gloss", "glosses"),
        (sum(file.placeholders for file in files), "placeholder", "placeholders"),
        (sum(file.text for file in files), "piece of text", "pieces of text"),
    ]
    return ", ".join(several(*count) for count in counts if count[0]) or "no glosses or text"
