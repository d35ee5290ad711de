"""The tokens, verdicts and links of one recording, counted by gloss."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from signlookup.annotations.imported import Imported, distinct
from signlookup.annotations.verdicts import (
    Judged,
    Verdict,
    agreed_among,
    from_outline,
    standing_among,
)
from signlookup.linking.contest import by_verdict, winners
from signlookup.linking.crowding import Reach, alone_and_crowded, reach
from signlookup.names import gloss_key
from signlookup.occurrences import Match, Occurrence
from signlookup.placing.tokens import Token
from signlookup_index.catalog import Snapshot
from signlookup_index.records import TrackRecord
from signlookup_index.verdicts import Outline


@dataclass
class Work:
    """By gloss key."""

    tokens: Counter[str] = field(default_factory=Counter)
    checked: Counter[str] = field(default_factory=Counter)
    answered: Counter[str] = field(default_factory=Counter)
    remaining: dict[str, list[Match]] = field(default_factory=dict)


@dataclass
class TrackWork:
    """What lies where the person is glossed already is kept apart, so that it can be left out."""

    glossed: Work = field(default_factory=Work)
    unglossed: Work = field(default_factory=Work)


def count(
    snapshot: Snapshot,
    imported: Imported,
    tracks: Sequence[TrackRecord],
    outlines: Iterable[Outline],
    tokens: Mapping[str, Sequence[Token]],
    linked: Set[str],
) -> dict[int, TrackWork]:
    """By track id. `tokens` are the imported ones by key, and `linked` the keys that contest."""
    work = {track.id: TrackWork() for track in tracks}
    has_glosses = any(map(imported.covered, tracks))

    def at(sign: Occurrence) -> Work:
        own = work[sign.track.id]
        return own.glossed if has_glosses and imported.is_glossed(sign) else own.unglossed

    alone, crowded = alone_and_crowded(_reaches(snapshot, imported, tracks, outlines))
    standing = standing_among(from_outline(snapshot, o) for o in crowded if isinstance(o, Outline))
    judged, accepted = Judged(standing), [v for v in agreed_among(standing) if v.accepted]
    answered, unjudged = by_verdict((m for m in crowded if isinstance(m, Match)), judged)
    for thing in alone:
        if isinstance(thing, Match):
            unjudged.append(thing)
            continue
        hit = Occurrence(snapshot.by_key[thing.track_key], thing.proposed_start, thing.proposed_end)
        at(hit).checked[gloss_key(thing.gloss)] += 1
        if thing.accepted:
            accepted.append(from_outline(snapshot, thing))
    for verdict in standing:
        if judged.about(verdict.gloss, verdict.anchor)[-1] is verdict:
            at(verdict.anchor).checked[gloss_key(verdict.gloss)] += 1
    for match in answered:
        at(match).answered[match.query] += 1
    for key, own in _together(tokens, accepted).items():
        for token in own:
            at(token).tokens[key] += 1
    settled = [
        Match(v.track, *v.span, key, 1.0) for v in accepted if (key := gloss_key(v.gloss)) in linked
    ]
    for match in list(winners((m for m in unjudged if m.query in linked), settled))[len(settled) :]:
        at(match).remaining.setdefault(match.query, []).append(match)
    return work


def _reaches(
    snapshot: Snapshot,
    imported: Imported,
    tracks: Sequence[TrackRecord],
    outlines: Iterable[Outline],
) -> Iterable[tuple[Outline | Match, Reach]]:
    for o in outlines:
        times = o.start, o.end, o.proposed_start, o.proposed_end
        yield o, reach(o.gloss, snapshot.by_key[o.track_key], *times)
    for key, track_id, start, end, score in imported.store.links.on_tracks(
        [t.id for t in tracks], 0.0
    ):
        track = snapshot.tracks[track_id]
        yield Match(track, start, end, key, score), reach(key, track, start, end)


def _together(
    imported: Mapping[str, Sequence[Token]], accepted: Iterable[Verdict]
) -> Mapping[str, Sequence[Token]]:
    """A token that is both imported and accepted counts once."""
    by_key: dict[str, list[Token]] = defaultdict(list)
    for verdict in accepted:
        by_key[gloss_key(verdict.gloss)].append(verdict)
    both = {key: distinct([*imported[key], *by_key[key]]) for key in by_key if key in imported}
    return {**imported, **by_key, **both}
