"""A person's judgements of hits, kept whatever happens to the rest of the index."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.errors import SignlookupError
from signlookup.formats.glosses import gloss_key
from signlookup.hits import Hit
from signlookup.people import People, Span, recognise, same_stretch
from signlookup_index import TrackRecord
from signlookup_index.verdicts import VerdictRecord, VerdictTable

if TYPE_CHECKING:
    from signlookup.corpus import Corpus
    from signlookup.evaluation.reference import Token


@dataclass(frozen=True)
class Verdict(VerdictRecord):
    """A verdict in today's terms. `person` is None while its footage is not in the index."""

    person: TrackRecord | None = None

    @property
    def spans(self) -> tuple[Span, Span]:
        """As judged and as proposed, in the recording's time."""
        return (
            (self.start - self.offset, self.end - self.offset),
            (self.proposed_start - self.offset, self.proposed_end - self.offset),
        )

    def to_hit(self, rank: int = 0) -> Hit:
        video = str(self.person.video.path) if self.person else self.video
        box = self.box or (0.0, 0.0, 1.0, 1.0)
        place = (self.track, self.signer, self.recording, box)
        return Hit(self.gloss, rank, video, self.start, self.end, self.score or 0.0, *place)


@dataclass(frozen=True)
class Tally:
    gloss: str
    accepted: int
    rejected: int

    @property
    def precision(self) -> float:
        return self.accepted / (self.accepted + self.rejected)


class Occurrences:
    """Verdicts, looked up by what they are about: gloss, recording, person and time."""

    def __init__(self, verdicts: Iterable[Verdict] = ()) -> None:
        self._at: dict[tuple[str, str, int], list[Verdict]] = defaultdict(list)
        for verdict in verdicts:
            self.add(verdict)

    def add(self, verdict: Verdict) -> None:
        for key in _keys(verdict):
            self._at[key].append(verdict)

    def about(self, verdict: Verdict) -> list[Verdict]:
        """Those on the same occurrence, oldest first."""
        near = {id(v): v for key in _keys(verdict) for v in self._at.get(key, ())}
        same = [other for other in near.values() if _same_occurrence(verdict, other)]
        return sorted(same, key=lambda other: (other.made, other.id))


