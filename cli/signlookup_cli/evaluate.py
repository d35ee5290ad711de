"""This is the `evaluate` command, with the tables in which it shows its figures."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signlookup import SignlookupError
from signlookup_cli import options
from signlookup_cli.console import out, say, showing_progress
from signlookup_cli.options import open_corpus
from signlookup_cli.tables import Output, show_rows

if TYPE_CHECKING:
    from signlookup import Comparison, Evaluation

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
_THRESHOLD = {
    "precision": "precision",
    "recall": "recall",
    "F1": "F1",
    "best_F1": "best F1",
    "best_threshold": "best\nthreshold",
}
_COMPARED = {
    "mAP": "mAP",
    "se": "±",
    "diff_mAP": "diff",
    "diff_mAP_se": "±",
    "F1": "F1",
    "best_F1": "best\nF1",
    "windows_Acc": "Acc",
} | {f"windows_F1@{k}": f"F1\n@{k}" for k in (10, 25, 50)}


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
    queries_from: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH...", help="Other annotations, from which to cut one query per gloss."
        ),
    ] = None,
    tier: options.Tiers = None,
    region_tier: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A tier that marks the fully glossed stretches."),
    ] = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="A placeholder: no sign, but its time is scored."),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only N of the glosses, to save time.")
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(metavar="P", help="What counts as found, for Acc and F1."),
    ] = None,
    scorer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="transformer, dtw or cosine, or several with commas. Default: the Transformer.",
        ),
    ] = None,
    model: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE...",
            help="Spotters from `train`; `current` is the index's own, `default` the included one.",
        ),
    ] = None,
    hits: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE...",
            help="Another system's hits, by query or gloss. For several systems, write NAME=FILE.",
        ),
    ] = None,
    per_gloss: Annotated[
        bool, typer.Option("--per-gloss", help="A row for each gloss. JSON always has them.")
    ] = False,
    verdicts: Annotated[
        bool, typer.Option("--verdicts", help="Also give the precision of the judged hits.")
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw precision-recall curves: .png, .pdf or .svg."),
    ] = None,
    scored_hits: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write every scored hit, marked right or wrong."),
    ] = None,
    form_only: options.FormOnly = False,
    exhaustive: Annotated[
        bool,
        typer.Option("--exhaustive", help="Score every window of a large corpus too. It is slow."),
    ] = False,
    workers: options.Workers = None,
    ray: options.Ray = None,
    format: options.TableFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
    index: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR...",
            help="Index folder, or several of the same videos. Default: SIGNLOOKUP_INDEX, or else "
            f"{options.DEFAULT_INDEX}.",
        ),
    ] = None,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Measure how well search finds the glossed signs.

    Several scorers, models, indexes or systems are compared in one table, on the same queries. With
    no glosses, this gives the precision of the hits judged in `serve`.

    \b
    Examples:
      signlookup evaluate --annotations elan/ --queries dictionary/
      signlookup evaluate --annotations a.eaf b.eaf --tier 'Gloss*' --format json
      signlookup evaluate --annotations test/ --model current mine.safetensors
      signlookup evaluate --annotations test/ --index pose i3d --scorer dtw,cosine --plot pr.png
    """
    from signlookup import Comparison
    from signlookup.formats.plots import check_plot

    # Click would split the variable at each colon, since this option takes several folders.
    first, *others = index or [Path(os.environ.get("SIGNLOOKUP_INDEX") or options.DEFAULT_INDEX)]
    corpus, systems = open_corpus(first, database, device), _systems(hits or [])
    tables = [file for files in systems.values() for file in files]
    read = *(annotations or ()), *(queries_from or ()), *tables, queries, *(model or ()), *others
    inputs = [path for path in read if path]
    destination = Output(corpus, format, output, overwrite, inputs=inputs)
    hit_file = scored_hits and Output(corpus, None, scored_hits, overwrite, inputs=inputs)
    if output and scored_hits and output.resolve() == scored_hits.resolve():
        raise SignlookupError("--output and --scored-hits need two different files")
    if plot:
        check_plot(plot, overwrite)
    scorers = [name.strip() for names in scorer or () for name in names.split(",")]
    with showing_progress(resumable=False) as progress:
        result = corpus.evaluate(
            annotations, queries=queries, queries_from=queries_from, tiers=tier,
            region_tiers=region_tier, skip=skip, sample=sample, min_score=min_score, hits=systems,
            form_only=form_only, scorer=scorers, model=list(map(str, model or ())), indexes=others,
            exhaustive=exhaustive, workers=workers, ray=ray, progress=progress,
        )  # fmt: skip
    evaluation = result[result.baseline] if isinstance(result, Comparison) else result
    # With no glosses, the verdicts are all that there is to ask for.
    verdicts = verdicts or not evaluation.scores
    if not (isinstance(result, Comparison) and len(result.evaluations) > 1):
        result = evaluation
    if isinstance(result, Comparison) and destination.on_screen:
        _show_comparison(result, per_gloss)
    elif isinstance(result, Comparison):
        destination.write_report(result, per_gloss=per_gloss)
    elif not destination.on_screen:
        destination.write_report(result, per_gloss=per_gloss, verdicts=verdicts)
    elif result.scores:
        _show_evaluation(result, per_gloss)
    if verdicts and destination.on_screen:
        _show_verdicts(evaluation.verdicts, per_gloss)
    if hit_file:
        hit_file.write(result.scored_hits())
    if plot:
        result.plot(plot, overwrite=overwrite)
        say(f"wrote {plot}")


