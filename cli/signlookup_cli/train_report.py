"""What `signlookup train` shows while it runs, and when it has finished."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup_cli import options
from signlookup_cli.console import out, say

if TYPE_CHECKING:
    from signlookup.annotate.train import Trained
    from signlookup.training.finetune import TrainingResult


def show_annotator(report: "Trained", as_json: bool) -> None:
    if as_json:
        sides = {
            side: {name: pair[place] for name, pair in report.scores.items()}
            for place, side in enumerate(("trained", "baseline"))
        }
        print(json.dumps(sides, indent=2))
    else:
        _table(report.baseline, {name: pair[::-1] for name, pair in report.scores.items()})


def show_result(result: "TrainingResult", as_json: bool) -> None:
    if as_json:
        sides = {"current": result.before.as_dict(), "trained": result.after.as_dict()}
        print(json.dumps(sides, indent=2, ensure_ascii=False))
        return
    before, after = result.before.figures(), result.after.figures()
    rows = {name: (before[name], after[name]) for name in ("mAP", "top5")}
    if len(result.before.scores) > 2:
        others = (report.figures("other-signer")["mAP"] for report in (result.before, result.after))
        rows["mAP, other signer"] = tuple(others)
    for part, where in (("windows", "balanced windows"), ("whole", "whole stretches")):
        for name in ("Acc", "F1@25", "F1@50") if before[part] and after[part] else ():
            rows[f"{name}, {where}"] = before[part][name], after[part][name]
    _table(f"current ({result.before.scorer})", rows)
    error = f"; standard error of mAP {after['se']:.3f}" if "se" in after else ""
    out.print(f"{after['queries']} queries for {after['glosses']} glosses{error}")


def _table(rival: str, rows: dict[str, tuple[float, float]]) -> None:
    from rich.table import Column, Table

    columns = (Column(name, justify="right") for name in (rival, "trained"))
    table = Table("held out", *columns, box=None, pad_edge=False)
    for name, figures in rows.items():
        table.add_row(name, *(f"{figure:.3f}" for figure in figures))
    out.print(table)


def advise(result: "TrainingResult", output: Path, index: Path) -> None:
    new_features = bool(result.extractor and result.extractor.step)
    new_transformer = bool(result.transformer and result.transformer.step)
    if not (new_features or new_transformer):
        say(f"nothing beat the current model in validation, so {output} is a copy of it")
        return
    for name, outcome in (("extractor", result.extractor), ("Transformer", result.transformer)):
        if outcome and not outcome.step:
            say(f"the {name} stage did not help in validation, and was left out")
    if result.after.figures()["mAP"] < result.before.figures()["mAP"]:
        say("the new model did worse on the test signs than the current one")
    file = shlex.quote(str(output))
    chosen = "" if index == options.DEFAULT_INDEX else f" --index {shlex.quote(str(index))}"
    say(f"wrote {output}; use it with: signlookup index --weights {file}{chosen}")
    if not new_features:
        say(f"or try it first with: signlookup search QUERY --model {file}{chosen}")