def _keys(verdict: Verdict) -> Iterator[tuple[str, str, int]]:
    minutes = [int(time // 60) for span in verdict.spans for time in span]
    for minute in range(min(minutes), max(minutes) + 1):
        yield verdict.gloss_key, gloss_key(verdict.recording), minute


def _same_occurrence(a: Verdict, b: Verdict) -> bool:
    if a.signer and b.signer:
        same_person = gloss_key(a.signer) == gloss_key(b.signer)
    else:
        # As in a search, one sign at one moment in two cameras is one occurrence.
        same_person = a.video != b.video or a.track == b.track
    return same_person and any(map(same_stretch, a.spans, b.spans))


def on_track(
    person: TrackRecord,
    gloss: str,
    proposed: Span,
    *,
    span: Span | None = None,
    accepted: bool = True,
    annotator: str = "",
    score: float | None = None,
) -> Verdict:
    """A verdict made now, and not yet stored."""
    video, (start, end) = person.video, span or proposed
    return Verdict(
        gloss.strip(), gloss_key(gloss), accepted, annotator.strip(), now(),
        video.recording, person.signer, video.path.name, video.hash, video.offset,
        person.number, person.box, start, end, *proposed, score, person=person,
    )  # fmt: skip


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def placed(people: People, record: VerdictRecord) -> Verdict:
    """Finds the footage by its content, else by its name, else as the signer in another camera."""
    verdict = Verdict(**{f.name: getattr(record, f.name) for f in fields(VerdictRecord)})
    span, cameras = (record.start, record.end), people.by_recording[gloss_key(record.recording)]
    copies = people.by_hash.get(record.video_hash or "", [])
    named = [t for t in cameras if gloss_key(t.video.path.name) == gloss_key(record.video)]
    tracks = [track for track in named if track in copies] or copies or named
    signer = gloss_key(record.signer or "")
    if record.box is None and (theirs := _of_signer(tracks, signer)):
        return _moved(verdict, theirs[0], 0.0)
    if person := recognise(tracks, span, record.box, record.track):
        return _moved(verdict, person, 0.0)
    for person in _of_signer(cameras, signer):
        shift = person.video.offset - record.offset
        if recognise([person], (span[0] + shift, span[1] + shift), None, person.number):
            return _moved(verdict, person, shift)
    return verdict


def _of_signer(tracks: Sequence[TrackRecord], signer: str) -> list[TrackRecord]:
    return [track for track in tracks if signer and gloss_key(track.signer or "") == signer]


def _moved(verdict: Verdict, person: TrackRecord, shift: float) -> Verdict:
    video = person.video
    return replace(
        verdict,
        recording=video.recording,
        signer=person.signer or verdict.signer,
        video=video.path.name,
        video_hash=video.hash,
        offset=video.offset,
        track=person.number,
        box=person.box,
        start=round(verdict.start + shift, 3),
        end=round(verdict.end + shift, 3),
        proposed_start=round(verdict.proposed_start + shift, 3),
        proposed_end=round(verdict.proposed_end + shift, 3),
        person=person,
    )


def _stored(verdict: Verdict) -> VerdictRecord:
    return VerdictRecord(**{f.name: getattr(verdict, f.name) for f in fields(VerdictRecord)})


class Verdicts:
    """Each annotator has at most one standing verdict on an occurrence of a gloss."""

    def __init__(self, corpus: "Corpus") -> None:
        self.corpus = corpus
        self._table = VerdictTable(corpus.store.engine)

    def record(
        self, hit: Hit, gloss: str, accepted: bool, annotator: str, span: Span | None = None
    ) -> int:
        """Stores a verdict in place of the annotator's last on that sign, and gives its id.

        `span` holds the boundaries, if the annotator moved them.
        """
        if not (gloss_key(gloss) and annotator.strip()):
            raise SignlookupError("a verdict needs a gloss and an annotator")
        person, proposed = People(self.corpus).of(hit), (hit.start, hit.end)
        for start, end in (proposed, span or proposed):
            if not (math.isfinite(end) and 0 <= start < end <= person.video.duration + 1):
                raise SignlookupError(f"{start:g}-{end:g} s is not a span of {hit.video}")
        verdict = on_track(
            person, gloss, proposed,
            span=span, accepted=accepted, annotator=annotator, score=hit.score,
        )  # fmt: skip
        earlier = Occurrences(self.all(gloss, annotator)).about(verdict)
        return self._table.add([(_stored(verdict), [old.id for old in earlier])])[0]

    def undo(self, annotator: str, verdict_id: int | None = None) -> Verdict | None:
        """Takes back the annotator's last verdict, or the one named. What it replaced returns."""
        record = self._table.undo(annotator.strip(), verdict_id)
        return None if record is None else placed(People(self.corpus), record)

    def all(self, gloss: str | None = None, annotator: str | None = None) -> list[Verdict]:
        """Oldest first."""
        people = People(self.corpus)
        return [
            placed(people, record)
            for record in self._table.standing(None if gloss is None else gloss_key(gloss))
            if annotator is None or record.annotator == annotator.strip()
        ]

    def of(self, hits: Sequence[Hit], gloss: str, annotator: str) -> list[Verdict | None]:
        """The annotator's verdict on each hit."""
        people, judged = People(self.corpus), Occurrences(self.all(gloss, annotator))
        found = (judged.about(on_track(people.of(h), gloss, (h.start, h.end))) for h in hits)
        return [verdicts[-1] if verdicts else None for verdicts in found]

    def agreed(self, gloss: str | None = None) -> list[Verdict]:
        """The latest verdict on each occurrence, without those on which annotators disagree."""
        verdicts = self.all(gloss)
        judged = Occurrences(verdicts)
        return [
            verdict
            for verdict in verdicts
            if (same := judged.about(verdict))[-1] is verdict
            and len({other.accepted for other in same}) == 1
        ]

    def tally(self) -> list[Tally]:
        """Precision among the hits that were checked. They say nothing about recall."""
        agreed = self.agreed()
        names = {verdict.gloss_key: verdict.gloss for verdict in agreed}
        counts = Counter((verdict.gloss_key, verdict.accepted) for verdict in agreed)
        return [Tally(names[key], counts[key, True], counts[key, False]) for key in sorted(names)]

    def tokens(self, accepted: bool = True) -> "list[Token]":
        """The agreed verdicts on indexed footage, for training."""
        from signlookup.evaluation.reference import Token

        return [
            Token(verdict.person, verdict.start, verdict.end, verdict.gloss, verdict.signer)
            for verdict in self.agreed()
            if verdict.person and verdict.accepted == accepted
        ]

    def merge(self, verdicts: Iterable[Verdict]) -> int:
        """Stores those that say something new and are not out of date. Gives their number."""
        stored, read, new = Occurrences(self.all()), Occurrences(), []
        for verdict in sorted(verdicts, key=lambda verdict: verdict.made, reverse=True):
            if any(other.annotator == verdict.annotator for other in read.about(verdict)):
                continue
            read.add(verdict)
            earlier = [old for old in stored.about(verdict) if old.annotator == verdict.annotator]
            if not any(old.made > verdict.made or _says_the_same(old, verdict) for old in earlier):
                new.append((_stored(verdict), [old.id for old in earlier]))
        return len(self._table.add(reversed(new)))

    def export(
        self,
        output: Path,
        format: str = "csv",
        base: Sequence[Path] = (),
        *,
        overwrite: bool = False,
    ) -> list[Path]:
        """Writes "csv", or "eaf" with a file per recording: see `verdict_files`."""
        from signlookup.review.verdict_files import write_verdicts

        return write_verdicts(
            self.corpus, self.all(), format, output, base=base, overwrite=overwrite
        )

    def import_files(self, paths: Sequence[Path], annotator: str | None = None) -> int:
        """Merges exported files. Gives the number of verdicts that were new."""
        from signlookup.review.verdict_files import read_verdicts

        return self.merge(read_verdicts(self.corpus, paths, annotator))


def _says_the_same(a: Verdict, b: Verdict) -> bool:
    moved = max(abs(x - y) for x, y in zip(a.spans[0], b.spans[0], strict=True))
    return a.accepted == b.accepted and moved < 0.002
