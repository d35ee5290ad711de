"""Running queries over the annotated stretches of a corpus and scoring what they find."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from signlookup.annotations.tokens import Token
from signlookup.errors import LimitError, NoSigningError, SignlookupError
from signlookup.evaluation.probes import Probe
from signlookup.evaluation.regions import Regions
from signlookup.evaluation.report import TASKS, Report, Score
from signlookup.evaluation.truth import Truth
from signlookup.names import gloss_key
from signlookup.occurrences import Match
from signlookup.progress import OnProgress, counted, silent
from signlookup.spotting.curves import Features
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.weighed_curves import curves_for
from signlookup.spotting.windows import STRIDE, Window, window_count

log = logging.getLogger(__name__)


def evaluate(
    tokens: Sequence[Token],
    probes: Sequence[Probe],
    ranker: Ranker,
    features: Features,
    *,
    regions: Regions | None = None,
    threshold: float | None = None,
    inform: Callable[[Probe, Query], Query] | None = None,
    progress: OnProgress = silent,
) -> Report:
    """Scores every window of the regions once for each query whose gloss occurs there.

    `regions` defaults to the glossed stretches and `threshold` to the ranker's own. Ranking is by
    form alone, unless `inform` gives each query a context.
    """
    truth = Truth(tokens, regions)
    probes = _answerable(truth, probes)
    threshold = ranker.threshold if threshold is None else threshold
    windows = _windows_to_score(truth)
    scores, refused = [], 0
    for probe in counted("scoring queries", probes, progress):
        try:
            query = probe.query() if callable(probe.query) else probe.query
        except (NoSigningError, LimitError) as error:
            log.warning("a query for %s scores zero: %s", probe.gloss, error)
            found, refused = [], refused + 1
        else:
            query = inform(probe, query) if inform else query
            curves = curves_for(features, ranker, query, truth.tracks)
            curves.score(windows)
            found = curves.matches(0.0)
        scores.append(dict(truth.score(probe, found, threshold)))
    by_task = _by_task(truth, probes, scores)
    return Report(by_task, truth.seconds, truth.signers_known, refused, ranker.name, threshold)


def evaluate_hits(
    tokens: Sequence[Token],
    hits: Mapping[Probe, Sequence[Match]],
    *,
    regions: Regions | None = None,
) -> Report:
    """The ranking figures of hits that were found before, by `search` or anything else."""
    truth = Truth(tokens, regions)
    probes = _answerable(truth, list(hits))
    ranked = (sorted(hits[probe], key=lambda found: -found.score) for probe in probes)
    scores = [dict(truth.score(*pair, None)) for pair in zip(probes, ranked, strict=True)]
    return Report(_by_task(truth, probes, scores), truth.seconds, truth.signers_known)


def _answerable(truth: Truth, probes: Sequence[Probe]) -> list[Probe]:
    kept = [probe for probe in probes if truth.occurrences(probe)]
    if not kept:
        raise SignlookupError(
            "nothing to score: no query's gloss occurs in the annotated stretches"
        )
    if len(kept) < len(probes):
        log.warning("%d queries are left out: their glosses do not occur", len(probes) - len(kept))
    return kept


def _by_task(
    truth: Truth, probes: Sequence[Probe], scores: Sequence[Mapping[str, Score]]
) -> dict[str, dict[str, list[Score]]]:
    tasks: dict[str, dict[str, list[Score]]] = {task: defaultdict(list) for task in TASKS}
    for probe, of_probe in zip(probes, scores, strict=True):
        for task, score in of_probe.items():
            tasks[task][truth.spelling[gloss_key(probe.gloss)]].append(score)
    return {task: dict(sorted(glosses.items())) for task, glosses in tasks.items() if glosses}


def _windows_to_score(truth: Truth) -> list[Window]:
    """Those in or beside a region."""
    windows = []
    for track in truth.tracks.values():
        inside = np.unique(np.flatnonzero(truth.scored_rows(track.id)) // STRIDE)
        numbers = np.unique(inside[:, None] + (-1, 0, 1)).tolist()
        windows += [(track.id, n) for n in numbers if 0 <= n < window_count(track.frames)]
    return windows
