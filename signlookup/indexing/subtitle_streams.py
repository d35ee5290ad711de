"""Which indexed videos hold text subtitles, and which of those are not imported yet."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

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
    snapshot = store.snapshot()
    imported = {
        track.video.id
        for layer in store.layers.all()
        if is_video(Path(layer.source)) and (track := snapshot.by_key.get(layer.track_key or ""))
    }
    return [video for video in snapshot.videos if video.subtitles and video.id not in imported]
