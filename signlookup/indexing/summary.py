"""What an index holds, as plain data."""

import os
from collections import defaultdict
from contextlib import suppress
from typing import Any

from signlookup.indexing.measuring import often_lost
from signlookup.indexing.subtitle_streams import unimported_subtitles
from signlookup.spans import merge_spans, shared
from signlookup.stays import seconds_seen, turns_of
from signlookup_index.layers import LayerRecord
from signlookup_index.matching import fields_of
from signlookup_index.records import TrackRecord, VideoRecord
from signlookup_index.store import Store

_COVERED = {"glossed_seconds": "glosses", "text_seconds": "text"}


def summarise(store: Store) -> dict[str, Any]:
    snapshot = store.snapshot()
    encoding, tracks, videos = snapshot.encoding, snapshot.tracks.values(), snapshot.videos
    layers = _layers(store)
    covered = {video.id: _covered(layers[video.id], video.duration) for video in snapshot.videos}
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
        "imported": _imported(store, [layer for own in layers.values() for layer in own])
        | {name: round(sum(own[name] for own in covered.values()), 3) for name in _COVERED},
    }


def summarise_video(store: Store, video: VideoRecord) -> dict[str, Any]:
    """As `summarise` gives it, without visiting every file of the index."""
    tracks = store.snapshot().tracks_of[video.id]
    covered = _covered(_layers(store)[video.id], video.duration)
    return _video(video, tracks, video in unimported_subtitles(store)) | covered


def _layers(store: Store) -> dict[int, list[LayerRecord]]:
    """Those that are placed, by their video's id."""
    snapshot = store.snapshot()
    layers: dict[int, list[LayerRecord]] = defaultdict(list)
    for layer in store.layers.all():
        if track := snapshot.by_key.get(layer.track_key or ""):
            layers[track.video.id].append(layer)
    return layers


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
                "turns": turns_of(track),
                "hands_lost": track.hands_lost,
            }
            for track in tracks
        ],
        "hands_often_lost": worst and worst.hands_lost,
        "unimported_subtitles": list(video.subtitles or ()) if unimported else [],
    }


def _covered(layers: list[LayerRecord], duration: float) -> dict[str, float]:
    """For how long a video is glossed and has text, whoever signs."""
    seconds = {}
    for name, kind in _COVERED.items():
        spans = merge_spans(s for layer in layers if layer.kind == kind for s in layer.covered)
        seconds[name] = round(sum(shared(span, (0, duration)) for span in spans), 3)
    return seconds


def _imported(store: Store, layers: list[LayerRecord]) -> dict[str, Any]:
    placed = {layer.id for layer in layers}
    counts = [(key, count) for key, _, _, layer, count in store.layers.glosses() if layer in placed]
    return {
        "files": sorted({layer.source for layer in layers}),
        "glosses": len({key for key, _ in counts}),
        "tokens": sum(count for _, count in counts),
    }


def _size(store: Store) -> int:
    total = 0
    for path in store.path.rglob("*"):
        # A writer may be renaming and deleting files meanwhile.
        with suppress(FileNotFoundError):
            total += path.stat().st_size if path.is_file() else 0
    return total
