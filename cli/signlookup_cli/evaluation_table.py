"""An evaluation's figures as tables for the screen."""

from collections.abc import Iterable, Mapping
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from signlookup.evaluation.report import ALL, OTHER_SIGNER, SAME_SIGNER, TASKS
from signlookup_cli.console import out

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


def show_figures(figures: Figures, per_gloss: bool) -> None:
    """`figures` is `Report.as_dict()`, the precision of verdicts under "verdicts", or both."""
    if ALL in figures:
        _show_report(figures, per_gloss)
    if verdicts := figures.get("verdicts"):
        glosses = verdicts["per_gloss"] if per_gloss else {}
        rows = [*glosses.items(), (ALL, verdicts)]
        columns = {name: name for name in ("accepted", "rejected", "precision")}
        _table("Judged hits (no recall: only what was proposed has been judged)", columns, rows)


def _show_report(figures: Figures, per_gloss: bool) -> None:
    # With dictionary queries every signer is another, and one row says it all.
    tasks = (
        [task for task in TASKS if task in figures] if SAME_SIGNER in figures else [OTHER_SIGNER]
    )
    rows = [(task, figures[task]) for task in tasks]
    total = figures[ALL]
    out.print(
        f"Queries: {total['queries']}. Glosses: {total['glosses']}. "
        f"Scored: {figures['scored_seconds'] / 60:.1f} minutes."
        + (f" Scorer: {figures['scorer']}." if figures["scorer"] else "")
    )
    if figures["refused_queries"]:
        out.print(f"Queries that showed no sign, and score zero: {figures['refused_queries']}.")
    if SAME_SIGNER in figures and not figures["signers_known"]:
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
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(overflow="fold")
    for heading in columns.values():
        table.add_column(Text(heading), justify="right", no_wrap=True)
    for name, row in rows:
        table.add_row(name, *(_cell(row.get(key)) for key in columns))
    out.print(title, style="bold")
    out.print(table)
    out.print()


def _cell(value: float | None) -> str:
    return f"{value:.3f}" if isinstance(value, float) else "" if value is None else str(value)
