"""A benchmark is the tokens, regions and queries on which every method of an evaluation is scored.

It is read on one index, and can then be moved onto other indexes of the same videos.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from signlookup.annotations.tokens import Token
from signlookup.core.errors import SignlookupError
from signlookup.core.spans import Span, merge_spans
from signlookup.core.tracks import WHOLE_PICTURE
from signlookup.evaluation.ground_truth import GroundTruth
from signlookup.evaluation.queries import (
    EvalQuery,
    gloss_queries,
    query_on,
    read_gloss_list,
    read_queries,
    token_queries,
)
from signlookup.evaluation.reference import Regions, is_placeholder, read_reference, sample_glosses
from signlookup.formats.video_names import names_of
from signlookup.spotting.open_index import OpenIndex
from signlookup_index import TrackRecord

log = logging.getLogger(__name__)

_LENGTH_TOLERANCE = 1.0
"""Two files of one name are the same video if their lengths differ by at most so many seconds."""


@dataclass(frozen=True)
class BenchmarkOptions:
    """These arguments of `Corpus.evaluate` say what is to be found, and with which queries."""

    annotations: Sequence[Path]
    queries: Path | None
    queries_from: Sequence[Path]
    tiers: Sequence[str] | None
    region_tiers: Sequence[str] | None
    skip: Sequence[str]
    sample: int | None


@dataclass(frozen=True)
class Benchmark:
    """A benchmark has the `tokens` to find in some `regions`, and the `queries` that seek them.

    `unused` are the queries that are not in the sample, or whose gloss does not occur.
    """

    tokens: Sequence[Token]
    regions: Regions
    queries: Sequence[EvalQuery]
    unused: Sequence[EvalQuery] = ()

    def on(self, index: OpenIndex) -> "Benchmark":
        """Move the benchmark onto the tracks of an index of the same videos.

        The queries keep their order. Each token keeps its signer, even where this index has only
        one track for a video that shows several people.
        """
        snapshot = index.store.snapshot()
        names, by_hash = names_of(snapshot.videos), {v.hash: v for v in snapshot.videos}

        @cache
        def counterpart(track: TrackRecord) -> TrackRecord:
            given = track.video
            video = names.find(str(given.path))
            if not (video and video.hash == given.hash):
                video = by_hash.get(given.hash, video)
            if not video or abs(video.duration - given.duration) > _LENGTH_TOLERANCE:
                raise SignlookupError(
                    f"{index.path} does not hold {given.path}; compare indexes of the same videos"
                )
            tracks = snapshot.tracks_of[video.id]
            if len(tracks) < 2 or not track.frames:
                return next(iter(tracks), TrackRecord(-video.id, video, 1, 0, 0, WHOLE_PICTURE))
            same = [t for t in tracks if (t.number, t.box) == (track.number, track.box)]
            if not same:
                raise SignlookupError(
                    f"{index.path} has other tracks for the people in {given.path.name}; "
                    "put the index that tells them apart first"
                )
            return same[0]

        def moved(token: Token) -> Token:
            signer = token.signer or f"track {token.track.id}"
            return replace(token, track=counterpart(token.track), signer=signer)

        spans: dict[int, list[Span]] = defaultdict(list)
        for track in {token.track for token in self.tokens}:
            spans[counterpart(track).id] += self.regions.get(track.id, ())
        queries = [
            query_on(index, replace(query, origin=query.origin and moved(query.origin)))
            for query in self.queries
        ]
        regions = {track_id: merge_spans(found) for track_id, found in spans.items()}
        return Benchmark(list(map(moved, self.tokens)), regions, queries)


def read_benchmark(index: OpenIndex, options: BenchmarkOptions, *, by_gloss: bool) -> Benchmark:
    """Read the truth and choose the queries.

    If none are given, they are cut from the tokens or, with `by_gloss`, are the bare glosses.
    """
    tiers, skip = options.tiers, options.skip
    tokens, regions = read_reference(
        index, options.annotations, tiers=tiers, region_tiers=options.region_tiers, skip=skip
    )
    if options.queries:
        listed = read_gloss_list(options.queries) if by_gloss else []
        asked = listed or read_queries(index, options.queries, tokens)
        asked = [query for query in asked if not is_placeholder(query.gloss, skip)]
    elif options.queries_from:
        others, _ = read_reference(index, options.queries_from, tiers=tiers, skip=skip)
        asked = token_queries(index, others, min_tokens=1)
    elif by_gloss:
        asked = gloss_queries(token.gloss for token in tokens)
    elif not (asked := token_queries(index, tokens)):
        raise SignlookupError("no gloss occurs twice; give a dictionary with `queries=`")
    chosen = sample_glosses(asked, tokens, options.sample) if options.sample else asked
    kept = answerable(GroundTruth(tokens, regions), chosen)
    used = set(kept)
    return Benchmark(tokens, regions, kept, [query for query in asked if query not in used])


def answerable(truth: GroundTruth, queries: Sequence[EvalQuery]) -> list[EvalQuery]:
    """Keep the queries whose gloss occurs in the scored regions."""
    kept = [query for query in queries if truth.occurrences(query)]
    if not kept:
        reason = "nothing to score: no query's gloss occurs in the annotated stretches"
        raise SignlookupError(reason)
    if len(kept) < len(queries):
        log.warning("%d queries are left out: their glosses do not occur", len(queries) - len(kept))
    return kept
