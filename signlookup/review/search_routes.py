"""What the page asks in order to search and to show hits. Footage is named by id, never by path."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from signlookup import limits
from signlookup.annotations.refine import refine
from signlookup.annotations.verdicts import Verdict, Verdicts
from signlookup.corpus import Corpus
from signlookup.dictionary import Dictionary
from signlookup.errors import SignlookupError
from signlookup.occurrences import Match, span_of
from signlookup.review import media
from signlookup.review.open_queries import OpenQueries, OpenQuery
from signlookup.spans import shifted
from signlookup.spotting.search import tracks_to_search
from signlookup.spotting.windows import STRIDE, window, window_count
from signlookup.timeline import to_seconds

Json = dict[str, Any]
Seconds = Annotated[float, Field(ge=0, le=10**6)]
Name = Annotated[str, Field(max_length=300, pattern=r"^[^\x00-\x1f]*$")]

SECTION = 96
"""Windows whose scores are sent at a time: two minutes, so that a long video draws as it comes."""
_POOLED = 4


class GlossAsked(BaseModel):
    gloss: Name


class SpanAsked(BaseModel):
    person: int
    start: Seconds
    end: Seconds


class SearchAsked(BaseModel):
    query: int
    gloss: Name
    annotator: Name
    top: int = Field(24, ge=1, le=1000)
    video: int | None = None
    refine: bool = False
    unchecked: bool = False


def search_routes(corpus: Corpus) -> APIRouter:
    routes, queries = APIRouter(), OpenQueries(corpus)

    def opened(shown: OpenQuery) -> Json:
        about = {"name": shown.query.name, "gloss": shown.gloss, "clips": len(shown.clips)}
        return {"id": queries.keep(shown), **about}

    @routes.get("/overview")
    def overview() -> Json:
        return _overview(corpus)

    @routes.post("/glosses")
    def ask_gloss(asked: GlossAsked) -> Json:
        return opened(queries.of_gloss(asked.gloss))

    @routes.post("/spans")
    def ask_span(asked: SpanAsked) -> Json:
        _check_span(asked.start, asked.end)
        return opened(queries.of_span(corpus.store.track(asked.person), asked.start, asked.end))

    @routes.post("/uploads")
    async def ask_upload(request: Request, name: Name, named: bool = True) -> Json:
        with TemporaryDirectory(prefix="signlookup-") as folder:
            path = Path(folder, "upload.pose" if name.lower().endswith(".pose") else "upload.mp4")
            with path.open("wb") as file:
                async for chunk in request.stream():
                    file.write(chunk)
            return opened(await run_in_threadpool(queries.of_upload, path, name, named=named))

    @routes.get("/queries/{number}/clips/{clip}")
    def query_clip(number: int, clip: int) -> Response:
        clips = queries.get(number).clips
        return Response(clips[clip % len(clips)](), media_type="video/mp4")

    @routes.post("/search")
    def find(asked: SearchAsked) -> Json:
        shown, verdicts = queries.get(asked.query), Verdicts(corpus.store)
        number, query, own = asked.query, shown.query, verdicts.all(asked.gloss, asked.annotator)
        if asked.refine:
            query = refine(corpus.store, corpus.extractor, query, own)
            number = queries.keep(replace(shown, query=query))
        tracks = [t for t in tracks_to_search(corpus.store) if asked.video in (None, t.video.id)]
        top = asked.top + len(own) * asked.unchecked
        hits, _ = corpus.find(query, top, tracks=tracks)
        judged = verdicts.of(hits, asked.gloss, asked.annotator)
        listed = [
            _hit(rank, hit, verdict)
            for rank, (hit, verdict) in enumerate(zip(hits, judged, strict=True), 1)
            if not (asked.unchecked and verdict)
        ]
        return {"query": number, "hits": listed[: asked.top], "more": len(listed) >= asked.top}

    @routes.get("/queries/{number}/scores")
    def scores(number: int, person: int, section: Annotated[int, Query(ge=0)]) -> Json:
        track, features = corpus.store.track(person), corpus.store.features(person)
        numbers = range(window_count(track.frames))[section * SECTION :][:SECTION]
        windows = (window(features, n) for n in numbers)
        curve = corpus.ranker().score_windows(queries.get(number).query, windows)
        pooled = np.maximum(curve.reshape(-1, _POOLED).max(1), 0).astype(float).round(3)
        start = to_seconds(track.first_frame + section * SECTION * STRIDE)
        return {"start": start, "step": to_seconds(_POOLED), "scores": pooled.tolist()}

    @routes.get("/clip")
    def clip(person: int, start: Seconds, end: Seconds, whole: bool = False) -> Response:
        _check_span(start, end, margins=10.0)
        shown = media.footage_clip(
            corpus.store, corpus.store.track(person), start, end, whole=whole
        )
        return Response(shown, media_type="video/mp4")

    return routes


def _check_span(start: float, end: float, margins: float = 0.0) -> None:
    if not 0 < end - start <= limits.MAX_QUERY_SECONDS + margins:
        most = limits.MAX_QUERY_SECONDS
        raise SignlookupError(f"a sign must end after it starts, and within {most:g} s")


def _overview(corpus: Corpus) -> Json:
    ranker, tracks = corpus.ranker(), corpus.store.tracks()
    videos = {track.video.id: track.video for track in tracks}
    namesakes = Counter(video.path.name for video in videos.values())
    return {
        "videos": [
            {
                "id": video.id,
                "name": "/".join(video.path.parts[-1 - (namesakes[video.path.name] > 1) :]),
                "duration": video.duration,
            }
            for video in videos.values()
        ],
        "people": [
            {
                "id": track.id,
                "video": track.video.id,
                "number": track.number,
                "signer": track.signer,
                "box": track.box,
                "start": span_of(track)[0],
                "end": span_of(track)[1],
            }
            for track in tracks
        ],
        "glosses": Dictionary(corpus).glosses(),
        "threshold": ranker.threshold,
        "calibrated": ranker.calibrated,
        "section": to_seconds(SECTION * STRIDE),
        "maxUpload": limits.MAX_UPLOAD_BYTES,
    }


def _hit(rank: int, hit: Match, verdict: Verdict | None) -> Json:
    start, end = shifted(verdict.moment, hit.track.video.offset) if verdict else hit.span
    return {
        "rank": rank,
        "person": hit.track.id,
        "score": hit.score,
        "proposed": (hit.start, hit.end),
        "start": start,
        "end": end,
        "accepted": verdict.accepted if verdict else None,
    }
