"""These routes list hits for the page: a search, an entry's links, or an annotator's verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from fastapi import APIRouter
from fastapi import Query as Parameter
from pydantic import BaseModel, Field

from signlookup.annotations.verdicts import Verdict, VerdictLookup, Verdicts
from signlookup.core.errors import SignlookupError
from signlookup.core.occurrences import Match, Occurrence
from signlookup.core.spans import same_stretch, to_seconds
from signlookup.linking.worklist import Worklist
from signlookup.review.open_queries import OpenQueries
from signlookup.review.schemas import Filters, Json, Name, Seconds, person_by_id, verdict_json
from signlookup.spotting.feedback import refine
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.priors.corpus_priors import Priors
from signlookup.spotting.priors.text import locate_words
from signlookup.spotting.queries import Query
from signlookup.spotting.scope import Scope
from signlookup.spotting.search import search
from signlookup.spotting.sequences import SequenceQuery
from signlookup.spotting.windows import STRIDE, window, window_count

_AROUND, _EITHER_SIDE = 3.0, 3
"""Glosses within so many seconds are shown with a hit, up to so many on either side."""

SECTION = 96
"""Scores are sent for this many windows (two minutes) at a time, so that they draw early."""
_POOLED = 4


def surroundings(priors: Priors, hits: Sequence[Occurrence], words: Sequence[str]) -> list[Json]:
    """Give each hit's text, and as `around` the glosses before it, at it and after it.

    `marks` are the places in the text that have one of the `words`, or a word that begins alike.
    """
    matches, found = [Match(hit.track, *hit.span, "", 0.0) for hit in hits], []
    for match, hit in zip(matches, priors.hits(matches, priors.mentions(words)), strict=True):
        around = _around(priors, match)
        marks = locate_words(hit.text, words) if hit.text and hit.word else []
        text = {"text": hit.text, "marks": None if hit.word is None else marks}
        found.append({**text, "glossed": " ".join(around[1]) or None, "around": around})
    return found


def _words_of(query: Query) -> list[str]:
    signs = query.signs if isinstance(query, SequenceQuery) else [query]
    return [word for sign in signs for word in sign.words]


def _around(priors: Priors, hit: Occurrence) -> list[list[str]]:
    before: list[str] = []
    at: list[str] = []
    after: list[str] = []
    for token in priors.table.near(hit, _AROUND):
        side = before if token.moment < hit.moment else after
        (at if same_stretch(token.moment, hit.moment) else side).append(token.gloss)
    return [before[-_EITHER_SIDE:], list(dict.fromkeys(at)), after[:_EITHER_SIDE]]


class SearchRequest(Filters):
    """This asks for a list of hits from one `source`.

    A list of proposals or verdicts goes on past `top` to the hit `at` a person and a start.
    """

    query: int
    gloss: Name
    annotator: Name
    source: Literal["search", "proposals", "verdicts"] = "search"
    top: int = Field(24, ge=1, le=10**5)
    at: tuple[int, Seconds] | None = None
    words: list[Name] = Field([], max_length=20)
    refine: bool = False
    unchecked: bool = False


class SurroundingsRequest(BaseModel):
    """This asks anew for the glosses and text at some hits, each a person, a start and an end."""

    query: int
    words: list[Name] = Field([], max_length=20)
    hits: list[tuple[int, Seconds, Seconds]]


class _Row(NamedTuple):
    hit: Occurrence
    score: float | None
    verdict: Verdict | None


def search_routes(index: OpenIndex, queries: OpenQueries, worklist: Worklist) -> APIRouter:
    """Make the routes that list hits and send curves of scores."""
    routes, store = APIRouter(), index.store

    def listed(body: SearchRequest, query: Query, given: list[Verdict]) -> list[_Row]:
        if body.source == "verdicts":
            shown = {track.id for track in body.tracks(store)}
            verdicts = [v for v in reversed(given) if v.track.id in shown]
            if body.unglossed:
                glossed = index.priors().imported.is_glossed
                verdicts = [v for v in verdicts if not glossed(v.anchor)]
            return [_Row(v.anchor, v.score, v) for v in verdicts]
        if body.source == "proposals":
            entry = queries.get(body.query).gloss or body.gloss
            matches = worklist.remaining(entry, body.tracks(store), unglossed=body.unglossed)
        else:
            hidden = len(given) if body.unchecked else 0
            matches = _search(index, query, body, body.top + 1 + hidden)
        judged = VerdictLookup(given)
        return [_Row(m, m.score, judged.closest(body.gloss, m)) for m in matches]

    @routes.post("/search")
    def find(body: SearchRequest) -> Json:
        number, shown = body.query, queries.get(body.query)
        query, given = shown.query, Verdicts(store).all(body.gloss, body.annotator)
        if body.refine and isinstance(query, SequenceQuery):
            raise SignlookupError("only a search for one sign can learn from verdicts")
        if body.refine:
            query = refine(store, index.extractor, query, given)
            number = queries.keep(replace(shown, query=query))
        rows = [
            (rank, row)
            for rank, row in enumerate(listed(body, query, given), 1)
            if not (body.unchecked and row.verdict)
        ]
        top = max(body.top, _position([row.hit for _, row in rows], body.at))
        places, words = [row.hit for _, row in rows[:top]], [*_words_of(query), *body.words]
        contexts = surroundings(index.priors(), places, words)
        hits = [_hit(n, *row) | more for (n, row), more in zip(rows, contexts, strict=False)]
        found = {"query": number, "hits": hits, "more": len(rows) > top, "progress": None}
        if body.source == "proposals":
            entry, tracks = shown.gloss or body.gloss, body.tracks(store)
            found["progress"] = vars(*worklist.progress([entry], tracks, unglossed=body.unglossed))
        return found

    @routes.post("/surroundings")
    def surroundings_now(body: SurroundingsRequest) -> list[Json]:
        hits = [Occurrence(person_by_id(store, person), *span) for person, *span in body.hits]
        words = [*_words_of(queries.get(body.query).query), *body.words]
        return surroundings(index.priors(), hits, words)

    @routes.get("/queries/{number}/scores")
    def scores(number: int, person: int, section: Annotated[int, Parameter(ge=0)]) -> Json:
        """Give a query's scores along a track by form alone, which no verdict changes."""
        track, features = person_by_id(store, person), store.features(person)
        query = queries.get(number).query
        numbers = range(window_count(track.frames))[section * SECTION :][:SECTION]
        windows = (window(features, n) for n in numbers)
        curve = index.ranker().score_windows(query, windows) if query.examples else np.zeros(0)
        pooled = np.maximum(curve.reshape(-1, _POOLED).max(1), 0).astype(float).round(3)
        start = to_seconds(track.first_frame + section * SECTION * STRIDE)
        return {"start": start, "step": to_seconds(_POOLED), "scores": pooled.tolist()}

    return routes


def _search(index: OpenIndex, query: Query, body: SearchRequest, top: int) -> list[Match]:
    tracks = body.tracks(index.store)
    if not (tracks and (query.examples or _words_of(query) or body.words)):
        return []
    scope = Scope(tracks)
    return search(index, query, scope, top=top, words=body.words, unglossed=body.unglossed)[0]


def _hit(rank: int, hit: Occurrence, score: float | None, verdict: Verdict | None) -> Json:
    about = {"rank": rank, "person": hit.track.id, "score": score, "proposed": hit.span}
    return about | verdict_json(hit, verdict)


def _position(hits: Sequence[Occurrence], at: tuple[int, float] | None) -> int:
    """Give the position, from 1, of the hit at a person and a start, or 0 if there is none."""
    places = (n for n, hit in enumerate(hits, 1) if (hit.track.id, hit.start) == at)
    return next(places, 0)
