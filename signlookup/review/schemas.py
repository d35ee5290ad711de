"""This module holds the request types and the response helpers that several routes share."""

from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Response
from pydantic import AfterValidator, BaseModel, Field

from signlookup.annotations.verdicts import Verdict
from signlookup.core import limits
from signlookup.core.errors import SignlookupError
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import shifted
from signlookup.core.text import tidy
from signlookup.review.media import Mp4
from signlookup_index import Store, TrackRecord
from signlookup_index.selection import Condition

Json = dict[str, Any]
Seconds = Annotated[float, Field(ge=0, le=10**6)]
Name = Annotated[str, Field(max_length=300), AfterValidator(tidy)]


class Filters(BaseModel):
    """Filters narrow a list to some footage. `where` and `unglossed` are as in `search`."""

    video: int | None = None
    where: dict[str, str] = {}
    unglossed: bool = False

    def tracks(self, store: Store) -> list[TrackRecord]:
        """List the tracks that pass the filters."""
        # A value from a menu is no comparison, even if it begins with "<".
        where = [Condition(field, "=", value) for field, value in self.where.items()]
        return [t for t in store.tracks(where=where) if self.video in (None, t.video.id)]


def person_by_id(store: Store, number: int) -> TrackRecord:
    """Give the track that the page names, as it is now. Another command may have changed it."""
    if not (track := store.snapshot().tracks.get(number)):
        raise SignlookupError("that video has been removed from the index, or indexed again")
    return track


def explain_invalid(error: Mapping[str, Any]) -> str:
    """Put one of pydantic's validation errors into a sentence for the user."""
    most = error.get("ctx", {}).get("max_length")
    if error["type"] == "string_too_long":
        return f"That is too long: a name or a word has at most {most} characters."
    if error["type"] == "too_long" and error["loc"][-1] == "words":
        return f"Give at most {most} words."
    return "That time or place is not valid. If you opened an address, a part of it may be lost."


def check_span(start: float, end: float, margins: float = 0.0) -> None:
    """Raise unless a span ends after it starts, and is no longer than a query plus `margins`."""
    if not 0 < end - start <= limits.MAX_QUERY_SECONDS + margins:
        most = limits.MAX_QUERY_SECONDS
        raise SignlookupError(f"a sign must end after it starts, and within {most:g} s")


def verdict_json(hit: Occurrence, verdict: Verdict | None) -> Json:
    """Describe a hit's verdict, if any, with boundaries in seconds of the hit's own camera."""
    start, end = shifted(verdict.moment, hit.track.video.offset) if verdict else hit.span
    return {"start": start, "end": end, "accepted": verdict.accepted if verdict else None}


def mp4_response(mp4: Mp4) -> Response:
    """Send an MP4, with its notice in a header."""
    notice = quote(mp4.notice, errors="replace")
    return Response(mp4.data, headers={"X-Notice": notice}, media_type="video/mp4")
