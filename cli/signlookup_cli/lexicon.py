"""These commands study a corpus's lexicon: `concordance`, `count`, `discover` and `audit`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from os.path import basename
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signlookup import SignlookupError
from signlookup.formats.times import short_time
from signlookup_cli import options
from signlookup_cli.console import escape_controls, out, say, several, showing_progress
from signlookup_cli.options import open_corpus
from signlookup_cli.tables import Output, short_names, show_rows

if TYPE_CHECKING:
    import pandas as pd


_GLOSS_HELP = "A gloss, a glob ('COM*') or, in quotes, a sequence (\"TÚ COMER\")."
ON_SCREEN = 20
_TOKENS_SHOWN, _VALUES_SHOWN = 5, 8
_HEADINGS = {
    "alike": "Glosses that look like one sign",
    "misfit": "Tokens that look like another gloss",
    "missing": "Glosses that the dictionary lacks",
    "conflict": "Signs on which files or annotators disagree",
}


def concordance(
    glosses: Annotated[list[str], typer.Argument(metavar="GLOSS...", help=_GLOSS_HELP)],
    neighbours: Annotated[
        int, typer.Option(min=0, metavar="N", help="Glosses to show on either side.")
    ] = 3,
    clips: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also cut a video of each line, which the table names."),
    ] = None,
    context: options.Context = None,
    within: options.Within = None,
    where: options.Where = None,
    format: options.TableFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """List each token of a gloss among its neighbours.

    The tokens are the imported glosses and the accepted hits.

    \b
    Examples:
      signlookup concordance HOUSE 'RIV*' --where 'age>50'
      signlookup concordance "SUN RIVER" --format csv > sun-river.csv
      signlookup concordance HOUSE --clips house/ --context utterance --output house.csv
    """
    corpus = open_corpus(index, database)
    destination = Output(corpus, format, output, overwrite)
    around: Any = context
    with showing_progress() as progress:
        table = corpus.concordance(
            glosses, neighbours=neighbours, within=within, where=where, clips=clips,
            context=around, overwrite=overwrite, progress=progress,
        )  # fmt: skip
    if not destination.on_screen:
        destination.write(table)
    elif table.empty:
        say("No tokens.")
    else:
        _show_aligned(
            table.assign(clip=table["clip"].map(basename, na_action="ignore")) if clips else table
        )
    if clips and table["clip"].notna().any():
        say(f"wrote clips to {clips}")
    if clips and table["clip"].isna().any():
        raise typer.Exit(1)


def _show_aligned(table: "pd.DataFrame") -> None:
    """Show one line for each token with the glosses aligned, which wrapped cells would lose."""
    from rich.cells import cell_len

    from signlookup.core.tables import rows_of
    from signlookup.core.text import tidy

    names, rows = map(escape_controls, table.columns), rows_of(table)
    cells = {
        name: ["" if row[n] is None else tidy(str(row[n])) for row in rows]
        for n, name in enumerate(names)
    }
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
    estimate: Annotated[
        bool,
        typer.Option("--estimate", help="Also estimate the totals, with the tokens not yet found."),
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the rates, as .png, .pdf or .svg.")
    ] = None,
    within: options.Within = None,
    where: options.Where = None,
    format: options.TableFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Count the tokens of each gloss.

    Imported glosses and accepted hits count, and unchecked hits never do. per_1000 is the
    `glossed` tokens `out_of` all that are glossed there, without accepted hits. Intervals
    are at 90%.

    \b
    Examples:
      signlookup count --format csv > frequencies.csv
      signlookup count 'HOUSE*' --by region --where 'age>50' --plot house.png
      signlookup count --estimate
    """
    corpus = open_corpus(index, database, device)
    destination = Output(corpus, format, output, overwrite)
    if plot and output and plot.resolve() == output.resolve():
        raise SignlookupError(f"{plot}: --plot and --output need different files")
    with showing_progress(resumable=False) as progress:
        table = corpus.count(
            glosses or (), by=by or (), within=within, where=where, estimate=estimate, plot=plot,
            overwrite=overwrite, progress=progress,
        )  # fmt: skip
    if destination.on_screen and table.empty:
        say("No tokens.")
    elif destination.on_screen:
        _show_counts(table, estimate)
    else:
        destination.write(table)
    if plot:
        say(f"wrote {plot}")
    if estimate:
        _advise(table)


def _show_counts(table: "pd.DataFrame", estimate: bool) -> None:
    """Show counts with each interval in one cell, since the file's columns do not fit a screen."""
    names, rows = list(table.columns), _records(table)
    if estimate:
        header = [*names[: names.index("tokens") + 1], "estimate", "90% interval", "recall", "note"]
        figure, digits = "estimate", 0
    else:
        header, figure, digits = names[: names.index("out_of") + 1], "per_1000", 1
        header.insert(header.index(figure) + 1, "90% interval")
        if names[1] not in ("tokens", "signer"):  # Groups are compared by their intervals.
            header.append("glossed_signers")
    for row in rows:
        low, high = row[f"{figure}_low"], row[f"{figure}_high"]
        row["90% interval"] = None if low is None else f"{low:.{digits}f} to {high:.{digits}f}"
        if estimate and row["note"]:
            row["note"] = row["note"].partition(":")[0]  # The advice is given once, below.
    show_rows(header, [[row[name] for name in header] for row in rows], whole=["90% interval"])


