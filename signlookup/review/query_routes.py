"""These routes open a query, play its clips, and save it as a dictionary example."""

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
from signlookup.features.files import FileExtractor
from signlookup.review.media import read_upload
from signlookup.review.open_queries import OpenQueries, OpenQuery
from signlookup.review.schemas import Json, Name, Seconds, check_span, mp4_response
from signlookup.spotting.open_index import OpenIndex


class GlossRequest(BaseModel):
    gloss: Name
    exact: bool = False


class WordRequest(BaseModel):
    word: Name


class SpanRequest(BaseModel):
    person: int
    start: Seconds
    end: Seconds


class PartRequest(BaseModel):
    upload: int
    start: Seconds
    end: Seconds


class SaveRequest(BaseModel):
    """This asks to save an example. With `first`, it is saved only if the gloss has none yet."""

    gloss: Name
    first: bool = False


class SaveSpanRequest(SpanRequest, SaveRequest):
    """This asks to save a span of the corpus as an example."""


def query_routes(index: OpenIndex, queries: OpenQueries) -> APIRouter:
    """Make the routes that open, play and save queries."""
    routes, tracking = APIRouter(), threading.Lock()

    def opened(shown: OpenQuery) -> Json:
        about = {"name": shown.query.name, "gloss": shown.gloss, "clips": len(shown.clips)}
        about["opened"] = now()
        return {"id": queries.keep(shown), "savable": bool(shown.save), **about, **shown.about}

    def occurrence(body: SpanRequest) -> Occurrence:
        check_span(body.start, body.end)
        return Occurrence(index.store.track(body.person), body.start, body.end)

    def receive(path: Path, name: str) -> Json:
        if isinstance(index.raw_extractor, FileExtractor):
            advice = "mark a span of an indexed video instead"
            raise SignlookupError(
                f"this index reads features from files, and {name} has none; {advice}"
            )
        with tracking:
            upload = read_upload(path, name)
        return opened(queries.of_upload(queries.uploads.add(upload)))

    @routes.post("/glosses")
    def ask_gloss(body: GlossRequest) -> Json:
        return opened(queries.of_gloss(body.gloss, exact=body.exact))

    @routes.post("/words")
    def ask_word(body: WordRequest) -> Json:
        return opened(queries.of_word(body.word))

    @routes.post("/spans")
    def ask_span(body: SpanRequest) -> Json:
        return opened(queries.of_span(occurrence(body)))

    @routes.post("/uploads")
    async def ask_upload(request: Request, name: Name) -> Json:
        with TemporaryDirectory(prefix="signlookup-") as folder:
            path = Path(folder, "upload.pose" if name.lower().endswith(".pose") else "upload.mp4")
            with path.open("wb") as file:
                async for chunk in request.stream():
                    file.write(chunk)
            return await run_in_threadpool(receive, path, name)

    @routes.post("/parts")
    def ask_part(body: PartRequest) -> Json:
        check_span(body.start, body.end)
        return opened(queries.of_upload(body.upload, (body.start, body.end)))

    @routes.get("/uploads/{number}/clip")
    def upload_clip(number: int, start: Seconds, end: Seconds) -> Response:
        check_span(start, end)
        return mp4_response(queries.uploads.get(number).mp4(start, end, whole=True))

    @routes.get("/queries/{number}/clips/{clip}")
    def query_clip(number: int, clip: int) -> Response:
        if not (clips := queries.get(number).clips):
            raise SignlookupError("this gloss has no example, and no accepted sign")
        return mp4_response(clips[clip % len(clips)]())

    @routes.post("/queries/{number}/save")
    def save_query(number: int, body: SaveRequest) -> Json:
        if not (save := queries.get(number).save):
            raise SignlookupError("this query is in the dictionary already")
        if wanted := not (body.first and has_example(index.store, body.gloss)):
            save(body.gloss)
        return {"saved": wanted}

    @routes.post("/examples")
    def save_hit(body: SaveSpanRequest) -> Json:
        if wanted := not (body.first and has_example(index.store, body.gloss)):
            save_span(index.store, body.gloss, occurrence(body))
        return {"saved": wanted}

    return routes
