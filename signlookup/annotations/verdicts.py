"""A person's judgements of hits, kept whatever happens to the rest of the index."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.errors import SignlookupError
from signlookup.names import gloss_key
from signlookup.occurrences import Occurrence, Timeline
from signlookup.placing.anchors import Anchor, anchored, by_content, former_track
from signlookup.placing.tokens import Token
from signlookup.placing.whom import NO_BOX
from signlookup.spans import Span, iou, same_stretch, shifted
from signlookup_index.catalog import Snapshot
from signlookup_index.dates import stamp
from signlookup_index.records import TrackRecord
from signlookup_index.verdicts import Lie, Outline, VerdictRecord

if TYPE_CHECKING:
    from signlookup_index import Store


@dataclass(frozen=True, kw_only=True)
class Verdict(Token):
    """Whether the hit that was `proposed` is the gloss. The span is as the annotator left it.

    `made` is in ISO 8601 and UTC. `former` is where it lay before its footage changed.
    """

    accepted: bool
    annotator: str
    made: str
    proposed: Span
    score: float | None = None
    traces: str = ""
    former: tuple[Lie, ...] = ()
    replaced_by: int | None = None
    id: int = 0

    @property
    def anchor(self) -> Anchor:
        """The hit that it answers. That is what it is about, however far its ends were moved."""
        return Anchor(self.track, *self.proposed, self.traces)

    @property
    def lie(self) -> Lie:
        video = self.track.video
        where = str(video.path), video.hash, video.recording, video.offset
        return Lie(*where, self.track.number, self.track.box, self.signer, *self.span)

    def moved_to(self, anchor: Anchor) -> "Verdict":
        start, end = shifted(self.span, anchor.start - self.proposed[0])
        signer = anchor.track.signer or self.signer
        return replace(
            self, track=anchor.track, start=max(start, 0.0), end=end, signer=signer,
            proposed=anchor.span, traces=anchor.traces,
            former=tuple(dict.fromkeys((*self.former, self.lie))),
        )  # fmt: skip

    def to_record(self) -> VerdictRecord:
        track, video = self.track, self.track.video
        box = None if track.box == NO_BOX else track.box
        return VerdictRecord(
            self.gloss, gloss_key(self.gloss), self.accepted, self.annotator, self.made,
            video.recording, self.signer, str(video.path),
            video.hash or None, video.offset, track.number, box,
            *self.span, *self.proposed, self.score, track.key or None, self.traces,
            self.former, id=self.id,
        )  # fmt: skip


@dataclass(frozen=True)
class Tally:
    gloss: str
    accepted: int
    rejected: int

    @property
    def precision(self) -> float:
        return self.accepted / (self.accepted + self.rejected)


def now() -> str:
    return stamp(datetime.now(UTC))


def saved(path: Path) -> str:
    """When a file was last saved, which dates what it says without a date."""
    return min(stamp(datetime.fromtimestamp(path.stat().st_mtime, UTC)), now())


def from_record(snapshot: Snapshot, r: VerdictRecord) -> Verdict:
    track = snapshot.by_key.get(r.track_key or "") or former_track(
        r.video, r.video_hash, r.track, r.box, r.recording, r.offset, r.signer
    )
    return Verdict(
        track, r.start, r.end, r.gloss, _signer(snapshot, track, r.signer),
        accepted=r.accepted, annotator=r.annotator, made=r.made,
        proposed=(r.proposed_start, r.proposed_end), score=r.score, traces=r.traces,
        former=r.former, replaced_by=r.replaced_by, id=r.id,
    )  # fmt: skip


def _signer(snapshot: Snapshot, track: TrackRecord, recalled: str | None) -> str | None:
    """The name that a verdict recalls may be of a track that held two people, and the other's."""
    if track.signer or not recalled:
        return track.signer
    others = snapshot.tracks_of.get(track.video.id, ())
    taken = any(gloss_key(other.signer or "") == gloss_key(recalled) for other in others)
    return None if taken else recalled


