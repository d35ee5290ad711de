"""Which entry gets a stretch of signing that several claim.

This is settled when links are read, so that the order in which videos and entries came in makes no
difference, and a rejected winner gives way to the runner-up.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from signlookup.dictionary import Dictionary
from signlookup.formats.glosses import gloss_key
from signlookup.hits import Hit
from signlookup.people import People, same_stretch
from signlookup.review.verdicts import Occurrences, Verdict, Verdicts, on_track
from signlookup_index import TrackRecord
from signlookup_index.links import LinkTable

if TYPE_CHECKING:
    from signlookup.corpus import Corpus


@dataclass(frozen=True)
class Claim:
    """In seconds of the recording."""

    gloss: str
    track: TrackRecord
    start: float
    end: float
    score: float
    checked: bool = False


def links(corpus: "Corpus", min_score: float = 0.0) -> list[Hit]:
    """The winners, by gloss and then score. Accepted hits score 1 and rejected ones are out."""
    entries, table = Dictionary(corpus).entries, LinkTable(corpus.store.engine)
    verdicts: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in Verdicts(corpus).agreed():
        if verdict.gloss_key in entries:
            verdicts[gloss_key(verdict.recording)].append(verdict)
    won: list[Claim] = []
    for recording, group in People(corpus).by_recording.items():
        tracks, judged = {track.id: track for track in group}, Occurrences(verdicts[recording])
        claims = [
            Claim(entries[v.gloss_key].gloss, v.person, *v.spans[0], 1.0, checked=True)
            for v in verdicts[recording]
            if v.accepted and v.person
        ]
        for key, track_id, start, end, score in table.links(tracks, min_score):
            track, offset = tracks[track_id], tracks[track_id].video.offset
            if key in entries and not judged.about(on_track(track, key, (start, end))):
                claims.append(Claim(entries[key].gloss, track, start - offset, end - offset, score))
        won += winners(claims)
    ranks: Counter[str] = Counter()
    hits = []
    for claim in sorted(won, key=lambda claim: (gloss_key(claim.gloss), _order(claim))):
        ranks[claim.gloss] += 1
        hits.append(_hit(claim, ranks[claim.gloss]))
    return hits


def winners(claims: Iterable[Claim]) -> Iterator[Claim]:
    """Of one recording's claims, those that keep half of their stretch, cut to what they keep."""
    taken: dict[int, list[Claim]] = defaultdict(list)
    for claim in sorted(claims, key=_order):
        seconds = range(int(claim.start // 1), int(claim.end // 1) + 1)
        kept = claim if claim.checked else _remainder(claim, (c for s in seconds for c in taken[s]))
        if kept:
            for second in seconds:
                taken[second].append(kept)
            yield kept


def _remainder(claim: Claim, better: Iterable[Claim]) -> Claim | None:
    start, end = claim.start, claim.end
    for other in better:
        if other.end <= start or end <= other.start or not _one_person(claim, other):
            continue
        if same_stretch((claim.start, claim.end), (other.start, other.end)):
            return None
        start, end = (other.end, end) if other.start <= start else (start, other.start)
    if end - start < (claim.end - claim.start) / 2:
        return None
    return replace(claim, start=start, end=end)


def _one_person(a: Claim, b: Claim) -> bool:
    if a.track.video.id == b.track.video.id:
        return a.track.id == b.track.id
    if a.track.signer and b.track.signer:
        return a.track.signer == b.track.signer
    # Two cameras may show two people, who are unlikely to make the same sign at once.
    return a.gloss == b.gloss


def _order(claim: Claim) -> tuple[bool, float, str, str, int, float]:
    place = (str(claim.track.video.path), claim.track.number, claim.start)
    return not claim.checked, -claim.score, claim.gloss, *place


def _hit(claim: Claim, rank: int) -> Hit:
    track, video = claim.track, claim.track.video
    start, end = (round(time + video.offset, 3) for time in (claim.start, claim.end))
    who = (track.number, track.signer, video.recording, track.box)
    return Hit(claim.gloss, rank, str(video.path), start, end, claim.score, *who)
