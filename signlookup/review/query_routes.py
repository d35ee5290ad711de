"""What the page asks in order to open a query, to watch it and to keep it."""

import threading
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from signlookup.annotations.verdicts import now
from signlookup.core.errors import SignlookupError
from signlookup.core.occurrences import Occurrence
from signlookup.dictionary.saved_examples import has_example, save_span
from signlookup.review.media import read_upload
from signlookup.review.messages import Json, Name, Seconds, check_span, film_response
from signlookup.review.open_queries import OpenQueries, OpenQuery
from signlookup.spotting.open_index import OpenIndex


class GlossAsked(BaseModel):
    gloss: Name
    exact: bool = False


class WordAsked(BaseModel):
    word: Name


class SpanAsked(BaseModel):
    person: int
    start: Seconds
    end: Seconds


class PartAsked(BaseModel):
    upload: int
    start: Seconds
    end: Seconds


class QueryNamed(BaseModel):
    """With `first`, it is kept only if the gloss has no example yet."""

    gloss: Name
    first: bool = False


class SpanNamed(SpanAsked, QueryNamed):
    pass


def query_routes(index: OpenIndex, queries: OpenQueries) -> APIRouter:
    routes, tracking = APIRouter(), threading.Lock()

    def opened(shown: OpenQuery) -> Json:
        about = {"name": shown.query.name, "gloss": shown.gloss, "clips": len(shown.clips)}
        about["opened"] = now()
        return {"id": queries.keep(shown), "savable": bool(shown.save), **about, **shown.about}

    def occurrence(asked: SpanAsked) -> Occurrence:
        check_span(asked.start, asked.end)
        return Occurrence(index.store.track(asked.person), asked.start, asked.end)

    def receive(path: Path, name: str) -> Json:
        with tracking:
            upload = read_upload(path, name)
        return opened(queries.of_upload(queries.uploads.add(upload)))

    @routes.post("/glosses")
    def ask_gloss(asked: GlossAsked) -> Json:
        return opened(queries.of_gloss(asked.gloss, exact=asked.exact))

    @routes.post("/words")
    def ask_word(asked: WordAsked) -> Json:
        return opened(queries.of_word(asked.word))

    @routes.post("/spans")
    def ask_span(asked: SpanAsked) -> Json:
        return opened(queries.of_span(occurrence(asked)))

    @routes.post("/uploads")
    async def ask_upload(request: Request, name: Name) -> Json:
        with TemporaryDirectory(prefix="signlookup-") as folder:
            path = Path(folder, "upload.pose" if name.lower().endswith(".pose") else "upload.mp4")
            with path.open("wb") as file:
                async for chunk in request.stream():
                    file.write(chunk)
            return await run_in_threadpool(receive, path, name)

    @routes.post("/parts")
    def ask_part(asked: PartAsked) -> Json:
        check_span(asked.start, asked.end)
        return opened(queries.of_upload(asked.upload, (asked.start, asked.end)))

    @routes.get("/uploads/{number}/clip")
    def upload_clip(number: int, start: Seconds, end: Seconds) -> Response:
        check_span(start, end)
        return film_response(queries.uploads.get(number).film(start, end, whole=True))

    @routes.get("/queries/{number}/clips/{clip}")
    def query_clip(number: int, clip: int) -> Response:
        if not (clips := queries.get(number).clips):
            raise SignlookupError("this gloss has no example, and no accepted sign")
        return film_response(clips[clip % len(clips)]())

    @routes.post("/queries/{number}/save")
    def save_query(number: int, named: QueryNamed) -> Json:
        if not (save := queries.get(number).save):
            raise SignlookupError("this query is in the dictionary already")
        if wanted := not (named.first and has_example(index.store, named.gloss)):
            save(named.gloss)
        return {"saved": wanted}

    @routes.post("/examples")
    def save_hit(named: SpanNamed) -> Json:
        if wanted := not (named.first and has_example(index.store, named.gloss)):
            save_span(index.store, named.gloss, occurrence(named))
        return {"saved": wanted}

    return routes
