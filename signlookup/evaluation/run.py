"""This module runs queries over the glossed regions of a corpus, and scores what they find."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from signlookup.annotations.tokens import Token
from signlookup.core.errors import BadFileError, LimitError, NoSigningError, SignlookupError
from signlookup.core.occurrences import Match, Occurrence
from signlookup.core.progress import OnProgress, counted, silent
from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import Dictionary, DictionaryEntry
from signlookup.evaluation.benchmark import Benchmark, BenchmarkOptions, answerable, read_benchmark
from signlookup.evaluation.ground_truth import GroundTruth
from signlookup.evaluation.methods import Method, load_methods, warn_of_trained_tokens
from signlookup.evaluation.queries import EvalQuery
from signlookup.evaluation.reencoded import ReencodedIndex
from signlookup.evaluation.reference import Regions, is_placeholder, verdict_precision
from signlookup.evaluation.regions import EVERY_WINDOW, RegionSearch
from signlookup.evaluation.report import ALL, TASKS, Evaluation, Score
from signlookup.evaluation.saved_hits import read_hits
from signlookup.features.files import FileExtractor
from signlookup.formats.files import Name
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.prefetch import prefetch_tracks
from signlookup.spotting.priors.corpus_priors import Priors
from signlookup.spotting.priors.held_out import hidden_in
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.tasks import Hardware, TaskRunner, task_runner
from signlookup.spotting.windows import Features
from signlookup_index.candidates import Retriever
from signlookup_index.errors import DamagedIndexError

log = logging.getLogger(__name__)


WithContext = Callable[[EvalQuery, Query, Ranker], Query]


def evaluate_methods(
    indexes: Sequence[OpenIndex],
    options: BenchmarkOptions,
    *,
    models: Sequence[Name | None],
    scorers: Sequence[str | Ranker | None],
    hits: Mapping[str, Sequence[Path]],
    min_score: float | None,
    form_only: bool,
    exhaustive: bool,
    hardware: Hardware,
    progress: OnProgress,
) -> dict[str, Evaluation]:
    """Score searches and saved `hits` on one benchmark, and give each method's evaluation by name.

    The arguments are those of `Corpus.evaluate`. With no `scorers`, nothing is searched. The first
    index gives the truth and the queries.
    """
    first = indexes[0]
    verdicts = verdict_precision(first)
    if not (options.annotations or first.priors(progress).imported.is_glossed_in_full):
        plain = not (options.queries or options.queries_from or hits)
        if not (verdicts and plain and len(indexes) == len(models) == len(scorers) == 1):
            raise SignlookupError(
                "give `annotations=`, import some, or judge some hits in `corpus.serve()` first"
            )
        return {"verdicts": Evaluation({}, 0.0, False, verdicts=verdicts)}
    for index in indexes:
        if not index.store.videos():
            raise SignlookupError(f"{index.path} holds no videos; run `corpus.add()` first")
        if scorers:
            index.prepare(progress)
    with ExitStack() as stack:
        methods = load_methods(indexes, models, scorers, stack) if scorers else []
        benchmark = read_benchmark(first, options, by_gloss=not methods)
        # Saved hits come first, so that a mistake in them is reported before the long work.
        saved = [(n, _score_hits(first, benchmark, f, options, min_score)) for n, f in hits.items()]
        searched = _search(
            first, benchmark, methods, min_score, form_only, exhaustive, hardware, progress
        )
    evaluations: dict[str, Evaluation] = {}
    for name, evaluation in *zip((m.name for m in methods), searched, strict=True), *saved:
        numbered = (f"{name} {n}" if n > 1 else name for n in range(1, len(evaluations) + 2))
        unused = next(one for one in numbered if one not in evaluations)
        evaluations[unused] = replace(evaluation, verdicts=verdicts)
    return evaluations


def _search(
    first: OpenIndex,
    benchmark: Benchmark,
    methods: Sequence[Method],
    threshold: float | None,
    form_only: bool,
    exhaustive: bool,
    hardware: Hardware,
    progress: OnProgress,
) -> list[Evaluation]:
    """Evaluate each method on a benchmark that was read on the `first` index.

    All methods take each query in turn, so that a method that cannot work fails at once.
    """
    if hardware.ray and any(_is_temporary(method.index) for method in methods):
        reason = "`ray=` cannot be used with a model whose features the index does not hold"
        raise SignlookupError(reason)
    runs: dict[OpenIndex, _Run] = {}
    for index in dict.fromkeys(method.index for method in methods):
        own = benchmark if index is first else benchmark.on(index)
        warn_of_trained_tokens([m for m in methods if m.index is index], own.tokens)
        truth = GroundTruth(own.tokens, own.regions)
        regions = truth.region_search()
        retrieving = len(regions) > EVERY_WINDOW and not exhaustive
        if isinstance(index, ReencodedIndex):
            retriever = index.retriever(truth.tracks, searched=retrieving)
        else:
            retriever = index.store.retriever()
        runs[index] = _Run(
            truth, own.queries, regions, retriever if retrieving else retriever.features(),
            [method.ranker for method in methods if method.index is index], threshold,
            _held_out_priors(index, own.tokens, own.regions, form_only, progress),
        )  # fmt: skip
    if not runs:
        return []
    # A clip is tracked once for all methods, and on every core. Features from files cancel that.
    tracked = not any(FileExtractor.of(index.store.encoding) for index in runs)
    asked = [str(query.clip) for query in benchmark.queries if query.clip and tracked]
    clips = [clip for clip in asked if not clip.lower().endswith(".pose")]
    windows = sum(run.windows_per_query for run in runs.values()) * len(benchmark.queries)
    versions = [index.store.snapshot().changes for index in runs]
    try:
        with (
            task_runner(hardware, [method.ranker for method in methods], windows) as runner,
            prefetch_tracks(clips, count=hardware.workers),
        ):
            _score_all(list(runs.values()), runner, progress)
    except DamagedIndexError:
        # A writer deletes the files that it has replaced, and the tasks know only the old ones.
        if versions == [index.store.snapshot().changes for index in runs]:
            raise
        raise SignlookupError("the index was changed during the evaluation: try again") from None
    named = all(token.signer for token in benchmark.tokens)
    found = {index: iter(run.evaluations()) for index, run in runs.items()}
    return [replace(next(found[method.index]), signers_known=named) for method in methods]


def _is_temporary(index: OpenIndex) -> bool:
    """Tell whether an index's features are in a temporary folder, which other computers lack."""
    return isinstance(index, ReencodedIndex) and index.has_own_features


