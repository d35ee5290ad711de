"""This module deletes all that an index holds about a video, for a participant who withdraws."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from signlookup.formats.video_names import select_videos
from signlookup.placement.anchors import former_track
from signlookup_index import Store
from signlookup_index.records import VideoRecord
from signlookup_index.writer import Writer


@dataclass(frozen=True)
class EraseReport:
    """This counts what was deleted with some `videos`.

    `files` are the imported files that gave the annotations, and `cameras` the videos of the same
    recordings that are still in the index.
    """

    videos: list[VideoRecord]
    verdicts: int
    annotations: int
    examples: int
    files: list[Path]
    cameras: list[Path]


def erase(writer: Writer, names: Iterable[str | PathLike[str]]) -> EraseReport:
    """Delete videos with all the work on them, also if only unplaced work is left of them."""
    store = writer.store
    videos, snapshot = _chosen(store, names), store.snapshot()
    ids, paths = {video.id for video in videos}, {video.path for video in videos}
    hashes = {h for video in videos for h in (video.hash, *(m.video_hash for m in video.mappings))}
    hashes.discard("")

    def is_theirs(track_key: str | None, path: str | Path, video_hash: str | None) -> bool:
        if track := snapshot.by_key.get(track_key or ""):
            return track.video.id in ids
        return video_hash in hashes or Path(path) in paths

    stored = store.verdicts.all(replaced=True)
    verdicts = {v.id: v for v in stored if is_theirs(v.track_key, v.video, v.video_hash)}
    sets = store.annotations.sets()
    theirs = [own for own in sets if is_theirs(own.track_key, own.video, own.video_hash)]
    annotations = sum(len(store.annotations.of_set(own)) for own in theirs)
    examples = [e.id for e in store.examples.all() if is_theirs(e.track_key, e.path, e.hash)]
    sources = store.sources.all()

    # The work goes first. If the rest is interrupted, none is left to move to another video.
    store.verdicts.remove(verdicts)
    store.verdicts.move(
        replace(verdict, former=others)
        for verdict in stored
        if verdict.id not in verdicts
        for others in [tuple(at for at in verdict.former if not is_theirs(None, *at[:2]))]
        if others != verdict.former
    )
    store.examples.remove(examples)
    store.annotations.replace((own.id for own in theirs), [])
    emptied = {own.source_id for own in theirs} | {n for n, s in sources.items() if s.path in paths}
    store.sources.remove(emptied - {own.source_id for own in store.annotations.sets()})
    store.glosses.drop_unused()
    writer.drop_copies()
    writer.remove(ids)
    writer.refresh()
    recordings = {video.recording for video in videos}
    return EraseReport(
        videos,
        sum(verdict.replaced_by is None for verdict in verdicts.values()),
        annotations,
        len(examples),
        sorted({sources[own.source_id].path for own in theirs} - paths),
        [video.path for video in store.videos() if video.recording in recordings],
    )


def _chosen(store: Store, names: Iterable[str | PathLike[str]]) -> list[VideoRecord]:
    """Find the videos with these names: in the index, or else where unplaced work last lay."""
    placed = store.snapshot().by_key
    examples = (e for e in store.examples.all() if e.in_corpus and e.track_key not in placed)
    places = {(w.video, w.video_hash) for w in store.verdicts.unplaced()}
    places |= {(own.video, own.video_hash) for own in store.annotations.unplaced_sets()}
    places |= {(str(example.path), example.hash) for example in examples}
    removed = [former_track(*place, 1, None).video for place in sorted(places, key=str)]
    return select_videos(store, names, removed)
