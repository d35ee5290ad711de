"""This is the `evaluate` command, with the tables in which it shows its figures."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signlookup_cli import options
from signlookup_cli.console import out, showing_progress
from signlookup_cli.options import open_corpus
from signlookup_cli.tables import Output, show_rows

if TYPE_CHECKING:
    pass

Figures = Mapping[str, Any]

_RANKING = {
    "checked_per_token": "hits checked\nper token",
    "mAP": "mAP",
    "se": "±",
    "mAP50": "mAP50",
    "top1": "top-1",
    "top5": "top-5",
}
_DETECTION = {"Acc": "Acc", "Acc_no": 'Acc of "no"'} | {f"F1@{k}": f"F1@{k}" for k in (10, 25, 50)}


def evaluate(
    annotations: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH...",
            help="Annotation files or folders of them. Default: the imported glosses.",
        ),
    ] = None,
    queries: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="A dictionary, or a table of query and gloss. Default: one annotation per gloss.",
        ),
    ] = None,
    tier: options.Tiers = None,
    region_tier: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A tier that marks the fully glossed stretches."),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only N of the glosses, to save time.")
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="P", help="What counts as found, for Acc and F1."),
    ] = None,
    hits: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE...", help="Score these tables of hits in place of searching."),
    ] = None,
    per_gloss: Annotated[
        bool, typer.Option("--per-gloss", help="A row for each gloss. JSON always has them.")
    ] = False,
    form_only: options.FormOnly = False,
    format: options.TableFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
    scorer: options.Scorer = None,
    model: options.Model = None,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Measure how well search finds the glossed signs.

    This also gives the precision of the hits judged in `serve`, which needs no annotations.

    \b
    Examples:
      signlookup evaluate --annotations elan/ --queries dictionary/
      signlookup evaluate --annotations a.eaf b.eaf --tier 'Gloss*' --format json
    """
    corpus = open_corpus(index, database, device)
    inputs = [path for path in (*(annotations or ()), *(hits or ()), queries, model) if path]
    destination = Output(corpus, format, output, overwrite, inputs=inputs)
    with showing_progress(resumable=False) as progress:
        evaluation = corpus.evaluate(
            annotations, queries=queries, tiers=tier, region_tiers=region_tier, sample=sample,
            min_score=min_score, hits=hits, form_only=form_only, scorer=scorer, model=model,
            progress=progress,
        )  # fmt: skip
    if not destination.on_screen:
        destination.write_report(evaluation, per_gloss=per_gloss)
        return
    if evaluation.scores:
        _show_report(evaluation.as_dict(), list(evaluation.scores), per_gloss)
    if verdicts := evaluation.verdicts:
        rows = [*(verdicts["per_gloss"].items() if per_gloss else ()), ("all", verdicts)]
        columns = {name: name for name in ("accepted", "rejected", "precision")}
        _table("Judged hits (no recall: only what was proposed has been judged)", columns, rows)


def _show_report(figures: Figures, tasks: list[str], per_gloss: bool) -> None:
    """Show the ranking and detection figures of each task, and perhaps those of each gloss."""
    # With dictionary queries every signer is another, and one row says it all.
    tasks = tasks if "same-signer" in tasks else ["other-signer"]
    rows = [(task, figures[task]) for task in tasks]
    total = figures["all"]
    out.print(
        f"Queries: {total['queries']}. Glosses: {total['glosses']}. "
        f"Scored: {figures['scored_seconds'] / 60:.1f} minutes."
        + (f" Scorer: {figures['scorer']}." if figures["scorer"] else "")
    )
    if figures["refused_queries"]:
        out.print(f"Queries that showed no sign, and score zero: {figures['refused_queries']}.")
    if "same-signer" in figures and not figures["signers_known"]:
        out.print("Not all signers are named: an unnamed one counts as a new person.")
    out.print()
    _table("Ranking", _RANKING | {"glosses": "glosses"}, rows)
    for key, title, columns in (
        ("windows", "Balanced 64-frame windows", _DETECTION),
        ("whole", "Whole videos", _DETECTION | {"spotting_F1": "spotting F1"}),
    ):
        if scored := [(task, row[key]) for task, row in rows if row[key]]:
            _table(f"{title}, hits scoring {figures['threshold']:.2f} or more", columns, scored)
    for task in tasks if per_gloss else ():
        columns = {"occurrences": "count"} | {k: v for k, v in _RANKING.items() if k != "se"}
        if figures[task]["whole"]:
            columns |= {"F1@25": "F1@25", "F1@50": "F1@50"}
        glosses = [(gloss, row[task]) for gloss, row in figures["per_gloss"].items() if task in row]
        flat = [(gloss, row | (row["whole"] or {})) for gloss, row in glosses]
        _table(f"By gloss, {task}", columns, flat)


def _table(title: str, columns: Mapping[str, str], rows: Iterable[tuple[str, Figures]]) -> None:
    """Show named rows of figures. `columns` maps each figure's key to its heading."""
    out.print(title, style="bold")
    cells = [(name, *map(row.get, columns)) for name, row in rows]
    show_rows(["", *columns.values()], cells, digits=3)
    out.print()