def _held_out_priors(
    index: OpenIndex,
    tokens: Sequence[Token],
    regions: Regions,
    form_only: bool,
    progress: OnProgress,
) -> WithContext:
    """Make a function that gives a query the priors from outside the scored regions.

    All text counts. A gloss or verdict in those regions is hidden, whichever camera or copy of the
    video it is on.
    """
    tracks = {token.track.id: token.track for token in tokens}
    scored = (
        Occurrence(tracks[track_id], *span)
        for track_id, spans in regions.items()
        if track_id in tracks
        for span in spans
    )
    hidden = hidden_in(index.store, scored)
    # A re-encoded index has learned nothing yet, and must not save what it learns.
    earlier = None if isinstance(index, ReencodedIndex) else index.priors()
    priors = earlier if earlier and form_only else Priors(index.store, earlier, hidden)
    entries = Dictionary(index).entries
    if not priors.empty:
        priors.learn(progress)

    def with_context(asked: EvalQuery, query: Query, ranker: Ranker) -> Query:
        if not form_only:
            entry = entries.get(normalize_name(asked.gloss)) or DictionaryEntry(asked.gloss, ())
            query = replace(query, glosses=entry.glosses, words=entry.words)
        return priors.with_context(query, ranker, form_only=form_only)

    return with_context


@dataclass
class _Run:
    """A run scores some `queries` with several `rankers`, in the `regions` of one index.

    If `source` is a retriever, only its candidates are scored, and if it gives features, every
    window. `threshold` defaults to each ranker's own. Each query is encoded once for all rankers.
    """

    truth: GroundTruth
    queries: Sequence[EvalQuery]
    regions: RegionSearch
    source: Retriever | Features
    rankers: Sequence[Ranker]
    threshold: float | None
    with_context: WithContext
    refused: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self._scores: list[list[dict[str, Score]]] = [[] for _ in self.rankers]

    @property
    def windows_per_query(self) -> int:
        """Estimate how many windows the rankers score for one query."""
        each = EVERY_WINDOW if isinstance(self.source, Retriever) else len(self.regions)
        return each * len(self.rankers)

    def searches(self, number: int) -> Iterator[Callable[[], list[Match]]]:
        """Make the task with which each ranker searches for the query with this number."""
        asked = self.queries[number]
        try:
            query = asked.query() if callable(asked.query) else asked.query
        except (NoSigningError, LimitError) as error:
            log.warning("a query for %s scores zero: %s", asked.gloss, error)
            query, self.refused = None, self.refused + 1
        for ranker in self.rankers:
            if query is None:
                yield list
                continue
            known = self.with_context(asked, query, ranker)
            if isinstance(self.source, Retriever):
                signer, depths = self.truth.query_signer(asked), self.truth.depths(asked)
                arguments = self.source, ranker, known, signer, depths, self._threshold(ranker)
                yield partial(self.regions.retrieving, *arguments)
            else:
                yield partial(self.regions.everywhere, self.source, ranker, known)

    def score(self, number: int, found: Iterator[list[Match]]) -> None:
        """Take the results of a query's `searches`, and score them."""
        for ranker, scores in zip(self.rankers, self._scores, strict=True):
            by_task = self.truth.score(self.queries[number], next(found), self._threshold(ranker))
            scores.append(dict(by_task))

    def _threshold(self, ranker: Ranker) -> float:
        return ranker.threshold if self.threshold is None else self.threshold

    def evaluations(self) -> list[Evaluation]:
        """Give each ranker's evaluation, once all queries are scored."""
        return [
            replace(
                _evaluation(self.truth, self.queries, scores, self._threshold(ranker)),
                refused=self.refused,
                scorer=ranker.name,
                candidates_only=isinstance(self.source, Retriever),
            )
            for ranker, scores in zip(self.rankers, self._scores, strict=True)
        ]


