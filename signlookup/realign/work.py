"""This module keeps people's work on its signing while videos come, change and go.

Work is verdicts, dictionary examples from the corpus, and imported annotation sets. What is on no
track of the index is "unplaced", and is kept until its signing is found again.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from signlookup.annotations.verdicts import Verdicts, from_record
from signlookup.core.occurrences import Occurrence
from signlookup.core.progress import OnProgress, silent
from signlookup.core.spans import FPS, shifted, to_frame, to_seconds
from signlookup.core.tracks import box_at
from signlookup.placement.anchors import Anchor, former_track, place_by_hash, relocate_anchors
from signlookup.placement.track_resolver import best_overlap
from signlookup.realign.annotations import realign_sets, report_unplaced
from signlookup_index import Store
from signlookup_index.examples import ExampleRecord
from signlookup_index.records import TrackRecord
from signlookup_index.snapshot import Snapshot
from signlookup_index.verdicts import VerdictRecord

log = logging.getLogger(__name__)

RECENT_FRAMES = 2 * 3600 * FPS
"""Work that loses its video is sought in this much of the newest footage, which is where an
edited copy lies. `check` looks in all of it."""

_SETTLE_SECONDS = 30.0


@contextmanager
def realigning(store: Store, progress: OnProgress = silent) -> Iterator[Callable[[], None]]:
    """Realign people's work around a block that changes the videos, and warn of any unplaced.

    During a long change, call the function that this yields after each video.
    """
    realign_work(store, progress=progress)
    before, settled, unplaced = store.snapshot(), time.monotonic(), _unplaced_ids(store)
    unplaced_sets = {s.id for s in store.annotations.unplaced_sets()}

    def settle_if_due(wait: float = _SETTLE_SECONDS) -> None:
        nonlocal before, settled
        if time.monotonic() - settled >= wait:
            now = store.snapshot()
            new = [track for track in now.tracks.values() if track.id not in before.tracks]
            if now.tracks.keys() != before.tracks.keys():
                realign_work(store, new, before, progress)
            before, settled = now, time.monotonic()

    try:
        yield settle_if_due
    finally:
        settle_if_due(0)
    report_unplaced(store, unplaced_sets)
    if lost := len(_unplaced_ids(store) - unplaced):
        log.warning(
            "verdicts and dictionary examples whose signing is no longer in the index: %d."
            " They are kept unplaced, and `corpus.info()` lists them",
            lost,
        )


def realign_work(
    store: Store,
    tracks: Sequence[TrackRecord] = (),
    before: Snapshot | None = None,
    progress: OnProgress = silent,
) -> None:
    """Place whatever work is on no track: on its own file, on `tracks`, or on another camera.

    `before` is the index as it was when the work last had its place.
    """
    snapshot, records = store.snapshot(), store.verdicts.unplaced()
    examples = unplaced_examples(store)
    # A key that leads nowhere means work that has not been sought since it lost its track.
    sets = store.annotations.unplaced_sets()
    if any(work.track_key for kind in (records, examples, sets) for work in kind):
        tracks = list({track.id: track for track in (*tracks, *_recent_tracks(snapshot))}.values())
    if not tracks:
        records = [record for record in records if _may_have_returned(snapshot, record)]
    last_seen = before or snapshot
    verdicts = [from_record(last_seen, record) for record in records]
    anchors = [verdict.anchor for verdict in verdicts]
    anchors += [_example_anchor(last_seen, example) for example in examples]
    realign_sets(store, sets, tracks, progress, before)
    found = relocate_anchors(store, anchors, tracks, progress, before)
    store.verdicts.move(
        verdict.moved_to(anchor).to_record()
        if anchor
        else replace(verdict.to_record(), track_key=None)
        for verdict, record, anchor in zip(verdicts, records, found, strict=False)
        if anchor or record.track_key
    )
    store.examples.update(
        example_on(example, anchor)
        if anchor
        else replace(example, track_key=None, signer=old.track.signer or example.signer)
        for example, old, anchor in zip(
            examples, anchors[len(verdicts) :], found[len(verdicts) :], strict=True
        )
        if anchor or example.track_key
    )
    shifts = [new.start - old.start for old, new in zip(anchors, found, strict=True) if new]
    if moved := sum(abs(shift) > 2 / FPS for shift in shifts):
        log.warning("verdicts and dictionary examples that moved with their signing: %d", moved)
    _warn_of_other_files(anchors, found)


def _warn_of_other_files(anchors: Sequence[Anchor], found: Sequence[Anchor | None]) -> None:
    """Name each video to which work has gone from another."""
    pairs = zip(anchors, found, strict=True)
    moves = Counter((old.track.video.path, new.track.video.path) for old, new in pairs if new)
    for (left, reached), count in moves.items():
        if left != reached:
            message = "%s: verdicts and dictionary examples that went to the same signing in %s: %d"
            log.warning(message, left, reached, count)


def _may_have_returned(snapshot: Snapshot, record: VerdictRecord) -> bool:
    """Tell whether a verdict is worth seeking although there is no new footage.

    One that was sought before is worth it only if its person is back in its own file.
    """
    if record.track_key or not record.video_hash:
        return True
    tracks, span = snapshot.by_hash.get(record.video_hash, ()), (record.start, record.end)
    boxes = [box for track in tracks for box in (track.box, box_at(track, span))]
    return best_overlap(boxes, record.box) is not None if record.box else bool(boxes)


def _recent_tracks(snapshot: Snapshot) -> Iterator[TrackRecord]:
    frames = 0
    for track in sorted(snapshot.tracks.values(), key=lambda track: -track.id):
        if frames < RECENT_FRAMES:
            yield track
        frames += track.frames


def _example_anchor(snapshot: Snapshot, example: ExampleRecord) -> Anchor:
    track = snapshot.by_key.get(example.track_key or "") or former_track(
        str(example.path), example.hash, 1, example.box, signer=example.signer
    )
    start, end = (to_seconds(example.first_frame + frames) for frames in (0, example.frames))
    return Anchor(track, start, end, example.fingerprints)


def place_of(snapshot: Snapshot, example: ExampleRecord) -> Occurrence:
    """Find where an example's sign lies, which may be in footage that is not indexed."""
    anchor = _example_anchor(snapshot, example)
    return anchor if anchor.placed else place_by_hash(snapshot, anchor) or anchor


