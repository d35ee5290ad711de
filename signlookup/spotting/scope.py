"""A scope is the part of a corpus that `within` and `where` choose, for every command."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from signlookup.core.errors import SignlookupError
from signlookup.core.occurrences import Occurrence, same_person
from signlookup.core.spans import Span, shifted
from signlookup.core.text import normalize_name
from signlookup.core.tracks import seen_for
from signlookup.formats.times import parse_span
from signlookup_index import Store, TrackRecord, VideoRecord
from signlookup_index.selection import Where as Where
from signlookup_index.selection import filter_tracks, match_videos
from signlookup_index.selection import parse_conditions as parse_conditions

T = TypeVar("T", bound=Occurrence)
Unwanted = Callable[[Occurrence], bool] | None


@dataclass(frozen=True)
class Scope:
    """A scope is a choice of tracks, and perhaps of one `span` of each track's video."""

    tracks: list[TrackRecord]
    span: Span | None = None

    @cached_property
    def recordings(self) -> dict[str, list[TrackRecord]]:
        """Group the tracks by the normalized name of their recording."""
        grouped = defaultdict(list)
        for track in self.tracks:
            grouped[normalize_name(track.video.recording)].append(track)
        return dict(grouped)

    def among(self, tracks: Sequence[TrackRecord]) -> "Scope":
        """Narrow the scope to these tracks. An empty choice is an error, as in `select`."""
        ids = {track.id for track in self.tracks}
        if not (both := [track for track in tracks if track.id in ids]):
            reason = "none of these tracks is among those that within and where choose"
            raise SignlookupError(reason)
        return Scope(both, self.span)

    def holds(self, span: Span) -> bool:
        """Tell whether a span's middle is in scope, so that adjacent scopes share no sign."""
        return self.span is None or self.span[0] <= (span[0] + span[1]) / 2 < self.span[1]

    def unwanted(self, besides: Unwanted = None) -> Unwanted:
        """Make a `Query.unwanted` filter for what is out of scope or is unwanted `besides`."""
        if self.span is None:
            return besides
        return lambda at: not self.holds(at.span) or bool(besides and besides(at))

    def views(self, track: TrackRecord) -> list[TrackRecord]:
        """List this track if it is in scope, or else those in scope that show its signer."""
        chosen = self.recordings.get(normalize_name(track.video.recording), [])
        same_signer = [other for other in chosen if same_person(track, other, same_sign=False)]
        return [other for other in same_signer if other.id == track.id] or same_signer

    def seen(self, at: T) -> T | None:
        """Move an occurrence to a camera in scope that shows it. Give None if none does."""
        for track in self.views(at.track):
            if track.id == at.track.id:
                return at if self.holds(at.span) else None
            start, end = shifted(at.moment, track.video.offset)
            if self.holds((start, end)) and seen_for(track, (start, end)):
                return replace(at, track=track, start=max(start, 0.0), end=end)
        return None


def select(
    store: Store,
    within: str | None = None,
    where: Where | None = None,
    people: Sequence[TrackRecord] | None = None,
) -> Scope:
    """Choose the tracks that match `within` and `where`.

    `within` is a name, a folder or a glob, which may end in a span: "talk.mp4@1:00-2:30". `people`
    stand in for the index's tracks. An empty choice is an error, since an empty answer would say
    that the sign is absent.
    """
    asked = parse_conditions(where)
    tracks = everyone = store.tracks() if people is None else list(people)
    if not everyone:
        raise SignlookupError(f"{store.path} holds no signing; run `corpus.add()` first")
    span = None
    if within is not None:
        videos, span = _videos_within(store.videos(), str(within))
        ids = {video.id for video in videos}
        tracks = [t for t in tracks if t.video.id in ids and (not span or seen_for(t, span))]
    if asked:
        tracks = filter_tracks(tracks, asked, everyone)
    if not tracks:
        wanted = [] if within is None else [f"matches {within}"]
        wanted += [f"has {condition}" for condition in asked]
        reason = f"no indexed video with a signer {' and '.join(wanted)}"
        by_name = any(normalize_name(one.field) == "signer" for one in asked)
        if by_name and not all(track.signer for track in everyone):
            reason += "; name signers with `corpus.add(metadata=)`"
            if people is None:
                reason += ", even those that are participants in an ELAN file"
        raise SignlookupError(reason)
    return Scope(tracks, span)


def _videos_within(
    videos: Sequence[VideoRecord], within: str
) -> tuple[list[VideoRecord], Span | None]:
    """Find the videos and the span that `within` names. A file's name may itself hold an "@"."""
    if (found := match_videos(videos, within)) or "@" not in within:
        return found, None
    name, _, times = within.rpartition("@")
    if not (found := match_videos(videos, name)):
        return [], None
    try:
        start, end = parse_span(times)
    except ValueError as error:
        raise SignlookupError(f"{within}: {error}") from None
    if start >= (longest := max(video.duration for video in found)):
        raise SignlookupError(f"{within}: the span starts after the end, at {longest:.1f} s")
    return found, (start, end)
