"""What the routes share: the shapes of what the page sends, and of what it gets."""

from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Response
from pydantic import BaseModel, Field

from signlookup.annotations.verdicts import Verdict
from signlookup.core import limits
from signlookup.core.errors import SignlookupError
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import shifted
from signlookup.review.media import Film
from signlookup_index import Store, TrackRecord
from signlookup_index.matching import Condition

Json = dict[str, Any]
Seconds = Annotated[float, Field(ge=0, le=10**6)]
Name = Annotated[str, Field(max_length=300, pattern=r"^[^\x00-\x1f]*$")]


class Filters(BaseModel):
    """`where` and `unglossed` are the options of `search`."""

    video: int | None = None
    where: dict[str, str] = {}
    unglossed: bool = False

    def tracks(self, store: Store) -> list[TrackRecord]:
        # A value from a menu is no comparison, even if it begins with "<".
        where = [Condition(field, "=", value) for field, value in self.where.items()]
        return [t for t in store.tracks(where=where) if self.video in (None, t.video.id)]


def check_span(start: float, end: float, margins: float = 0.0) -> None:
    if not 0 < end - start <= limits.MAX_QUERY_SECONDS + margins:
        most = limits.MAX_QUERY_SECONDS
        raise SignlookupError(f"a sign must end after it starts, and within {most:g} s")


def verdict_on(hit: Occurrence, verdict: Verdict | None) -> Json:
    """The answer, and the boundaries in seconds of the hit's own camera."""
    start, end = shifted(verdict.moment, hit.track.video.offset) if verdict else hit.span
    return {"start": start, "end": end, "accepted": verdict.accepted if verdict else None}


def film_response(film: Film) -> Response:
    notice = quote(film.notice, errors="replace")
    return Response(film.data, headers={"X-Notice": notice}, media_type="video/mp4")
