"""This module counts the tokens, verdicts and links of one recording by gloss."""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, field

from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.verdicts import Judged
from signlookup.linking.contest import by_verdict, winners
from signlookup.occurrences import Match, Occurrence, overlapping


@dataclass
class Work:
    """These are the counts of one part of the corpus, by the keys of glosses."""

    tokens: Counter[str] = field(default_factory=Counter)
    checked: Counter[str] = field(default_factory=Counter)
    answered: Counter[str] = field(default_factory=Counter)
    remaining: dict[str, list[Match]] = field(default_factory=dict)


@dataclass
class TrackWork:
    """This keeps apart what lies where a person is glossed already, so that it can be left out."""

    glossed: Work = field(default_factory=Work)
    unglossed: Work = field(default_factory=Work)


def count(table: TokenTable, recording: str, linked: Set[str]) -> dict[int, TrackWork]:
    """Count the work on each track of a recording, by id. Only the `linked` glosses contest."""
    imported = table.imported
    tracks = {track.id: track for track in imported.recordings[recording]}
    work = {track_id: TrackWork() for track_id in tracks}
    has_glosses = bool(imported.gloss_sets(recording))

    def at(sign: Occurrence) -> Work:
        own = work[sign.track.id]
        return own.glossed if has_glosses and imported.is_glossed(sign) else own.unglossed

    verdicts, tokens = table.verdicts_in(recording), table.in_recording(recording).tokens
    near = overlapping(verdicts, [verdict.key for verdict in verdicts])
    for number, verdict in enumerate(verdicts):
        later = (verdicts[n] for n in near.get(number, ()) if n > number)
        if not any(other.same_as(verdict) for other in later):
            at(verdict).checked[verdict.key] += 1
    for token in (token for token in tokens if not token.placeholder):
        at(token).tokens[token.key] += 1
    links = table.store.links.on_tracks(tracks, 0.0)
    keys = {link.gloss for link in links}
    proposed = (Match(tracks[n], start, end, key, score) for key, n, start, end, score in links)
    answered, unjudged = by_verdict(proposed, Judged(v for v in verdicts if v.key in keys))
    for match in answered:
        at(match).answered[match.query] += 1
    settled = [
        Match(t.track, *t.span, t.key, 1.0) for t in tokens if t.verdicts and t.key in linked
    ]
    for match in list(winners((m for m in unjudged if m.query in linked), settled))[len(settled) :]:
        at(match).remaining.setdefault(match.query, []).append(match)
    return work
