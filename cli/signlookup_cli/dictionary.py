"""These are the `signlookup dictionary` commands."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from signlookup_cli import options
from signlookup_cli.console import say, several, showing_progress
from signlookup_cli.help import CommandGroup
from signlookup_cli.index import show_changes
from signlookup_cli.options import open_corpus
from signlookup_cli.tables import Output, show_rows

if TYPE_CHECKING:
    from signlookup import Corpus
    from signlookup.dictionary.clips import AddReport

app = typer.Typer(cls=CommandGroup, no_args_is_help=True, rich_markup_mode=None)


@app.callback()
def dictionary() -> None:
    """Keep signs in the index, to search for by gloss.

    \b
    Example:
      signlookup dictionary add clips/
    """


@app.command()
def add(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            help="A folder of clips named by gloss or with a folder per gloss, a table of gloss "
            "and file, a Signbank CSV or ECV, or a clip.",
        ),
    ],
    videos: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Where a table's clips are. Default: in or under its folder.",
        ),
    ] = None,
    numbered: Annotated[
        Literal["examples", "glosses"] | None,
        typer.Option(
            help="What HOUSE_1.mp4 and HOUSE_2.mp4 are: examples of HOUSE, or two glosses. "
            "Default: examples if HOUSE.mp4 lies beside them."
        ),
    ] = None,
    workers: options.Workers = None,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Add clips as examples of their glosses.

    Run it again at any time: only what is new or changed is tracked.

    \b
    Examples:
      signlookup dictionary add clips/
      signlookup dictionary add signbank.csv --videos glossvideo/
    """
    corpus = open_corpus(index, database)
    with showing_progress() as progress:
        report = corpus.dictionary.add(
            paths, videos=videos, numbered=numbered, workers=workers, progress=progress
        )
    _show_added(corpus, report)


@app.command("import")
def import_examples(
    annotations: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH...]",
            help="ELAN files, tables or folders, whose glosses to import first.",
        ),
    ] = None,
    tier: options.Tiers = None,
    per_gloss: Annotated[
        int, typer.Option(min=1, metavar="N", help="Examples to take of each gloss.")
    ] = 3,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Take examples from the imported glosses.

    \b
    Examples:
      signlookup dictionary import
      signlookup dictionary import annotations/ --tier "*IDgloss"
    """
    corpus = open_corpus(index, database)
    with showing_progress(resumable=False) as progress:
        report = corpus.dictionary.import_examples(
            annotations, tiers=tier, per_gloss=per_gloss, progress=progress
        )
    show_changes(report.imported)
    _show_added(corpus, report)


def _show_added(corpus: "Corpus", report: "AddReport") -> None:
    """Say what was added, and fail if a file was skipped."""
    glosses = list(dict.fromkeys(report.new))
    # A glance at the glosses shows whether the file names were read as they were meant.
    sample = ", ".join([*glosses[:4], "..."] if glosses[4:] else glosses)
    done = [f"{several(len(report.new), 'example')} added" + (f" ({sample})" if sample else "")]
    rest = {"unchanged": len(report.unchanged), "skipped": len(report.skipped)}
    done += [f"{count} {what}" for what, count in rest.items() if count]
    held = several(len(corpus.dictionary), "entry", "entries")
    say(f"{', '.join(done)}; the dictionary holds {held}")
    if report.skipped:
        raise typer.Exit(1)


@app.command("list")
def list_entries(
    word: Annotated[
        str | None,
        typer.Argument(metavar="[WORD]", help="Only entries with this in their gloss or a sense."),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=VALUE",
            help="Only entries whose list says so, such as Signbank's location. May be repeated.",
        ),
    ] = None,
    format: options.TableFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Show the entries, with their senses and fields.

    \b
    Examples:
      signlookup dictionary list --format csv
      signlookup dictionary list eat
      signlookup dictionary list --where handshape=B --where location=chin
    """
    from signlookup.dictionary.fields import entry_conditions, main_columns

    corpus = open_corpus(index, database)
    destination = Output(corpus, format, output, overwrite)
    table = corpus.dictionary.list(where, word=word)
    if table.empty and destination.on_screen:
        say("No entry matches." if word or where else "The dictionary is empty.")
        return
    asked = [condition.field for condition in entry_conditions(where)]
    shown = main_columns(table, asked) if destination.on_screen else table
    destination.write(shown)
    if hidden := sum(any(table[name].dropna()) for name in table if name not in shown):
        say(f"--format csv shows {several(hidden, 'more field')}")