def from_outline(snapshot: Snapshot, o: Outline) -> Verdict:
    """Only to be counted or compared: it has no traces."""
    track = snapshot.by_key[o.track_key]
    return Verdict(
        track, o.start, o.end, o.gloss, track.signer, accepted=o.accepted, annotator=o.annotator,
        made=o.made, proposed=(o.proposed_start, o.proposed_end), id=o.id,
    )  # fmt: skip


class Judged:
    """Verdicts, found again by their gloss and by the hit that they answer."""

    def __init__(self, verdicts: Iterable[Verdict] = ()) -> None:
        self._of: dict[str, Timeline[Verdict]] = defaultdict(Timeline)
        for verdict in verdicts:
            self._of[gloss_key(verdict.gloss)].add(verdict.anchor, verdict)

    def about(self, gloss: str, hit: Occurrence) -> list[Verdict]:
        return self._of[gloss_key(gloss)].same(hit)

    def closest(self, gloss: str, hit: Occurrence) -> Verdict | None:
        """One long hit may cover two that were judged, and stands for only one of them."""
        about = reversed(self.about(gloss, hit))
        return max(about, key=lambda verdict: iou(verdict.anchor.moment, hit.moment), default=None)


class Verdicts:
    """Each annotator has at most one standing verdict on a hit for a gloss."""

    def __init__(self, store: "Store") -> None:
        self.store = store

    def record(
        self,
        hit: Occurrence,
        gloss: str,
        accepted: bool,
        annotator: str,
        *,
        span: Span | None = None,
        score: float | None = None,
    ) -> int:
        """Stores a verdict in place of the annotator's last on that hit, and gives its id.

        `span` holds the boundaries, if the annotator moved them.
        """
        if not (gloss_key(gloss) and gloss_key(annotator)):
            raise SignlookupError("a verdict needs a gloss and an annotator")
        track, span = hit.track, span or hit.span
        for start, end in (hit.span, span):
            if not (math.isfinite(end) and 0 <= start < end <= track.video.duration + 1):
                raise SignlookupError(f"{start:g}-{end:g} s is not a span of {track.video.path}")
        spellings = self.spellings()
        annotator = spellings.get(gloss_key(annotator), annotator.strip())
        verdict = Verdict(
            track, *span, gloss.strip(), track.signer,
            accepted=accepted, annotator=annotator, made=now(),
            proposed=hit.span, score=score, traces=anchored(self.store, hit).traces,
        )  # fmt: skip
        given = self._history(self.store.snapshot(), spellings, gloss, False)
        earlier = Judged(standing_among(given, annotator)).closest(gloss, hit)
        return self.store.verdicts.add([(verdict.to_record(), [earlier.id] if earlier else [])])[0]

    def spellings(self) -> dict[str, str]:
        """Each annotator's name as it was first given, by its key."""
        return {gloss_key(name): name for name in reversed(self.store.verdicts.annotators())}

    def undo(self, annotator: str, verdict_id: int | None = None) -> Verdict | None:
        """Takes back the annotator's last verdict, or the one named. What it replaced returns."""
        table = self.store.verdicts
        names = [name for name in table.annotators() if gloss_key(name) == gloss_key(annotator)]
        record = table.undo(names, verdict_id)
        return from_record(self.store.snapshot(), record) if record else None

    def history(self, gloss: str | None = None, *, replaced: bool = True) -> list[Verdict]:
        """All that are stored, placed or not, in the order of storing."""
        return self._history(self.store.snapshot(), self.spellings(), gloss, replaced)

    def _history(
        self, snapshot: Snapshot, spellings: dict[str, str], gloss: str | None, replaced: bool
    ) -> list[Verdict]:
        key = None if gloss is None else gloss_key(gloss)
        verdicts = []
        for record in self.store.verdicts.all(key, replaced=replaced):
            verdict = from_record(snapshot, record)
            if not verdict.placed and (anchor := by_content(snapshot, verdict.anchor)):
                signer = _signer(snapshot, anchor.track, verdict.signer)
                verdict = replace(verdict.moved_to(anchor), signer=signer)
            name = spellings.get(gloss_key(verdict.annotator), verdict.annotator)
            verdicts.append(
                verdict if name == verdict.annotator else replace(verdict, annotator=name)
            )
        return verdicts

    def all(self, gloss: str | None = None, annotator: str | None = None) -> list[Verdict]:
        """Those that stand, oldest first.

        Two of one annotator can meet on a hit when glosses or footage are joined: the later stands.
        """
        return standing_among(self.history(gloss, replaced=False), annotator)

    def of(self, hits: Sequence[Occurrence], gloss: str, annotator: str) -> list[Verdict | None]:
        """The annotator's verdict on each hit."""
        judged = Judged(self.all(gloss, annotator))
        return [judged.closest(gloss, hit) for hit in hits]

    def agreed(self, gloss: str | None = None) -> list[Verdict]:
        """The latest verdict on each sign, without those on which annotators disagree."""
        return agreed_among(self.all(gloss))

    def accepted_as(self, signs: Sequence[Occurrence]) -> list[str | None]:
        """The gloss that each was last accepted as, by anyone."""
        snapshot, keys = self.store.snapshot(), {sign.track.key for sign in signs}
        outlines = self.store.verdicts.outlines(keys, rejected=False)
        verdicts = (from_outline(snapshot, outline) for outline in outlines)
        named = Timeline((verdict, verdict.gloss) for verdict in verdicts)
        return [next(reversed(named.same(sign)), None) for sign in signs]

    def tally(self) -> list[Tally]:
        """Precision among the hits that were checked. They say nothing about recall."""
        agreed = self.agreed()
        names = {gloss_key(verdict.gloss): verdict.gloss for verdict in agreed}
        counts = Counter((gloss_key(verdict.gloss), verdict.accepted) for verdict in agreed)
        return [Tally(names[key], counts[key, True], counts[key, False]) for key in sorted(names)]


