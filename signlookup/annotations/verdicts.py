"""This module stores people's judgements of signs, and says which of them stand.

A verdict stands until a later one by the same annotator replaces it. The tokens, placeholders and
finished stretches of the glossing view are verdicts too, of other kinds than those on hits.
"""

import math
import uuid
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.tokens import PLACEHOLDER, Token, on_opposite_hands, resolve_verdicts
from signlookup.core.errors import SignlookupError
from signlookup.core.garbage import collection_paused
from signlookup.core.occurrences import (
    Occurrence,
    Timeline,
    overlapping,
    recording_key,
    same_person,
)
from signlookup.core.spans import Span, iou, overlap_length, same_stretch, shifted
from signlookup.core.text import normalize_name
from signlookup.placement.anchors import Anchor, former_track, make_anchor, place_by_hash
from signlookup.placement.track_resolver import NO_BOX
from signlookup_index import Store
from signlookup_index.dates import now
from signlookup_index.records import TrackRecord
from signlookup_index.snapshot import Snapshot
from signlookup_index.verdicts import VerdictKind, VerdictLocation, VerdictRecord, VerdictSummary

_ONE_HAND = "left", "right"


@dataclass(frozen=True, kw_only=True)
class Verdict(Token):
    """A verdict says whether the `proposed` hit is the gloss. Its span is as it was corrected.

    The other fields are those of a `VerdictRecord`.
    """

    accepted: bool
    annotator: str
    made: str
    proposed: Span
    score: float | None = None
    fingerprints: str = ""
    given_gloss: str = ""
    imported_from: str = ""
    former: tuple[VerdictLocation, ...] = ()
    replaced_by: int | None = None
    uid: str = ""
    id: int = 0
    kind: VerdictKind = "hit"
    signs: str = ""

    @property
    def who(self) -> str:
        """Give the annotator's normalized name."""
        return normalize_name(self.annotator)

    @property
    def label(self) -> str:
        """Give the gloss or, for a kind of verdict that has none, what is shown in its place."""
        return self.gloss or (PLACEHOLDER if self.kind == "placeholder" else self.kind)

    @property
    def corrected(self) -> bool:
        """Tell whether the annotator has moved a boundary, or has marked the sign themselves."""
        moved = abs(self.start - self.proposed[0]) + abs(self.end - self.proposed[1]) > 0.004
        return moved or self.kind != "hit"

    @property
    def anchor(self) -> Anchor:
        """Give the judged hit with its motion fingerprints, by which it is found after an edit."""
        return Anchor(self.track, *self.proposed, self.fingerprints, self.kind == "finished")

    @property
    def reach(self) -> Occurrence:
        """Give the occurrence that covers both the proposed hit and the corrected span."""
        times = *self.span, *self.proposed
        return self if times[:2] == times[2:] else Occurrence(self.track, min(times), max(times))

    @property
    def location(self) -> VerdictLocation:
        """Give the verdict's video, track and span, as an export would write them."""
        video = self.track.video
        where = str(video.path), video.hash, video.recording, video.offset
        return VerdictLocation(*where, self.track.number, self.track.box, self.signer, *self.span)

    def moved_to(self, anchor: Anchor) -> "Verdict":
        """Move the verdict so that its hit is at `anchor`, and add its old location to `former`."""
        start, end = shifted(self.span, anchor.start - self.proposed[0])
        signer = anchor.track.signer or self.signer
        return replace(
            self, track=anchor.track, start=max(start, 0.0), end=end, signer=signer,
            proposed=anchor.span, fingerprints=anchor.fingerprints,
            former=tuple(dict.fromkeys((*self.former, self.location))),
        )  # fmt: skip

    def answers(self, hit: Occurrence) -> bool:
        """Tell whether it was given on this hit's sign, by its proposed or its corrected span."""
        return hit.same_as(self) or (self.corrected and hit.same_as(self.anchor))

    def yields_to(self, other: "Verdict") -> bool:
        """Tell whether this is a hit that says too little to take the place of a glossed sign.

        A hit's ends are only a guess, so they must fit well. And the other hand may have made it.
        """
        misfit = other.kind != "hit" and iou(self.moment, other.moment) <= 0.5
        return self.kind == "hit" and (misfit or (other.hand in _ONE_HAND and not self.hand))

    def outranks(self, other: "Verdict") -> bool:
        """Tell whether it counts rather than an overlapping acceptance by the same annotator."""
        return other.yields_to(self) or (self.made > other.made and not self.yields_to(other))

    def replaces(self, earlier: "Verdict") -> bool:
        """Tell whether it overturns or corrects an earlier verdict of its annotator on its sign.

        A sign has one gloss, so an acceptance replaces one under another gloss. A verdict on a
        small part of a sign leaves that on the whole sign standing, unless it is from the glossing
        view, where a sign can be split. That view works on one camera, and leaves the others alone.
        """
        same_gloss, both_accept = self.key == earlier.key, self.accepted and earlier.accepted
        if self.who != earlier.who:
            return False
        if not same_person(self.track, earlier.track, same_sign=same_gloss and self.kind == "hit"):
            return False
        hit, old = self.anchor.moment, earlier.moment
        if "finished" in (self.kind, earlier.kind):
            return self.kind == earlier.kind and iou(self.moment, old) > 0.99
        if not (same_gloss and self.key):
            one_sign = same_stretch(self.moment, old) and not on_opposite_hands(self, earlier)
            if self.kind == "dropped" or (same_gloss and self.kind == earlier.kind):
                return self.kind == earlier.kind and one_sign
            return both_accept and one_sign and not self.yields_to(earlier)
        if self.kind != "hit":
            return same_stretch(self.moment, old)
        if both_accept and (earlier.kind != "hit" or (earlier.hand and not self.hand)):
            return False  # It would lose the sign's hand.
        if iou(hit, earlier.anchor.moment) > 0.5 or iou(self.moment, old) > 0.8:
            return True
        covers = 2 * overlap_length(hit, old) > earlier.end - earlier.start + 1e-6
        return covers and not (both_accept and earlier.corrected and not self.corrected)

    def to_record(self) -> VerdictRecord:
        """Convert the verdict for storing, with a new uid if it has none."""
        track, video = self.track, self.track.video
        box = None if track.box == NO_BOX else track.box
        return VerdictRecord(
            self.gloss, self.given_gloss or self.gloss, self.uid or new_uid(), self.imported_from,
            self.accepted, self.annotator, self.made, video.recording, self.signer, str(video.path),
            video.hash or None, video.offset, track.number, box,
            *self.span, *self.proposed, self.score, track.key or None, self.fingerprints,
            self.former, id=self.id, kind=self.kind, hand=self.hand, signs=self.signs,
        )  # fmt: skip


