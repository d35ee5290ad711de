"""`signlookup verdicts`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from signlookup import SignlookupError
from signlookup_cli import options
from signlookup_cli.console import say
from signlookup_cli.hit_format import choose_format
from signlookup_cli.listing import Listing, show_rows
from signlookup_cli.progress import several, showing_progress

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


class Format(StrEnum):
    csv = "csv"
    tsv = "tsv"
    eaf = "eaf"


@app.callback()
def verdicts() -> None:
    """Count, export and import the verdicts given in `signlookup serve`.

    \b
    Example:
      signlookup verdicts export --format eaf --output checked/
    """


@app.command("list")
def list_verdicts(
    format: Listing = Listing.table,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Count accepted and rejected hits per gloss, without those on which annotators disagree.

    \b
    Example:
      signlookup verdicts list
    """
    from signlookup import Corpus
    from signlookup.annotations.verdicts import Verdicts

    tallies = Verdicts(Corpus(index, database=database).store).tally()
    rows = [(t.gloss, t.accepted, t.rejected, round(t.precision, 3)) for t in tallies]
    show_rows(("gloss", "accepted", "rejected", "precision"), rows, format)


@app.command()
def export(
    output: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A file, or a folder for ELAN files.")
    ] = None,
    format: Annotated[
        Format | None, typer.Option(help="Default: what --output ends in, or else csv.")
    ] = None,
    add_to: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH...", help="Your ELAN files: write copies with the verdicts added."
        ),
    ] = None,
    own_tiers: Annotated[
        bool,
        typer.Option("--own-tiers", help="In the copies, put accepted hits on your gloss tiers."),
    ] = False,
    tier: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GLOB", help="Those tiers, if their names do not say. May be repeated."
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    accepted: Annotated[bool, typer.Option("--accepted", help="Leave out rejections.")] = False,
    annotator: Annotated[str | None, typer.Option(metavar="NAME", help="Only theirs.")] = None,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Write verdicts as a table, which is also their backup, or as an ELAN file per recording.

    \b
    Examples:
      signlookup verdicts export --output verdicts.csv
      signlookup verdicts export --accepted --add-to annotations/ --output checked/
      signlookup verdicts export --accepted --add-to annotations/ --own-tiers --output glossed/
    """
    from signlookup import Corpus
    from signlookup.verdict_files.export import to_export, write_verdicts
    from signlookup.verdict_files.own_tiers import OwnTiers
    from signlookup.verdict_files.tables import verdict_table

    if (own_tiers and not add_to) or (tier and not own_tiers):
        raise SignlookupError(
            "--tier goes with --own-tiers" if add_to else "give your ELAN files with --add-to"
        )
    format = choose_format(Format, format, output, add_to)
    store = Corpus(index, database=database).store
    chosen = to_export(store, annotator, rejected=not accepted)
    if not chosen:
        raise SignlookupError("there are no such verdicts yet: give some in `signlookup serve`")
    if output is None:
        sys.stdout.write(verdict_table(chosen, format))
        return
    base = add_to or ()
    own = OwnTiers(store, base, tier or ()) if own_tiers else None
    for path in write_verdicts(
        store, chosen, format, output, base=base, overwrite=overwrite, own=own
    ):
        say(f"wrote {path}")
    if base and not own:
        say("--own-tiers would put the accepted hits on your own gloss tiers")


@app.command("import")
def import_files(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Tables, ELAN files, or folders of ELAN files."),
    ],
    annotator: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose they are, where a file does not say.")
    ] = None,
    gloss: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For judged hits of a clip or span: what it shows."),
    ] = None,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Merge exported verdicts, such as a colleague's or those corrected in ELAN.

    \b
    Example:
      signlookup verdicts import verdicts.csv
    """
    from signlookup import Corpus
    from signlookup.verdict_files.imports import import_verdicts

    with showing_progress() as progress:
        store = Corpus(index, database=database).store
        new = import_verdicts(store, paths, annotator, gloss, progress)
    say(f"{several(new, 'verdict')} new or changed")
