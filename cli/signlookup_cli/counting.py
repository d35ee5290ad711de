"""`signlookup concordance` and `count`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from signlookup_cli import options
from signlookup_cli.console import escape_controls, say
from signlookup_cli.listing import Listing, show_rows

_GLOSS_HELP = "A gloss, a glob ('COM*') or, in quotes, a sequence (\"TÚ COMER\")."
Format = Annotated[Listing, typer.Option(help="How to print it.")]


def concordance(
    glosses: Annotated[list[str], typer.Argument(metavar="GLOSS...", help=_GLOSS_HELP)],
    neighbours: Annotated[
        int, typer.Option(min=0, metavar="N", help="Glosses to show on either side.")
    ] = 3,
    within: options.Within = None,
    where: options.Where = None,
    format: Format = Listing.table,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """List each imported or accepted token of a gloss, among its neighbours.

    \b
    Examples:
      signlookup concordance HOUSE 'RIV*' --where 'age>50'
      signlookup concordance "SUN RIVER" --format csv > sun-river.csv
    """
    from signlookup import Corpus
    from signlookup.lexicon.concordance import concordance_rows

    corpus = Corpus(index, database=database)
    header, rows = concordance_rows(corpus, glosses, within, where, neighbours)
    if format is not Listing.table:
        show_rows(header, rows, format)
    elif not rows:
        say("No tokens.")
    else:
        _show_lines(header, rows)


def _show_lines(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """One line each with the glosses aligned, which a table that wraps its cells would lose."""
    from rich.cells import cell_len

    from signlookup.core.text import tidy
    from signlookup.formats.times import short_time

    names = map(escape_controls, header)
    cells = {name: [tidy(str(row[n] or "")) for row in rows] for n, name in enumerate(names)}
    cells["video"] = [Path(video).name for video in cells["video"]]
    cells["start"] = [short_time(float(t or 0)) for t in cells["start"]]
    cells["text"] = cells.pop("text")
    columns = []
    for name, own in cells.items():
        if any(own) and name not in ("end", "track", "recording", "file"):
            width = max(map(cell_len, [name, *own]))
            spaces = [(" " * (width - cell_len(cell)), cell) for cell in (name, *own)]
            columns.append([pad + cell if name == "before" else cell + pad for pad, cell in spaces])
    print("\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)))


def count(
    glosses: Annotated[
        list[str] | None, typer.Argument(metavar="[GLOSS...]", help=f"{_GLOSS_HELP} Default: all.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD", help="signer, recording, video or one of your own. May be repeated."
        ),
    ] = None,
    within: options.Within = None,
    where: options.Where = None,
    format: Format = Listing.table,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Count the imported glosses and accepted hits. Unchecked proposals never count.

    per_1000 is `glossed` tokens `out_of` all that are glossed there, without accepted hits.

    \b
    Examples:
      signlookup count --format csv > frequencies.csv
      signlookup count 'HOUSE*' --by region --where 'age>50'
    """
    from signlookup import Corpus
    from signlookup.lexicon.counts import count_rows

    corpus = Corpus(index, database=database)
    show_rows(*count_rows(corpus, glosses or (), by or (), within, where), format)
