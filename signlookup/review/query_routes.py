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
from signlookup.core.tracks import seen_for, seen_together, visible_spans
from signlookup.dictionary.saved_examples import save_span
from signlookup.features.files import FileExtractor
from signlookup.review.media import read_upload
from signlookup.review.open_queries import Edits, OpenQueries, OpenQuery
from signlookup.review.schemas import Json, Name, Seconds, check_span, mp4_response, person_by_id
from signlookup.spotting.open_index import OpenIndex
from signlookup_index import Store, TrackRecord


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
    """This asks to save an example of a gloss."""

    gloss: Name
    annotator: Name


class SaveSpanRequest(SpanRequest, SaveRequest):
    """This asks to save a span of the corpus as an example."""


def query_routes(index: OpenIndex, queries: OpenQueries, edits: Edits) -> APIRouter:
    """Make the routes that open, play and save queries."""
    routes, tracking = APIRouter(), threading.Lock()

    def opened(shown: OpenQuery) -> Json:
        about = {"name": shown.query.name, "gloss": shown.gloss, "clips": len(shown.clips)}
        about["opened"] = now()
        return {"id": queries.keep(shown), "savable": bool(shown.save), **about, **shown.about}

    def occurrence(body: SpanRequest) -> Occurrence:
        check_span(body.start, body.end)
        return Occurrence(person_by_id(index.store, body.person), body.start, body.end)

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
        return opened(queries.of_span(_on_whoever_is_seen(index.store, occurrence(body))))

    @routes.get("/turns")
    def turns(person: int) -> list[tuple[float, float, int]]:
        """List when a person is seen, and then when those who take turns with them are."""
        tracks = _taking_turns(index.store, person_by_id(index.store, person))
        return [(*span, track.id) for track in tracks for span in visible_spans(track)]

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
        return edits.report(save(body.gloss, body.annotator))

    @routes.post("/examples")
    def save_hit(body: SaveSpanRequest) -> Json:
        return edits.report(save_span(index.store, body.gloss, occurrence(body), body.annotator))

    return routes


def _taking_turns(store: Store, person: TrackRecord) -> list[TrackRecord]:
    """List a person, and then the others of that video who are never seen together with them."""
    others = (t for t in store.snapshot().tracks_of[person.video.id] if t.id != person.id)
    return [person, *(other for other in others if not seen_together(person, other))]


def _on_whoever_is_seen(store: Store, at: Occurrence) -> Occurrence:
    """Where people take turns, give a span to the one whose turn it is."""
    track = max(_taking_turns(store, at.track), key=lambda track: seen_for(track, at.span))
    if not seen_for(track, at.span):
        who = track.signer or f"person {track.number}"
        raise SignlookupError(f"{who} is not seen at that time: choose another time or signer")
    return Occurrence(track, *at.span)
