"""This module runs queries over the glossed regions of a corpus, and scores what they find."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from signlookup.annotations.tokens import Token
from signlookup.core.errors import LimitError, NoSigningError, SignlookupError
from signlookup.core.occurrences import Match, Occurrence, Timeline, same_person
from signlookup.core.progress import OnProgress, counted, silent
from signlookup.core.spans import overlap_length
from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import Dictionary, DictionaryEntry
from signlookup.evaluation.ground_truth import GroundTruth
from signlookup.evaluation.queries import EvalQuery, read_queries, token_queries
from signlookup.evaluation.reference import (
    Regions,
    read_reference,
    sample_glosses,
    verdict_precision,
)
from signlookup.evaluation.report import TASKS, Evaluation, Score
from signlookup.evaluation.saved_hits import read_hits
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.pipeline import RankingPipeline
from signlookup.spotting.priors.corpus_priors import Priors
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.retrieve import Features
from signlookup.spotting.windows import STRIDE, Window, window_count

log = logging.getLogger(__name__)

_TOUCHING = 0.02


def evaluate_index(
    index: OpenIndex,
    annotations: Sequence[Path],
    queries: Path | None,
    *,
    tiers: Sequence[str] | None,
    region_tiers: Sequence[str] | None,
    sample: int | None,
    min_score: float | None,
    hits: Sequence[Path],
    form_only: bool,
    ranker: Callable[[], Ranker],
    progress: OnProgress,
) -> Evaluation:
    """Read the truth and the queries, and score a search or some tables of `hits` against them.

    The arguments are those of `Corpus.evaluate`. The `ranker` is loaded only if it is needed.
    """
    verdicts = verdict_precision(index)
    if not (annotations or index.priors(progress).imported.is_glossed_in_full):
        if queries or not verdicts:
            raise SignlookupError(
                "give `annotations=`, import some, or judge some hits in `corpus.serve()` first"
            )
        return Evaluation({}, 0.0, False, verdicts=verdicts)
    if not index.store.videos():
        raise SignlookupError(f"{index.path} holds no videos; run `corpus.add()` first")
    index.prepare(progress)
    scorer = None if hits else ranker()
    tokens, regions = read_reference(index, annotations, tiers=tiers, region_tiers=region_tiers)
    if queries:
        asked = read_queries(index, queries, tokens)
    elif not (asked := token_queries(index, tokens)):
        raise SignlookupError("no gloss occurs twice; give a dictionary with `queries=`")
    chosen = sample_glosses(asked, tokens, sample) if sample else asked
    if scorer is None:
        found = read_hits(index.store, hits, asked, tokens)
        report = _evaluate_hits(GroundTruth(tokens, regions), {q: found[q] for q in chosen})
    else:
        with_context = _held_out_priors(index, scorer, tokens, regions, form_only, progress)
        report = run_queries(
            tokens, chosen, scorer, index.store.features,
            regions=regions, threshold=min_score, with_context=with_context, progress=progress,
        )  # fmt: skip
    return replace(report, verdicts=verdicts)


def _held_out_priors(
    index: OpenIndex,
    ranker: Ranker,
    tokens: Sequence[Token],
    regions: Regions,
    form_only: bool,
    progress: OnProgress,
) -> Callable[[EvalQuery, Query], Query]:
    """Make a function that gives a query the priors from outside the scored regions.

    All text counts. A gloss or verdict in those regions is hidden, whichever camera or copy of the
    video it is on.
    """
    if form_only:
        return lambda _, query: index.priors().with_context(query, ranker, form_only=True)
    tracks = {token.track.id: token.track for token in tokens}
    scored = Timeline(
        (Occurrence(tracks[track_id], *span), None)
        for track_id, spans in regions.items()
        if track_id in tracks
        for span in spans
    )
    copies = index.store.snapshot().by_hash

    def hidden(at: Occurrence) -> bool:
        twins = (t for t in copies[at.track.video.hash] if t.number == at.track.number)
        return any(
            same_person(region.track, twin.track)
            and overlap_length(region.moment, twin.moment) > _TOUCHING
            for twin in (Occurrence(track, *at.span) for track in twins)
            for region, _ in scored.near(twin)
        )

    priors, entries = Priors(index.store, index.priors(), hidden), Dictionary(index).entries
    if not priors.empty:
        priors.learn(progress)

    def with_context(asked: EvalQuery, query: Query) -> Query:
        entry = entries.get(normalize_name(asked.gloss)) or DictionaryEntry(asked.gloss, ())
        return priors.with_context(replace(query, glosses=entry.glosses, words=entry.words), ranker)

    return with_context


def run_queries(
    tokens: Sequence[Token],
    queries: Sequence[EvalQuery],
    ranker: Ranker,
    features: Features,
    *,
    regions: Regions | None = None,
    threshold: float | None = None,
    with_context: Callable[[EvalQuery, Query], Query] | None = None,
    progress: OnProgress = silent,
) -> Evaluation:
    """Rank every window of the regions for each query whose gloss occurs there, and score that.

    `regions` defaults to the glossed stretches and `threshold` to the ranker's own. Ranking is by
    form alone, unless `with_context` gives each query a context.
    """
    truth = GroundTruth(tokens, regions)
    queries = _answerable(truth, queries)
    threshold = ranker.threshold if threshold is None else threshold
    windows = _windows_to_score(truth)
    scores, refused = [], 0
    for asked in counted("scoring queries", queries, progress):
        try:
            query = asked.query() if callable(asked.query) else asked.query
        except (NoSigningError, LimitError) as error:
            log.warning("a query for %s scores zero: %s", asked.gloss, error)
            found, refused = [], refused + 1
        else:
            query = with_context(asked, query) if with_context else query
            pipeline = RankingPipeline(features, ranker, query, truth.tracks)
            pipeline.score(windows)
            found = pipeline.matches(0.0)
        scores.append(dict(truth.score(asked, found, threshold)))
    by_task = _by_task(truth, queries, scores)
    return Evaluation(by_task, truth.seconds, truth.signers_known, refused, ranker.name, threshold)


def _evaluate_hits(truth: GroundTruth, hits: Mapping[EvalQuery, Sequence[Match]]) -> Evaluation:
    """Compute the ranking figures of hits that were found before, by `search` or another tool."""
    queries = _answerable(truth, list(hits))
    ranked = (sorted(hits[query], key=lambda found: -found.score) for query in queries)
    scores = [dict(truth.score(*pair, None)) for pair in zip(queries, ranked, strict=True)]
    return Evaluation(_by_task(truth, queries, scores), truth.seconds, truth.signers_known)


def _answerable(truth: GroundTruth, queries: Sequence[EvalQuery]) -> list[EvalQuery]:
    """Keep the queries whose gloss occurs in the scored regions."""
    kept = [query for query in queries if truth.occurrences(query)]
    if not kept:
        reason = "nothing to score: no query's gloss occurs in the annotated stretches"
        raise SignlookupError(reason)
    if len(kept) < len(queries):
        log.warning("%d queries are left out: their glosses do not occur", len(queries) - len(kept))
    return kept


def _by_task(
    truth: GroundTruth, queries: Sequence[EvalQuery], scores: Sequence[Mapping[str, Score]]
) -> dict[str, dict[str, list[Score]]]:
    """Group the scores of some queries by task and then by gloss."""
    tasks: dict[str, dict[str, list[Score]]] = {task: defaultdict(list) for task in TASKS}
    for query, by_task in zip(queries, scores, strict=True):
        for task, score in by_task.items():
            tasks[task][truth.spelling[normalize_name(query.gloss)]].append(score)
    return {task: dict(sorted(glosses.items())) for task, glosses in tasks.items() if glosses}


def _windows_to_score(truth: GroundTruth) -> list[Window]:
    """List the windows that lie in or beside a scored region."""
    windows = []
    for track in truth.tracks.values():
        inside = np.unique(np.flatnonzero(truth.scored_rows(track.id)) // STRIDE)
        numbers = np.unique(inside[:, None] + (-1, 0, 1)).tolist()
        windows += [(track.id, n) for n in numbers if 0 <= n < window_count(track.frames)]
    return windows