@app.command()
def publish(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder for the site alone.")],
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The site's name. An update keeps it.")
    ] = None,
    per_entry: Annotated[
        int, typer.Option(min=0, metavar="N", help="Corpus examples to show for each entry.")
    ] = 3,
    field: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Also show this field of the entries or signers. May be repeated."
        ),
    ] = None,
    entries: options.Entries = None,
    within: options.Within = None,
    where: options.Where = None,
    unattributed_text: Annotated[
        bool,
        typer.Option(
            "--unattributed-text",
            help="Show text that names no speaker, even if its recording may have other cameras.",
        ),
    ] = False,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Update the site, and delete the clips that it has lost."),
    ] = False,
    widen: Annotated[
        bool, typer.Option("--widen", help="Let an update allow more than the site's filters did.")
    ] = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Write a web site with corpus examples for each entry.

    It needs no server. It shows only checked tokens, only from the videos that --in and --where
    allow, and no path, signer's name or metadata unless --field asks for it.

    \b
    Examples:
      signlookup dictionary publish site/ --where consent=public
      signlookup dictionary publish site/ --in "open/*" --field region --overwrite
    """
    corpus = open_corpus(index, database, device)
    with showing_progress() as progress:
        report = corpus.dictionary.publish(
            folder, title=title, per_entry=per_entry, fields=field or (), entries=entries,
            within=within, where=where, unattributed_text=unattributed_text, overwrite=overwrite,
            widen=widen, progress=progress,
        )  # fmt: skip
    tokens = f"{several(report.tokens, 'example')} from {several(report.videos, 'video')}"
    say(f"wrote {report.page}: {several(len(report.entries), 'entry', 'entries')}, with {tokens}")
    say(f"wrote {report.table}")
    if report.removed:
        say(f"deleted {several(report.removed, 'old clip')}")
    for reason, count in Counter(report.left_out.values()).items():
        first = next(gloss for gloss, why in report.left_out.items() if why == reason)
        say(f"left out {several(count, 'entry', 'entries')}, such as {first}: {reason}")
    if where:
        say(
            "--where used the metadata that is in the index. If you have edited your table since, "
            "run `signlookup index` with --metadata, and then publish again."
        )
    if report.skipped:
        raise typer.Exit(1)


@app.command()
def lookup(
    sign: Annotated[
        str, typer.Argument(metavar="QUERY", help="A clip, a span (talk.mp4@1:02-1:03) or a gloss.")
    ],
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Entries to show.")] = 10,
    format: options.TableFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """List the entries that look most like a sign.

    \b
    Examples:
      signlookup dictionary lookup talk.mp4@1:02-1:03
      signlookup dictionary lookup HOUSE
    """
    from signlookup.core.tables import make_table
    from signlookup.formats.video_names import parse_clip

    corpus = open_corpus(index, database, device)
    destination = Output(corpus, format, output, overwrite)
    with showing_progress() as progress:
        ranked = corpus.dictionary.lookup(sign, top, progress=progress)
    rows = [(rank, *found) for rank, found in enumerate(ranked, 1)]
    columns = {"rank": int, "gloss": str, "score": float}
    if destination.on_screen:
        show_rows(list(columns), rows)
    else:
        destination.write(make_table(columns, rows))
    ranker = corpus.ranker() if parse_clip(sign) else None
    if ranker and ranker.calibrated and ranked and ranked[0][1] < ranker.threshold:
        say(f"Even the best is weak (under {ranker.threshold:g}): the sign may have no entry.")


@app.command()
def rename(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The gloss to rename.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Its new name.")],
    merge: Annotated[
        bool, typer.Option("--merge", help="Make the two one, if NEW is in use already.")
    ] = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Rename a gloss, with its entry, tokens and verdicts.

    Your files are not touched.

    \b
    Example:
      signlookup dictionary rename HOUSE HOUSE-A
    """
    verdicts = open_corpus(index, database).dictionary.rename(old, new, merge=merge)
    say(f"{old} is now {new}, with {several(verdicts, 'verdict')}")


@app.command()
def remove(
    glosses: Annotated[
        list[str], typer.Argument(metavar="GLOSS...", help="The entries to remove.")
    ],
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Take entries out of the dictionary.

    Their clips and verdicts are not touched.

    \b
    Example:
      signlookup dictionary remove HOUSE TREE
    """
    removed = open_corpus(index, database).dictionary.remove(glosses)
    say(f"{several(removed, 'example')} removed")
