"""This module deletes all that an index holds about a video, for a participant who withdraws."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from signlookup.formats.video_names import select_videos
from signlookup.placement.anchors import former_track
from signlookup.realign.work import unplaced_examples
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
    videos, snapshot = _find_videos(store, names), store.snapshot()
    ids, paths = {video.id for video in videos}, {video.path for video in videos}
    hashes = {h for video in videos for h in (video.hash, *(m.video_hash for m in video.mappings))}
    hashes.discard("")

    def is_erased(track_key: str | None, path: str | Path, video_hash: str | None) -> bool:
        if track := snapshot.by_key.get(track_key or ""):
            return track.video.id in ids
        return video_hash in hashes or Path(path) in paths

    stored = store.verdicts.all(replaced=True)
    verdicts = {v.id: v for v in stored if is_erased(v.track_key, v.video, v.video_hash)}
    sets = [s for s in store.annotations.sets() if is_erased(s.track_key, s.video, s.video_hash)]
    annotations = sum(len(store.annotations.of_set(s)) for s in sets)
    examples = [e.id for e in store.examples.all() if is_erased(e.track_key, e.path, e.hash)]
    sources = store.sources.all()

    # The work goes first. If the rest is interrupted, none is left to move to another video.
    store.verdicts.remove(verdicts)
    store.verdicts.move(
        replace(verdict, former=others)
        for verdict in stored
        if verdict.id not in verdicts
        for others in [tuple(at for at in verdict.former if not is_erased(None, *at[:2]))]
        if others != verdict.former
    )
    store.examples.remove(examples)
    store.annotations.replace((s.id for s in sets), [])
    emptied = {s.source_id for s in sets} | {n for n, s in sources.items() if s.path in paths}
    store.sources.remove(emptied - {s.source_id for s in store.annotations.sets()})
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
        sorted({sources[s.source_id].path for s in sets} - paths),
        [video.path for video in store.videos() if video.recording in recordings],
    )


def _find_videos(store: Store, names: Iterable[str | PathLike[str]]) -> list[VideoRecord]:
    """Find the videos with these names: in the index, or else where unplaced work last lay."""
    places = {(w.video, w.video_hash) for w in store.verdicts.unplaced()}
    places |= {(s.video, s.video_hash) for s in store.annotations.unplaced_sets()}
    places |= {(str(example.path), example.hash) for example in unplaced_examples(store)}
    removed = [former_track(*place, 1, None).video for place in sorted(places, key=str)]
    return select_videos(store, names, removed)