def _systems(hits: Sequence[Path]) -> dict[str, list[Path]]:
    """Group tables of hits by the system that NAME=FILE names. Those with no name are one's."""
    systems: dict[str, list[Path]] = {}
    unnamed = ""
    for path in hits:
        name, _, file = str(path).partition("=")
        if path.exists() or not (name and file):
            name, file = (unnamed := unnamed or path.stem), str(path)
        systems.setdefault(name, []).append(Path(file).expanduser())
    return systems


def _show_totals(evaluation: "Evaluation", scorer: str | None) -> None:
    """Say how much was scored."""
    total = evaluation.figures()
    out.print(
        f"Queries: {total['queries']}. Glosses: {total['glosses']}. "
        f"Scored: {evaluation.scored_seconds / 60:.1f} minutes."
        + (f" Scorer: {scorer}." if scorer else "")
    )
    if evaluation.candidates_only:
        out.print("Only a search's candidates were scored. --exhaustive scores every window.")
    if "same-signer" in evaluation.scores and not evaluation.signers_known:
        out.print("Not all signers are named: an unnamed one counts as a new person.")


def _show_evaluation(evaluation: "Evaluation", per_gloss: bool) -> None:
    """Show the ranking and detection figures of each task, and perhaps those of each gloss."""
    # With dictionary queries every signer is another, and one row says it all.
    tasks = list(evaluation.scores if "same-signer" in evaluation.scores else evaluation.main_tasks)
    rows = [(task, evaluation.figures(task)) for task in tasks]
    _show_totals(evaluation, evaluation.scorer)
    if evaluation.refused:
        out.print(f"Queries that showed no sign, and score zero: {evaluation.refused}.")
    out.print()
    _table("Ranking", _RANKING | {"glosses": "glosses"}, rows)
    found = f"hits scoring {evaluation.threshold:.2f} or more"
    _table(f"All queries pooled, {found}", _THRESHOLD, rows)
    for key, title, columns in (
        ("windows", "Balanced 64-frame windows", _DETECTION),
        ("whole", "Whole videos", _DETECTION | {"spotting_F1": "spotting F1"}),
    ):
        if scored := [(task, row[key]) for task, row in rows if row[key]]:
            _table(f"{title}, {found}", columns, scored)
    for task, total in rows if per_gloss else ():
        columns = {"occurrences": "count"} | {k: v for k, v in _RANKING.items() if k != "se"}
        if total["whole"]:
            columns |= {"F1@25": "F1@25", "F1@50": "F1@50"}
        glosses = [(gloss, evaluation.figures(task, gloss)) for gloss in evaluation.scores[task]]
        flat = [(gloss, row | (row["whole"] or {})) for gloss, row in glosses]
        _table(f"By gloss, {task}", columns, flat)


def _show_comparison(comparison: "Comparison", per_gloss: bool) -> None:
    """Show one table, with a row for each method under each task, and perhaps mAP by gloss."""
    baseline, figures = comparison[comparison.baseline], comparison.rows()
    _show_totals(baseline, None)
    for name in (name for name in comparison if comparison[name].refused):
        out.print(
            f"Queries that showed {name} no sign, and score zero: {comparison[name].refused}."
        )
    out.print()
    rows: list[tuple[str, Figures]] = []
    for task in baseline.main_tasks:
        rows += [(task, {}), *((f"  {r['method']}", r) for r in figures if r["task"] == task)]
    timed = any("windows_Acc" in row for _, row in rows)
    columns = {key: name for key, name in _COMPARED.items() if timed or "windows" not in key}
    _table(f"Methods, with the paired difference in mAP from {comparison.baseline}", columns, rows)
    out.print("F1 is at each method's threshold, and best F1 at the one that suits it best.")
    if timed:
        always_no = (baseline.figures(task)["windows"] for task in baseline.main_tasks)
        shown = " and ".join(f"{windows['Acc_no']:.3f}" for windows in always_no if windows)
        out.print(f'Acc and F1@k are in balanced windows. The Acc of "no" is {shown}.')
    for task in baseline.main_tasks if per_gloss else ():
        glosses: dict[str, dict[str, float]] = {}
        for row in (row for row in comparison.rows(per_gloss=True) if row["task"] == task):
            glosses.setdefault(row["gloss"], {})[row["method"]] = row["mAP"]
        out.print()
        _table(f"mAP by gloss, {task}", {name: name for name in comparison}, glosses.items())


def _show_verdicts(verdicts: Figures | None, per_gloss: bool) -> None:
    """Show the precision of the judged hits."""
    if not verdicts:
        out.print("No hits have been judged.")
        return
    rows = [*(verdicts["per_gloss"].items() if per_gloss else ()), ("all", verdicts)]
    columns = {name: name for name in ("accepted", "rejected", "precision")}
    _table("Judged hits (no recall: only what was proposed has been judged)", columns, rows)


def _table(title: str, columns: Mapping[str, str], rows: Iterable[tuple[str, Figures]]) -> None:
    """Show named rows of figures. `columns` maps each figure's key to its heading."""
    out.print(title, style="bold")
    cells = [(name, *map(row.get, columns)) for name, row in rows]
    show_rows(["", *columns.values()], cells, digits=3)
    out.print()
