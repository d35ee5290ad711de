"""`signlookup dictionary`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from signlookup import SignlookupError
from signlookup_cli import options
from signlookup_cli.console import say
from signlookup_cli.importing import show_changes
from signlookup_cli.listing import Listing, show_rows
from signlookup_cli.progress import reencode, several, showing_progress

if TYPE_CHECKING:
    from signlookup import Corpus

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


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
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Processes. Default: one for each core.")
    ] = None,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Add clips. Run it again at any time: only what is new or changed is tracked.

    \b
    Examples:
      signlookup dictionary add clips/
      signlookup dictionary add signbank.csv --videos glossvideo/
    """
    from signlookup import Corpus
    from signlookup.dictionary.clips import add_clips
    from signlookup.dictionary.sources import read_dictionary

    sources = [source for path in paths for source in read_dictionary(path, videos, numbered)]
    corpus = Corpus(index, database=database)
    with showing_progress() as progress:
        added = add_clips(
            corpus,
            sources,
            workers=workers,
            progress=progress,
            on_skip=lambda error: say(f"skipping {error}"),
        )
    rest = {"unchanged": len(added.unchanged), "skipped": len(added.skipped)}
    _summarise(corpus, added.new, [f"{count} {what}" for what, count in rest.items() if count])
    if added.skipped:
        raise typer.Exit(1)


@app.command("import")
def import_annotations(
    annotations: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH...]",
            help="ELAN files, tables or folders, whose glosses to import first.",
        ),
    ] = None,
    tier: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A gloss tier or a glob. Default: known by its name."),
    ] = None,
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
    from signlookup import Corpus
    from signlookup.annotations.mirror import ImportReport
    from signlookup.annotations.sources import ImportOptions
    from signlookup.dictionary.corpus_examples import add_imported

    if tier and not annotations:
        raise SignlookupError("--tier goes with the files to read it from")
    corpus, report = Corpus(index, database=database), ImportReport()
    if annotations:
        with showing_progress(resumable=False) as progress:
            chosen = ImportOptions(tiers=tier or ())
            report = corpus.import_with(annotations, chosen, progress, for_dictionary=True)
        show_changes(report)
    if report.files or not report.skipped:
        _summarise(corpus, add_imported(corpus.store, per_gloss), [])
    if report.skipped:
        raise typer.Exit(1)


def _summarise(corpus: "Corpus", new: list[str], notes: list[str]) -> None:
    from signlookup.dictionary import Dictionary

    glosses = list(dict.fromkeys(new))
    # A glance at the glosses shows whether the file names were read as they were meant.
    sample = f" ({', '.join(glosses[:4])}{', ...' * (len(glosses) > 4)})" if new else ""
    done = ", ".join([f"{several(len(new), 'example')} added{sample}", *notes])
    held = several(len(Dictionary(corpus).entries), "entry", "entries")
    say(f"{done}; the dictionary holds {held}")


@app.command("list")
def list_entries(
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=VALUE",
            help="Only entries whose list says so, such as Signbank's location. May be repeated.",
        ),
    ] = None,
    format: Listing = Listing.table,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Show the entries.

    \b
    Examples:
      signlookup dictionary list --format csv
      signlookup dictionary list --where handshape=B --where location=chin
    """
    from signlookup import Corpus
    from signlookup.dictionary import Dictionary
    from signlookup.dictionary.entries import entries_having

    rows, entries = [], Dictionary(Corpus(index, database=database)).entries.values()
    for entry in entries_having(list(entries), where or ()):
        variants = sorted({example.variant for example in entry.examples if example.variant})
        rows.append((entry.gloss, len(entry.examples), ", ".join(variants), entry.signbank_id))
    show_rows(("gloss", "examples", "variants", "signbank_id"), rows, format)


@app.command()
def lookup(
    sign: Annotated[
        str, typer.Argument(metavar="QUERY", help="A clip, a span (talk.mp4@1:02-1:03) or a gloss.")
    ],
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Entries to show.")] = 10,
    format: Listing = Listing.table,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Which entries look like this sign?

    \b
    Examples:
      signlookup dictionary lookup talk.mp4@1:02-1:03
      signlookup dictionary lookup HOUSE
    """
    from signlookup import Corpus
    from signlookup.dictionary import Dictionary
    from signlookup.dictionary.forms import look_alikes
    from signlookup.formats.video_names import parse_clip

    corpus = Corpus(index, database=database, device=device)
    reencode(corpus)
    ranker = corpus.ranker() if parse_clip(sign) else None
    ranked = Dictionary(corpus).lookup(sign, top) if ranker else look_alikes(corpus, sign, top)
    rows = [(rank, *found) for rank, found in enumerate(ranked, 1)]
    show_rows(("rank", "gloss", "score"), rows, format)
    if ranker and ranker.calibrated and ranked and ranked[0][1] < ranker.threshold:
        say(f"Even the best is weak (under {ranker.threshold:g}): the sign may have no entry.")


@app.command()
def rename(
    old: Annotated[str, typer.Argument(metavar="OLD")],
    new: Annotated[str, typer.Argument(metavar="NEW")],
    merge: Annotated[
        bool, typer.Option("--merge", help="Make the two one, if NEW is in use already.")
    ] = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Rename a gloss, with its entry, tokens and verdicts. Your files are not touched.

    \b
    Example:
      signlookup dictionary rename HOUSE HOUSE-A
    """
    from signlookup import Corpus
    from signlookup.dictionary import Dictionary

    verdicts = Dictionary(Corpus(index, database=database)).rename(old, new, merge=merge)
    say(f"{old} is now {new}, with {several(verdicts, 'verdict')}")


@app.command()
def remove(
    glosses: Annotated[list[str], typer.Argument(metavar="GLOSS...")],
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Forget entries. Their clips and verdicts are not touched.

    \b
    Example:
      signlookup dictionary remove HOUSE TREE
    """
    from signlookup import Corpus
    from signlookup.dictionary import Dictionary

    removed = Dictionary(Corpus(index, database=database)).remove(glosses)
    say(f"{several(removed, 'example')} removed")