@dataclass(frozen=True)
class Tally:
    """A tally counts the signs accepted and the hits rejected as one gloss."""

    gloss: str
    accepted: int
    rejected: int

    @property
    def precision(self) -> float:
        """Give the share of the judged hits that were accepted."""
        return self.accepted / (self.accepted + self.rejected)


def new_uid() -> str:
    """Make an id for a verdict. It starts with a letter, so that a spreadsheet leaves it alone."""
    return f"v{uuid.uuid4().hex[:20]}"


def from_record(snapshot: Snapshot, r: VerdictRecord) -> Verdict:
    """Make a verdict from its record. If its track has gone, the record's copy of it stands in."""
    track = snapshot.by_key.get(r.track_key or "") or former_track(
        r.video, r.video_hash, r.track, r.box, r.recording, r.offset, r.signer
    )
    return Verdict(
        track, r.start, r.end, r.gloss, _signer(snapshot, track, r.signer),
        accepted=r.accepted, annotator=r.annotator, made=r.made,
        proposed=(r.proposed_start, r.proposed_end), score=r.score, fingerprints=r.fingerprints,
        given_gloss=r.given_gloss, imported_from=r.source, former=r.former,
        replaced_by=r.replaced_by, uid=r.uid, id=r.id, kind=r.kind, hand=r.hand, signs=r.signs,
    )  # fmt: skip