def _advise(table: "pd.DataFrame") -> None:
    """Say what to do about the glosses that are not searched for, or that search cannot count."""
    from signlookup.lexicon.estimates import UNCOUNTABLE, UNLINKED

    if unlinked := table.gloss[table.note == UNLINKED].nunique():
        say(f"{unlinked:,} of these glosses are not sought in every video. Run `signlookup link`.")
    if uncountable := table.gloss[table.note == UNCOUNTABLE].nunique():
        say(
            f"Search misses most tokens of {uncountable:,} of these glosses, so checking hits "
            "cannot count them. Run `signlookup serve`, and gloss with Random stretch."
        )


def discover(
    gloss: Annotated[
        str | None,
        typer.Argument(metavar="[GLOSS]", help="Group the tokens of this gloss by their form."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Groups to list.")] = 20,
    within: options.Within = None,
    where: options.Where = None,
    format: options.TableFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Find recurring signs that match no known gloss, or the variants of a gloss.

    The first needs no annotations. `signlookup serve` shows the groups, to name them.

    \b
    Examples:
      signlookup discover --top 30 --format csv
      signlookup discover HOUSE
    """
    corpus = open_corpus(index, database, device)
    destination = Output(corpus, format, output, overwrite)
    with showing_progress(resumable=False) as progress:
        table = corpus.discover(top, gloss=gloss, within=within, where=where, progress=progress)
    if destination.on_screen and gloss:
        _show_variants(table, short_names(corpus.tracks().video), top)
    elif destination.on_screen:
        names = short_names(corpus.tracks().video)
        for number, group in table.groupby("group"):
            signs = _records(group)
            words = f": {signs[0]['words']}" if signs[0]["words"] else ""
            rows = [(_span(names, s), s["score"], s["signer"] or s["track"]) for s in signs]
            heading = f"Group {number}, {several(len(signs), 'sign')}{words}"
            _show_part(heading, ("span", "score", "person"), rows, ON_SCREEN)
    else:
        destination.write(table)
    if table.empty:
        say("No unglossed sign was seen three times without being like a known gloss.")


def _show_variants(table: "pd.DataFrame", names: Mapping[str, str], top: int) -> None:
    """Show who uses the `top` forms, by signer and by each field, and its most typical tokens."""
    columns = list(table.columns)
    fields = ["signer", *columns[columns.index("words") + 1 : columns.index("video_hash")]]
    everyone = _records(table)
    totals = {field: Counter(token[field] for token in everyone) for field in fields}
    for number, group in table[table.group <= top].groupby("group"):
        tokens = _records(group)
        out.print(f"Group {number}, {len(tokens):,} of {len(table):,} tokens", style="bold")
        for field in fields:
            used = Counter(token[field] for token in tokens if token[field] is not None)
            shown = [f"{v} ({n} of {totals[field][v]})" for v, n in used.most_common(_VALUES_SHOWN)]
            if len(used) > len(shown):
                shown.append(f"and {len(used) - len(shown):,} more")
            if shown:
                out.print(f"{field}: {', '.join(shown)}", soft_wrap=True)
        rows = [(_span(names, t), t["score"], t["signer"] or t["track"]) for t in tokens]
        _show_part(None, ("span", "score", "person"), rows, _TOKENS_SHOWN)
    if more := table.group[table.group > top].nunique():
        out.print(f"and {several(more, 'more group')}, which --format csv lists")


def audit(
    top: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help=f"Of each kind. Default: all, but {ON_SCREEN} in a table."
        ),
    ] = None,
    within: options.Within = None,
    where: options.Where = None,
    format: options.TableFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """List the glosses and tokens that need a second look.

    These are look-alike entries, doubtful tokens, glosses with no entry, and conflicts.

    \b
    Example:
      signlookup audit --where region=north --format csv
    """
    corpus = open_corpus(index, database, device)
    destination = Output(corpus, format, output, overwrite)
    with showing_progress(resumable=False) as progress:
        most = None if destination.on_screen else top
        table = corpus.audit(most, within=within, where=where, progress=progress)
    if not destination.on_screen:
        destination.write(table)
        return
    names = short_names(corpus.tracks().video)
    for kind, heading in _HEADINGS.items():
        found = _records(table[table.kind == kind])
        header: Sequence[str] = "gloss", "tokens", "watch", "looks like", "compare", "score"
        rows: list[Sequence[object]] = [
            (f["gloss"], f["tokens"], _span(names, f), f["other"], _span(names, f, "other_"),
             f["score"])
            for f in found
        ]  # fmt: skip
        if kind == "conflict":
            header, rows = ("watch", "what is said"), [(_span(names, f), f["note"]) for f in found]
        _show_part(f"{heading}: {len(rows):,}", header, rows, top or ON_SCREEN)


def _records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    """Give each row of a table as a dict, with None for an empty cell."""
    from signlookup.core.tables import rows_of

    return [dict(zip(table.columns, row, strict=True)) for row in rows_of(table)]


def _span(names: Mapping[str, str], row: Mapping[str, Any], prefix: str = "") -> str | None:
    """Spell a row's video, start and end as `search` takes them."""
    video, start, end = (row[prefix + name] for name in ("video", "start", "end"))
    return video and f"{names.get(video, video)}@{start:.2f}-{end:.2f}"


def _show_part(
    heading: str | None, header: Sequence[str], rows: Sequence[Sequence[object]], most: int
) -> None:
    """Show a heading, if any, and the first `most` of its rows."""
    if heading:
        out.print(heading, style="bold", soft_wrap=True)
    if rows:
        show_rows(header, rows[:most], whole=("span", "watch", "compare"))
    if len(rows) > most:
        out.print(f"and {len(rows) - most:,} more, which --format csv lists")
    out.print()