def _score_all(runs: Sequence[_Run], runner: TaskRunner, progress: OnProgress) -> None:
    """Search for each query of some runs, which have equally many, and score what is found."""
    numbers = range(len(runs[0].queries))
    found = runner.run(task for n in numbers for run in runs for task in run.searches(n))
    for number in counted("scoring queries", numbers, progress):
        for run in runs:
            run.score(number, found)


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
    run = _Run(
        truth, answerable(truth, queries), truth.region_search(), features, [ranker], threshold,
        lambda asked, query, _: with_context(asked, query) if with_context else query,
    )  # fmt: skip
    _score_all([run], TaskRunner(), progress)
    return run.evaluations()[0]


def _score_hits(
    index: OpenIndex,
    benchmark: Benchmark,
    paths: Sequence[Path],
    options: BenchmarkOptions,
    threshold: float | None,
) -> Evaluation:
    """Score hits that were found before, by `search` or another tool. By default all are found."""
    truth, chosen = GroundTruth(benchmark.tokens, benchmark.regions), list(benchmark.queries)
    known = [*chosen, *benchmark.unused]
    hits, others = read_hits(index.store, paths, known, benchmark.tokens)
    others = {q: found for q, found in others.items() if not is_placeholder(q.gloss, options.skip)}
    by_gloss = not any(query.query for query in chosen)
    if others and not any(hits.values()):
        example = next(iter(others)).gloss
        raise BadFileError(paths[0], f"no hit is for a gloss or query that is scored ({example!r})")
    if missed := sum(not hits[query] for query in chosen):
        log.warning(
            "%s: %d of %d queries have no hits, and score zero", paths[0], missed, len(chosen)
        )
    if by_gloss and not (options.sample or options.queries):
        # These glosses do not occur, so their hits are wrong.
        chosen, hits = [*chosen, *others], hits | others
    elif others and not options.sample:
        log.warning("%s: %d glosses are left out: no query is for them", paths[0], len(others))
    if threshold is None:
        threshold = min((hit.score for found in hits.values() for hit in found), default=0.0)
    ranked = (sorted(hits[query], key=lambda found: -found.score) for query in chosen)
    scores = [dict(truth.score(*pair, threshold)) for pair in zip(chosen, ranked, strict=True)]
    if by_gloss:  # With no clip, there is no signer to be the same or another.
        scores = [{ALL: by_task[ALL]} for by_task in scores]
    return _evaluation(truth, chosen, scores, threshold)


def _evaluation(
    truth: GroundTruth,
    queries: Sequence[EvalQuery],
    scores: Sequence[Mapping[str, Score]],
    threshold: float,
) -> Evaluation:
    """Make the evaluation of some queries' scores, grouped by task and then by gloss."""

    def grouped(occurs: bool) -> dict[str, dict[str, list[Score]]]:
        tasks: dict[str, dict[str, list[Score]]] = {task: defaultdict(list) for task in TASKS}
        for query, by_task in zip(queries, scores, strict=True):
            gloss = truth.spelling.get(normalize_name(query.gloss), query.gloss)
            for task, score in by_task.items():
                if bool(score.occurrences) == occurs:
                    tasks[task][gloss].append(score)
        return {task: dict(sorted(glosses.items())) for task, glosses in tasks.items() if glosses}

    return Evaluation(
        grouped(occurs=True), truth.seconds, truth.signers_known,
        threshold=threshold, absent=grouped(occurs=False),
    )  # fmt: skip