def _signer(snapshot: Snapshot, track: TrackRecord, stored: str | None) -> str | None:
    """Name a verdict's signer: the track's, or else the stored one if no other track has it."""
    if track.signer or not stored:
        return track.signer
    others = snapshot.tracks_of.get(track.video.id, ())
    taken = any(normalize_name(other.signer or "") == normalize_name(stored) for other in others)
    return None if taken else stored


def from_outline(track: TrackRecord, o: VerdictSummary) -> Verdict:
    """Make a verdict from the short form of its record, which has no fingerprints."""
    return Verdict(
        track, o.start, o.end, o.gloss, track.signer, accepted=o.accepted, annotator=o.annotator,
        made=o.made, proposed=(o.proposed_start, o.proposed_end), score=o.score, uid=o.uid, id=o.id,
        kind=o.kind, hand=o.hand, signs=o.signs,
    )  # fmt: skip


class VerdictLookup:
    """This finds the verdicts that answer a hit, by their proposed or their corrected spans."""

    def __init__(self, verdicts: Iterable[Verdict] = ()) -> None:
        self._of: dict[str, Timeline[Verdict]] = defaultdict(Timeline)
        for verdict in verdicts:
            self._of[verdict.key].add(verdict.reach, verdict)

    def about(self, gloss: str, hit: Occurrence) -> list[Verdict]:
        """List the verdicts on whether this hit is the gloss, in the order of adding."""
        near = timeline.near(hit) if (timeline := self._of.get(normalize_name(gloss))) else ()
        return [v for _, v in near if v.answers(hit)]

    def closest(self, gloss: str, hit: Occurrence) -> Verdict | None:
        """Choose the verdict to show on a hit, which may cover two that were judged."""

        def fit(verdict: Verdict) -> float:
            return max(iou(at.moment, hit.moment) for at in (verdict, verdict.anchor))

        return max(reversed(self.about(gloss, hit)), key=fit, default=None)


