"""This module finds the indexed videos that hold text subtitles which are not imported."""

from collections.abc import Iterable
from contextlib import suppress

from signlookup.errors import BadFileError
from signlookup.formats.subtitles import is_video, subtitle_languages
from signlookup_index.records import VideoRecord
from signlookup_index.store import Store
from signlookup_index.writer import Writer


def note_subtitles(writer: Writer, videos: Iterable[VideoRecord]) -> None:
    """Store the subtitle languages of the videos that have not been looked at for them."""
    found = {}
    for video in (video for video in videos if video.subtitles is None):
        with suppress(BadFileError):
            found[video.id] = subtitle_languages(video.path) if is_video(video.path) else []
    if found:
        writer.set_subtitles(found)


def unimported_subtitles(store: Store) -> list[VideoRecord]:
    """List the videos that have text subtitles of which none is imported."""
    snapshot, sources = store.snapshot(), store.sources.all()
    imported = {
        track.video.id
        for own in store.annotations.sets()
        if (track := snapshot.by_key.get(own.track_key or ""))
        and is_video((source := sources[own.source_id]).path)
        and source.hash in ("", track.video.hash)
    }
    return [video for video in snapshot.videos if video.subtitles and video.id not in imported]
