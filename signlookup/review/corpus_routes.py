"""These routes describe the whole index to the page. Footage is named by id, never by path."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from signlookup.annotations.imported import ImportedAnnotations
from signlookup.core import limits
from signlookup.core.occurrences import span_of
from signlookup.core.spans import to_seconds
from signlookup.dictionary.entries import Dictionary
from signlookup.lexicon.groups import groups_version
from signlookup.linking.worklist import Worklist
from signlookup.review import media
from signlookup.review.schemas import Filters, Json, Seconds, check_span, mp4_response, person_by_id
from signlookup.review.search_routes import SECTION
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.priors.prototypes import digest
from signlookup.spotting.windows import STRIDE
from signlookup_index import TrackRecord
from signlookup_index.selection import fields_of


def corpus_routes(index: OpenIndex, worklist: Worklist) -> APIRouter:
    """Make the routes for the overview, the worklist and clips of the footage."""
    routes, store = APIRouter(), index.store

    @lru_cache(maxsize=1)
    def searchable(*_version: object) -> list[str]:
        return [entry.gloss for entry in Dictionary(index).searchable.values()]

    def glosses() -> list[str]:
        """List the searchable glosses. Few verdicts change them, so they are seldom read."""
        given = frozenset(store.verdicts.given_glosses())
        return searchable(store.snapshot().changes, given, *store.examples.glosses())

    @routes.get("/version")
    def version() -> Json:
        """Give one text that changes with the verdicts, and one that changes with all the rest."""
        entries = hash(frozenset([*store.examples.glosses(), *store.links.entries().values()]))
        rest = digest(store.snapshot().changes, entries, groups_version(store))
        return {"index": rest, "verdicts": digest(store.verdicts.version())}

    @routes.get("/overview")
    def overview() -> Json:
        return _overview(index) | {"glosses": glosses()}

    @routes.post("/worklist")
    def work(filters: Filters) -> Response:
        tracks = filters.tracks(index.store)
        rows = worklist.progress(glosses(), tracks, unglossed=filters.unglossed)
        return JSONResponse(list(map(vars, rows)))

    @routes.get("/clip")
    def clip(person: int, start: Seconds, end: Seconds, whole: bool = False) -> Response:
        check_span(start, end, margins=10.0)
        track = person_by_id(store, person)
        return mp4_response(media.footage_clip(index.store, track, start, end, whole=whole))

    return routes


def _overview(index: OpenIndex) -> Json:
    ranker, tracks, imported = (
        index.ranker(),
        index.store.tracks(),
        ImportedAnnotations(index.store),
    )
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
        "people": [_person(track) for track in tracks],
        "fields": _fields(tracks),
        "hasGlosses": imported.has("glosses") or bool(imported.finished),
        "hasText": imported.has("text"),
        "threshold": ranker.threshold,
        "calibrated": ranker.calibrated,
        "section": to_seconds(SECTION * STRIDE),
        "maxUpload": limits.MAX_UPLOAD_BYTES,
    }


def _person(track: TrackRecord) -> Json:
    """Describe a track. `moves` has each tracklet's start and box, unless the box never changes."""
    start, end = span_of(track)
    moves = [(to_seconds(tracklet.first_frame), tracklet.box) for tracklet in track.tracklets]
    return {
        "id": track.id,
        "video": track.video.id,
        "number": track.number,
        "signer": track.signer,
        "box": track.box,
        "moves": moves if any(box != track.box for _, box in moves) else [],
        "start": start,
        "end": end,
    }


def _fields(tracks: Iterable[TrackRecord]) -> list[tuple[str, list[str]]]:
    """List each field of the metadata with its values."""
    values = defaultdict(set)
    for track in tracks:
        for name, value in fields_of(track).items():
            if value:
                values[name].add(value)
    return [(name, sorted(values[name])) for name in sorted(values)]