class Verdicts:
    """This records and reads the verdicts of an index."""

    def __init__(self, store: Store) -> None:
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
        """Store a verdict in place of the annotator's earlier ones on that sign. Return its id.

        `span` holds the boundaries, if the annotator moved them.
        """
        verdict = Verdict(
            hit.track, *(span or hit.span), gloss,
            accepted=accepted, annotator=annotator, made="", proposed=hit.span, score=score,
        )  # fmt: skip
        return self.record_all([verdict])[0]

    def record_all(self, verdicts: Sequence[Verdict], *, new_hands: bool = False) -> list[int]:
        """Store verdicts in one transaction, as `record` stores one, and return their ids.

        They get their date, signer and motion fingerprints here, and do not replace each other.
        A gloss that the other hand has already is on both, unless the verdicts set `new_hands`.
        """
        spellings, anchored = self.spellings(), []
        for verdict in verdicts:
            _check(verdict)
            annotator = spellings.get(verdict.who, verdict.annotator.strip())
            fingerprints = make_anchor(self.store, verdict.anchor).fingerprints
            anchored.append(replace(verdict, annotator=annotator, fingerprints=fingerprints))
        with self.store.verdicts.adding() as add:
            names, new = GlossNames(self.store), []
            for verdict in anchored:
                gloss = names.current_name(verdict.gloss.strip(), anew=True)
                verdict = replace(verdict, gloss=gloss, signer=verdict.track.signer, made=now())
                near = self._stored_in(recording_key(verdict.track.video), [verdict.reach.moment])
                replaced = _replaced_by(verdict := _with_known_hand(verdict, near), near)
                verdict = self._continuing(verdict, replaced, new_hands)
                new.append((verdict.to_record(), [old.uid for old in replaced]))
            return add(new)

    def _continuing(self, new: Verdict, replaced: Sequence[Verdict], new_hands: bool) -> Verdict:
        """Let a gloss keep what the acceptances of it that it replaces have said.

        That is the other hand, and the hit that was answered, which still counts for precision.
        """
        same = [old for old in replaced if old.accepted and old.key == new.key]
        if new.kind != "gloss":
            return new
        if new.accepted and not new_hands and any(on_opposite_hands(new, old) for old in same):
            new = replace(new, hand="both")
        if hit := next((old for old in same if old.kind == "hit"), None):
            new = replace(new, kind="hit", score=hit.score)
            if new.accepted and hit.track.id == new.track.id:
                anchor = make_anchor(self.store, hit.anchor)
                new = replace(new, proposed=anchor.span, fingerprints=anchor.fingerprints)
        return new

    def spellings(self) -> dict[str, str]:
        """Map the key of each annotator's name to that name as it was first given."""
        return {normalize_name(name): name for name in reversed(self.store.verdicts.annotators())}

    def _all_spellings(self, annotator: str) -> list[str]:
        """List every stored spelling of an annotator's name."""
        names = self.store.verdicts.annotators()
        return [name for name in names if normalize_name(name) == normalize_name(annotator)]

    def undo(self, annotator: str, verdict_id: int | None = None) -> Verdict | None:
        """Take back an annotator's last verdict, or the one named. Restore what it replaced."""
        record = self.store.verdicts.undo(self._all_spellings(annotator), verdict_id)
        return from_record(self.store.snapshot(), record) if record else None

    def latest(
        self, annotator: str, most: int, part: str = "", accepted: bool | None = None
    ) -> list[Verdict]:
        """List an annotator's standing verdicts whose gloss holds `part`, newest first."""
        names = self._all_spellings(annotator)
        return self._read(self.store.verdicts.latest(names, normalize_name(part), accepted, most))

    def history(self) -> list[Verdict]:
        """List all stored verdicts, replaced and unplaced ones too, in the order of storing."""
        return self._read(self.store.verdicts.all(replaced=True))

    def _read(self, records: Sequence[VerdictRecord]) -> list[Verdict]:
        """Make verdicts from records, placing those with no fingerprint by their video's hash."""
        snapshot, verdicts = self.store.snapshot(), []
        spellings = self.spellings() if records else {}
        for record in records:
            verdict = from_record(snapshot, record)
            if not verdict.placed and (anchor := place_by_hash(snapshot, verdict.anchor)):
                signer = _signer(snapshot, anchor.track, verdict.signer)
                verdict = replace(verdict.moved_to(anchor), signer=signer)
            if (name := spellings.get(verdict.who, verdict.annotator)) != verdict.annotator:
                verdict = replace(verdict, annotator=name)
            verdicts.append(verdict)
        return verdicts

    @collection_paused()
    def all(self, gloss: str | None = None, annotator: str | None = None) -> list[Verdict]:
        """List the standing verdicts, placed or not, oldest first."""
        verdicts = self._read(self.store.verdicts.all(gloss))
        if gloss and not verdicts:  # It may be the name of a gloss that was merged into another.
            present = GlossNames(self.store).current_name(gloss, anew=True)
            verdicts = self._read(self.store.verdicts.all(present)) if present != gloss else []
        return standing(
            [v for v in verdicts if annotator is None or v.who == normalize_name(annotator)]
        )

    def in_recording(self, recording: str, spans: Sequence[Span] | None = None) -> list[Verdict]:
        """List the standing verdicts in a recording or in `spans` of it, without fingerprints.

        The recording is named by its key, and the `spans` must be sorted and must not overlap.
        """
        return standing(self._stored_in(recording, spans))

    def _stored_in(self, recording: str, spans: Sequence[Span] | None) -> list[Verdict]:
        """Read a recording's unreplaced verdicts, also the first release's, which name no track."""

        def wanted(track: TrackRecord, *times: float) -> bool:
            if spans is None:
                return True
            after = bisect_left(spans, (max(times) - track.video.offset,))
            return after > 0 and spans[after - 1][1] > min(times) - track.video.offset

        tracks = {track.key: track for track in self.store.snapshot().recordings.get(recording, ())}
        offsets = [track.video.offset for track in tracks.values()] or [0.0]
        extent = (spans[0][0] + min(offsets), spans[-1][1] + max(offsets)) if spans else None
        verdicts = [
            from_outline(tracks[o.track_key], o)
            for o in self.store.verdicts.summaries(tracks, extent)
            if spans is None
            or wanted(tracks[o.track_key], o.start, o.end, o.proposed_start, o.proposed_end)
        ]
        legacy = self.of_first_release(tracks)
        return verdicts + [v for v in legacy if wanted(v.track, *v.reach.span)]

    def of_first_release(self, tracks: Mapping[str, TrackRecord]) -> list[Verdict]:
        """List the unreplaced verdicts that name no track but lie on one of these, by its key."""
        hashes = {track.video.hash for track in tracks.values()}
        legacy = self._read(self.store.verdicts.without_fingerprint(hashes))
        return [verdict for verdict in legacy if verdict.track.key in tracks]

    def accepted_glosses(self) -> list[tuple[str, TrackRecord]]:
        """List each gloss that is accepted on a track of the index, with that track."""
        tracks, table = self.store.snapshot().by_key, self.store.verdicts
        legacy = self._read(table.without_fingerprint())
        found = [(gloss, tracks[key]) for gloss, key in table.accepted_glosses() if key in tracks]
        return found + [(v.gloss, v.track) for v in legacy if v.accepted and v.placed]

    def of(self, hits: Sequence[Occurrence], gloss: str, annotator: str) -> list[Verdict | None]:
        """Give the annotator's verdict on each hit."""
        judged = VerdictLookup(self.all(gloss, annotator))
        return [judged.closest(gloss, hit) for hit in hits]

    def tally(self) -> list[Tally]:
        """Count the hits accepted and rejected as each gloss, less the disputed ones."""
        found = resolve_verdicts([verdict for verdict in self.all() if verdict.key])
        # Signs that were glossed in turn say nothing of how precise a search is.
        tokens = [token for token in found.tokens if any(v.kind == "hit" for v in token.verdicts)]
        rejections = [verdict for verdict in found.rejections if verdict.kind == "hit"]
        names = {token.key: token.gloss for token in (*rejections, *tokens)}
        accepted = Counter(token.key for token in tokens)
        rejected = Counter(verdict.key for verdict in rejections)
        return [Tally(names[key], accepted[key], rejected[key]) for key in sorted(names)]


