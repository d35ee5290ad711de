"""This module holds `Corpus.evaluate`, which checks its arguments and runs an evaluation."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signlookup.core.errors import SignlookupError, check_at_least, check_min_score
from signlookup.core.progress import OnProgress, silent
from signlookup.formats.files import Name, Names, Texts, as_list, as_paths
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.rank import Ranker
from signlookup.spotting.tasks import Hardware

if TYPE_CHECKING:
    from signlookup.evaluation.comparison import Comparison
    from signlookup.evaluation.report import Evaluation


def evaluate(
    self: OpenIndex,
    annotations: Names | None = None,
    *,
    queries: Name | None = None,
    queries_from: Names | None = None,
    tiers: Texts | None = None,
    region_tiers: Texts | None = None,
    skip: Texts | None = None,
    sample: int | None = None,
    min_score: float | None = None,
    hits: Names | Mapping[str, Names] | None = None,
    form_only: bool = False,
    scorer: str | Ranker | Sequence[str | Ranker] | None = None,
    model: Names | None = None,
    indexes: "Name | OpenIndex | Sequence[Name | OpenIndex] | None" = None,
    exhaustive: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    progress: OnProgress = silent,
) -> "Evaluation | Comparison":
    """Measure how well one method or several find glossed signs.

    One method gives an `Evaluation`. A `Comparison` comes back for a list of scorers or models, for
    `indexes`, for named `hits`, and for `hits` beside a search. It has each scorer with each model
    on each index, and then the hits.

    Args:
        annotations: The files or folders that hold the truth. The default is what is imported.
        queries: A dictionary, or a table of query and gloss. The default is a token per gloss.
        queries_from: Other annotations, from which one token of each gloss becomes its query.
        tiers: The gloss tiers. `region_tiers` mark the stretches that are glossed in full.
        skip: Placeholders, which are not searched for but whose time is scored.
        sample: Use only this many of the glosses, to save time.
        min_score: The score that counts as found, for Acc and F1.
        hits: Tables of hits from any system, by query or by gloss, or a mapping from the names of
            several systems to their tables. Nothing is searched unless a scorer, model or index is
            given too.
        form_only: See `search`, also for `scorer`.
        model: Any spotter from `train`, "current" for the index's own, or "default" for the
            included one. The index is not changed.
        indexes: Other indexes of the same videos, as folders or as `Corpus` objects.
        exhaustive: Score every window of a large corpus too, not only those that FAISS proposes.
        workers: See `add`, also for `ray`.

    Example:
        corpus.evaluate("elan/", queries="clips/").figures("other-signer")["mAP"]
        corpus.evaluate("elan/", scorer=["dtw", "transformer"], indexes="i3d").to_dataframe()
    """
    from signlookup.evaluation.benchmark import BenchmarkOptions
    from signlookup.evaluation.comparison import Comparison
    from signlookup.evaluation.run import evaluate_methods

    scorers, models, others = map(_one_or_several, (scorer, model, indexes))
    saved = _named_hits(hits)
    searching = bool(scorers or models or others or not saved)
    check_at_least(1, sample=sample)
    # The scores of another system may be on any scale.
    if searching or not math.isfinite(min_score or 0):
        check_min_score(min_score)
    if (tiers and not (annotations or queries_from)) or (region_tiers and not annotations):
        raise SignlookupError("`tiers=` and `region_tiers=` go with `annotations=`")
    if queries and queries_from:
        raise SignlookupError("give `queries=` or `queries_from=`, not both")
    options = BenchmarkOptions(
        as_paths(annotations), next(iter(as_paths(queries)), None), as_paths(queries_from),
        as_list(tiers) or None, as_list(region_tiers) or None, as_list(skip), sample,
    )  # fmt: skip
    with ExitStack() as stack:
        opened = [
            index
            if isinstance(index, OpenIndex)
            else stack.enter_context(OpenIndex(index, device=self.device))
            for index in others
        ]
        evaluations = evaluate_methods(
            [self, *opened], options, models=models or [None],
            scorers=(scorers or [None]) if searching else [], hits=saved,
            min_score=min_score, form_only=form_only, exhaustive=exhaustive,
            hardware=Hardware(workers, ray), progress=progress,
        )  # fmt: skip
    first = next(iter(evaluations.values()))
    listed = _is_list(scorer) or _is_list(model) or isinstance(hits, Mapping)
    return Comparison(evaluations) if first.scores and (listed or len(evaluations) > 1) else first


def _is_list(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | PathLike)


def _one_or_several(given: Any) -> list[Any]:
    """Make a list of an argument that may be one thing, several, or None. Drop any repeats."""
    return list(dict.fromkeys(given)) if _is_list(given) else [given] if given else []


def _named_hits(hits: Names | Mapping[str, Names] | None) -> dict[str, list[Path]]:
    """Map each system's name to its tables. Unnamed tables are one system's, named for them."""
    if isinstance(hits, Mapping):
        named = {str(name): as_paths(files) for name, files in hits.items()}
        return {name: files for name, files in named.items() if files}
    files = as_paths(hits)
    return {files[0].stem: files} if files else {}