def standing_among(verdicts: Iterable[Verdict], annotator: str | None = None) -> list[Verdict]:
    wanted = None if annotator is None else gloss_key(annotator)
    later: dict[tuple[str, str], Timeline[Verdict]] = defaultdict(Timeline)
    standing = []
    for verdict in sorted(verdicts, key=_age, reverse=True):
        who, hit = gloss_key(verdict.annotator), verdict.anchor
        if wanted in (None, who):
            own = later[gloss_key(verdict.gloss), who]
            if not any(_are_twins(verdict, other) for other in own.same(hit)):
                own.add(hit, verdict)
                standing.append(verdict)
    return standing[::-1]


def agreed_among(verdicts: Sequence[Verdict]) -> list[Verdict]:
    signs: dict[str, Timeline[Verdict]] = defaultdict(Timeline)
    for verdict in verdicts:
        signs[gloss_key(verdict.gloss)].add(_sign(verdict), verdict)
    return [
        verdict
        for verdict in verdicts
        if (same := signs[gloss_key(verdict.gloss)].same(_sign(verdict)))[-1] is verdict
        and len({other.accepted for other in same}) == 1
    ]


def _age(verdict: Verdict) -> tuple[str, int]:
    return verdict.made, verdict.id


def _are_twins(a: Verdict, b: Verdict) -> bool:
    """Given at one time, as in one file, they were meant as two."""
    overlap = iou(a.anchor.moment, b.anchor.moment)
    return overlap > 0.99 or (overlap > 0.5 and a.made != b.made)


def _sign(verdict: Verdict) -> Occurrence:
    """Stretched over its neighbour, a verdict is still about its own hit; moved off it, not."""
    return verdict.anchor if same_stretch(verdict.span, verdict.proposed) else verdict
