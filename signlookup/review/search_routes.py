"""These routes list hits for the page: a search, an entry's links, or an annotator's verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from fastapi import APIRouter
from fastapi import Query as Parameter
from pydantic import Field

from signlookup.annotations.verdicts import Judged, Verdict, Verdicts
from signlookup.core.occurrences import Match, Occurrence
from signlookup.core.spans import same_stretch, to_seconds
from signlookup.linking.worklist import Worklist
from signlookup.review.messages import Filters, Json, Name, Seconds, verdict_on
from signlookup.review.open_queries import OpenQueries
from signlookup.spotting.feedback import refine
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.priors.corpus_priors import Priors
from signlookup.spotting.queries import Query
from signlookup.spotting.scope import Scope
from signlookup.spotting.search import search
from signlookup.spotting.windows import STRIDE, window, window_count

_AROUND, _EITHER_SIDE = 3.0, 3
"""Seconds, as in the picture's context; and how many glosses of those before and after."""


def surroundings(priors: Priors, hits: Sequence[Occurrence], words: Sequence[str]) -> list[Json]:
    """Give each hit's text, and as `around` the glosses before it, at it and after it."""
    matches = [Match(hit.track, *hit.span, "", 0.0) for hit in hits]
    return [
        {
            "text": hit.text,
            "word": hit.word,
            "glossed": " ".join(around[1]) or None,
            "around": around,
        }
        for match, hit in zip(matches, priors.hits(matches, priors.mentions(words)), strict=True)
        for around in [_around(priors, match)]
    ]


def _around(priors: Priors, hit: Occurrence) -> list[list[str]]:
    before: list[str] = []
    at: list[str] = []
    after: list[str] = []
    for token in priors.table.near(hit, _AROUND):
        side = before if token.moment < hit.moment else after
        (at if same_stretch(token.moment, hit.moment) else side).append(token.gloss)
    return [before[-_EITHER_SIDE:], list(dict.fromkeys(at)), after[:_EITHER_SIDE]]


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
    words: list[Name] = Field([], max_length=20)
    refine: bool = False
    unchecked: bool = False


class _Listed(NamedTuple):
    hit: Occurrence
    score: float | None
    verdict: Verdict | None


def search_routes(index: OpenIndex, queries: OpenQueries, worklist: Worklist) -> APIRouter:
    routes, store = APIRouter(), index.store

    def listed(asked: SearchAsked, query: Query, own: list[Verdict]) -> list[_Listed]:
        if asked.source == "verdicts":
            shown = {track.id for track in asked.tracks(store)}
            verdicts = [v for v in reversed(own) if v.track.id in shown]
            if asked.unglossed:
                glossed = index.priors().glossed
                verdicts = [v for v in verdicts if not glossed(v.anchor)]
            return [_Listed(v.anchor, v.score, v) for v in verdicts]
        if asked.source == "proposals":
            entry = queries.get(asked.query).gloss or asked.gloss
            matches = worklist.remaining(entry, asked.tracks(store), unglossed=asked.unglossed)
        else:
            matches = _search(index, query, asked, asked.top + 1 + len(own) * asked.unchecked)
        judged = Judged(own)
        return [_Listed(m, m.score, judged.closest(asked.gloss, m)) for m in matches]

    @routes.post("/search")
    def find(asked: SearchAsked) -> Json:
        number, shown = asked.query, queries.get(asked.query)
        query, own = shown.query, Verdicts(store).all(asked.gloss, asked.annotator)
        if asked.refine:
            query = refine(store, index.extractor, query, own)
            number = queries.keep(replace(shown, query=query))
        rows = [
            (rank, row)
            for rank, row in enumerate(listed(asked, query, own), 1)
            if not (asked.unchecked and row.verdict)
        ]
        top = max(asked.top, _place([row.hit for _, row in rows], asked.at))
        places, words = [row.hit for _, row in rows[:top]], [*query.words, *asked.words]
        contexts = surroundings(index.priors(), places, words)
        hits = [_hit(n, *row) | more for (n, row), more in zip(rows, contexts, strict=False)]
        return {"query": number, "hits": hits, "more": len(rows) > top}

    @routes.get("/queries/{number}/scores")
    def scores(number: int, person: int, section: Annotated[int, Parameter(ge=0)]) -> Json:
        """Of form alone, which no verdict changes."""
        track, features, query = (
            store.track(person),
            store.features(person),
            queries.get(number).query,
        )
        numbers = range(window_count(track.frames))[section * SECTION :][:SECTION]
        windows = (window(features, n) for n in numbers)
        curve = index.ranker().score_windows(query, windows) if query.examples else np.zeros(0)
        pooled = np.maximum(curve.reshape(-1, _POOLED).max(1), 0).astype(float).round(3)
        start = to_seconds(track.first_frame + section * SECTION * STRIDE)
        return {"start": start, "step": to_seconds(_POOLED), "scores": pooled.tolist()}

    return routes


def _search(index: OpenIndex, query: Query, asked: SearchAsked, top: int) -> list[Match]:
    tracks = asked.tracks(index.store)
    if not (tracks and (query.examples or query.words or asked.words)):
        return []
    scope = Scope(tracks)
    return search(index, query, scope, top=top, words=asked.words, unglossed=asked.unglossed)[0]


def _hit(rank: int, hit: Occurrence, score: float | None, verdict: Verdict | None) -> Json:
    about = {"rank": rank, "person": hit.track.id, "score": score, "proposed": hit.span}
    return about | verdict_on(hit, verdict)


def _place(hits: Sequence[Occurrence], at: tuple[int, float] | None) -> int:
    """From 1, or 0 if it is not among them."""
    places = (n for n, hit in enumerate(hits, 1) if (hit.track.id, hit.start) == at)
    return next(places, 0)
