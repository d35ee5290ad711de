"""These are the `signlookup verdicts` commands."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from signlookup_cli import options
from signlookup_cli.console import say, several, showing_progress
from signlookup_cli.help import CommandGroup
from signlookup_cli.options import open_corpus
from signlookup_cli.tables import Output

if TYPE_CHECKING:
    pass

app = typer.Typer(cls=CommandGroup, no_args_is_help=True, rich_markup_mode=None)


@app.callback()
def verdicts() -> None:
    """Count, export and import the judgements of hits.

    \b
    Example:
      signlookup verdicts export --format eaf --output checked/
    """


@app.command("list")
def list_verdicts(
    format: options.TableFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Count the accepted and rejected hits of each gloss.

    Hits on which annotators disagree are left out.

    \b
    Example:
      signlookup verdicts list
    """
    corpus = open_corpus(index, database)
    Output(corpus, format, output, overwrite).write(corpus.verdicts.list())


@app.command()
def export(
    output: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A file, or a folder for ELAN files.")
    ] = None,
    format: Annotated[
        Literal["csv", "tsv", "eaf"] | None,
        typer.Option(help="Default: what --output ends in, or else csv."),
    ] = None,
    add_to: options.AddTo = None,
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
    """Write verdicts as a table or as ELAN files.

    The table is also their backup. There is one ELAN file for each recording.

    \b
    Examples:
      signlookup verdicts export --output verdicts.csv
      signlookup verdicts export --accepted --add-to annotations/ --output checked/
      signlookup verdicts export --accepted --add-to annotations/ --own-tiers --output glossed/
    """
    written = open_corpus(index, database).verdicts.export(
        output or sys.stdout, format, add_to=add_to, own_tiers=own_tiers, tiers=tier,
        accepted=accepted, annotator=annotator, overwrite=overwrite,
    )  # fmt: skip
    for path in written:
        say(f"wrote {path}")
    if add_to and not own_tiers:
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
    """Merge exported verdicts into the index.

    They may be a colleague's, or corrected in ELAN, or a judged list of hits.

    \b
    Example:
      signlookup verdicts import verdicts.csv
    """
    with showing_progress() as progress:
        new = open_corpus(index, database).verdicts.import_files(
            paths, annotator=annotator, gloss=gloss, progress=progress
        )
    say(f"{several(new, 'verdict')} new or changed")
