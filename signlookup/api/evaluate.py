"""This module holds `Corpus.evaluate`, which checks its arguments and runs an evaluation."""

from functools import partial
from typing import TYPE_CHECKING

from signlookup.core.errors import SignlookupError, check_at_least, check_min_score
from signlookup.core.progress import OnProgress, silent
from signlookup.formats.files import Name, Names, Texts, as_list, as_paths
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.rank import Ranker

if TYPE_CHECKING:
    from signlookup.evaluation.report import Evaluation


def evaluate(
    self: OpenIndex,
    annotations: Names | None = None,
    *,
    queries: Name | None = None,
    tiers: Texts | None = None,
    region_tiers: Texts | None = None,
    sample: int | None = None,
    min_score: float | None = None,
    hits: Names | None = None,
    form_only: bool = False,
    scorer: str | Ranker | None = None,
    model: Name | None = None,
    progress: OnProgress = silent,
) -> "Evaluation":
    """Measure how well search finds glossed signs, and how many judged hits were right.

    Args:
        annotations: The files or folders that hold the truth. The default is what is imported.
        queries: A dictionary, or a table of query and gloss. The default is a token per gloss.
        tiers: The gloss tiers. `region_tiers` mark the stretches that are glossed in full.
        sample: Use only this many of the glosses, to save time.
        min_score: The score that counts as found, for Acc and F1.
        hits: Tables of hits from any system, to score in place of searching.
        form_only: See `search`, also for `scorer` and `model`.

    Example:
        corpus.evaluate("elan/", queries="clips/").figures("other-signer")["mAP"]
    """
    from signlookup.evaluation.run import evaluate_index

    check_at_least(1, sample=sample)
    check_min_score(min_score)
    if (tiers or region_tiers) and not annotations:
        raise SignlookupError("`tiers=` and `region_tiers=` go with `annotations=`")
    if hits and (scorer or model or min_score is not None or not queries):
        raise SignlookupError(
            "`hits=` needs `queries=`, and takes no `scorer=`, `model=` or `min_score=`"
        )
    return evaluate_index(
        self, as_paths(annotations), next(iter(as_paths(queries)), None),
        tiers=as_list(tiers) or None, region_tiers=as_list(region_tiers) or None, sample=sample,
        min_score=min_score, hits=as_paths(hits), form_only=form_only,
        ranker=partial(self.ranker, scorer, model), progress=progress,
    )  # fmt: skip