def _with_known_hand(new: Verdict, near: Sequence[Verdict]) -> Verdict:
    """Give a verdict on a hit the hand that its annotator has set for that gloss on that sign."""
    same = (old for old in near if (old.who, old.key) == (new.who, new.key) and new.same_as(old))
    hand = next((old.hand for old in same if old.hand), None)
    return replace(new, hand=hand) if new.kind == "hit" and hand else new


def _replaced_by(new: Verdict, near: Sequence[Verdict]) -> list[Verdict]:
    """List the stored verdicts that a new one replaces, among those `near` it."""
    # A neighbour that is only stretched over must stand again if the boundary moves back.
    same = (old for old in near if old.key == new.key or new.anchor.same_as(old.reach))
    return [old for old in same if new.replaces(old)]


def _check(verdict: Verdict) -> None:
    """Refuse a verdict that lacks a name, or that does not lie in its video."""
    if not (verdict.who and (verdict.key or verdict.kind not in ("hit", "gloss"))):
        raise SignlookupError("a verdict needs a gloss and an annotator")
    video = verdict.track.video
    for start, end in (verdict.proposed, verdict.span):
        if not (math.isfinite(end) and 0 <= start < end <= video.duration + 1):
            raise SignlookupError(f"{start:g}-{end:g} s is not a span of {video.path}")


def standing(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Drop each verdict that a later one on its gloss replaces, as after a merger of glosses.

    Two that were given at one time, as in one file, were meant as two unless their spans are the
    same.
    """
    verdicts = sorted(verdicts, key=lambda verdict: (verdict.made, verdict.id))
    near = overlapping([v.reach if v.corrected else v for v in verdicts], [v.key for v in verdicts])
    replaced = set[int]()
    for number in sorted(near, reverse=True):
        old = verdicts[number]
        for new in (verdicts[n] for n in near[number] if n > number and n not in replaced):
            later = new.made != old.made or iou(new.moment, old.moment) > 0.99
            if later and new.replaces(old):
                replaced.add(number)
                break
    return [verdict for number, verdict in enumerate(verdicts) if number not in replaced]
