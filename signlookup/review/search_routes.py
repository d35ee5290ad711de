"""What the page asks in order to list hits: a search, an entry's proposals, or one's verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from fastapi import APIRouter
from fastapi import Query as Parameter
from pydantic import Field

from signlookup.annotations.refine import refine
from signlookup.annotations.verdicts import Judged, Verdict, Verdicts
from signlookup.corpus import Corpus
from signlookup.linking.worklist import Worklist
from signlookup.occurrences import Match, Occurrence
from signlookup.review.messages import Filters, Json, Name, Seconds, verdict_on
from signlookup.review.open_queries import OpenQueries
from signlookup.spotting.queries import Query
from signlookup.spotting.search import search
from signlookup.spotting.windows import STRIDE, window, window_count
from signlookup.timeline import to_seconds

SECTION = 96
"""Windows whose scores are sent at a time: two minutes, so that a long video draws as it comes."""
_POOLED = 4


class SearchAsked(Filters):
    """A list of proposals or verdicts goes on past `top` to the hit `at` a person and a start."""

    query: int
    gloss: Name
    annotator: Name
    source: Literal["search", "proposals", "verdicts"] = "search"
    top: int = Field(24, ge=1, le=10**5)
    at: tuple[int, Seconds] | None = None
    refine: bool = False
    unchecked: bool = False


class _Listed(NamedTuple):
    hit: Occurrence
    score: float | None
    verdict: Verdict | None


def search_routes(corpus: Corpus, queries: OpenQueries, worklist: Worklist) -> APIRouter:
    routes, store = APIRouter(), corpus.store

    def listed(asked: SearchAsked, query: Query, own: list[Verdict]) -> list[_Listed]:
        if asked.source == "verdicts":
            shown = {track.id for track in asked.tracks(store)}
            return [_Listed(v.anchor, v.score, v) for v in reversed(own) if v.track.id in shown]
        if asked.source == "proposals":
            entry = queries.get(asked.query).gloss or asked.gloss
            matches = worklist.remaining(entry, asked.tracks(store))
        else:
            matches = _search(corpus, query, asked, asked.top + 1 + len(own) * asked.unchecked)
        judged = Judged(own)
        return [_Listed(m, m.score, judged.closest(asked.gloss, m)) for m in matches]

    @routes.post("/search")
    def find(asked: SearchAsked) -> Json:
        number, shown = asked.query, queries.get(asked.query)
        query, own = shown.query, Verdicts(store).all(asked.gloss, asked.annotator)
        if asked.refine:
            query = refine(store, corpus.extractor, query, own)
            number = queries.keep(replace(shown, query=query))
        hits = [
            _hit(rank, *row)
            for rank, row in enumerate(listed(asked, query, own), 1)
            if not (asked.unchecked and row.verdict)
        ]
        top = max(asked.top, _place(hits, asked.at))
        return {"query": number, "hits": hits[:top], "more": len(hits) > top}

    @routes.get("/queries/{number}/scores")
    def scores(number: int, person: int, section: Annotated[int, Parameter(ge=0)]) -> Json:
        track, features, query = (
            store.track(person),
            store.features(person),
            queries.get(number).query,
        )
        numbers = range(window_count(track.frames))[section * SECTION :][:SECTION]
        windows = (window(features, n) for n in numbers)
        curve = corpus.ranker().score_windows(query, windows) if query.examples else np.zeros(0)
        pooled = np.maximum(curve.reshape(-1, _POOLED).max(1), 0).astype(float).round(3)
        start = to_seconds(track.first_frame + section * SECTION * STRIDE)
        return {"start": start, "step": to_seconds(_POOLED), "scores": pooled.tolist()}

    return routes


def _search(corpus: Corpus, query: Query, filters: Filters, top: int) -> list[Match]:
    tracks = filters.tracks(corpus.store)
    if not (tracks and query.examples):
        return []
    return search(corpus.store, corpus.ranker(), query, tracks, top=top)


def _hit(rank: int, hit: Occurrence, score: float | None, verdict: Verdict | None) -> Json:
    about = {"rank": rank, "person": hit.track.id, "score": score, "proposed": hit.span}
    return about | verdict_on(hit, verdict)


def _place(hits: Sequence[Json], at: tuple[int, float] | None) -> int:
    """From 1, or 0 if it is not among them."""
    places = (n for n, hit in enumerate(hits, 1) if (hit["person"], hit["proposed"][0]) == at)
    return next(places, 0)
