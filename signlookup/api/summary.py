"""This module describes what an index holds, as plain data."""

import os
from collections import Counter, defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from signlookup.annotations.sources import changed_files
from signlookup.annotations.token_table import TokenTable
from signlookup.core.spans import merge_spans, overlap_length
from signlookup.core.tables import headings, make_table
from signlookup.core.tracks import seconds_seen, visible_spans
from signlookup.formats.files import Name, as_paths
from signlookup.formats.video_names import find_video
from signlookup.indexing.indexer import unimported_subtitles
from signlookup.indexing.track_stats import often_lost
from signlookup.realign.annotations import unplaced_sets
from signlookup.realign.work import unplaced_work
from signlookup_index.annotations import AnnotationSet
from signlookup_index.records import TrackRecord, VideoRecord
from signlookup_index.selection import fields_of, metadata_of
from signlookup_index.store import Store

if TYPE_CHECKING:
    import pandas as pd

_TRACK_COLUMNS = {
    "video": str, "track": int, "signer": str, "recording": str, "seconds": float,
    "hands_lost": float,
}  # fmt: skip
_COVERED = {"glossed_seconds": "glosses", "text_seconds": "text"}


def describe_index(store: Store) -> dict[str, Any]:
    """Describe the features, the videos, the imports and the unplaced work of an index."""
    snapshot = store.snapshot()
    encoding, tracks, videos = snapshot.encoding, snapshot.tracks.values(), snapshot.videos
    sets = _sets(store)
    covered = {video.id: _covered(sets[video.id], video.duration) for video in snapshot.videos}
    unimported = {video.id for video in unimported_subtitles(store)}
    return {
        "index": str(store.path),
        "catalog": store.catalog,
        "features": encoding and encoding.name,
        "settings": encoding.settings if encoding else {},
        "weights": encoding and encoding.weights_hash,
        "own_weights": bool(encoding and encoding.weights_file),
        "search": "compressed" if snapshot.segments else "exact",
        "bytes": _size(store),
        "seconds": round(sum(video.duration for video in snapshot.videos), 3),
        "fields": sorted({name for t in tracks for name, value in fields_of(t).items() if value}),
        "videos": [
            _video(video, snapshot.tracks_of[video.id], video.id in unimported) | covered[video.id]
            for video in videos
        ],
        "imported": _imported(store, [each for own in sets.values() for each in own])
        | {name: round(sum(own[name] for own in covered.values()), 3) for name in _COVERED},
        "unplaced": unplaced(store),
    }


def track_table(store: Store, name: Name | None) -> "pd.DataFrame":
    """Make a row for each track of the index, or of the video with this name."""
    snapshot = store.snapshot()
    videos = snapshot.videos if name is None else [find_video(store, name)]
    fields = headings(sorted(set[str]().union(*map(metadata_of, store.tracks()))), _TRACK_COLUMNS)
    rows = [
        (
            str(video.path), t.number, t.signer, video.recording, seconds_seen(t), t.hands_lost,
            *map(metadata_of(t).get, fields),
        )
        for video in videos
        for t in snapshot.tracks_of[video.id]
    ]  # fmt: skip
    return make_table({**_TRACK_COLUMNS, **dict.fromkeys(fields.values())}, rows)


def describe_video(
    store: Store, name: Name, picture: Name | None, overwrite: bool
) -> dict[str, Any]:
    """Describe one video as `describe_index` does, and draw its tracks if `picture` is given."""
    from signlookup.indexing.track_picture import write_picture

    video = find_video(store, name)
    if picture:
        write_picture(store, video, *as_paths(picture), overwrite=overwrite)
    tracks = store.snapshot().tracks_of[video.id]
    covered = _covered(_sets(store)[video.id], video.duration)
    return _video(video, tracks, video in unimported_subtitles(store)) | covered


def _sets(store: Store) -> dict[int, list[AnnotationSet]]:
    """Group the annotation sets that are placed by their video's id."""
    snapshot = store.snapshot()
    sets: dict[int, list[AnnotationSet]] = defaultdict(list)
    for each in store.annotations.sets():
        if track := snapshot.by_key.get(each.track_key or ""):
            sets[track.video.id].append(each)
    return sets


def _video(video: VideoRecord, tracks: list[TrackRecord], unimported: bool) -> dict[str, Any]:
    worst = often_lost(tracks)
    return {
        "path": str(video.path),
        "present": os.path.isfile(video.path),  # noqa: PTH113 (never raises)
        "hash": video.hash,
        "seconds": video.duration,
        "recording": video.recording,
        "offset": video.offset,
        "crop": video.crop,
        "metadata": video.metadata,
        "tracks": [
            {
                "track": track.number,
                "signer": track.signer,
                "box": track.box,
                "metadata": track.metadata,
                "seconds": seconds_seen(track),
                "turns": visible_spans(track),
                "hands_lost": track.hands_lost,
            }
            for track in tracks
        ],
        "hands_often_lost": worst and worst.hands_lost,
        "unimported_subtitles": list(video.subtitles or ()) if unimported else [],
    }


def _covered(sets: list[AnnotationSet], duration: float) -> dict[str, float]:
    """Measure the seconds of a video that have glosses and text, for any signer."""
    seconds = {}
    for name, kind in _COVERED.items():
        spans = merge_spans(s for each in sets if each.kind == kind for s in each.covered)
        seconds[name] = round(sum(overlap_length(span, (0, duration)) for span in spans), 3)
    return seconds


def _imported(store: Store, sets: list[AnnotationSet]) -> dict[str, Any]:
    sources = store.sources.all()
    tokens = Counter(token.key for token in TokenTable(store).annotated())
    return {
        "files": sorted({str(sources[own.source_id].path) for own in sets}),
        "glosses": len(tokens),
        "tokens": tokens.total(),
        "changed": {str(path): how for path, how in changed_files(store).items()},
    }


def unplaced(store: Store) -> list[dict[str, object]]:
    """Describe all the work whose signing is not in the index."""
    return [*unplaced_sets(store), *unplaced_work(store)]


def _size(store: Store) -> int:
    total = 0
    for path in store.path.rglob("*"):
        # A writer may be renaming and deleting files meanwhile.
        with suppress(FileNotFoundError):
            total += path.stat().st_size if path.is_file() else 0
    return total