def example_on(example: ExampleRecord, anchor: Anchor) -> ExampleRecord:
    """Give an example as it is once moved to an anchor."""
    track, first = anchor.track, to_frame(anchor.start)
    span = example.span and shifted(example.span, to_seconds(first - example.first_frame))
    return replace(
        example, path=track.video.path, hash=track.video.hash, span=span, first_frame=first,
        box=track.box, tracker=track.video.tracker, track_key=track.key,
        fingerprints=anchor.fingerprints, signer=track.signer or example.signer,
    )  # fmt: skip


def unplaced_work(store: Store) -> list[dict[str, object]]:
    """Describe each standing verdict and example whose signing is not indexed, as it last lay."""
    snapshot = store.snapshot()
    work: list[tuple[str, str, str | None, Occurrence]] = [
        ("verdict", verdict.label, verdict.annotator, verdict)
        for verdict in (Verdicts(store).all() if store.verdicts.unplaced() else ())
    ]
    work += [
        ("example", example.gloss, None, place_of(snapshot, example))
        for example in store.examples.all()
        if example.in_corpus
    ]
    return [
        {
            "kind": kind,
            "gloss": gloss,
            "annotator": annotator,
            "video": str(at.track.video.path),
            "start": at.start,
            "end": at.end,
        }
        for kind, gloss, annotator, at in work
        if not at.placed
    ]


def unplaced_examples(store: Store) -> list[ExampleRecord]:
    """List the examples that were taken from the corpus, and are on no track of the index."""
    placed = store.snapshot().by_key
    return [e for e in store.examples.all() if e.in_corpus and e.track_key not in placed]


def _unplaced_ids(store: Store) -> set[tuple[str, int]]:
    """Identify the standing verdicts and the examples that are on no track."""
    verdicts = {("verdict", verdict_id) for verdict_id in store.verdicts.unplaced_ids()}
    return verdicts | {("example", example.id) for example in unplaced_examples(store)}
