"""This module says down to which score people have checked the hits of each gloss."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from math import inf
from typing import NamedTuple

from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Token
from signlookup.core.hits import Hit
from signlookup.core.text import normalize_name
from signlookup.lexicon.unglossed import within
from signlookup.spotting.scope import Scope
from signlookup_index import TrackRecord

GroupOf = Callable[[TrackRecord], int]
"""This function numbers the group that a track is counted in, from 0."""


class Depth(NamedTuple):
    """Hits have been checked down to `score`, if any. If `complete`, no link is left to check."""

    score: float | None
    complete: bool

    def has_found(self, token: Token) -> bool:
        """Tell whether a token came from those hits, and not from glossing or from elsewhere."""
        return self.score is not None and any(
            self.complete if verdict.score is None else verdict.score >= self.score
            for verdict in token.verdicts
            if verdict.kind == "hit"
        )


class Checks:
    """This knows the scores of the judged hits and unjudged `links` outside the glossed parts."""

    def __init__(
        self, table: TokenTable, scope: Scope, group_of: GroupOf, links: Iterable[Hit]
    ) -> None:
        tracks = {track.id: track for track in scope.tracks}
        self._judged = defaultdict[tuple[str, int], list[float]](list)
        self._unjudged = defaultdict[tuple[str, int], list[float]](list)
        for recording in filter(table.verdicts_in, scope.recordings):
            found = table.in_recording(recording)
            in_full = {t.id: table.imported.glossed_in_full(t) for t in scope.recordings[recording]}
            accepted = (token.verdicts[0] for token in found.tokens if token.verdicts)
            for verdict in filter(None, map(scope.seen, (*accepted, *found.rejections))):
                if verdict.score and not within(in_full[verdict.track.id], sum(verdict.span) / 2):
                    group = group_of(tracks[verdict.track.id])
                    self._judged[verdict.key, group].append(verdict.score)
        numbered = {(str(track.video.path), track.number): track for track in tracks.values()}
        for hit in links:
            # An accepted link scores 1.
            if hit.score < 1 and (track := numbered.get((hit.video, hit.track))):
                self._unjudged[normalize_name(hit.query), group_of(track)].append(hit.score)
        self._linked, waves = table.store.links.entries(), table.store.links.waves({}, 1)
        self._last_wave = defaultdict[int, float](float)
        for track in tracks.values():
            group = group_of(track)
            self._last_wave[group] = max(self._last_wave[group], waves.get(track.id, inf))

    def depth(self, key: str, group: int) -> Depth:
        """Say how far a gloss's hits in a group have been checked."""
        judged, unjudged = (some.get((key, group), []) for some in (self._judged, self._unjudged))
        linked = self._linked.get(key)
        if linked and linked.wave >= self._last_wave[group] and not unjudged:
            return Depth(min([linked.min_score, *judged]), True)
        # Somebody who has skipped links has checked as many, but has not got as far down.
        ranked = sorted([*judged, *unjudged], reverse=True)
        return Depth(ranked[len(judged) - 1] if judged else None, False)
